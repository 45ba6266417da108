// What the int4 GEMV kernels share. x, the scales and y are half if FLOAT16, else float.

#include "vectors.cl"

#if FLOAT16
typedef half real;
#define LOAD(pointer) load_half(pointer)
#define LOAD8(pointer) load_halves(pointer)
#define LOAD_SOME(pointer, count) load_some_halves(pointer, count)
#define STORE(value, index, pointer) vstore_half(value, index, pointer)
#else
typedef float real;
#define LOAD(pointer) (*(pointer))
#define LOAD8(pointer) load_floats(pointer)
#define LOAD_SOME(pointer, count) load_some_floats(pointer, count)
#define STORE(value, index, pointer) (pointer)[index] = (value)
#endif

// Those of one block.
typedef union {
    float8 vectors[4];
    float values[32];
} Activations;

// Zeros stand in beyond the `columns` that are left.
INLINE void stage_activations(global const real *x, int columns, Activations *staged) {
    if (columns >= 32) {
        EACH(i, 4) staged->vectors[i] = LOAD8(x + 8 * i);
    } else {
        for (int i = 0; i < 4; i++) staged->vectors[i] = LOAD_SOME(x + 8 * i, columns - 8 * i);
    }
}

// In MatMulNBits' own arrays, where `zero_points` is NULL if SYMMETRIC.
INLINE int zero_point_of(global const uchar *zero_points, size_t row, int block, int blocks) {
#if SYMMETRIC
    return 8;
#else
    return zero_points[row * ((blocks + 1) / 2) + block / 2] >> block % 2 * 4 & 15;
#endif
}
