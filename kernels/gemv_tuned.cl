// Int4 GEMV for CPUs, as exact as float32 arithmetic.
// Layout `tiles`. gemv_bytes.cl describes it, the launch, and why it is fast.
//
// Three digits hold an activation to 23 bits of its block's greatest, and their products add up
// with no rounding at all. That takes fewer instructions than turning each weight into a float.

#define DIGITS 3
#include "gemv_bytes.cl"

kernel void gemv(global const real *x, global const uint *weights, global real *y, int n, int k) {
    multiply(x, weights, y, n, k);
}
