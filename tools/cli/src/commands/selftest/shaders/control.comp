#version 450
#extension GL_GOOGLE_include_directive : require
#include "resources.glsl"
layout(local_size_x = 6, local_size_y = 2, local_size_z = 2) in;

uint steps(uint value) {
    for (uint count = 0u; count < 12u; count++) {
        switch (value % 5u) {
        case 0u: return count;
        case 1u: value = value * 3u + 1u; continue;
        case 2u: value ^= words[value & 255u];
        default: value /= 3u;
        }
        if (value < 1000u) break;
    }
    return value;
}

void main() {
    uvec3 id = gl_GlobalInvocationID, size = gl_NumWorkGroups * gl_WorkGroupSize;
    uint index = (id.z * size.y + id.y) * size.x + id.x;
    results[index] = steps(words[index & 255u]) + pushed[1] + pushed[30];
}
