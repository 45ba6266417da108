// Matrix products for CPUs: y[b][x_rows][n] = x[b][x_rows][k] * weights[b][n][k]^T.
//
// Layout `cpu_blocks`: the weights are ggml's own rows (see ggml_blocks.cl), with no repacking. It
// launches the kernels of the first part for up to 4 rows of x, and else those of the second.

#include "ggml_blocks.cl"

INLINE void prefetch_span(global const uchar *span, size_t bytes_ahead) {
    EACH(line, (SPAN_BYTES + 63) / 64) PREFETCH(span + 64 * line, bytes_ahead);
}

#include "mul_mat_cpu_vectors.cl"
#include "mul_mat_cpu_tiles.cl"
