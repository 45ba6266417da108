// Many rows of x, in float32 arithmetic. A part of mul_mat_cpu.cl.
//
// Launch, in groups of one: transpose_x over (panels, 1, bs), where a panel is 16 rows of x, and
// then mul_tiles over (ceil(n / TILE_ROWS), ceil(panels / TILE_PANELS), bs).
//
// Why it is fast:
// - Each weight is dequantised once, into the second-level cache, for up to 512 rows of x.
// - The inner loop keeps STRIP_ROWS x 16 sums in twelve registers, and a panel in the first-level cache.

#include "isa.cl"

// The columns taken at a time: a multiple of every SPAN.
#define DEPTH 256
#define STRIP_ROWS (WIDE_REGISTERS >= 32 ? 12 : 6)

// panels[b][panel][k][16], with zeros beyond the last row.
kernel void transpose_x(global const float *x, global float *panels, int x_rows, int k) {
    const size_t panel = get_global_id(0), batch = get_global_id(2);
    const int rows = LESSER(16, x_rows - 16 * (int)panel);
    global const float *from = x + (batch * x_rows + 16 * panel) * k;
    global float *to = panels + (batch * get_global_size(0) + panel) * k * 16;
    for (int first = 0; first < k; first += 64) {
        const int end = LESSER(first + 64, k);
        for (size_t r = 0; r < 16; r++)
            for (int i = first; i < end; i++) to[16 * i + r] = r < rows ? from[r * k + i] : 0;
    }
}

typedef union {
    float8 vectors[DEPTH / 8];
    float values[DEPTH];
} Dequantised;

INLINE void dequantise(global const uchar *row, int first, int k, Dequantised *out) {
    if (first + DEPTH > k) {
        for (int i = 0; i < DEPTH / 8; i++) out->vectors[i] = weights_at(row, first + 8 * i, k);
        return;
    }
    global const uchar *span = row + bytes_of_row(first);
    for (int i = 0; i < DEPTH / SPAN; i++, span += SPAN_BYTES) {
        prefetch_span(span, 8 * bytes_of_row(k));
        EACH(run, RUNS) EACH(part, 4) out->vectors[(i * RUNS + run) * 4 + part] = eight_weights(span, run, part);
    }
}

// Adds the products of STRIP_ROWS rows of weights and one panel. `next` is fetched meanwhile.
WIDE_INLINE void add_strip(const Dequantised *strip, global const float16 *panel, int depth,
                           global const float16 *next, WideLanes *totals) {
    float16 sums[STRIP_ROWS];
    EACH(r, STRIP_ROWS) sums[r] = totals[r].vector;
#define ADD_COLUMN(i) EACH(r, STRIP_ROWS) sums[r] += panel[i] * strip[r].values[i]
    int i = 0;
#pragma unroll 1
    for (; i + 4 <= depth; i += 4) {
        PREFETCH(next, 64 * STRIP_ROWS / TILE_ROWS * i);
        EACH(j, 4) ADD_COLUMN(i + j);
    }
    for (; i < depth; i++) ADD_COLUMN(i);
    EACH(r, STRIP_ROWS) totals[r].vector = sums[r];
}

WIDE void multiply_tile(global const float16 *panels, int own_panels, global const uchar *weights, int rows,
                        int k, WideLanes (*totals)[TILE_ROWS]) {
    const int padded_rows = (rows + STRIP_ROWS - 1) / STRIP_ROWS * STRIP_ROWS;
    Dequantised tile[TILE_ROWS];
    for (int p = 0; p < own_panels; p++)
        for (int r = 0; r < padded_rows; r++) totals[p][r].vector = 0;

    for (int first = 0; first < k; first += DEPTH) {
        for (int r = 0; r < padded_rows; r++) dequantise(weights + LESSER(r, rows - 1) * bytes_of_row(k), first, k, tile + r);
        for (int p = 0; p < own_panels; p++) {
            global const float16 *panel = panels + p * (size_t)k + first;
            global const float16 *next = p + 1 < own_panels ? panel + k : panels + first + DEPTH;
            // Each strip fetches its share of the next panel.
            for (int r = 0; r < padded_rows; r += STRIP_ROWS, next += DEPTH * STRIP_ROWS / TILE_ROWS)
                add_strip(tile + r, panel, LESSER(DEPTH, k - first), next, totals[p] + r);
        }
    }
}

kernel void mul_tiles(global const float16 *panels, global const uchar *weights, global float *y,
                      int x_rows, int n, int k) {
    const size_t batch = get_global_id(2);
    const int first_row = get_global_id(0) * TILE_ROWS, first_panel = get_global_id(1) * TILE_PANELS;
    const int all_panels = (x_rows + 15) / 16;
    const int rows = LESSER(TILE_ROWS, n - first_row), own_panels = LESSER(TILE_PANELS, all_panels - first_panel);
    WideLanes totals[TILE_PANELS][TILE_ROWS];
    multiply_tile(panels + (batch * all_panels + first_panel) * k, own_panels,
                  weights + (batch * n + first_row) * bytes_of_row(k), rows, k, totals);

    for (int i = 0; i < 16 * own_panels && 16 * first_panel + i < x_rows; i++) {
        global float *out = y + (batch * x_rows + 16 * first_panel + i) * n + first_row;
        for (int r = 0; r < rows; r++) out[r] = totals[i / 16][r].values[i % 16];
    }
}
