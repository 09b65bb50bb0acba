#include "projection_gaussian.h"

#include <stddef.h>
#include <stdlib.h>

#include "dispatch.h"

DISPATCHED int32_t gaussian_project(const int8_t *matrix, int32_t word_count, int32_t rows,
                                    const int32_t *words, int32_t count, int8_t *y) {
    int32_t sums[GAUSSIAN_MAX_ROWS] = {0}, peak = 0;
    if (rows > GAUSSIAN_MAX_ROWS || count > GAUSSIAN_MAX_WORDS)
        return -1;
    for (int32_t i = 0; i < count; i++) {
        int32_t word = words[i];
        if (word < 0 || word >= word_count)
            return -1;
        const int8_t *column = matrix + (size_t)word * rows;
        for (int32_t row = 0; row < rows; row++)
            sums[row] += column[row];
    }
    for (int32_t row = 0; row < rows; row++)
        peak = abs(sums[row]) > peak ? abs(sums[row]) : peak;
    const int32_t step = peak / 127 + 1;
    /* The offset keeps the dividend positive, so that both signs round alike. */
    for (int32_t row = 0; row < rows; row++)
        y[row] = (sums[row] + 128 * step + step / 2) / step - 128;
    return step;
}
