// The ceilings against which kernels are measured: reading memory, and multiplying and adding.
//
// Layout: `data` is any buffer. The readers store only for one unlikely sum, which is enough to
// keep the compiler from dropping their loads.

#ifndef BYTES
#define BYTES 256
#endif
#ifndef STREAMS
#define STREAMS 1
#endif
#ifndef WIDTH
#define WIDTH 1
#define CHAINS 1
#define ROUNDS 1
#endif

#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define PREFETCH(pointer) __builtin_prefetch((global const char *)(pointer) + 2048 / STREAMS)
#else
#define PREFETCH(pointer)
#endif

// For CPUs. Launch: groups of one, each reading BYTES as STREAMS sequential streams.
kernel void read_streams(global uint16 *data) {
    const int length = BYTES / sizeof(uint16) / STREAMS;
    global const uint16 *own = data + get_global_id(0) * length * STREAMS;
    uint16 sum = 0;
    for (int i = 0; i < length; i++) {
#pragma unroll
        for (int stream = 0; stream < STREAMS; stream++) {
            PREFETCH(own + stream * length + i);
            sum ^= own[stream * length + i];
        }
    }
    const uint8 eight = sum.lo ^ sum.hi;
    const uint4 four = eight.lo ^ eight.hi;
    if ((four.x ^ four.y ^ four.z ^ four.w) == 0x9e3779b9) data[0] = sum;
}

// For GPUs. Launch: a work-item per BYTES, with neighbours reading neighbouring words.
kernel void read_coalesced(global uint4 *data) {
    uint4 sum = 0;
#pragma unroll
    for (int i = 0; i < BYTES / 16; i++) sum ^= data[get_global_id(0) + i * get_global_size(0)];
    if ((sum.x ^ sum.y ^ sum.z ^ sum.w) == 0x9e3779b9) data[0] = sum;
}

#define JOIN(a, b) a##b
#define VECTOR(width) JOIN(float, width)
#if WIDTH > 1
typedef VECTOR(WIDTH) lanes;
#else
typedef float lanes;
#endif

// Launch: any, with a vector of `data` for each work-item, and three more.
// Independent chains hide the latency of each FMA.
kernel void multiply_add(global lanes *data) {
    const lanes factor = data[0], addend = data[1];
    lanes chains[CHAINS];
#pragma unroll
    for (int c = 0; c < CHAINS; c++) chains[c] = data[2] + (float)(c + get_global_id(0));
#pragma unroll 4
    for (int round = 0; round < ROUNDS; round++) {
#pragma unroll
        for (int c = 0; c < CHAINS; c++) chains[c] = chains[c] * factor + addend;
    }
    lanes sum = 0;
#pragma unroll
    for (int c = 0; c < CHAINS; c++) sum += chains[c];
    data[3 + get_global_id(0)] = sum;
}
