// What every shader of the self-test may use. `scene.rs` fills it with arbitrary bits.
layout(set = 0, binding = 0) readonly buffer Input { uint words[]; };
layout(set = 0, binding = 1) uniform sampler2DArray picture;
layout(set = 0, binding = 2) uniform Constants { uvec4 vectors[16]; };
layout(set = 0, binding = 3) buffer Output { uint results[]; };
layout(set = 0, binding = 4) uniform texture2DArray bare_picture;
layout(set = 1, binding = 0) uniform sampler fixed_sampler;
layout(push_constant) uniform Push { uint pushed[32]; };

float unit(uint bits) { return float(bits & 255u) / 256.0; }
