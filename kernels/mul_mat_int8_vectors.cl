// A few rows of x, X_ROWS of them, each of at most MOST_RUNS runs. A part of mul_mat_int8.cl.
//
// Launch: mul_vectors over (a few for each thread, 1, bs), in groups of one. Each takes its share of
// the groups of rows.
//
// Why it is fast:
// - A lane is a row, so there is no horizontal sum, and the core is left waiting for memory.
// - Each work-item reads STREAMS prefetched streams, which memory serves faster than one.
// - The weights are read and unpacked once for all rows of x.
// - It rounds x for itself, which costs less than a launch.

#ifndef STREAMS
#define STREAMS 3
#endif
#ifndef PREFETCH_BYTES
#define PREFETCH_BYTES 1024
#endif

WIDE_INLINE void add_span(global const uint *span, const Rounded (*x)[SPAN_RUNS], WideLanes *totals) {
    EACH(line, (HEAD_WORDS + 15) / 16) PREFETCH(span + 16 * line, PREFETCH_BYTES);
    EACH(run, SPAN_RUNS) {
        EACH(line, RUN_WORDS / 16) PREFETCH(span + HEAD_WORDS + run * RUN_WORDS + 16 * line, PREFETCH_BYTES);
        EACH(plane, PLANES) {
            Partial dots[X_ROWS];
            EACH(r, X_ROWS) dots[r] = 0;
            EACH(j, 4) EACH(high, 2) {
                const uint16 levels = levels_at(span, run, j + 4 * high, plane);
                EACH(r, X_ROWS) dots[r] = add_dots(dots[r], levels, x[r][run].words[j + 4 * high]);
            }
            Scales scales;
            read_scales(span, run, &scales);
            EACH(r, X_ROWS)
                totals[r].vector = add_run(totals[r].vector, dots[r], plane, &scales, x[r][run].scale, x[r][run].offset);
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
            for (size_t s = 0, group = start; group < end; s++, group += length)
                add_span(weights + (group * spans + span) * SPAN_WORDS, rounded[span], totals[s]);
        }
        for (size_t s = 0, group = start; group < end; s++, group += length)
            for (size_t r = 0; r < X_ROWS; r++) store_rows(y + r * n + 16 * group, n - 16 * group, totals[s] + r);
    }
}

kernel void mul_vectors(global const float *x, global const uint *weights, global float *y, int n, int k) {
    const size_t item = get_global_id(0), items = get_global_size(0), batch = get_global_id(2);
    const size_t groups = (n + 15) / 16;
    multiply_vectors(x + batch * X_ROWS * k, weights + batch * groups * (k / 32 / SPAN_RUNS) * SPAN_WORDS,
                     y + batch * X_ROWS * n, item * groups / items, (item + 1) * groups / items, n, k);
}
