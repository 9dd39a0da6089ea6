/* Draws with Direct3D 11, with the shaders of d3d11.hlsl. */
#include "common.h"

#include <d3d11.h>

#define DEVICE(method, ...) CHECK(device->lpVtbl->method(device, __VA_ARGS__))
#define CALL(method, ...) context->lpVtbl->method(context, __VA_ARGS__)
#define RESOURCE(object) ((ID3D11Resource *)(object))
#define SHADER(Stage, entry, profile)                                                       \
    ({                                                                                      \
        ID3DBlob *code = compile(L"d3d11.hlsl", entry, profile "_5_0");                     \
        ID3D11##Stage##Shader *shader;                                                      \
        DEVICE(Create##Stage##Shader, CODE(code), NULL, &shader);                           \
        shader;                                                                             \
    })

static ID3D11Device *device;
static ID3D11DeviceContext *context;
static ID3D11Texture2D *target;
static ID3D11RenderTargetView *target_view;

static const DXGI_FORMAT RGBA = DXGI_FORMAT_R8G8B8A8_UNORM;

static ID3D11Buffer *buffer(UINT use, const void *data, UINT bytes) {
    ID3D11Buffer *result;
    D3D11_BUFFER_DESC description = {bytes, use ? D3D11_USAGE_DEFAULT : D3D11_USAGE_STAGING, use,
                                     use ? 0 : D3D11_CPU_ACCESS_READ};
    DEVICE(CreateBuffer, &description, data ? &(D3D11_SUBRESOURCE_DATA){data} : NULL, &result);
    return result;
}

static ID3D11Texture2D *image(DXGI_FORMAT format, UINT use, UINT samples) {
    ID3D11Texture2D *result;
    D3D11_TEXTURE2D_DESC description = {SIDE, SIDE, 1, 1, format, {samples},
                                        use ? D3D11_USAGE_DEFAULT : D3D11_USAGE_STAGING, use,
                                        use ? 0 : D3D11_CPU_ACCESS_READ};
    DEVICE(CreateTexture2D, &description, NULL, &result);
    return result;
}

static void print_copy(const char *name, void *source, void *staging, int rows, int width) {
    D3D11_MAPPED_SUBRESOURCE mapped;
    CALL(CopyResource, staging, source);
    CHECK(CALL(Map, staging, 0, D3D11_MAP_READ, 0, &mapped));
    print_rows(name, mapped.pData, rows, width, mapped.RowPitch);
    CALL(Unmap, staging, 0);
}

static void clear(ID3D11RenderTargetView *view) {
    CALL(ClearRenderTargetView, view, (float[]){0.2, 0.4, 0.6, 0.8});
}

static void finish(const char *name) {
    print_copy(name, target, image(RGBA, 0, 1), SIDE, SIDE * 4);
    clear(target_view);
}

static void draw(const char *pixel_shader, UINT instances) {
    CALL(PSSetShader, SHADER(Pixel, pixel_shader, "ps"), NULL, 0);
    CALL(DrawInstanced, 4, instances, 0, 0);
}

static void use_vertices(const char *entry, DXGI_FORMAT colour, DXGI_FORMAT uv) {
    const D3D11_INPUT_ELEMENT_DESC elements[] = {
        {"POSITION", 0, DXGI_FORMAT_R32G32_FLOAT, 0, 0},
        {"COLOR", 0, colour, 0, 8},
        {"TEXCOORD", 0, uv, 0, 12},
        {"CELL", 0, DXGI_FORMAT_R8G8_SINT, 1, 0, D3D11_INPUT_PER_INSTANCE_DATA, 1},
    };
    ID3D11InputLayout *layout;
    ID3DBlob *code = compile(L"d3d11.hlsl", entry, "vs_5_0");
    DEVICE(CreateInputLayout, elements, ARRAYSIZE(elements), CODE(code), &layout);
    CALL(IASetInputLayout, layout);
    CALL(VSSetShader, SHADER(Vertex, entry, "vs"), NULL, 0);
}

static void use_blend(D3D11_BLEND source, D3D11_BLEND destination, BOOL alpha_to_coverage) {
    ID3D11BlendState *state;
    D3D11_BLEND_DESC description = {alpha_to_coverage, FALSE,
                                    {{TRUE, source, destination, D3D11_BLEND_OP_ADD,
                                      D3D11_BLEND_ONE, D3D11_BLEND_ZERO, D3D11_BLEND_OP_ADD, 15}}};
    DEVICE(CreateBlendState, &description, &state);
    CALL(OMSetBlendState, state, NULL, ~0u);
}

static void bind_geometry(void) {
    /* The last word is a pair of halves. */
    static const struct { float x, y; uint32_t colour, uv; } corners[] = {
        {-0.9, -0.9, 0xff2040ff, 0x00000000}, {-0.8, 0.9, 0x80ff3010, 0x3c000000},
        {0.9, -0.8, 0x4010ff80, 0x00003c00},  {0.7, 0.8, 0xc0f0e0d0, 0x3c003c00},
    };
    static const int8_t cells[] = {-1, -1, 1, -1, -1, 1, 1, 1};
    static const float constants[] = {
        1, 0.125, 0, 0,  -0.125, 1, 0, 0,  0, 0, 1, 0,  0, 0, 0, 1,
        1, 0.2, 0.1, 1,  0.3, 1, 0.2, 0.7,  0.1, 0.4, 1, 0.5,  0.6, 0.6, 0.1, 0.3,
    };
    ID3D11Buffer *vertices[] = {buffer(D3D11_BIND_VERTEX_BUFFER, corners, sizeof corners),
                                buffer(D3D11_BIND_VERTEX_BUFFER, cells, sizeof cells)};
    CALL(IASetVertexBuffers, 0, 2, vertices, ((UINT[]){sizeof *corners, 2}), (UINT[2]){0});
    CALL(IASetPrimitiveTopology, D3D11_PRIMITIVE_TOPOLOGY_TRIANGLESTRIP);
    ID3D11Buffer *block = buffer(D3D11_BIND_CONSTANT_BUFFER, constants, sizeof constants);
    CALL(VSSetConstantBuffers, 0, 1, &block);
    CALL(HSSetConstantBuffers, 0, 1, &block);
    CALL(DSSetConstantBuffers, 0, 1, &block);
    CALL(PSSetConstantBuffers, 0, 1, &block);
    ID3D11RasterizerState *both_faces;
    DEVICE(CreateRasterizerState, (&(D3D11_RASTERIZER_DESC){D3D11_FILL_SOLID, D3D11_CULL_NONE}),
           &both_faces);
    CALL(RSSetState, both_faces);
    CALL(RSSetViewports, 1, (&(D3D11_VIEWPORT){0, 0, SIDE, SIDE, 0, 1}));
}

static void bind_picture(void) {
    uint32_t texels[TEXTURE_SIDE * TEXTURE_SIDE];
    for (int index = 0; index < ARRAYSIZE(texels); index++)
        texels[index] = texel(index);
    D3D11_TEXTURE2D_DESC description = {TEXTURE_SIDE, TEXTURE_SIDE, 0, 1, RGBA, {1},
        .BindFlags = D3D11_BIND_SHADER_RESOURCE | D3D11_BIND_RENDER_TARGET,
        .MiscFlags = D3D11_RESOURCE_MISC_GENERATE_MIPS};
    ID3D11Texture2D *picture;
    ID3D11ShaderResourceView *view;
    DEVICE(CreateTexture2D, &description, NULL, &picture);
    DEVICE(CreateShaderResourceView, RESOURCE(picture), NULL, &view);
    CALL(UpdateSubresource, RESOURCE(picture), 0, NULL, texels, TEXTURE_SIDE * 4, 0);
    CALL(GenerateMips, view);
    CALL(PSSetShaderResources, 0, 1, &view);
    CALL(CSSetShaderResources, 0, 1, &view);
    const D3D11_FILTER filters[] = {D3D11_FILTER_MIN_MAG_MIP_LINEAR,
                                    D3D11_FILTER_COMPARISON_MIN_MAG_MIP_POINT};
    for (int slot = 0; slot < ARRAYSIZE(filters); slot++) {
        const D3D11_TEXTURE_ADDRESS_MODE wrap = D3D11_TEXTURE_ADDRESS_WRAP;
        D3D11_SAMPLER_DESC sampling = {filters[slot], wrap, wrap, wrap, 0, 1,
                                       D3D11_COMPARISON_LESS, .MaxLOD = 16};
        ID3D11SamplerState *sampler;
        DEVICE(CreateSamplerState, &sampling, &sampler);
        CALL(PSSetSamplers, slot, 1, &sampler);
    }
}

static void vertex_formats(void) {
    use_vertices("plain", DXGI_FORMAT_R10G10B10A2_UNORM, DXGI_FORMAT_R16G16_SNORM);
    draw("textured", 1);
    finish("snorm");
    use_vertices("plain", DXGI_FORMAT_B8G8R8A8_UNORM, DXGI_FORMAT_R16G16_FLOAT);
    draw("shaded", 1);
    finish("bgra");
}

static void blending(void) {
    use_vertices("instanced", RGBA, DXGI_FORMAT_R16G16_FLOAT);
    use_blend(D3D11_BLEND_SRC_ALPHA, D3D11_BLEND_INV_SRC_ALPHA, FALSE);
    draw("shaded", 4);
    finish("instances");
    use_vertices("plain", RGBA, DXGI_FORMAT_R16G16_FLOAT);
    use_blend(D3D11_BLEND_SRC1_COLOR, D3D11_BLEND_INV_SRC1_ALPHA, FALSE);
    draw("two_sources", 1);
    finish("dual-source");

    ID3D11Texture2D *samples = image(RGBA, D3D11_BIND_RENDER_TARGET, 4);
    ID3D11RenderTargetView *view;
    DEVICE(CreateRenderTargetView, RESOURCE(samples), NULL, &view);
    CALL(OMSetRenderTargets, 1, &view, NULL);
    clear(view);
    use_blend(D3D11_BLEND_ONE, D3D11_BLEND_ZERO, TRUE);
    draw("shaded", 1);
    CALL(ResolveSubresource, RESOURCE(target), 0, RESOURCE(samples), 0, RGBA);
    finish("alpha-to-coverage");
    CALL(OMSetBlendState, NULL, NULL, ~0u);
    CALL(OMSetRenderTargets, 1, &target_view, NULL);
}

static void depth(void) {
    const UINT uses = D3D11_BIND_DEPTH_STENCIL | D3D11_BIND_SHADER_RESOURCE;
    ID3D11Resource *depths = RESOURCE(image(DXGI_FORMAT_R32_TYPELESS, uses, 1));
    D3D11_DEPTH_STENCIL_VIEW_DESC writing = {DXGI_FORMAT_D32_FLOAT, D3D11_DSV_DIMENSION_TEXTURE2D};
    D3D11_SHADER_RESOURCE_VIEW_DESC reading = {DXGI_FORMAT_R32_FLOAT, D3D11_SRV_DIMENSION_TEXTURE2D,
                                               .Texture2D.MipLevels = 1};
    ID3D11DepthStencilView *written;
    ID3D11ShaderResourceView *read;
    DEVICE(CreateDepthStencilView, depths, &writing, &written);
    DEVICE(CreateShaderResourceView, depths, &reading, &read);
    CALL(ClearDepthStencilView, written, D3D11_CLEAR_DEPTH, 0.75, 0);
    CALL(OMSetRenderTargets, 1, &target_view, written);
    draw("lit", 1);
    finish("depth");
    CALL(OMSetRenderTargets, 1, &target_view, NULL);
    CALL(PSSetShaderResources, 1, 1, &read);
    draw("shadowed", 1);
    finish("shadow");
}

/* Wine's compiler has no geometry shaders, so this code takes the place of a vertex shader's. */
static void geometry(void) {
#define CORNER(own, other)                                                                  \
    0x06000036, 0x001020f2, 0, 0x00201e16, own, 0,   /* mov o0, v[own][0].yxzw */           \
    0x06000036, 0x001020f2, 1, 0x00201e46, other, 1, /* mov o1, v[other][1] */              \
    0x06000036, 0x00102032, 2, 0x00201046, own, 2,   /* mov o2.xy, v[own][2] */             \
    0x01000013                                       /* emit */
    static const uint32_t code[] = {
        0x05000061, 0x002010f2, 3, 0, 1, /* dcl_input_siv v[3][0], position */
        0x0400005f, 0x002010f2, 3, 1,    /* dcl_input v[3][1] */
        0x0400005f, 0x00201032, 3, 2,    /* dcl_input v[3][2].xy */
        0x0100185d, 0x0100285c,          /* triangles in, a strip out */
        0x04000067, 0x001020f2, 0, 1,    /* dcl_output_siv o0, position */
        0x03000065, 0x001020f2, 1,       /* dcl_output o1 */
        0x03000065, 0x00102032, 2,       /* dcl_output o2.xy */
        0x0200005e, 3,                   /* dcl_maxout 3 */
        CORNER(0, 1), CORNER(1, 2), CORNER(2, 0), 0x0100003e,
    };
    enum { SIZE = 6, CHUNKS = 8, GS_4_0 = 0x20040, SHDR = MAKEFOURCC('S', 'H', 'D', 'R') };
    const uint32_t head[] = {SHDR, sizeof code + 8, GS_4_0, ARRAYSIZE(code) + 2};
    uint32_t file[1000], *chunk = &file[CHUNKS];
    ID3DBlob *signatures = compile(L"d3d11.hlsl", "unchanged", "vs_4_0");
    memcpy(file, CODE(signatures));
    while (file[*chunk / 4] != SHDR)
        chunk++;
    *chunk = file[SIZE];
    memcpy(&file[*chunk / 4], head, sizeof head);
    memcpy(&file[*chunk / 4 + ARRAYSIZE(head)], code, sizeof code);
    file[SIZE] += sizeof head + sizeof code;
    ID3D11GeometryShader *shader;
    DEVICE(CreateGeometryShader, file, file[SIZE], NULL, &shader);
    CALL(GSSetShader, shader, NULL, 0);
    draw("shaded", 1);
    finish("geometry");
}

static void stream_output(void) {
    enum { STRIDE = 6 * sizeof(float), BYTES = 4 * STRIDE };
    const D3D11_SO_DECLARATION_ENTRY entries[] = {{0, "COLOR", 0, 0, 4}, {0, "TEXCOORD", 0, 0, 2}};
    ID3DBlob *code = compile(L"d3d11.hlsl", "plain", "vs_5_0");
    ID3D11GeometryShader *shader;
    DEVICE(CreateGeometryShaderWithStreamOutput, CODE(code), entries, ARRAYSIZE(entries),
           &(UINT){STRIDE}, 1, D3D11_SO_NO_RASTERIZED_STREAM, NULL, &shader);
    ID3D11Buffer *stream = buffer(D3D11_BIND_STREAM_OUTPUT, NULL, BYTES);
    CALL(GSSetShader, shader, NULL, 0);
    CALL(SOSetTargets, 1, &stream, &(UINT){0});
    CALL(IASetPrimitiveTopology, D3D11_PRIMITIVE_TOPOLOGY_POINTLIST);
    draw("shaded", 1);
    CALL(SOSetTargets, 0, NULL, NULL);
    CALL(GSSetShader, NULL, NULL, 0);
    print_copy("stream-output", stream, buffer(0, NULL, BYTES), 1, BYTES);
}

static void tessellation(void) {
    CALL(HSSetShader, SHADER(Hull, "hull", "hs"), NULL, 0);
    CALL(DSSetShader, SHADER(Domain, "domain", "ds"), NULL, 0);
    CALL(IASetPrimitiveTopology, D3D11_PRIMITIVE_TOPOLOGY_3_CONTROL_POINT_PATCHLIST);
    draw("shaded", 1);
    finish("tessellation");
}

static void compute(void) {
    enum { WORDS = SIDE * SIDE, BYTES = WORDS * 4 };
    ID3D11Buffer *words = buffer(D3D11_BIND_UNORDERED_ACCESS, NULL, BYTES);
    D3D11_UNORDERED_ACCESS_VIEW_DESC typed = {DXGI_FORMAT_R32_UINT, D3D11_UAV_DIMENSION_BUFFER,
                                              .Buffer.NumElements = WORDS};
    ID3D11UnorderedAccessView *views[2];
    DEVICE(CreateUnorderedAccessView, RESOURCE(target), NULL, &views[0]);
    DEVICE(CreateUnorderedAccessView, RESOURCE(words), &typed, &views[1]);
    CALL(ClearUnorderedAccessViewFloat, views[0], ((float[]){1, 0, 1, 0}));
    CALL(CSSetUnorderedAccessViews, 0, 2, views, NULL);
    CALL(CSSetShader, SHADER(Compute, "paint", "cs"), NULL, 0);
    CALL(Dispatch, SIDE / 8, SIDE / 8 - 1, 1);
    finish("compute-image");
    print_copy("compute-buffer", words, buffer(0, NULL, BYTES), 1, BYTES);
}

static void scenes(void) {
    ID3D11DeviceContext_ClearState(context);
    CALL(OMSetRenderTargets, 1, &target_view, NULL);
    clear(target_view);
    bind_geometry();
    bind_picture();
    vertex_formats();
    draw("textured", 1);
    finish("textures");
    draw("perforated", 1);
    finish("discard");
    blending();
    depth();
    geometry();
    stream_output();
    tessellation();
    compute();
}

/* Leaves DXVK's threads with work. To it, shaders with different checksums are different. */
static void start_loading(void) {
    ID3DBlob *code = compile(L"d3d11.hlsl", "lit", "ps_5_0");
    for (int copy = 0; copy < 300; copy++) {
        ID3D11PixelShader *shader;
        ((uint32_t *)ID3D10Blob_GetBufferPointer(code))[1] = copy;
        DEVICE(CreatePixelShader, CODE(code), NULL, &shader);
    }
}

/* With an argument, it quits while it loads. Like many games, it never destroys its device. */
int main(int count, char **arguments) {
    CHECK(D3D11CreateDevice(NULL, D3D_DRIVER_TYPE_HARDWARE, NULL, 0, NULL, 0, D3D11_SDK_VERSION,
                            &device, NULL, &context));
    if (count > 1) {
        start_loading();
        return atoi(arguments[1]);
    }
    target = image(RGBA, D3D11_BIND_RENDER_TARGET | D3D11_BIND_UNORDERED_ACCESS, 1);
    DEVICE(CreateRenderTargetView, RESOURCE(target), NULL, &target_view);
    draw_twice(scenes);
    return 0;
}
