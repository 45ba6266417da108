// A work-item per row, and one number at a time.
kernel void rms_norm(global const float *x, global const float *gain, global float *y, int columns) {
    const size_t start = get_global_id(0) * columns;
    float squares = 0;
    for (int i = 0; i < columns; i++) squares += x[start + i] * x[start + i];
    const float scale = rsqrt(squares / columns);
    for (int i = 0; i < columns; i++) y[start + i] = x[start + i] * scale * gain[i];
}
