// Int4 GEMV, the obvious way: y[m][n] = x[m][k] * dequantise(weights[n][k])^T.
//
// Layout `rows`, which is onnxruntime's MatMulNBits with blocks = ceil(k / 32):
//   weights      [n][blocks][16] bytes, two weights a byte, the low nibble first
//   scales       [n][blocks]
//   zero_points  [n][ceil(blocks / 2)] bytes, packed likewise; NULL if SYMMETRIC, where all are 8
// x, scales and y are half if FLOAT16, else float.
//
// Launch: (n, m) work-items, one per output. It is not fast: it is here to be read and beaten.

#if FLOAT16
typedef half real;
#define LOAD(index, pointer) vload_half(index, pointer)
#define STORE(value, index, pointer) vstore_half(value, index, pointer)
#else
typedef float real;
#define LOAD(index, pointer) (pointer)[index]
#define STORE(value, index, pointer) (pointer)[index] = (value)
#endif

#define NIBBLE(index, bytes) (((bytes)[(index) / 2] >> ((index) % 2 * 4)) & 15)

kernel void gemv(global const real *x, global const uchar *weights, global const real *scales,
                 global const uchar *zero_points, global real *y, int n, int k) {
    const size_t row = get_global_id(0), batch = get_global_id(1);
    const size_t blocks = (k + 31) / 32;

    float sum = 0;
    for (uint i = 0; i < (uint)k; i++) {
        const int weight = NIBBLE(i, weights + row * blocks * 16);
#if SYMMETRIC
        const int zero_point = 8;
#else
        const int zero_point = NIBBLE(i / 32, zero_points + row * ((blocks + 1) / 2));
#endif
        sum += (weight - zero_point) * LOAD(row * blocks + i / 32, scales) * LOAD(batch * k + i, x);
    }
    STORE(sum, batch * n + row, y);
}
