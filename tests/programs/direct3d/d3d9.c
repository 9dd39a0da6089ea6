/* Draws with Direct3D 9: its fixed functions, then the shaders of d3d9.hlsl. */
#include "common.h"

#include <d3d9.h>

#define DEVICE(method, ...) CHECK(device->lpVtbl->method(device, __VA_ARGS__))

static IDirect3DDevice9 *device;

static void draw(const char *name) {
    static const struct { float position[3], normal[3]; D3DCOLOR colour; float uv[2]; } corners[] = {
        {{-0.9, -0.9, 0.1}, {0, 0, -1}, 0xff2040ff, {0, 0}},
        {{-0.8, 0.9, 0.4}, {0.6, 0, -0.8}, 0x80ff3010, {0, 1}},
        {{0.9, -0.8, 0.6}, {0, 0.8, -0.6}, 0x4010ff80, {1, 0}},
        {{0.7, 0.8, 0.9}, {-0.6, 0, -0.8}, 0xc0f0e0d0, {1, 1}},
    };
    DEVICE(Clear, 0, NULL, D3DCLEAR_TARGET, 0xcc336699, 1, 0);
    CHECK(IDirect3DDevice9_BeginScene(device));
    DEVICE(DrawPrimitiveUP, D3DPT_TRIANGLESTRIP, 2, corners, sizeof *corners);
    CHECK(IDirect3DDevice9_EndScene(device));

    IDirect3DSurface9 *target, *copy;
    D3DLOCKED_RECT locked;
    DEVICE(GetRenderTarget, 0, &target);
    DEVICE(CreateOffscreenPlainSurface, SIDE, SIDE, D3DFMT_A8R8G8B8, D3DPOOL_SYSTEMMEM, &copy, 0);
    DEVICE(GetRenderTargetData, target, copy);
    CHECK(IDirect3DSurface9_LockRect(copy, &locked, NULL, D3DLOCK_READONLY));
    print_rows(name, locked.pBits, SIDE, SIDE * 4, locked.Pitch);
    IDirect3DSurface9_Release(copy);
    IDirect3DSurface9_Release(target);
}

static void bind_picture(void) {
    IDirect3DTexture9 *picture;
    D3DLOCKED_RECT locked;
    DEVICE(CreateTexture, TEXTURE_SIDE, TEXTURE_SIDE, 1, 0, D3DFMT_A8R8G8B8, D3DPOOL_MANAGED,
           &picture, NULL);
    CHECK(IDirect3DTexture9_LockRect(picture, 0, &locked, NULL, 0));
    for (int index = 0; index < TEXTURE_SIDE * locked.Pitch / 4; index++)
        ((uint32_t *)locked.pBits)[index] = texel(index);
    CHECK(IDirect3DTexture9_UnlockRect(picture, 0));
    DEVICE(SetTexture, 0, (IDirect3DBaseTexture9 *)picture);
    DEVICE(SetSamplerState, 0, D3DSAMP_MAGFILTER, D3DTEXF_LINEAR);
    IDirect3DTexture9_Release(picture);
}

static void fixed_functions(void) {
    DEVICE(SetVertexShader, NULL);
    DEVICE(SetPixelShader, NULL);
    DEVICE(SetLight, 0, (&(D3DLIGHT9){D3DLIGHT_DIRECTIONAL, {1, 0.9, 0.8, 1}, .Direction.z = 1}));
    DEVICE(LightEnable, 0, TRUE);
    draw("lighting");
    DEVICE(SetRenderState, D3DRS_FOGCOLOR, 0x808000);
    DEVICE(SetRenderState, D3DRS_FOGTABLEMODE, D3DFOG_EXP);
    DEVICE(SetRenderState, D3DRS_FOGENABLE, TRUE);
    DEVICE(SetRenderState, D3DRS_ALPHAREF, 100);
    DEVICE(SetRenderState, D3DRS_ALPHAFUNC, D3DCMP_GREATER);
    DEVICE(SetRenderState, D3DRS_ALPHATESTENABLE, TRUE);
    draw("fog-and-alpha-test");
    DEVICE(SetRenderState, D3DRS_FOGENABLE, FALSE);
    DEVICE(SetRenderState, D3DRS_ALPHATESTENABLE, FALSE);
}

static void shaders(void) {
    IDirect3DVertexShader9 *vertex;
    IDirect3DPixelShader9 *pixel;
    ID3DBlob *turn = compile(L"d3d9.hlsl", "turn", "vs_3_0");
    ID3DBlob *shade = compile(L"d3d9.hlsl", "shade", "ps_3_0");
    DEVICE(CreateVertexShader, ID3D10Blob_GetBufferPointer(turn), &vertex);
    DEVICE(CreatePixelShader, ID3D10Blob_GetBufferPointer(shade), &pixel);
    DEVICE(SetVertexShader, vertex);
    DEVICE(SetPixelShader, pixel);
    DEVICE(SetPixelShaderConstantF, 0, ((float[]){0.5, 0.3, 0.1, 0}), 1);
    draw("shaders");
    IDirect3DVertexShader9_Release(vertex);
    IDirect3DPixelShader9_Release(pixel);
}

static void scenes(void) {
    fixed_functions();
    shaders();
}

int main(void) {
    D3DPRESENT_PARAMETERS chain = {SIDE, SIDE, D3DFMT_A8R8G8B8, 1,
                                   .SwapEffect = D3DSWAPEFFECT_DISCARD, .Windowed = TRUE};
    HWND window = CreateWindowA("static", "", WS_POPUP, 0, 0, SIDE, SIDE, 0, 0, 0, 0);
    IDirect3D9 *direct3d = Direct3DCreate9(D3D_SDK_VERSION);
    CHECK(IDirect3D9_CreateDevice(direct3d, 0, D3DDEVTYPE_HAL, window,
                                  D3DCREATE_HARDWARE_VERTEXPROCESSING, &chain, &device));
    DEVICE(SetFVF, D3DFVF_XYZ | D3DFVF_NORMAL | D3DFVF_DIFFUSE | D3DFVF_TEX1);
    bind_picture();
    draw_twice(scenes);
    IDirect3DDevice9_Release(device);
    IDirect3D9_Release(direct3d);
    return 0;
}
