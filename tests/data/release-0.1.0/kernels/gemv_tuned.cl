// Int4 GEMV for CPUs, in float32 arithmetic: y[m][n] = x[m][k] * dequantise(weights[n][k])^T.
//
// Layout `tiles`: the matrix is cut into tiles of 64 rows, the last padded with zeros. A tile is
// one contiguous stream that holds, for each block of 32 columns:
//   32 columns    a uint8 each; row 8j + w is nibble j of word w
//   64 scales     in row order
//   zero points   one more such uint8, unless SYMMETRIC, where all are 8
// x, the scales and y are half if FLOAT16, else float.
//
// Launch: (ceil(n / 64), m) work-items in groups of one. Each walks one tile from end to end.
//
// Why it is fast:
// - A lane is a row, so there is no horizontal sum, and one broadcast activation serves 64 weights.
// - Nibbles are masked where they lie, never shifted down: eight weights cost an AND, a conversion
//   and an FMA. That leaves whole rows too large by a power of 16, undone exactly at the end, so
//   the activations need no preparation and one launch does everything.
// - Zero points leave the inner loop: sum (q - z) x = sum q x - z sum x.
// - Each core reads a single stream, prefetched across page boundaries.

#include "gemv_types.cl"

#ifndef UNROLL
#define UNROLL 8
#endif
#ifndef PREFETCH_BYTES
#define PREFETCH_BYTES 2048
#endif

#define EACH_GROUP(j) EACH(j, 8)

// A block's parts, counted in uint8s.
#define SCALES_AT 32
#define ZERO_POINTS_AT (SCALES_AT + 2 * sizeof(real))
#define BLOCK_LENGTH (ZERO_POINTS_AT + !SYMMETRIC)

// Rows 8j to 8j + 7 of a column, times EXCESS(j). One shift lets four masks serve eight groups,
// which spares registers and keeps clear of the sign bit.
#define EXCESS(j) (1u << 4 * (j % 4))
#define GROUP(column, j) TO_FLOAT8(BITS((j < 4 ? column : column >> 16) & 15 * EXCESS(j), int8))

// Adds one block's products to the totals of the tile's rows.
INLINE void add_block(global const uint8 *block, const Activations *x, float8 *totals) {
    const float sum = sum_of(x->vectors[0] + x->vectors[1] + x->vectors[2] + x->vectors[3]);

    float8 dots[8];
#if SYMMETRIC
    EACH_GROUP(j) dots[j] = -sum * (8 * EXCESS(j));
#else
    EACH_GROUP(j) dots[j] = -sum * GROUP(block[ZERO_POINTS_AT], j);
#endif

#pragma unroll 1
    for (int first = 0; first < 32; first += UNROLL) {
#pragma unroll
        for (int i = 0; i < UNROLL; i++) {
            if (i % 2 == 0) PREFETCH(block + first + i, PREFETCH_BYTES);
            const uint8 column = block[first + i];
            const float activation = x->values[first + i];
            EACH_GROUP(j) dots[j] += GROUP(column, j) * activation;
        }
    }

#pragma unroll
    for (int i = SCALES_AT; i < BLOCK_LENGTH; i += 2) PREFETCH(block + i, PREFETCH_BYTES);
    EACH_GROUP(j) totals[j] += dots[j] * LOAD8((global const real *)(block + SCALES_AT) + 8 * j);
}

// Adds the products of a tile's first `columns` columns.
static void add_columns(global const uint8 *block, global const real *x, int columns, float8 *totals) {
    for (; columns > 0; columns -= 32, block += BLOCK_LENGTH, x += 32) {
        Activations staged;
        stage_activations(x, columns, &staged);
        add_block(block, &staged, totals);
    }
}

kernel void gemv(global const real *x, global const uint8 *weights, global real *y, int n, int k) {
    const size_t tile = get_global_id(0), batch = get_global_id(1);
    const size_t tile_length = (k + 31) / 32 * BLOCK_LENGTH;

    union {
        float8 groups[8];
        float rows[64];
    } totals;
    EACH_GROUP(j) totals.groups[j] = 0;
    add_columns(weights + tile * tile_length, x + batch * k, k, totals.groups);
    EACH_GROUP(j) totals.groups[j] *= 1.0f / EXCESS(j);

    for (size_t i = 0, row = tile * 64; i < 64 && row < (size_t)n; i++, row++)
        STORE(totals.rows[i], batch * n + row, y);
}
