// Int4 GEMV for CPUs in whole numbers: y[m][n] = x[m][k] * dequantise(weights[n][k])^T.
// Each block of 32 activations is scaled, and cut into DIGITS signed bytes a value.
//
// Layout: the matrix is cut into tiles of 64 rows, the last padded with zeros. A tile is one
// contiguous stream that holds, for each block of 32 columns:
//   8 groups      of 8 rows, four uint8 each; word w of the i-th has columns 8i to 8i + 7 of row w,
//                 as MatMulNBits packs them: even columns in the low nibbles
//   64 scales     in row order
//   zero points   a uint8 with row 8j + w in nibble j of word w, unless SYMMETRIC, where all are 8
// x, the scales and y are half if FLOAT16, else float.
//
// Launch: (ceil(n / 64), m) work-items in groups of one. Every `item_tiles`-th takes that many tiles,
// up to MOST_ITEM_TILES, and the others return. A row has at most MOST_BLOCKS blocks.
//
// Why it is fast:
// - One instruction multiplies 32 or 64 weights by a digit, and no weight becomes a float.
// - A lane is a row, so there is no horizontal sum.
// - Zero points leave the inner loop: sum (q - z) x = sum q x - z sum x.
// - Each work-item rounds the activations for itself, which costs less than a launch.
// - It reads its tiles as STREAMS prefetched parts, a few cache lines of each in turn, which memory
//   serves faster than one.

#include "gemv_types.cl"
#include "isa.cl"

#ifndef STREAMS
#define STREAMS 4
#endif
#ifndef PREFETCH_BYTES
#define PREFETCH_BYTES 1024
#endif
#ifndef UNROLL
#define UNROLL 4
#endif

// A block's parts, counted in uint8s.
#define SCALES_AT 32
#define ZERO_POINTS_AT (SCALES_AT + 2 * sizeof(real))
#define BLOCK_LENGTH (ZERO_POINTS_AT + !SYMMETRIC)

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

// Rows 16j to 16j + 15 of a block. Each quarter fetches a quarter of what lies ahead.
WIDE_INLINE void add_quarter(global const uint8 *block, size_t j, const Rounded *x, WideLanes *totals) {
    Partial dots[DIGITS];
    EACH(d, DIGITS) dots[d] = 0;
    EACH(i, 4) {
        PREFETCH(block + 10 * j + 2 * i, PREFETCH_BYTES);
        const uint16 words = (uint16)(block[8 * j + i], block[8 * j + 4 + i]);
        EACH(odd, 2) EACH(d, DIGITS)
            dots[d] = add_dots(dots[d], words >> 4 * odd & 0x0f0f0f0f, x->words[2 * i + odd][d]);
    }
#if SYMMETRIC
    const float16 zero_points = 8;
#else
    const uint8 nibbles = block[ZERO_POINTS_AT] >> 8 * j;
    const float16 zero_points = TO_FLOAT16(BITS((uint16)(nibbles, nibbles >> 4) & 15, int16));
#endif
    float16 sums = zero_points * -x->sum;
    EACH(d, DIGITS) sums += TO_FLOAT16(widen(dots[DIGITS - 1 - d])) * (1 << 8 * (DIGITS - 1 - d));
#if FLOAT16
    const float16 scales = load_wide_halves((global const half *)(block + SCALES_AT) + 16 * j);
#else
    const float16 scales = load_wide_floats((global const float *)(block + SCALES_AT) + 16 * j);
#endif
    totals[j].vector += sums * (scales * x->scale);
    PREFETCH(block + 10 * j + 8, PREFETCH_BYTES);
    if (BLOCK_LENGTH > 40) PREFETCH(block + 10 * j + 10, PREFETCH_BYTES);
}

WIDE void multiply_tiles(global const real *x, global const uint8 *weights, int tiles, int k, WideLanes *totals) {
    const int blocks = (k + 31) / 32, all = tiles * blocks, length = (all + STREAMS - 1) / STREAMS;
    Rounded rounded[MOST_BLOCKS];
    for (int block = 0; block < blocks; block++) {
        Activations staged;
        stage_activations(x + 32 * block, k - 32 * block, &staged);
        round_activations(&staged, rounded + block);
    }
    for (int i = 0; i < 4 * tiles; i++) totals[i].vector = 0;

    int tile[STREAMS], block[STREAMS];
    EACH(s, STREAMS) tile[s] = s * length / blocks, block[s] = s * length % blocks;
    for (int step = 0; step < length; step++) {
#pragma unroll UNROLL
        for (int j = 0; j < 4; j++) {
#pragma unroll 1
            for (size_t s = 0, index = step; index < all; s++, index += length)
                add_quarter(weights + index * BLOCK_LENGTH, j, rounded + block[s], totals + 4 * tile[s]);
        }
        EACH(s, STREAMS) if (++block[s] == blocks) block[s] = 0, tile[s]++;
    }
}

INLINE void multiply(global const real *x, global const uint8 *weights, global real *y, int n, int k, int item_tiles) {
    const size_t first = get_global_id(0), batch = get_global_id(1);
    if (first % item_tiles) return;
    const int rows = LESSER(64 * item_tiles, n - 64 * (int)first);
    WideLanes totals[4 * MOST_ITEM_TILES];
    multiply_tiles(x + batch * k, weights + first * ((k + 31) / 32) * BLOCK_LENGTH, (rows + 63) / 64, k, totals);
    for (int i = 0; i < rows; i++) STORE(totals[i / 16].values[i % 16], batch * n + 64 * first + i, y);
}
