// A few rows of x. A part of mul_mat_cpu.cl.
//
// Launch, in groups of one: mul_vectors over (ceil(n / VECTOR_ROWS), 1, bs). For quantised weights,
// round_x over (ceil(k / 1024), bs * x_rows) comes first.
//
// Why it is fast:
// - VECTOR_ROWS prefetched streams share each load of x, and memory serves them faster than one.
// - Quantised weights never become floats one by one. x is rounded to 16 bits, with a scale for
//   every four values, which errs by 1e-5; one pmaddwd then multiplies sixteen weights.

#include "isa.cl"

#ifndef PREFETCH_BYTES
#define PREFETCH_BYTES (IS_QUANTISED ? 1024 : READS_ABREAST ? 256 : 512)
#endif

#if IS_QUANTISED

// A run of x. Lane i has its values 4i to 4i + 3: two in each word, low half first.
typedef struct {
    int8 even, odd;
    float8 scales, sums;
} Activations;
#define X_ARGUMENT rounded

kernel void round_x(global const float *x, global Activations *rounded, int k) {
    const size_t first = get_global_id(1) * (k / 32);
    const size_t end = first + LESSER(32 * (get_global_id(0) + 1), (size_t)k / 32);
    for (size_t run = first + 32 * get_global_id(0); run < end; run++) {
        float8 parts[4], sizes = FLT_MIN * SHRT_MAX;
        EACH(i, 4) parts[i] = load_floats(x + 32 * run + 8 * i);
#define COLUMN(pair) (float8)(parts[0].pair, parts[1].pair, parts[2].pair, parts[3].pair)
        const float8 columns[4] = {COLUMN(s04), COLUMN(s15), COLUMN(s26), COLUMN(s37)};
        EACH(i, 4) sizes = GREATER(sizes, size_of(columns[i]));
        int8 steps[4];
        EACH(i, 4) steps[i] = nearest_ints(columns[i] * (SHRT_MAX / sizes));
        const float8 scales = sizes * (1.0f / SHRT_MAX);
        rounded[run] = (Activations){(steps[0] & 0xffff) | steps[2] << 16, (steps[1] & 0xffff) | steps[3] << 16,
                                    scales, TO_FLOAT8(steps[0] + steps[1] + steps[2] + steps[3]) * scales};
    }
}

// In each lane, the sum of the products of its two halves.
INLINE int8 pair_products(int8 a, int8 b) {
#if USES_CLANG_BUILTINS && defined(__AVX2__)
    typedef short shorts16 __attribute__((vector_size(32)));
    return BITS(__builtin_ia32_pmaddwd256(BITS(a, shorts16), BITS(b, shorts16)), int8);
#else
    return (a << 16 >> 16) * (b << 16 >> 16) + (a >> 16) * (b >> 16);
#endif
}

INLINE float8 whole_dots(int8 even, int8 odd, global const Activations *x) {
    return TO_FLOAT8(pair_products(even, x->even) + pair_products(odd, x->odd));
}

// Of the low nibble of each byte.
INLINE float8 nibble_dots(int8 bytes, global const Activations *x) {
    return whole_dots(bytes & 0x000f000f, bytes >> 8 & 0x000f000f, x);
}

#else
typedef float Activations;
#define X_ARGUMENT x
#endif

#if TYPE_Q4_K

