#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#include "resources.glsl"
layout(local_size_x = 192) in;
shared uint table[3000];

void main() {
    uint local = gl_LocalInvocationIndex, word = words[local] + gl_WorkGroupID.x;
    table[local * 15u] = (word & 2u) == 0u ? subgroupInclusiveAdd(word) : gl_SubgroupID;
    barrier();
    atomicAdd(results[gl_GlobalInvocationID.x], table[word % 192u * 15u]);
}
