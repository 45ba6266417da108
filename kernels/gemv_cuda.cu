// Int4 GEMV in CUDA: gemv_gpu_unrolled.cl, with warp shuffles for the sum over the lanes.
//
// Layout `row_groups`: MatMulNBits' own arrays. x, the scales and y are half if FLOAT16, else float.
//
// Launch: (ceil(n / ROWS), m) blocks of LANES threads. A block takes ROWS rows, and a thread every
// LANES-th group of 32 weights in them.
//
// What should make it fast (it has not run on a GPU):
// - Neighbouring threads load neighbouring 16 bytes, so a warp reads whole memory lines, and a
//   thread has the loads of all its rows in flight together.
// - Each activation that a thread loads serves ROWS rows.
// - Nibbles become floats without a conversion, which GPUs run at a fraction of their FMA rate.

#if FLOAT16
#include <cuda_fp16.h>
typedef __half real;
#else
typedef float real;
#endif

constexpr int WARP = 32;
static_assert(LANES % WARP == 0 && ROWS <= LANES, "whole warps, and a thread to store each row");

// Zeros stand in beyond the `columns` that are left.
__device__ __forceinline__ void load_activations(const real *x, int columns, float *own) {
    if (columns >= 32 && (size_t)x % sizeof(uint4) == 0) {
        uint4 words[32 * sizeof(real) / sizeof(uint4)];
#pragma unroll
        for (unsigned i = 0; i < sizeof words / sizeof *words; i++) words[i] = ((const uint4 *)x)[i];
        real values[32];
        memcpy(values, words, sizeof words);
#pragma unroll
        for (int i = 0; i < 32; i++) own[i] = (float)values[i];
    } else {
#pragma unroll
        for (int i = 0; i < 32; i++) own[i] = i < columns ? (float)x[i] : 0.0f;
    }
}

// Eight weights. A nibble at bit b under the exponent of 2^(23 - b) is the float 2^(23 - b) + nibble,
// so one shift serves all eight, and one exact subtraction removes the power and the zero point.
__device__ __forceinline__ float dot8(unsigned word, float zero_point, const float *own) {
    float sum = 0;
#pragma unroll
    for (int i = 0; i < 8; i++) {
        const int bit = i % 4 * 4;
        const unsigned power = (127u + 23 - bit) << 23, nibble = word >> i / 4 * 16 & 15u << bit;
        sum += (__uint_as_float(power | nibble) - (__uint_as_float(power) + zero_point)) * own[i];
    }
    return sum;
}

__global__ void __launch_bounds__(LANES)
    gemv(const real *__restrict__ x, const uint4 *__restrict__ weights,
         const real *__restrict__ scales, const unsigned char *__restrict__ zero_points,
         real *__restrict__ y, int n, int k) {
    const int lane = threadIdx.x, blocks = (k + 31) / 32, first_row = blockIdx.x * ROWS;
    const size_t batch = blockIdx.y;
    float sums[ROWS] = {};
    for (int block = lane; block < blocks; block += LANES) {
        uint4 words[ROWS];
        float scale[ROWS], zero[ROWS], own[32];
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            const size_t row = min(first_row + r, n - 1);
            words[r] = weights[row * blocks + block];
            scale[r] = (float)scales[row * blocks + block];
#if SYMMETRIC
            zero[r] = 8;
#else
            zero[r] = zero_points[row * ((blocks + 1) / 2) + block / 2] >> block % 2 * 4 & 15;
#endif
        }
        load_activations(x + batch * k + 32 * block, k - 32 * block, own);
#pragma unroll
        for (int r = 0; r < ROWS; r++)
            sums[r] += scale[r] * (dot8(words[r].x, zero[r], own) + dot8(words[r].y, zero[r], own + 8) +
                                   dot8(words[r].z, zero[r], own + 16) +
                                   dot8(words[r].w, zero[r], own + 24));
    }

    __shared__ float of_warps[ROWS][LANES / WARP];
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
#pragma unroll
        for (int apart = WARP / 2; apart > 0; apart /= 2)
            sums[r] += __shfl_xor_sync(0xffffffff, sums[r], apart);
        if (lane % WARP == 0) of_warps[r][lane / WARP] = sums[r];
    }
    __syncthreads();
    if (lane < ROWS && first_row + lane < n) {
        float sum = 0;
#pragma unroll
        for (int warp = 0; warp < LANES / WARP; warp++) sum += of_warps[lane][warp];
        y[batch * n + first_row + lane] = (real)sum;
    }
}
