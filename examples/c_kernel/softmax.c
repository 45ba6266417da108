#include <math.h>

void softmax(float *restrict x, float *restrict log_sums, int rows, int columns) {
#pragma omp parallel for
    for (int row = 0; row < rows; row++) {
        float *values = x + (long)row * columns, most = values[0], sum = 0;
        for (int i = 0; i < columns; i++) most = values[i] > most ? values[i] : most;
        for (int i = 0; i < columns; i++) sum += values[i] = expf(values[i] - most);
        for (int i = 0; i < columns; i++) values[i] /= sum;
        log_sums[row] = most + logf(sum);
    }
}
