#version 450
#extension GL_GOOGLE_include_directive : require
#include "resources.glsl"
layout(location = 0) in vec2 position;
layout(location = 2) in vec4 tint;
layout(location = 0) out vec4 color;
layout(location = 1) flat out uint number;
layout(location = 3) out vec2 place;

void main() {
    gl_Position = vec4(position, 0.5, 1.0 + 0.25 * float(gl_InstanceIndex));
    color = tint * unit(vectors[3].x | 128u);
    number = words[gl_VertexIndex] + pushed[0];
    place = position;
}
