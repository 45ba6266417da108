// Int4 GEMV for CPUs in whole numbers: y[m][n] = x[m][k] * dequantise(weights[n][k])^T.
// Each block of 32 activations is scaled, and cut into DIGITS signed bytes a value.
//
// Layout: sixteen rows make a group, the last padded with zeros. A group is one contiguous stream
// that holds, for each block of 32 columns:
//   4 vectors     of sixteen words; word w of the i-th has columns 8i to 8i + 7 of row w, as
//                 MatMulNBits packs them: even columns in the low nibbles
//   16 scales     in row order
//   zero points   8 bytes with a nibble a row, unless SYMMETRIC, where all are 8
// x, the scales and y are half if FLOAT16, else float. A row has at most MOST_BLOCKS blocks.
//
// Launch: (1 + a few for each thread, m), in groups of one. See own_share in isa.cl.
//
// Why it is fast:
// - One instruction multiplies 32 or 64 weights by a digit, and no weight becomes a float.
// - A lane is a row, so there is no horizontal sum.
// - Zero points leave the inner loop: sum (q - z) x = sum q x - z sum x.
// - Each work-item rounds the activations for itself, which costs less than a launch.
// - It reads STREAMS prefetched streams, which memory serves faster than one.

#include "gemv_types.cl"
#include "isa.cl"

#ifndef STREAMS
#define STREAMS (READS_ABREAST && READS_FAR ? 8 : 4)
#endif
#ifndef UNROLL
#define UNROLL 1
#endif
#ifndef PREFETCH_BYTES
#define PREFETCH_BYTES (!READS_ABREAST ? 1024 : READS_FAR ? 768 : 384)
#endif

// A block's parts, counted in words.
#define SCALES_AT 64
#define ZERO_POINTS_AT (SCALES_AT + 4 * sizeof(real))
#define BLOCK_WORDS (ZERO_POINTS_AT + 2 * !SYMMETRIC)

#define GREATEST_STEP (DIGITS == 1 ? 127 : (1 << 22) - 2)

// Word 2i has a digit of the even ones of columns 8i to 8i + 7, and word 2i + 1 of the odd.
typedef struct {
    uint words[8][DIGITS];
    float scale, sum;
} Rounded;

WIDE_INLINE void round_activations(const Activations *x, Rounded *rounded) {
    float8 sizes = FLT_MIN * GREATEST_STEP;
    EACH(i, 4) sizes = GREATER(sizes, size_of(x->vectors[i]));
    const float greatest = greatest_of(sizes);
    int8 sums = 0;
    EACH(i, 4) {
        const int8 steps = nearest_ints(x->vectors[i].s02461357 * (GREATEST_STEP / greatest));
        // A byte of 128 or more counts as negative, so it carries one into the next.
        const int8 digits = DIGITS == 1 ? steps : (steps + 0x8080) ^ 0x8080;
        const uint4 even = BITS(BITS(digits.lo, char16).s048c159d26ae37bf, uint4);
        const uint4 odd = BITS(BITS(digits.hi, char16).s048c159d26ae37bf, uint4);
        EACH(d, DIGITS) {
            rounded->words[2 * i][d] = d == 0 ? even.x : d == 1 ? even.y : even.z;
            rounded->words[2 * i + 1][d] = d == 0 ? odd.x : d == 1 ? odd.y : odd.z;
        }
        sums += steps;
    }
    rounded->scale = greatest * (1.0f / GREATEST_STEP);
    const int4 four = sums.lo + sums.hi;
    const int2 two = four.lo + four.hi;
    rounded->sum = two.x + two.y;
}

WIDE_INLINE float16 scaled(global const uint *block, const Rounded *x, const Partial *dots) {
#if SYMMETRIC
    const float16 zero_points = 8;
#else
    const uint8 shifts = (uint8)(0, 4, 8, 12, 16, 20, 24, 28);
    const uint16 nibbles = (uint16)((uint8)block[ZERO_POINTS_AT] >> shifts, (uint8)block[ZERO_POINTS_AT + 1] >> shifts);
    const float16 zero_points = TO_FLOAT16(BITS(nibbles & 15, int16));
#endif
    float16 sums = zero_points * -x->sum;
    EACH(d, DIGITS) sums += TO_FLOAT16(widen(dots[DIGITS - 1 - d])) * (1 << 8 * (DIGITS - 1 - d));
#if FLOAT16
    return sums * (load_wide_halves((global const half *)(block + SCALES_AT)) * x->scale);
#else
    return sums * (load_wide_floats((global const float *)(block + SCALES_AT)) * x->scale);
#endif
}

// A block of each of ABREAST streams.
WIDE_INLINE void add_blocks(global const uint **blocks, const Rounded *x, WideLanes *totals) {
    Partial dots[ABREAST][DIGITS];
    EACH(a, ABREAST) EACH(d, DIGITS) dots[a][d] = 0;
    EACH(i, 4) EACH(a, ABREAST) {
        PREFETCH(blocks[a] + 16 * i, PREFETCH_BYTES);
        const uint16 words = load_wide_words(blocks[a] + 16 * i);
        EACH(odd, 2) EACH(d, DIGITS)
            dots[a][d] = add_dots(dots[a][d], words >> 4 * odd & 0x0f0f0f0f, x->words[2 * i + odd][d]);
    }
    EACH(a, ABREAST) {
        PREFETCH(blocks[a] + 64, PREFETCH_BYTES);
        if (BLOCK_WORDS > 80) PREFETCH(blocks[a] + 80, PREFETCH_BYTES);
        totals[a].vector += scaled(blocks[a], x, dots[a]);
    }
}

WIDE void multiply_groups(global const real *x, global const uint *weights, global real *y,
                          size_t first, size_t end, size_t n, int k) {
    const size_t blocks = (k + 31) / 32, length = (end - first + STREAMS - 1) / STREAMS;
    Rounded rounded[MOST_BLOCKS];
    for (int block = 0; block < blocks; block++) {
        Activations staged;
        stage_activations(x + 32 * block, k - 32 * block, &staged);
        round_activations(&staged, rounded + block);
    }

    for (size_t start = first; start < first + length; start++) {
        WideLanes totals[STREAMS];
        global const uint *streams[STREAMS];
        // A stream that has run out reads the last group again, and its sums are dropped.
        EACH(s, STREAMS) streams[s] = weights + LESSER(start + s * length, end - 1) * blocks * BLOCK_WORDS;
        EACH(s, STREAMS) totals[s].vector = 0;
#pragma unroll UNROLL
        for (size_t block = 0; block < blocks; block++) {
#pragma unroll 1
            for (int s = 0; s < STREAMS; s += ABREAST) {
                add_blocks(streams + s, rounded + block, totals + s);
                EACH(a, ABREAST) streams[s + a] += BLOCK_WORDS;
            }
        }
        for (size_t s = 0, group = start; group < end; s++, group += length)
            for (size_t r = 0; r < LESSER(16, n - 16 * group); r++) STORE(totals[s].values[r], 16 * group + r, y);
    }
}

INLINE void multiply(global const real *x, global const uint *weights, global real *y, int n, int k) {
    const size_t batch = get_global_id(1);
    const Share own = own_share((n + 15) / 16, STREAMS);
    if (own.first < own.end) multiply_groups(x + batch * k, weights, y + batch * n, own.first, own.end, n, k);
}
