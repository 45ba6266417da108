// Reading ggml's weight formats. One of TYPE_F32, TYPE_F16, TYPE_Q8_0, TYPE_Q4_0 and TYPE_Q4_K is set.
//
// A row of k weights is, with d and dmin as halves:
//   f32, f16  k plain numbers
//   q8_0      34 bytes per 32: d, then 32 int8 q.                                w = d q
//   q4_0      18 bytes per 32: d, then 16 bytes; the low nibbles are the first 16. w = d (q - 8)
//   q4_K      144 bytes per 256: d, dmin, 12 bytes with a 6-bit scale and minimum for each of eight
//             runs of 32, then four times 32 bytes, with an even run in the low nibbles and the
//             next in the high ones.                                    w = d scale q - dmin minimum
//
// A row is walked in spans of SPAN weights, which are runs of 32. In every format,
// w = step * level - depth, with a step and a depth for each run.

#include "vectors.cl"

#define HALF_AT(bytes) load_half((global const half *)(bytes))

typedef struct {
    float step, depth;
} Scale;

#if TYPE_F32 || TYPE_F16
#define IS_QUANTISED 0
INLINE Scale scale_of(global const uchar *span, int run) { return (Scale){1, 0}; }
#else
#define IS_QUANTISED 1
#endif

// `levels` gives the eight from 8 * part of a run.
#if TYPE_F32
#define SPAN 32
#define SPAN_BYTES 128
#define LOAD_SOME_WEIGHTS(row, column, count) load_some_floats((global const float *)(row) + (column), count)
INLINE float8 levels(global const uchar *span, int run, int part) {
    return load_floats((global const float *)span + 8 * part);
}

#elif TYPE_F16
#define SPAN 32
#define SPAN_BYTES 64
#define LOAD_SOME_WEIGHTS(row, column, count) load_some_halves((global const half *)(row) + (column), count)
INLINE float8 levels(global const uchar *span, int run, int part) {
    return load_halves((global const half *)span + 8 * part);
}

#elif TYPE_Q8_0
#define SPAN 32
#define SPAN_BYTES 34
INLINE Scale scale_of(global const uchar *span, int run) { return (Scale){HALF_AT(span), 0}; }
INLINE float8 levels(global const uchar *span, int run, int part) {
    return TO_FLOAT8(TO_INT8(BITS(load_bytes(span + 2 + 8 * part), char8)));
}

#elif TYPE_Q4_0
#define SPAN 32
#define SPAN_BYTES 18
INLINE Scale scale_of(global const uchar *span, int run) {
    return (Scale){HALF_AT(span), 8 * HALF_AT(span)};
}
INLINE float8 levels(global const uchar *span, int run, int part) {
    const int8 pairs = TO_INT8(load_bytes(span + 2 + 8 * (part % 2)));
    return TO_FLOAT8(part < 2 ? pairs & 15 : pairs >> 4);
}

#elif TYPE_Q4_K
#define SPAN 256
#define SPAN_BYTES 144
// The last four runs have their low bits in the third word, and their high bits above the first four's.
INLINE Scale scale_of(global const uchar *span, int run) {
    const int scale = span[4 + run % 4], minimum = span[8 + run % 4], shared = span[12 + run % 4];
    return (Scale){HALF_AT(span) * (run < 4 ? scale & 63 : (shared & 15) | (scale >> 2 & 48)),
                   HALF_AT(span + 2) * (run < 4 ? minimum & 63 : shared >> 4 | (minimum >> 2 & 48))};
}
INLINE float8 levels(global const uchar *span, int run, int part) {
    const int8 pairs = TO_INT8(load_bytes(span + 16 + 32 * (run / 2) + 8 * part));
    return TO_FLOAT8(run % 2 ? pairs >> 4 : pairs & 15);
}
#endif

#define RUNS (SPAN / 32)

INLINE float8 eight_weights(global const uchar *span, int run, int part) {
    const Scale scale = scale_of(span, run);
    return levels(span, run, part) * scale.step - scale.depth;
}

INLINE size_t bytes_of_row(int k) { return (size_t)k * SPAN_BYTES / SPAN; }

// The eight weights from `column`, a multiple of 8, with zeros beyond the row's end.
INLINE float8 weights_at(global const uchar *row, int column, int k) {
#if IS_QUANTISED
    if (column >= k) return 0;
    return eight_weights(row + (size_t)(column / SPAN) * SPAN_BYTES, column % SPAN / 32, column % 32 / 8);
#else
    return LOAD_SOME_WEIGHTS(row, column, k - column);
#endif
}
