/* Rough products with every column of A, from a copy in bytes. */
#pragma once
#include "pfp_matrix.h"
#include "pfp_panel.h"

#define MAX_SKETCH_ROWS 60000 /* so that sums fit 32 bits */

/* A vector in bytes. */
typedef struct {
    int8_t *bytes;
    int32_t offset;     /* what the sketch's 128 adds to each product */
    double unit, error; /* what 1 stands for, and the length of the rounding error */
} Probe;

INLINE Probe quantize(const double *vector, size_t rows, int8_t *restrict bytes) {
    int64_t highest = INT64_C(1) << 52, bits;
    for (size_t i = 0; i < padded(rows); i++) {
        memcpy(&bits, vector + i, sizeof bits);
        bits &= INT64_MAX;
        highest = bits > highest ? bits : highest;
    }
    double peak, energy = 0;
    memcpy(&peak, &highest, sizeof peak);
    if (!(peak > 1e-150 && peak < 1e150)) {
        memset(bytes, 0, padded(rows));
        return (Probe){.bytes = bytes, .error = peak * rows};
    }
    double scale = 127 / peak;
    int32_t sum = 0;
    for (size_t i = 0; i < padded(rows); i++) {
        int32_t level = (int32_t)(vector[i] * scale + 128.5) - 128;
        energy += (vector[i] * scale - level) * (vector[i] * scale - level);
        sum += level;
        bytes[i] = level;
    }
    return (Probe){bytes, 128 * sum, peak / 127, sqrt(energy) * peak / 127};
}

/* with_a ≈ Aᵀa and with_b ≈ Aᵀb. `scratch` holds two vectors. Returns the bound on an error in
 * with_a, for a column of length 1. Sweeps that alternate in direction find more in the cache. */
DISPATCHED static double sweep(const Matrix *matrix, const double *a, const double *b,
                               bool backwards, int8_t *scratch, double *restrict with_a,
                               double *restrict with_b) {
    size_t width = matrix->width, count = matrix->block_count;
    size_t panels = (width + PFP_PANEL - 1) / PFP_PANEL;
    double energy = 0;
    for (size_t k = 0; k < count; k++) {
        const pfp_block *block = matrix->blocks + k;
        size_t rows = padded(block->rows);
        Probe rough_a = quantize(a, rows, scratch), rough_b = quantize(b, rows, scratch + rows);
        for (size_t panel = 0; panel < panels; panel++) {
            size_t first = PFP_PANEL * (backwards ? panels - 1 - panel : panel);
            size_t used = width - first < PFP_PANEL ? width - first : PFP_PANEL;
            _Alignas(64) int32_t sums_a[PFP_PANEL], sums_b[PFP_PANEL];
            sweep_panel(block->sketch + first * (rows / 4), rows, rough_a.bytes, rough_b.bytes,
                        sums_a, sums_b);
            for (size_t j = 0; j < used; j++) {
                double unit = block->sketch_units[first + j];
                with_a[k * width + first + j] = (sums_a[j] - rough_a.offset) * unit * rough_a.unit;
                with_b[k * width + first + j] = (sums_b[j] - rough_b.offset) * unit * rough_b.unit;
            }
        }
        for (size_t j = count * width; count > 1 && j < matrix->faces; j++) {
            with_a[j] = with_a[j - (count - k) * width] + (k ? with_a[j] : 0);
            with_b[j] = with_b[j - (count - k) * width] + (k ? with_b[j] : 0);
        }
        double error =
            rough_a.error + block->sketch_error * (sqrt(dot(a, a, rows)) + rough_a.error);
        energy += error * error;
        a += rows, b += rows;
    }
    return sqrt(energy);
}
