// Matrix products for CPUs, with x rounded to int8: y[b][x_rows][n] = x[b][x_rows][k] * weights[b][n][k]^T.
// One of TYPE_Q8_0, TYPE_Q4_0 and TYPE_Q4_K is set; ggml_blocks.cl describes them.
//
// Layout `int8_groups`: sixteen rows make a group, the last padded with zeros. A group is one
// contiguous stream of spans, and a span is the sixteen rows' blocks, with a lane for each row:
//   units   a vector of halves: d, and for q4_K another with dmin
//   scales  for q4_K, three vectors of words: its twelve bytes
//   runs    of 32 columns; eight for q4_K, else one. Vector j has columns 4j to 4j + 3, a byte each,
//           plus 128 for q8_0. With nibbles there are four vectors, and j + 4 is in the high half of j.
// With up to six rows of x, the layout sets X_ROWS and launches the first part, and else the second.
//
// x is rounded to the same numbers as in ggml, so the error is the same.

#include "isa.cl"

#if TYPE_Q4_K
#define SPAN_RUNS 8
#define HEAD_WORDS 64
#else
#define SPAN_RUNS 1
#define HEAD_WORDS 8
#endif
#if TYPE_Q8_0
#define RUN_WORDS 128
#else
#define RUN_WORDS 64
#endif
#define SPAN_WORDS (HEAD_WORDS + SPAN_RUNS * RUN_WORDS)

// Where products must add up within 16 bits, a byte is multiplied as two planes of nibbles.
#if TYPE_Q8_0 && !HAS_WHOLE_DOTS
#define PLANES 2
#else
#define PLANES 1
#endif

// A run of x. `offset` takes the weights' zero point out of the inner loop, or meets q4_K's minimum.
typedef struct {
    uint words[8];
    float scale, offset;
} Rounded;

// As many runs as share a scale.
WIDE_INLINE void round_span(global const float *x, Rounded *runs) {
    float8 sizes = FLT_MIN * 127;
    EACH(i, 4 * SPAN_RUNS) sizes = GREATER(sizes, size_of(load_floats(x + 8 * i)));
    const float greatest = greatest_of(sizes);
#if TYPE_Q4_K
    const float scale = greatest / 127, zero_point = 1;
#else
    // To the eleven bits of a half, with ties to even, as ggml stores it.
    const uint exact = BITS(greatest / 127, uint);
    const float scale = BITS((exact + 0xfff + (exact >> 13 & 1)) & ~0x1fff, float);
    const float zero_point = RUN_WORDS == 128 ? 128 : 8;
#endif
    for (int run = 0; run < SPAN_RUNS; run++) {
        int8 sums = 0;
        EACH(i, 4) {
            const int8 steps = nearest_ints(load_floats(x + 32 * run + 8 * i) * (127 / greatest));
            const uint2 words = BITS(BITS(steps.lo, char16).s048c, uint) * (uint2)(1, 0) +
                                BITS(BITS(steps.hi, char16).s048c, uint) * (uint2)(0, 1);
            runs[run].words[2 * i] = words.x;
            runs[run].words[2 * i + 1] = words.y;
            sums += steps;
        }
        runs[run].scale = scale;
        runs[run].offset = -zero_point * scale * sum_of(TO_FLOAT8(sums));
    }
}

// Columns 4j to 4j + 3 of a run.
WIDE_INLINE uint16 levels_at(global const uint *span, int run, int j, int plane) {
    global const uint *words = span + HEAD_WORDS + run * RUN_WORDS;
#if !TYPE_Q8_0
    return load_wide_words(words + 16 * (j % 4)) >> 4 * (j / 4) & 0x0f0f0f0f;
#elif PLANES == 2
    return load_wide_words(words + 16 * j) >> 4 * plane & 0x0f0f0f0f;
#else
    return load_wide_words(words + 16 * j);
#endif
}

// A weight is step * level - depth. Only q4_K has depths.
typedef struct {
    float16 step, depth;
} Scales;

WIDE_INLINE void read_scales(global const uint *span, int run, Scales *scales) {
    scales->step = load_wide_halves((global const half *)span);
#if TYPE_Q4_K
    const uint16 shared = load_wide_words(span + 48) >> 8 * (run % 4);
    const uint16 step = load_wide_words(span + 16) >> 8 * (run % 4);
    const uint16 depth = load_wide_words(span + 32) >> 8 * (run % 4);
    scales->step *= TO_FLOAT16(BITS(run < 4 ? step & 63 : (shared & 15) | (step >> 2 & 48), int16));
    scales->depth = load_wide_halves((global const half *)span + 16) *
                    TO_FLOAT16(BITS(run < 4 ? depth & 63 : (shared >> 4 & 15) | (depth >> 2 & 48), int16));
#endif
}

WIDE_INLINE float16 add_run(float16 totals, Partial dots, int plane, const Scales *scales, float scale, float offset) {
    const float16 whole = TO_FLOAT16(widen(dots));
#if TYPE_Q4_K
    return whole * scale * scales->step + (scales->depth * offset + totals);
#else
    return (plane ? whole * (16 * scale) : whole * scale + offset) * scales->step + totals;
#endif
}

WIDE_INLINE void store_rows(global float *y, int rows, const WideLanes *totals) {
    if (rows >= 16) store_wide_floats(y, totals->vector);
    else for (int r = 0; r < rows; r++) y[r] = totals->values[r];
}

#ifdef X_ROWS
#include "mul_mat_int8_vectors.cl"
#else
#include "mul_mat_int8_tiles.cl"
#endif
