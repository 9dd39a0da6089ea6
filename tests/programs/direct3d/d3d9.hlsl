float4 tint : register(c0);
sampler2D picture : register(s0);

void turn(inout float4 position : POSITION, inout float4 colour : COLOR,
          inout float2 uv : TEXCOORD) {
    position.xy += position.yx * float2(0.125, -0.125);
}

float4 shade(float4 colour : COLOR, float2 uv : TEXCOORD) : COLOR {
    clip(colour.a - 0.4);
    float3 normal = normalize(float3(uv * 2 - 1, 1));
    return tex2D(picture, uv) * colour + tint * pow(normal.z, 8) + abs(ddx(uv.x));
}
