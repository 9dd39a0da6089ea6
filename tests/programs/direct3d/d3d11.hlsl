cbuffer Constants : register(b0) { float4x4 transform; float4 tints[4]; };
Texture2D picture : register(t0);
Texture2D<float> depths : register(t1);
SamplerState smooth : register(s0);
SamplerComparisonState nearer : register(s1);

struct Vertex {
    float4 position : SV_Position;
    float4 colour : COLOR;
    float2 uv : TEXCOORD;
};

Vertex plain(float2 position : POSITION, float4 colour : COLOR, float2 uv : TEXCOORD) {
    Vertex result;
    result.position = mul(transform, float4(position, 0.4 + position.x / 4, 1 + position.y / 8));
    result.colour = colour;
    result.uv = uv;
    return result;
}

Vertex instanced(float2 position : POSITION, float4 colour : COLOR, float2 uv : TEXCOORD,
                 int2 cell : CELL, uint instance : SV_InstanceID) {
    return plain(position / 2 + cell * 0.375, colour * tints[instance], uv);
}

Vertex unchanged(Vertex v) { return v; }

float4 shaded(Vertex v) : SV_Target { return v.colour; }

float4 textured(Vertex v) : SV_Target {
    float4 sum = picture.Sample(smooth, v.uv * 3) + picture.SampleLevel(smooth, v.uv, 1.5);
    sum += picture.SampleGrad(smooth, v.uv, float2(0.25, 0), float2(0, 0.125));
    sum += picture.GatherGreen(smooth, v.uv) + picture.Load(int3(v.position.xy / 2, 0));
    return sum / 5;
}

/* Derivatives and implicit levels must outlive the discarded pixels of their quad. */
float4 perforated(Vertex v) : SV_Target {
    uint2 pixel = v.position.xy;
    if ((pixel.x + 2 * pixel.y) % 3 == 0)
        discard;
    float2 bent = v.uv * v.uv * 4;
    return float4(abs(ddx(bent.x)) * 2, abs(ddy_fine(bent.y)) * 2, picture.Sample(smooth, bent).rg);
}

float4 lit(Vertex v, bool front : SV_IsFrontFace, out float depth : SV_Depth) : SV_Target {
    float3 normal = normalize(float3(v.uv * 2 - 1, front ? 1 : -1)), light = 0;
    for (int i = 0; i < 4; i++)
        light += tints[i].rgb * pow(abs(dot(normal, normalize(tints[i].gbr))), 3 + i);
    depth = saturate(light.r);
    return float4(light, 1);
}

float4 shadowed(Vertex v) : SV_Target {
    return float4(depths.SampleCmpLevelZero(nearer, v.uv, 0.3), depths.Load(int3(v.position.xy, 0)),
                  v.uv);
}

void two_sources(Vertex v, out float4 colour : SV_Target0, out float4 weight : SV_Target1) {
    colour = v.colour;
    weight = v.uv.xyyx;
}

struct Factors {
    float edges[3] : SV_TessFactor;
    float inside : SV_InsideTessFactor;
};

Factors factors() {
    Factors result = {{3, 4, 5}, 4};
    return result;
}

[domain("tri")] [partitioning("integer")] [outputtopology("triangle_cw")]
[outputcontrolpoints(3)] [patchconstantfunc("factors")]
float4 hull(uint id : SV_OutputControlPointID) : POINT { return tints[0] * id; }

[domain("tri")]
Vertex domain(float3 at : SV_DomainLocation) {
    return plain(at.xy * 1.75 - 0.875 + at.z * at.yx / 2, float4(at * at, 1), at.xy);
}

RWTexture2D<unorm float4> canvas : register(u0);
RWBuffer<uint> histogram : register(u1);

[numthreads(8, 8, 1)]
void paint(uint3 id : SV_DispatchThreadID, uint index : SV_GroupIndex) {
    uint steps = 0;
    [loop] for (uint n = id.x + 32 * id.y + 1; n != 1; steps++)
        n = n % 2 ? 3 * n + 1 : n / 2;
    canvas[id.xy] = float4(steps / 255.0, index / 64.0, picture.Load(int3(id.xy / 2, 0)).ba);
    histogram[id.x + 32 * id.y] = steps * 0x01030507;
}