INLINE void add_span(global const uchar **rows, size_t at, global const Activations *x, float8 *sums) {
    // The steps of four runs, then their depths.
    Lanes scales[VECTOR_ROWS][2];
    EACH(r, VECTOR_ROWS) {
        global const uchar *span = rows[r] + at;
        const int8 first = TO_INT8(load_bytes(span + 4));
        const int8 shared = *(global const int *)(span + 12);
        const int8 last = (shared >> (int8)(0, 8, 16, 24, 4, 12, 20, 28) & 15) | (first >> 2 & 48);
        const float8 units = load_halves((global const half *)span).s00001111;
        scales[r][0].vector = TO_FLOAT8(first & 63) * units;
        scales[r][1].vector = TO_FLOAT8(last) * units;
    }
#pragma unroll 1
    for (size_t pair = 0; pair < RUNS / 2; pair++, x += 2) EACH(odd, 2) EACH(r, VECTOR_ROWS) {
        const float *step = scales[r][pair / 2].values + pair % 2 * 2 + odd;
        const float8 dots = nibble_dots(load_words(rows[r] + at + 16 + 32 * pair) >> 4 * odd, x + odd);
        sums[r] += dots * (x[odd].scales * step[0]);
        sums[r] -= x[odd].sums * step[4];
    }
}

#else

INLINE void add_span(global const uchar **rows, size_t at, global const Activations *x, float8 *sums) {
    EACH(r, VECTOR_ROWS) {
        global const uchar *span = rows[r] + at;
#if TYPE_Q4_0
        const int4 pairs = load_four_words(span + 2);
        const int8 nibbles = pairs.s01230123 >> (int8)(0, 0, 0, 0, 4, 4, 4, 4);
        sums[r] += (nibble_dots(nibbles, x) * x->scales + x->sums * -8) * half_in_lanes(span);
#elif TYPE_Q8_0
        const short16 pairs = BITS(load_words(span + 2), short16);
        const float8 dots = whole_dots(BITS(pairs << 8 >> 8, int8), BITS(pairs >> 8, int8), x);
        sums[r] += dots * x->scales * half_in_lanes(span);
#else
        float8 dots = levels(span, 0, 0) * load_floats(x);
        EACH(part, 3) dots += levels(span, 0, part + 1) * load_floats(x + 8 * part + 8);
        sums[r] += dots;
#endif
    }
}

#endif

#define X_PER_SPAN (IS_QUANTISED ? RUNS : SPAN)
// The spans in about a cache line, which share one prefetch.
#define STEP_SPANS (SPAN_BYTES < 64 ? 64 / SPAN_BYTES + (SPAN_BYTES > 32) : 1)

kernel void mul_vectors(global const Activations *X_ARGUMENT, global const uchar *weights, global float *y,
                        int x_rows, int n, int k) {
    const size_t batch = get_global_id(2), row_bytes = bytes_of_row(k), spans = k / SPAN;
    const int first_row = get_global_id(0) * VECTOR_ROWS;
    global const uchar *rows[VECTOR_ROWS];
    EACH(r, VECTOR_ROWS) rows[r] = weights + (batch * n + LESSER(first_row + r, n - 1)) * row_bytes;

    for (size_t vector = batch * x_rows; vector < (batch + 1) * x_rows; vector++) {
        global const Activations *own = X_ARGUMENT + vector * (IS_QUANTISED ? k / 32 : k);
        float8 sums[VECTOR_ROWS];
        EACH(r, VECTOR_ROWS) sums[r] = 0;
        size_t span = 0;
        while (span < spans) {
            // Near a row's end, on to the row that this stream reads next.
            const bool is_near_end = span * SPAN_BYTES + PREFETCH_BYTES >= row_bytes;
            const size_t ahead = PREFETCH_BYTES + (is_near_end ? (VECTOR_ROWS - 1) * row_bytes : 0);
            EACH(r, VECTOR_ROWS) prefetch_span(rows[r] + span * SPAN_BYTES, ahead);
            EACH(i, STEP_SPANS) if (span < spans) {
                add_span(rows, span * SPAN_BYTES, own + span * X_PER_SPAN, sums);
                span++;
            }
        }
#if !IS_QUANTISED
        for (int column = spans * SPAN; column < k; column += 8)
            EACH(r, VECTOR_ROWS) sums[r] += weights_at(rows[r], column, k) * load_some_floats(own + column, k - column);
#endif
        EACH(r, VECTOR_ROWS) if (first_row + r < n) y[vector * n + first_row + r] = sum_of(sums[r]);
    }
}
