kernel void scale(global const float *x, global float *y, float gain) {
    const size_t i = get_global_id(0);
    y[i] = FACTOR * gain * x[i];
}
