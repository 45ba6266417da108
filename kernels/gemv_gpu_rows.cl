// The loads of the two int4 GEMV kernels for GPUs. Each defines `unpack` before it includes this.
//
// Layout `row_groups`: MatMulNBits' own arrays, as gemv_simple.cl describes them.
//
// Launch: (ceil(n / ROWS) * LANES, m) work-items in groups of (LANES, 1). A group takes ROWS rows,
// and a lane every LANES-th block of them.

INLINE void sum_own_blocks(global const real *x, global const uint4 *weights,
                           global const real *scales, global const uchar *zero_points, int n, int k,
                           local float (*partial)[LANES]) {
    const int lane = get_local_id(0), blocks = (k + 31) / 32;
    float sums[ROWS] = {0};
    for (int block = lane; block < blocks; block += LANES) {
        float8 own[4];
        EACH(i, 4) own[i] = LOAD_SOME(x + 32 * block + 8 * i, k - 32 * block - 8 * i);
        EACH(r, ROWS) {
            const size_t row = LESSER(get_group_id(0) * ROWS + r, (size_t)n - 1);
            const uint4 words = weights[row * blocks + block];
            const int zero = zero_point_of(zero_points, row, block, blocks);
            const float8 dots = unpack(words.x, zero) * own[0] + unpack(words.y, zero) * own[1] +
                                unpack(words.z, zero) * own[2] + unpack(words.w, zero) * own[3];
            sums[r] += sum_of(dots) * LOAD(scales + row * blocks + block);
        }
    }
    EACH(r, ROWS) partial[r][lane] = sums[r];
}
