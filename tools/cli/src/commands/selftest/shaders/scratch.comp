#version 450
#extension GL_GOOGLE_include_directive : require
#include "resources.glsl"
layout(local_size_x = 64) in;

// The array is too large for registers.
void main() {
    uint index = gl_GlobalInvocationID.x, sum = 0u, array[300];
    for (uint at = 0u; at < 300u; at++) array[at] = at * index;
    for (uint at = 0u; at < 8u; at++) {
        uint word = words[(index + at) & 255u];
        sum += array[word % 300u];
        array[sum % 300u] = word;
    }
    results[index] = sum;
}
