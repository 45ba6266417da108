// The ceilings against which kernels are measured: reading memory, and multiplying and adding.
//
// Layout: `data` is any buffer. Each kernel stores only for one unlikely result, which is enough to
// keep the compiler from dropping its work. Independent chains hide the latency of each product.

#include "isa.cl"

#define UNLIKELY 0x9e3779b9

#if ON_CPU

// Launch: groups of one, each reading LINES cache lines as 1, 2, 4 or 8 sequential streams, and
// asking for each line `ahead` bytes early. One word of a line brings in all of it.
kernel void read_memory(global uint *data, int streams, int ahead) {
    global const uint *own = data + get_global_id(0) * LINES * 16;
    int starts[8];
    EACH(j, 8) starts[j] = (j % streams * (LINES / streams) + j / streams) * 16;
    uint sum = 0;
    for (int i = 0; i < LINES / 8; i++, own += 8 / streams * 16) {
        if (ahead) EACH(j, 8) PREFETCH(own + starts[j], ahead);
        EACH(j, 8) sum ^= own[starts[j]];
    }
    if (sum == UNLIKELY) data[0] = sum;
}

#define CHAINS (WIDE_REGISTERS > 8 ? 12 : 6)
#define ROUNDS (PRODUCTS / 16 / CHAINS)

WIDE void float_chains(global float *data) {
    const float factor = data[0], addend = data[1];
    float16 chains[CHAINS];
    EACH(c, CHAINS) chains[c] = load_wide_floats(data + 16 * c);
#pragma unroll 4
    for (int round = 0; round < ROUNDS; round++) EACH(c, CHAINS) chains[c] = chains[c] * factor + addend;
    EACH(c, CHAINS - 1) chains[0] += chains[c + 1];
    if (BITS(sum_of(chains[0].lo + chains[0].hi), uint) == UNLIKELY) data[0] = 0;
}

// Each sum serves as the next weights, or the compiler would multiply only once.
WIDE void byte_chains(global uint *data) {
    const uint activations = data[0];
    Partial chains[CHAINS];
    EACH(c, CHAINS) chains[c] = BITS(load_wide_words(data + 16 * c), Partial);
#pragma unroll 4
    for (int round = 0; round < ROUNDS; round++)
        EACH(c, CHAINS) chains[c] = add_dots(chains[c], BITS(chains[c], uint16), activations);
    EACH(c, CHAINS - 1) chains[0] ^= chains[c + 1];
    const float16 lanes = TO_FLOAT16(chains[0]);
    if (BITS(sum_of(lanes.lo + lanes.hi), uint) == UNLIKELY) data[0] = 0;
}

// Launch: groups of one, each making PRODUCTS products of floats, or four times as many of bytes.
kernel void multiply_floats(global float *data) { float_chains(data); }
kernel void multiply_bytes(global uint *data) { byte_chains(data); }

#else

// Launch: a work-item per LINES × 64 bytes, with neighbours reading neighbouring words.
kernel void read_memory(global uint4 *data) {
    uint4 sum = 0;
    EACH(i, 4 * LINES) sum ^= data[get_global_id(0) + i * get_global_size(0)];
    if ((sum.x ^ sum.y ^ sum.z ^ sum.w) == UNLIKELY) data[0] = sum;
}

#define CHAINS 12

// Launch: any, each work-item making PRODUCTS products.
kernel void multiply_floats(global float *data) {
    const float factor = data[0], addend = data[1];
    float chains[CHAINS];
    EACH(c, CHAINS) chains[c] = data[c] + get_global_id(0);
#pragma unroll 4
    for (int round = 0; round < PRODUCTS / CHAINS; round++) EACH(c, CHAINS) chains[c] = chains[c] * factor + addend;
    EACH(c, CHAINS - 1) chains[0] += chains[c + 1];
    if (as_uint(chains[0]) == UNLIKELY) data[0] = 0;
}

#endif
