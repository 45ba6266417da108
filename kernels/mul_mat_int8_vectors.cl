// One or two rows of x. A part of mul_mat_int8.cl.
//
// Launch: mul_vectors over (a few for each thread, 1, bs), in groups of one. Each takes its share of
// the groups of rows.
//
// Why it is fast:
// - A lane is a row, so there is no horizontal sum, and the core is left waiting for memory.
// - Each work-item reads STREAMS prefetched streams, which memory serves faster than one.
// - It rounds x for itself, which costs less than a launch.

#ifndef STREAMS
#define STREAMS 3
#endif
#ifndef PREFETCH_BYTES
#define PREFETCH_BYTES 1024
#endif

WIDE_INLINE float16 add_span(float16 totals, global const uint *span, const Rounded *x) {
    EACH(line, (HEAD_WORDS + 15) / 16) PREFETCH(span + 16 * line, PREFETCH_BYTES);
    EACH(run, SPAN_RUNS) {
        EACH(line, RUN_WORDS / 16) PREFETCH(span + HEAD_WORDS + run * RUN_WORDS + 16 * line, PREFETCH_BYTES);
        Scales scales;
        read_scales(span, run, &scales);
        EACH(plane, PLANES) {
            Partial dots = 0;
            EACH(j, 4) EACH(high, 2)
                dots = add_dots(dots, levels_at(span, run, j + 4 * high, plane), x[run].words[j + 4 * high]);
            totals = add_run(totals, dots, plane, &scales, x[run].scale, x[run].offset);
        }
    }
    return totals;
}

WIDE void multiply_vector(global const float *x, global const uint *weights, global float *y,
                          size_t first, size_t end, int n, int k) {
    const size_t spans = k / 32 / SPAN_RUNS, length = (end - first + STREAMS - 1) / STREAMS;
    Rounded rounded[MOST_COLUMNS / 32];
    for (size_t span = 0; span < spans; span++) round_span(x + 32 * SPAN_RUNS * span, rounded + SPAN_RUNS * span);

    for (size_t start = first; start < first + length; start++) {
        WideLanes totals[STREAMS];
        EACH(s, STREAMS) totals[s].vector = 0;
        for (size_t span = 0; span < spans; span++) {
#pragma unroll 1
            for (size_t s = 0, group = start; group < end; s++, group += length)
                totals[s].vector = add_span(totals[s].vector, weights + (group * spans + span) * SPAN_WORDS,
                                            rounded + SPAN_RUNS * span);
        }
        for (size_t s = 0, group = start; group < end; s++, group += length)
            store_rows(y + 16 * group, n - 16 * group, totals + s);
    }
}

kernel void mul_vectors(global const float *x, global const uint *weights, global float *y,
                        int x_rows, int n, int k) {
    const size_t item = get_global_id(0), items = get_global_size(0), batch = get_global_id(2);
    const size_t groups = (n + 15) / 16;
    weights += batch * groups * (k / 32 / SPAN_RUNS) * SPAN_WORDS;
    for (size_t row = batch * x_rows; row < (batch + 1) * x_rows; row++)
        multiply_vector(x + row * k, weights, y + row * n, item * groups / items, (item + 1) * groups / items, n, k);
}
