/* Runs two WGSL kernels through wgpu's C library, and prints the words that they leave. */
#include <stdio.h>
#include <wgpu.h>

#define TEXT(string) ((WGPUStringView){string, WGPU_STRLEN})
enum { WORDS = 64, BYTES = WORDS * sizeof(uint32_t) };

static const char kernels[] =
    "@group(0) @binding(0) var<storage, read_write> words: array<u32>;"
    "var<workgroup> tile: array<u32, 64>;"
    "@compute @workgroup_size(64) fn collatz(@builtin(local_invocation_index) i: u32) {"
    "    var steps = 0u;"
    "    for (var n = i + 1; n != 1; steps++) { n = select(3 * n + 1, n / 2, n % 2 == 0); }"
    "    words[i] = steps;"
    "}"
    "@compute @workgroup_size(64) fn reverse(@builtin(local_invocation_index) i: u32) {"
    "    tile[i] = words[i];"
    "    workgroupBarrier();"
    "    words[i] = tile[63 - i];"
    "}";

/* wgpu answers a request before it returns. */
static void keep_adapter(WGPURequestAdapterStatus status, WGPUAdapter adapter,
                         WGPUStringView message, void *place, void *unused) {
    *(WGPUAdapter *)place = adapter;
}

static void keep_device(WGPURequestDeviceStatus status, WGPUDevice device, WGPUStringView message,
                        void *place, void *unused) {
    *(WGPUDevice *)place = device;
}

static void print_words(WGPUMapAsyncStatus status, WGPUStringView message, void *buffer,
                        void *unused) {
    const uint32_t *words = wgpuBufferGetConstMappedRange(buffer, 0, BYTES);
    for (int index = 0; index < WORDS; index++)
        printf("%u\n", words[index]);
}

static WGPUDevice open_device(void) {
    WGPUInstanceExtras vulkan = {.chain.sType = (WGPUSType)WGPUSType_InstanceExtras,
                                 .backends = WGPUInstanceBackend_Vulkan};
    WGPUInstance instance = wgpuCreateInstance(&(WGPUInstanceDescriptor){&vulkan.chain});
    WGPUAdapter adapter = NULL;
    WGPUDevice device = NULL;
    wgpuInstanceRequestAdapter(
        instance, NULL,
        (WGPURequestAdapterCallbackInfo){.callback = keep_adapter, .userdata1 = &adapter});
    wgpuAdapterRequestDevice(
        adapter, NULL,
        (WGPURequestDeviceCallbackInfo){.callback = keep_device, .userdata1 = &device});
    return device;
}

static void dispatch(WGPUDevice device, WGPUCommandEncoder encoder, WGPUBuffer words,
                     const char *kernel) {
    WGPUShaderSourceWGSL source = {.chain.sType = WGPUSType_ShaderSourceWGSL, .code = TEXT(kernels)};
    WGPUShaderModule module =
        wgpuDeviceCreateShaderModule(device, &(WGPUShaderModuleDescriptor){&source.chain});
    WGPUComputePipeline pipeline = wgpuDeviceCreateComputePipeline(
        device, &(WGPUComputePipelineDescriptor){
                    .label = TEXT(kernel),
                    .compute = {.module = module, .entryPoint = TEXT(kernel)},
                });
    WGPUBindGroup group = wgpuDeviceCreateBindGroup(
        device, &(WGPUBindGroupDescriptor){
                    .layout = wgpuComputePipelineGetBindGroupLayout(pipeline, 0),
                    .entryCount = 1,
                    .entries = &(WGPUBindGroupEntry){.buffer = words, .size = BYTES},
                });
    WGPUComputePassEncoder pass = wgpuCommandEncoderBeginComputePass(encoder, NULL);
    wgpuComputePassEncoderSetPipeline(pass, pipeline);
    wgpuComputePassEncoderSetBindGroup(pass, 0, group, 0, NULL);
    wgpuComputePassEncoderDispatchWorkgroups(pass, 1, 1, 1);
    wgpuComputePassEncoderEnd(pass);
}

static WGPUBuffer buffer(WGPUDevice device, WGPUBufferUsage usage) {
    return wgpuDeviceCreateBuffer(device, &(WGPUBufferDescriptor){.usage = usage, .size = BYTES});
}

int main(void) {
    WGPUDevice device = open_device();
    WGPUBuffer words = buffer(device, WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc);
    WGPUBuffer copy = buffer(device, WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst);
    WGPUCommandEncoder encoder = wgpuDeviceCreateCommandEncoder(device, NULL);
    dispatch(device, encoder, words, "collatz");
    dispatch(device, encoder, words, "reverse");
    wgpuCommandEncoderCopyBufferToBuffer(encoder, words, 0, copy, 0, BYTES);
    WGPUCommandBuffer commands = wgpuCommandEncoderFinish(encoder, NULL);
    wgpuQueueSubmit(wgpuDeviceGetQueue(device), 1, &commands);
    wgpuBufferMapAsync(copy, WGPUMapMode_Read, 0, BYTES,
                       (WGPUBufferMapCallbackInfo){.callback = print_words, .userdata1 = copy});
    wgpuDevicePoll(device, 1, NULL);
}
