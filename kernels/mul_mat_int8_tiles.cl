// Many rows of x. A part of mul_mat_int8.cl.
//
// Launch, in groups of one: round_x over (x_rows, 1, bs) fills rounded[b][chunk][x_rows][CHUNK_RUNS],
// and then mul_tiles over (ceil(groups / ITEM_GROUPS), ceil(x_rows / ITEM_X_ROWS), bs).
//
// Why it is fast:
// - A chunk of weights is unpacked to bytes once, into the first-level cache, for all rows of x.
// - The inner loop is loads and dot products alone. The registers hold a tile of TILE_GROUPS groups
//   by TILE_X_ROWS rows of x, so that each load serves several products.
// - Scales and zero points cost three or four instructions for every eight dot products.

#ifndef TILE_GROUPS
#define TILE_GROUPS (WIDE_REGISTERS >= 32 ? 4 : 1)
#endif
#ifndef TILE_X_ROWS
#define TILE_X_ROWS 4
#endif
#if TILE_X_ROWS > 9
#error "TILE_X_ROWS can be 9 at most: the layout leaves room for 8 rows past the last"
#endif
#define TILES ((ITEM_GROUPS + TILE_GROUPS - 1) / TILE_GROUPS)
#define EACH_OF_TILE(r, g) EACH(r, TILE_X_ROWS) EACH(g, TILE_GROUPS)

WIDE void round_row(global const float *x, global Rounded *rounded, size_t x_rows, int runs) {
    for (int first = 0; first < runs; first += SPAN_RUNS) {
        Rounded span[SPAN_RUNS];
        round_span(x + 32 * first, span);
        EACH(run, SPAN_RUNS) rounded[first / CHUNK_RUNS * x_rows * CHUNK_RUNS + first % CHUNK_RUNS + run] = span[run];
    }
}

INLINE size_t rounded_length(size_t x_rows, int k) {
    return (k / 32 + CHUNK_RUNS - 1) / CHUNK_RUNS * x_rows * CHUNK_RUNS;
}

kernel void round_x(global const float *x, global Rounded *rounded, int x_rows, int k) {
    const size_t row = get_global_id(0), batch = get_global_id(2);
    round_row(x + (batch * x_rows + row) * k, rounded + batch * rounded_length(x_rows, k) + row * CHUNK_RUNS,
              x_rows, k / 32);
}

typedef struct {
    uint16 levels[PLANES][8][TILE_GROUPS];
    Scales scales[TILE_GROUPS];
} UnpackedRun;

WIDE_INLINE void unpack(global const uint *span, int runs, int g, UnpackedRun *out) {
    for (int first = 0; first < runs; first += SPAN_RUNS, span += SPAN_WORDS) {
        EACH(line, (SPAN_WORDS + 15) / 16) PREFETCH(span + 16 * line, 4 * SPAN_WORDS * CHUNK_RUNS / SPAN_RUNS);
        EACH(run, SPAN_RUNS) {
            read_scales(span, run, &out[first + run].scales[g]);
            EACH(plane, PLANES) EACH(j, 8) out[first + run].levels[plane][j][g] = levels_at(span, run, j, plane);
        }
    }
}

WIDE_INLINE void add_tile(const UnpackedRun *weights, global const Rounded *x, int runs,
                          WideLanes (*totals)[TILE_GROUPS]) {
#pragma unroll 1
    for (int run = 0; run < runs; run++, weights++, x++) EACH(plane, PLANES) {
        Partial dots[TILE_X_ROWS][TILE_GROUPS];
        EACH_OF_TILE(r, g) dots[r][g] = 0;
        EACH(j, 8) {
            uint16 levels[TILE_GROUPS];
            EACH(g, TILE_GROUPS) levels[g] = weights->levels[plane][j][g];
            EACH(r, TILE_X_ROWS) {
                const uint word = x[r * CHUNK_RUNS].words[j];
                EACH(g, TILE_GROUPS) dots[r][g] = add_dots(dots[r][g], levels[g], word);
            }
        }
        EACH_OF_TILE(r, g)
            totals[r][g].vector = add_run(totals[r][g].vector, dots[r][g], plane, weights->scales + g,
                                          x[r * CHUNK_RUNS].scale, x[r * CHUNK_RUNS].offset);
    }
}

// `n` and `own_x_rows` are what is left of each, from this work-item's first.
WIDE void multiply_tiles(global const Rounded *x, global const uint *weights, global float *y,
                         size_t x_rows, int own_x_rows, int rows, size_t n, int runs) {
    const int groups = (rows + 15) / 16, tiles = (groups + TILE_GROUPS - 1) / TILE_GROUPS;
    const size_t group_words = runs / SPAN_RUNS * SPAN_WORDS;
    WideLanes totals[TILES][ITEM_X_ROWS + TILE_X_ROWS][TILE_GROUPS];
    for (int tile = 0; tile < tiles; tile++)
        for (int r = 0; r < own_x_rows + TILE_X_ROWS; r++) EACH(g, TILE_GROUPS) totals[tile][r][g].vector = 0;

    for (int first = 0; first < runs; first += CHUNK_RUNS, x += x_rows * CHUNK_RUNS) {
        const int own_runs = LESSER(CHUNK_RUNS, runs - first);
        for (int tile = 0; tile < tiles; tile++) {
            UnpackedRun unpacked[CHUNK_RUNS];
#pragma unroll 1
            for (int g = 0; g < TILE_GROUPS; g++) {
                const size_t group = LESSER(tile * TILE_GROUPS + g, groups - 1);
                unpack(weights + group * group_words + first / SPAN_RUNS * SPAN_WORDS, own_runs, g, unpacked);
            }
            for (int r = 0; r < own_x_rows; r += TILE_X_ROWS)
                add_tile(unpacked, x + r * CHUNK_RUNS, own_runs, totals[tile] + r);
        }
    }

    for (int r = 0; r < own_x_rows; r++)
        for (int group = 0; group < groups; group++)
            store_rows(y + r * n + 16 * group, rows - 16 * group, &totals[group / TILE_GROUPS][r][group % TILE_GROUPS]);
}

kernel void mul_tiles(global const Rounded *rounded, global const uint *weights, global float *y,
                      int x_rows, int n, int k) {
    const size_t batch = get_global_id(2), groups = (n + 15) / 16;
    const int group = get_global_id(0) * ITEM_GROUPS, x_row = get_global_id(1) * ITEM_X_ROWS;
    multiply_tiles(rounded + batch * rounded_length(x_rows, k) + x_row * CHUNK_RUNS,
                   weights + (batch * groups + group) * (k / 32 / SPAN_RUNS) * SPAN_WORDS,
                   y + (batch * x_rows + x_row) * n + 16 * group,
                   x_rows, LESSER(ITEM_X_ROWS, x_rows - x_row), LESSER(16 * ITEM_GROUPS, n - 16 * group), n, k / 32);
}
