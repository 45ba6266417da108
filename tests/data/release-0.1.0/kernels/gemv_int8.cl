// Int4 GEMV for CPUs, with the activations rounded to int8 on the way, a scale per block of 32.
//
// Layout `int8_tiles`: the matrix is cut into tiles of 64 rows, the last padded with zeros. A tile
// is one contiguous stream that holds, for each block of 32 columns:
//   8 groups      of 8 rows, four uint8 each; word w of the i-th has columns 8i to 8i + 7 of row w,
//                 as MatMulNBits packs them: even columns in the low nibbles
//   64 scales     in row order
//   zero points   a uint8 with row 8j + w in nibble j of word w, unless SYMMETRIC, where all are 8
//
// Launch: (ceil(n / 64), m) work-items in groups of one. Each takes one tile.
//
// Why it is fast:
// - One pmaddubsw multiplies 32 weights, and a whole block adds up within 16 bits.
// - A lane is a row, so there is no horizontal sum.
// - That leaves the core waiting for memory, so each work-item rounds the activations for itself
//   while it waits, and no second launch is needed.
// - A tile is read as STREAMS parts in turn: memory serves several streams faster than one.

#include "gemv_types.cl"

#ifndef STREAMS
#define STREAMS 3
#endif

// A block's parts, counted in uint8s.
#define SCALES_AT 32
#define ZERO_POINTS_AT (SCALES_AT + 2 * sizeof(real))
#define BLOCK_LENGTH (ZERO_POINTS_AT + !SYMMETRIC)

// Word 2i has the even ones of columns 8i to 8i + 7, a byte each; word 2i + 1 the odd ones.
typedef struct {
    union {
        uint8 vector;
        uint words[8];
    } bytes;
    float scale;
    float sum;
} Rounded;

#if USES_CLANG_BUILTINS && defined(__AVX2__)

typedef char bytes32 __attribute__((vector_size(32)));
typedef short shorts16 __attribute__((vector_size(32)));
typedef int ints8 __attribute__((vector_size(32)));
typedef short16 Partial;

INLINE uint8 pack_bytes(const int8 *values) {
    const shorts16 first = __builtin_ia32_packssdw256(BITS(values[0], ints8), BITS(values[1], ints8));
    const shorts16 second = __builtin_ia32_packssdw256(BITS(values[2], ints8), BITS(values[3], ints8));
    // Columns 8i to 8i + 3 are now in word i, and the next four in word i + 4.
    const bytes32 packed = __builtin_ia32_packsswb256(first, second);
#define WORDS(i) 4 * i, 4 * i + 2, 4 * i + 16, 4 * i + 18, 4 * i + 1, 4 * i + 3, 4 * i + 17, 4 * i + 19
    return BITS(__builtin_shufflevector(packed, packed, WORDS(0), WORDS(1), WORDS(2), WORDS(3)), uint8);
}

INLINE Partial products(uint8 weights, uint activations) {
    return BITS(__builtin_ia32_pmaddubsw256(BITS(weights, bytes32), BITS((uint8)activations, bytes32)), short16);
}

INLINE int8 widen(Partial partial) {
    return BITS(__builtin_ia32_pmaddwd256(BITS(partial, shorts16), BITS((short16)1, shorts16)), int8);
}

#else

typedef int8 Partial;

INLINE uint8 pack_bytes(const int8 *values) {
    uint8 words = 0;
    EACH(byte, 4) {
#define PAIR(i) (byte < 2 ? (byte ? values[i].s23 : values[i].s01) : (byte == 2 ? values[i].s45 : values[i].s67))
        words |= BITS((int8)(PAIR(0), PAIR(1), PAIR(2), PAIR(3)) & 255, uint8) << 8 * byte;
    }
    return words;
}

INLINE Partial products(uint8 weights, uint activations) {
    int8 sum = 0;
    EACH(byte, 4) sum += BITS(weights >> 8 * byte & 15, int8) * (char)(activations >> 8 * byte);
    return sum;
}

INLINE int8 widen(Partial partial) { return partial; }

#endif

INLINE void round_activations(const Activations *x, Rounded *rounded) {
    float8 sizes = FLT_MIN * 127;
    EACH(i, 4) sizes = GREATER(sizes, size_of(x->vectors[i]));
    const float greatest = greatest_of(sizes), steps_per_unit = 127 / greatest;
    int8 steps[4];
    EACH(i, 4) steps[i] = nearest_ints(x->vectors[i] * steps_per_unit);
    rounded->bytes.vector = pack_bytes(steps);
    rounded->scale = greatest * (1.0f / 127);
    rounded->sum = sum_of(TO_FLOAT8(steps[0] + steps[1] + steps[2] + steps[3]));
}

INLINE void add_block(global const uint8 *block, global const uint8 *next, const Rounded *x,
                      Lanes *totals) {
    EACH(j, 8) {
        Partial partial = 0;
        EACH(i, 4) {
            if (i % 2 == 0) PREFETCH(next + 4 * j + i, 0);
            const uint8 words = block[4 * j + i];
            partial += products(words & 0x0f0f0f0f, x->bytes.words[2 * i]);
            partial += products(words >> 4 & 0x0f0f0f0f, x->bytes.words[2 * i + 1]);
        }
#if SYMMETRIC
        const float8 zero_points = 8;
#else
        const float8 zero_points = TO_FLOAT8(BITS(block[ZERO_POINTS_AT] >> 4 * j & 15, int8));
#endif
        const float8 scales = LOAD8((global const real *)(block + SCALES_AT) + 8 * j) * x->scale;
        totals[j].vector += (TO_FLOAT8(widen(partial)) - zero_points * x->sum) * scales;
    }
#pragma unroll
    for (int i = SCALES_AT; i < BLOCK_LENGTH; i += 2) PREFETCH(next + i, 0);
}

kernel void gemv(global const real *x, global const uint8 *weights, global real *y, int n, int k) {
    const size_t tile = get_global_id(0), batch = get_global_id(1);
    const int blocks = (k + 31) / 32, stream_blocks = (blocks + STREAMS - 1) / STREAMS;

    Lanes totals[8];
    EACH(j, 8) totals[j].vector = 0;
    for (int step = 0; step < stream_blocks; step++) {
        // A stream's last block fetches its first one in the next tile.
        const int ahead = step + 1 < stream_blocks ? 1 : blocks - step;
        for (int index = step; index < blocks; index += stream_blocks) {
            global const uint8 *block = weights + (tile * blocks + index) * BLOCK_LENGTH;
            Activations staged;
            Rounded rounded;
            stage_activations(x + batch * k + 32 * index, k - 32 * index, &staged);
            round_activations(&staged, &rounded);
            add_block(block, block + ahead * BLOCK_LENGTH, &rounded, totals);
        }
    }

    for (size_t i = 0, row = tile * 64; i < 64 && row < (size_t)n; i++, row++)
        STORE(totals[i / 8].values[i % 8], batch * n + row, y);
}
