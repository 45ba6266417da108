// A few rows of x, X_ROWS of them, each of at most MOST_RUNS runs. A part of mul_mat_int8.cl.
//
// Launch: mul_vectors over (1 + a few for each thread, 1, bs), in groups of one. See own_share in isa.cl.
//
// Why it is fast:
// - A lane is a row, so there is no horizontal sum, and the core is left waiting for memory.
// - Each work-item reads STREAMS prefetched streams, which memory serves faster than one.
// - The weights are read and unpacked once for all rows of x.
// - It rounds x for itself, which costs less than a launch.

#ifndef STREAMS
#define STREAMS (!READS_ABREAST ? 3 : X_ROWS > 3 ? 2 : READS_FAR ? 8 : 4)
#endif
#ifndef PREFETCH_BYTES
#define PREFETCH_BYTES (ABREAST < 4 ? 1024 : READS_FAR ? 768 : 256)
#endif
#define EACH_SUM(a, r) EACH(a, ABREAST) EACH(r, X_ROWS)

// A span of each of ABREAST streams.
WIDE_INLINE void add_spans(global const uint **spans, const Rounded (*x)[SPAN_RUNS], WideLanes (*totals)[X_ROWS]) {
    EACH(line, (HEAD_WORDS + 15) / 16) EACH(a, ABREAST) PREFETCH(spans[a] + 16 * line, PREFETCH_BYTES);
    EACH(run, SPAN_RUNS) EACH(plane, PLANES) {
        Partial dots[ABREAST][X_ROWS];
        EACH_SUM(a, r) dots[a][r] = 0;
        EACH(line, RUN_WORDS / 16) EACH(a, ABREAST) {
            if (plane == 0) PREFETCH(spans[a] + HEAD_WORDS + run * RUN_WORDS + 16 * line, PREFETCH_BYTES);
            EACH(high, 128 / RUN_WORDS) {
                const uint16 levels = levels_at(spans[a], run, line + 4 * high, plane);
                EACH(r, X_ROWS) dots[a][r] = add_dots(dots[a][r], levels, x[r][run].words[line + 4 * high]);
            }
        }
        EACH(a, ABREAST) {
            Scales scales;
            read_scales(spans[a], run, &scales);
            EACH(r, X_ROWS) totals[a][r].vector =
                add_run(totals[a][r].vector, dots[a][r], plane, &scales, x[r][run].scale, x[r][run].offset);
        }
    }
}

WIDE void multiply_vectors(global const float *x, global const uint *weights, global float *y,
                           size_t first, size_t end, size_t n, size_t k) {
    const size_t spans = k / 32 / SPAN_RUNS, length = (end - first + STREAMS - 1) / STREAMS;
    Rounded rounded[MOST_RUNS / SPAN_RUNS][X_ROWS][SPAN_RUNS];
    for (size_t r = 0; r < X_ROWS; r++)
        for (size_t span = 0; span < spans; span++) round_span(x + r * k + 32 * SPAN_RUNS * span, rounded[span][r]);

    for (size_t start = first; start < first + length; start++) {
        WideLanes totals[STREAMS][X_ROWS];
        EACH(s, STREAMS) EACH(r, X_ROWS) totals[s][r].vector = 0;
        for (size_t span = 0; span < spans; span++) {
#pragma unroll 1
            for (size_t s = 0, group = start; group < end; s += ABREAST, group += ABREAST * length) {
                // A stream that has run out reads the last group again, and its sums are dropped.
                global const uint *own[ABREAST];
                EACH(a, ABREAST) own[a] = weights + (LESSER(group + a * length, end - 1) * spans + span) * SPAN_WORDS;
                add_spans(own, rounded[span], totals + s);
            }
        }
        for (size_t s = 0, group = start; group < end; s++, group += length)
            for (size_t r = 0; r < X_ROWS; r++) store_rows(y + r * n + 16 * group, n - 16 * group, totals[s] + r);
    }
}

kernel void mul_vectors(global const float *x, global const uint *weights, global float *y, int n, int k) {
    const size_t batch = get_global_id(2), groups = (n + 15) / 16;
    const Share own = own_share(groups, ABREAST);
    if (own.first >= own.end) return;
    multiply_vectors(x + batch * X_ROWS * k, weights + batch * groups * (k / 32 / SPAN_RUNS) * SPAN_WORDS,
                     y + batch * X_ROWS * n, own.first, own.end, n, k);
}
