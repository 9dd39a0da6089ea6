#version 450
#extension GL_GOOGLE_include_directive : require
#include "resources.glsl"
layout(location = 0) in vec4 color;
layout(location = 1) flat in uint number;
layout(location = 3) in vec2 place;
layout(location = 0) out vec4 result;

// Continuous in all that is interpolated, so that rounding cannot flip a pixel.
void main() {
    ivec2 pixel = ivec2(gl_FragCoord.xy);
    float slope = min(abs(dFdx(place.x)) * 4.0, 1.0);
    if ((pixel.x + 2 * pixel.y) % 7 == 0) discard;
    vec4 texel = texture(picture, vec3((vec2(pixel) + 0.5) / 32.0, number & 1u));
    float side = gl_FrontFacing ? unit(number) : unit(pushed[5]);
    result = 0.25 * (color + texel + slope + side);
}
