// Int4 GEMV for CPUs, with the activations rounded to int8 on the way, a scale per block of 32.
// Layout `int8_tiles`. gemv_bytes.cl describes it, the launch, and why it is fast.

#define DIGITS 1
#include "gemv_bytes.cl"

kernel void gemv(global const real *x, global const uint *weights, global real *y, int n, int k) {
    multiply(x, weights, y, n, k);
}
