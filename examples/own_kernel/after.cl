// A work-item per row, with SUMS running sums that do not wait for each other.
#ifndef SUMS
#define SUMS 16
#endif

kernel void rms_norm(global const float *x, global const float *gain, global float *y, int rows,
                     int columns) {
    if (get_global_id(0) >= rows) return;
    const size_t start = get_global_id(0) * columns;
    float sums[SUMS] = {0}, squares = 0;
    int i = 0;
    for (; i + SUMS <= columns; i += SUMS)
#pragma unroll
        for (int j = 0; j < SUMS; j++) sums[j] += x[start + i + j] * x[start + i + j];
    for (; i < columns; i++) squares += x[start + i] * x[start + i];
    for (int j = 0; j < SUMS; j++) squares += sums[j];
    const float scale = rsqrt(squares / columns);
    for (i = 0; i < columns; i++) y[start + i] = x[start + i] * scale * gain[i];
}
