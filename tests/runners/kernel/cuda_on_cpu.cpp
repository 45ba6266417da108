// A stand-in for NVIDIA's driver, built against its real header, which runs kernels on the CPU.
//
// It lets the CUDA toolchain and the arithmetic of gemv_cuda.cu be tested without a GPU. It refuses
// what the driver would, ends each buffer at a page that cannot be read, and counts 10 us for each
// launch. It shows nothing of speed, or of races between threads, which here take turns.

#include <cuda.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <csetjmp>
#include <cstdlib>
#include <cstring>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static

struct alignas(16) uint4 { unsigned x, y, z, w; };
struct { unsigned x, y; } threadIdx, blockIdx;
typedef _Float16 __half;

constexpr unsigned MOST_THREADS = 64;
static jmp_buf scheduler, threads[MOST_THREADS];  // swapcontext would make a system call each time
static char stacks[MOST_THREADS][65536];
static float lanes[MOST_THREADS];

static int min(int a, int b) { return a < b ? a : b; }
static float __uint_as_float(unsigned bits) { float f; memcpy(&f, &bits, 4); return f; }
static void __syncthreads() { if (!_setjmp(threads[threadIdx.x])) _longjmp(scheduler, 1); }
static float __shfl_xor_sync(unsigned, float value, int apart) {
    lanes[threadIdx.x] = value;
    __syncthreads();
    value = lanes[threadIdx.x ^ apart];
    __syncthreads();
    return value;
}

#define LANES 64
#define ROWS 4
#define FLOAT16 0
#define SYMMETRIC 1
namespace symmetric_floats {
#include "gemv_cuda.cu"
}
#undef SYMMETRIC
#define SYMMETRIC 0
namespace floats {
#include "gemv_cuda.cu"
}
#undef FLOAT16
#define FLOAT16 1
namespace halves {
#include "gemv_cuda.cu"
}

static void **arguments;
static const char *running;
static unsigned finished, block_size;
static bool has_context, has_failed;
static const int *gate;
static float clock_ms;
static int shared_limit = 48 << 10;

template <class T> static T argument(int index) { return *(T *)arguments[index]; }
template <class R>
static void run(void (*kernel)(const R *, const uint4 *, const R *, const unsigned char *, R *, int, int)) {
    kernel(argument<R *>(0), argument<uint4 *>(1), argument<R *>(2), argument<unsigned char *>(3),
           argument<R *>(4), argument<int>(5), argument<int>(6));
}

static void run_thread() {
    const int i = blockIdx.x * block_size + threadIdx.x;
    if (strstr(running, "axpy")) {  // (float *y, const float *x, double a, long size, int *signs)
        if (i < argument<long>(3)) {
            argument<float *>(0)[i] += argument<double>(2) * argument<float *>(1)[i];
            argument<int *>(4)[i] = argument<float *>(1)[i] > 0;
        }
    } else if (strstr(running, "__half")) {
        run(halves::gemv);
    } else {
        run(argument<void *>(3) ? floats::gemv : symmetric_floats::gemv);
    }
    finished++;
    _longjmp(scheduler, 1);
}

static void start_thread() {
    static ucontext_t start;
    if (!start.uc_stack.ss_sp) getcontext(&start);
    start.uc_stack = {stacks[threadIdx.x], 0, sizeof *stacks};
    makecontext(&start, run_thread, 0);
    setcontext(&start);
}

static void run_block() {
    finished = 0;
    for (volatile int turn = 0; !finished; turn = turn + 1)
        for (threadIdx.x = 0; threadIdx.x < block_size; threadIdx.x++)
            if (!_setjmp(scheduler)) turn ? _longjmp(threads[threadIdx.x], 1) : start_thread();
}

