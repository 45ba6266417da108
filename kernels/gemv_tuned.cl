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

#ifndef UNROLL
#define UNROLL 8
#endif
#ifndef PREFETCH_BYTES
#define PREFETCH_BYTES 2048
#endif
// PoCL's wheel leaves OpenCL's built-in functions as calls, which makes this kernel three times
// slower; clang's own equivalents become single instructions. PORTABLE=1 does without them.
#ifndef PORTABLE
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define PORTABLE 0
#else
#define PORTABLE 1
#endif
#endif

#define EACH_GROUP(j) _Pragma("unroll") for (int j = 0; j < 8; j++)

#if PORTABLE
#define TO_FLOAT8(words) convert_float8(as_int8(words))
#define PREFETCH(pointer)
#else
#define TO_FLOAT8(words) __builtin_convertvector(__builtin_astype(words, int8), float8)
#define PREFETCH(pointer) __builtin_prefetch((global const char *)(pointer) + PREFETCH_BYTES)
#endif

#if FLOAT16
typedef half real;
#define LOAD(index, pointer) vload_half(index, pointer)
#define STORE(value, index, pointer) vstore_half(value, index, pointer)
#else
typedef float real;
#define LOAD(index, pointer) (pointer)[index]
#define STORE(value, index, pointer) (pointer)[index] = (value)
#endif

#if PORTABLE && FLOAT16
#define LOAD8(index, pointer) vload_half8(index, pointer)
#elif PORTABLE
#define LOAD8(index, pointer) vload8(index, pointer)
#elif FLOAT16
typedef __fp16 stored8 __attribute__((ext_vector_type(8), aligned(2)));
#define LOAD8(index, pointer) __builtin_convertvector(((global const stored8 *)(pointer))[index], float8)
#else
typedef float stored8 __attribute__((ext_vector_type(8), aligned(4)));
#define LOAD8(index, pointer) ((global const stored8 *)(pointer))[index]
#endif

// A block's parts, counted in uint8s.
#define SCALES_AT 32
#define ZERO_POINTS_AT (SCALES_AT + 2 * sizeof(real))
#define BLOCK_LENGTH (ZERO_POINTS_AT + !SYMMETRIC)

// Rows 8j to 8j + 7 of a column, times EXCESS(j). One shift lets four masks serve eight groups,
// which spares registers and keeps clear of the sign bit.
#define EXCESS(j) (1u << 4 * (j % 4))
#define GROUP(column, j) TO_FLOAT8((j < 4 ? column : column >> 16) & 15 * EXCESS(j))

typedef union {
    float8 vectors[4];
    float values[32];
} Activations;

// Adds one block's products to the totals of the tile's rows.
static inline __attribute__((always_inline))
void add_block(global const uint8 *block, const Activations *x, float8 *totals) {
    const float8 sum8 = x->vectors[0] + x->vectors[1] + x->vectors[2] + x->vectors[3];
    const float4 sum4 = sum8.lo + sum8.hi;
    const float sum = (sum4.x + sum4.y) + (sum4.z + sum4.w);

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
            if (i % 2 == 0) PREFETCH(block + first + i);
            const uint8 column = block[first + i];
            const float activation = x->values[first + i];
            EACH_GROUP(j) dots[j] += GROUP(column, j) * activation;
        }
    }

#pragma unroll
    for (int i = SCALES_AT; i < BLOCK_LENGTH; i += 2) PREFETCH(block + i);
    EACH_GROUP(j) totals[j] += dots[j] * LOAD8(j, (global const real *)(block + SCALES_AT));
}

// Adds the products of a tile's first `columns` columns.
static void add_columns(global const uint8 *block, global const real *x, int columns, float8 *totals) {
    Activations staged;
    for (; columns > 0; columns -= 32, block += BLOCK_LENGTH, x += 32) {
        if (columns >= 32) {
#pragma unroll
            for (int i = 0; i < 4; i++) staged.vectors[i] = LOAD8(i, x);
        } else {
            for (int i = 0; i < 32; i++) staged.values[i] = i < columns ? LOAD(i, x) : 0;
        }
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
