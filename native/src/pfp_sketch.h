/* Rough products with every column of A, from a copy that is an eighth of its size.
 *
 * A 32-bit word of the sketch holds four rows of one column. Shifted left by 0, 8, 16 or 24 bits
 * and read as a signed number, it gives each of them in turn, with no masking: the bytes were
 * chosen with those below them in mind. Words run along PFP_PANEL columns, then down the rows. */
#pragma once
#include "pfp_matrix.h"

INLINE void sweep_panel(const uint32_t *words, size_t rows, const float *a, const float *b,
                        float *restrict with_a, float *restrict with_b) {
    for (size_t j = 0; j < PFP_PANEL; j++)
        with_a[j] = with_b[j] = 0;
    for (size_t i = 0; i < rows; i += 8, words += 2 * PFP_PANEL)
        for (size_t j = 0; j < PFP_PANEL; j++) {
            float sum_a = with_a[j], sum_b = with_b[j];
#pragma GCC unroll 8
            for (size_t row = 0; row < 8; row++) {
                float entry = (int32_t)(words[row / 4 * PFP_PANEL + j] << row % 4 * 8);
                sum_a += entry * a[i + row];
                sum_b += entry * b[i + row];
            }
            with_a[j] = sum_a, with_b[j] = sum_b;
        }
}

/* Scales a vector into the range of floats. Returns its length. */
INLINE double to_unit_floats(const double *vector, size_t count, float *restrict out) {
    double length = sqrt(dot(vector, vector, count)), scale = length > 0 ? 1 / length : 0;
    for (size_t i = 0; i < padded(count); i++)
        out[i] = vector[i] * scale;
    return length;
}

/* with_a ≈ Aᵀa and with_b ≈ Aᵀb. `scratch` holds two vectors. Returns the bound on an error, as a
 * share of the lengths of the column and the vector. */
DISPATCHED static double sweep(const Matrix *matrix, const double *a, const double *b,
                               float *scratch, double *restrict with_a, double *restrict with_b) {
    size_t width = matrix->width, count = matrix->block_count;
    double error = 0;
    for (size_t k = 0; k < count; k++) {
        const pfp_block *block = matrix->blocks + k;
        size_t rows = padded(block->rows);
        double a_length = to_unit_floats(a, rows, scratch);
        double b_length = to_unit_floats(b, rows, scratch + rows);
        for (size_t first = 0; first < width; first += PFP_PANEL) {
            _Alignas(64) float sums_a[PFP_PANEL], sums_b[PFP_PANEL];
            sweep_panel(block->sketch + first * (rows / 4), rows, scratch, scratch + rows, sums_a,
                        sums_b);
            size_t used = width - first < PFP_PANEL ? width - first : PFP_PANEL;
            for (size_t j = 0; j < used; j++) {
                double unit = block->sketch_units[first + j];
                with_a[k * width + first + j] = sums_a[j] * unit * a_length;
                with_b[k * width + first + j] = sums_b[j] * unit * b_length;
            }
        }
        for (size_t j = count * width; count > 1 && j < matrix->faces; j++) {
            with_a[j] = with_a[j - (count - k) * width] + (k ? with_a[j] : 0);
            with_b[j] = with_b[j - (count - k) * width] + (k ? with_b[j] : 0);
        }
        error = larger(error, block->sketch_error + 2e-7 * rows); /* with the floats' rounding */
        a += rows, b += rows;
    }
    return error;
}
