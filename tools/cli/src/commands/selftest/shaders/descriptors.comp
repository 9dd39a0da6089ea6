#version 450
#extension GL_GOOGLE_include_directive : require
#include "resources.glsl"
layout(local_size_x = 64) in;

void main() {
    uint group = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    uint index = group * 64u + gl_LocalInvocationIndex, word = words[index & 255u];
    vec3 place = vec3(unit(word) + 0.001, unit(word >> 8) + 0.001, unit(word >> 16) * 1.9);
    uint texel = packUnorm4x8(textureLod(picture, place, 0.0));
    uint gathered = packUnorm4x8(textureGather(sampler2DArray(bare_picture, fixed_sampler), 2.0 * place, 1));
    results[index] = texel + 3u * gathered + vectors[word & 15u].y + pushed[group * 9u] + pushed[2];
}
