// Matrix products for GPUs, in float32 arithmetic: y[b][x_rows][n] = x[b][x_rows][k] * weights[b][n][k]^T.
//
// Layout `gpu_blocks`: the weights are ggml's own rows (see ggml_blocks.cl), with no repacking.
//
// Launch:
//   up to 4 rows of x   mul_vectors, a group of LANES per output: (n * LANES, x_rows, bs)
//   more                mul_tiles, a group of (TILE / 4, TILE / 4, 1) per TILE x TILE outputs
//
// Why it is fast:
// - Neighbouring lanes load neighbouring runs of eight weights and eight activations.
// - mul_tiles dequantises into local memory, where each value serves TILE products, and a lane
//   keeps 4 x 4 sums in registers.

#include "ggml_blocks.cl"
#include "group_sums.cl"

#define SIDE (TILE / 4)
// The columns taken at a time: as many as give each lane eight weights to load.
#define DEPTH (8 * SIDE * SIDE / TILE)

kernel void mul_vectors(global const float *x, global const uchar *weights, global float *y,
                        int x_rows, int n, int k) {
    const size_t row = get_group_id(0), batch = get_global_id(2);
    const size_t vector = batch * x_rows + get_global_id(1);
    global const uchar *own = weights + (batch * n + row) * bytes_of_row(k);
    local float shared[LANES];

    float8 sums = 0;
    for (int column = 8 * get_local_id(0); column < k; column += 8 * LANES)
        sums += weights_at(own, column, k) * load_some_floats(x + vector * k + column, k - column);
    const float sum = group_sum(sum_of(sums), shared);
    if (get_local_id(0) == 0) y[vector * n + row] = sum;
}

kernel void mul_tiles(global const float *x, global const uchar *weights, global float *y,
                      int x_rows, int n, int k) {
    const size_t batch = get_global_id(2);
    const int across = get_local_id(0), down = get_local_id(1);
    const int first_row = get_group_id(0) * TILE, first_vector = get_group_id(1) * TILE;
    // What this lane loads: eight columns of one row of each tile.
    const int line = (down * SIDE + across) / (DEPTH / 8), offset = across % (DEPTH / 8) * 8;
    global const uchar *row = weights + (batch * n + LESSER(first_row + line, n - 1)) * bytes_of_row(k);
    global const float *vector = x + (batch * x_rows + LESSER(first_vector + line, x_rows - 1)) * k;
    // The spare column spreads the transposing stores over the banks.
    local float weight_tile[DEPTH][TILE + 1], x_tile[DEPTH][TILE + 1];

    float sums[4][4] = {{0}};
    for (int first = 0; first < k; first += DEPTH) {
        const int column = first + offset;
        const Lanes own_weights = {weights_at(row, column, k)};
        const Lanes own_x = {load_some_floats(vector + column, k - column)};
        EACH(i, 8) {
            weight_tile[offset + i][line] = own_weights.values[i];
            x_tile[offset + i][line] = own_x.values[i];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = 0; i < DEPTH; i++)
            EACH(v, 4) EACH(r, 4) sums[v][r] += x_tile[i][down + SIDE * v] * weight_tile[i][across + SIDE * r];
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    EACH(v, 4) EACH(r, 4) {
        const int out_vector = first_vector + down + SIDE * v, out_row = first_row + across + SIDE * r;
        if (out_vector < x_rows && out_row < n) y[(batch * x_rows + out_vector) * n + out_row] = sums[v][r];
    }
}
