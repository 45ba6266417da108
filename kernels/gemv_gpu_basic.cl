// Int4 GEMV for GPUs, before tuning. gemv_gpu_unrolled.cl is the same kernel after it.
//
// Layout and launch: see gemv_gpu_rows.cl, the part that the two share.
//
// Why it is fast:
// - Neighbouring lanes load neighbouring 16-byte blocks, so a group reads whole memory lines.
// - Each activation that a lane loads serves ROWS rows.

#include "gemv_types.cl"

// Eight weights, each shifted down, masked and converted from an integer.
INLINE float8 unpack(uint word, int zero_point) {
    const uint8 nibbles = (uint8)word >> (uint8)(0, 4, 8, 12, 16, 20, 24, 28) & 15;
    return TO_FLOAT8(BITS(nibbles, int8) - zero_point);
}

#include "gemv_gpu_rows.cl"

kernel void gemv(global const real *x, global const uint4 *weights, global const real *scales,
                 global const uchar *zero_points, global real *y, int n, int k) {
    const int lane = get_local_id(0);
    const size_t first_row = get_group_id(0) * ROWS, batch = get_global_id(1);
    local float partial[ROWS][LANES];
    sum_own_blocks(x + batch * k, weights, scales, zero_points, n, k, partial);

    for (int stride = LANES / 2; stride > 0; stride /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < stride)
            for (int r = 0; r < ROWS; r++) partial[r][lane] += partial[r][lane + stride];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < ROWS && first_row + lane < (size_t)n)
        STORE(partial[lane][0], batch * n + first_row + lane, y);
}
