/* What the Direct3D programs share. Each prints a line for a scene: its name, then its bytes. */
#define COBJMACROS
#include <d3dcompiler.h>
#include <stdint.h>
#include <stdio.h>

#define CHECK(call) check(call, #call)
#define CODE(blob) ID3D10Blob_GetBufferPointer(blob), ID3D10Blob_GetBufferSize(blob)

enum { SIDE = 32, TEXTURE_SIDE = 16 };

static void check(HRESULT result, const char *call) {
    if (FAILED(result)) {
        fprintf(stderr, "%s gave %#lx\n", call, result);
        exit(1);
    }
}

static ID3DBlob *compile(const WCHAR *file, const char *entry, const char *profile) {
    ID3DBlob *code, *errors = NULL;
    HRESULT result = D3DCompileFromFile(file, NULL, NULL, entry, profile, 0, 0, &code, &errors);
    check(result, errors ? ID3D10Blob_GetBufferPointer(errors) : entry);
    return code;
}

static void print_rows(const char *name, const uint8_t *bytes, int rows, int width, int pitch) {
    printf("%s ", name);
    for (int row = 0; row < rows; row++)
        for (int column = 0; column < width; column++)
            printf("%02x", bytes[row * pitch + column]);
    printf("\n");
}

static uint32_t texel(int index) {
    return (index + 1) * 2654435761u;
}

/* DXVK draws with a fast link at first, and with an optimised pipeline once that is made. */
static void draw_twice(void (*draw)(void)) {
    draw();
    Sleep(1000);
    draw();
}
