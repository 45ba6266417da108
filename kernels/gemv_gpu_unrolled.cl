// Int4 GEMV for GPUs, after tuning. gemv_gpu_basic.cl is the same kernel before it.
//
// Layout and launch: see gemv_gpu_rows.cl, the part that the two share.
//
// Why it is fast:
// - It loads as gemv_gpu_basic.cl does: whole memory lines, and each activation once for ROWS rows.
// - Nibbles become floats without a conversion, which GPUs run at a fraction of their FMA rate.
// - The sum over the lanes takes two unrolled steps and two barriers, in place of seven.

#include "gemv_types.cl"

// Eight weights. A nibble at bit b under the exponent of 2^(23 - b) is the float 2^(23 - b) + nibble,
// so one shift serves all eight, and one exact subtraction removes the power and the zero point.
INLINE float8 unpack(uint word, int zero_point) {
    const uint4 masks = (uint4)(0xf, 0xf0, 0xf00, 0xf000);
    const float4 powers = (float4)(0x1p23f, 0x1p19f, 0x1p15f, 0x1p11f);
    const float4 offsets = powers + (BITS(0x4b000000 | zero_point, float) - 0x1p23f);
    return (float8)(BITS((word & masks) | BITS(powers, uint4), float4) - offsets,
                    BITS((word >> 16 & masks) | BITS(powers, uint4), float4) - offsets);
}

#include "gemv_gpu_rows.cl"

kernel void gemv(global const real *x, global const uint4 *weights, global const real *scales,
                 global const uchar *zero_points, global real *y, int n, int k) {
    const int lane = get_local_id(0);
    const size_t first_row = get_group_id(0) * ROWS, batch = get_global_id(1);
    local float partial[ROWS][LANES];
    sum_own_blocks(x + batch * k, weights, scales, zero_points, n, k, partial);

    local float eighths[ROWS][8];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < ROWS * 8) {
        float sum = 0;
        EACH(i, LANES / 8) sum += partial[lane / 8][lane % 8 + 8 * i];
        eighths[lane / 8][lane % 8] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < ROWS && first_row + lane < (size_t)n) {
        float sum = 0;
        EACH(i, 8) sum += eighths[lane][i];
        STORE(sum, batch * n + first_row + lane, y);
    }
}