static CUresult state() {
    if (!has_context) return CUDA_ERROR_INVALID_CONTEXT;
    return has_failed ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int *version) { *version = CUDA_VERSION; return CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int *count) { *count = 1; return CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    *device = 0;
    return ordinal ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS;
}
CUresult cuDeviceGetName(char *name, int, CUdevice) { strcpy(name, "Stand-in"); return CUDA_SUCCESS; }
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice) { *bytes = 1ul << 32; return CUDA_SUCCESS; }
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice) {
    switch (which) {
        case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = 9; break;
        case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = 0; break;
        case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: *value = 2048; break;
        default: *value = 65535;
    }
    return CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice) {
    *context = (CUcontext)&has_context;
    return CUDA_SUCCESS;
}
CUresult cuCtxSetCurrent(CUcontext context) { has_context = context; return CUDA_SUCCESS; }
CUresult cuCtxSynchronize() { return gate && !*gate ? CUDA_ERROR_LAUNCH_TIMEOUT : state(); }

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    *module = (CUmodule)image;
    return memcmp(image, "\177ELF", 4) ? CUDA_ERROR_INVALID_IMAGE : state();
}
CUresult cuModuleGetFunction(CUfunction *function, CUmodule, const char *name) {
    *function = (CUfunction)strdup(name);
    return state();
}
CUresult cuFuncGetAttribute(int *value, CUfunction_attribute which, CUfunction) {
    *value = which == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK           ? MOST_THREADS
             : which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ? shared_limit
                                                                        : 0;
    return state();
}
CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute which, int value) {
    if (which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) shared_limit = value;
    return state();
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
    if (!bytes) return CUDA_ERROR_INVALID_VALUE;
    const size_t room = (bytes + 4095) / 4096 * 4096;
    char *start = (char *)mmap(0, room + 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(start, room, PROT_READ | PROT_WRITE);
    *address = (CUdeviceptr)(start + (room - bytes) / 16 * 16);
    return state();
}
CUresult cuMemFree(CUdeviceptr address) {
    mprotect((void *)(address / 4096 * 4096), 4096, PROT_NONE);
    return state();
}
CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) {
    memcpy((void *)to, from, bytes);
    return state();
}
CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes) {
    memcpy(to, (void *)from, bytes);
    return state();
}
CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t bytes) {
    memset((void *)to, value, bytes);
    clock_ms += 1;
    return state();
}
CUresult cuMemHostAlloc(void **address, size_t bytes, unsigned flags) {
    *address = malloc(bytes);
    return flags & CU_MEMHOSTALLOC_DEVICEMAP ? state() : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuMemHostGetDevicePointer(CUdeviceptr *on_device, void *on_host, unsigned) {
    *on_device = (CUdeviceptr)on_host;
    return state();
}

CUresult cuEventCreate(CUevent *event, unsigned) { *event = (CUevent) new float; return state(); }
CUresult cuEventRecord(CUevent event, CUstream) { *(float *)event = clock_ms; return state(); }
CUresult cuEventElapsedTime(float *ms, CUevent start, CUevent end) {
    *ms = *(float *)end - *(float *)start;
    clock_ms = 0;
    return state();
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                        CUstream, void **parameters, void **extra) {
    running = (const char *)function, arguments = parameters, block_size = block_x;
    if (extra || grid_z * block_y * block_z != 1 || (int)shared > shared_limit)
        return CUDA_ERROR_INVALID_VALUE;
    if (!strcmp(running, "hold")) {
        gate = argument<int *>(0);
    } else if (strstr(running, "astray")) {
        has_failed = true;
        return CUDA_SUCCESS;
    } else {
        clock_ms += gate && !*gate ? 0.01f : 1;  // unless it is held, a GPU waits for each launch
        for (blockIdx.y = 0; blockIdx.y < grid_y; blockIdx.y++)
            for (blockIdx.x = 0; blockIdx.x < grid_x; blockIdx.x++) run_block();
    }
    return state();
}

CUresult cuGetProcAddress(const char *name, void **function, int, cuuint64_t,
                          CUdriverProcAddressQueryResult *) {
#define HAS(known) if (!strcmp(name, #known)) *function = (void *)known;
    *function = nullptr;
    HAS(cuInit) HAS(cuDriverGetVersion) HAS(cuDeviceGetCount) HAS(cuDeviceGet) HAS(cuDeviceGetName)
    HAS(cuDeviceTotalMem) HAS(cuDeviceGetAttribute) HAS(cuDevicePrimaryCtxRetain)
    HAS(cuCtxSetCurrent) HAS(cuCtxSynchronize) HAS(cuModuleLoadData) HAS(cuModuleGetFunction)
    HAS(cuFuncGetAttribute) HAS(cuFuncSetAttribute) HAS(cuMemAlloc) HAS(cuMemFree) HAS(cuMemcpyHtoD)
    HAS(cuMemcpyDtoH) HAS(cuMemsetD8) HAS(cuMemHostAlloc) HAS(cuMemHostGetDevicePointer)
    HAS(cuEventCreate) HAS(cuEventRecord) HAS(cuEventElapsedTime) HAS(cuLaunchKernel)
    return CUDA_SUCCESS;
}
