/* The upper triangular T with T Tᵀ = (BᵀB)⁻¹, where B holds the active columns. B T is thus an
 * orthonormal basis that is never stored. Unlike a Cholesky factor, T is applied with no
 * substitution, so every loop vectorises. It is packed by columns, in panels of eight equally long
 * ones, and all padding is zero. */
#pragma once
#include "pfp_dense.h"

INLINE size_t column_start(size_t column) {
    size_t panel = column / 8;
    return 32 * panel * (panel + 1) + column % 8 * padded(column + 1);
}

INLINE size_t factor_size(size_t count) { return column_start(padded(count)); }

/* out = −T Tᵀ g, in one pass over T. Returns ‖Tᵀg‖². */
DISPATCHED static double factor_apply(const double *t, size_t count, const double *g,
                                      double *restrict out) {
    double energy = 0;
    memset(out, 0, padded(count + 1) * sizeof *out);
    for (size_t j = 0; j < count; j += 4) {
        size_t length = padded(j + 1);
        const double *first = t + column_start(j);
        const double *columns[] = {first, first + length, first + 2 * length, first + 3 * length};
        double u[4];
        dot_four_double(columns, g, length, u);
        for (size_t i = 0; i < 4; i++) {
            energy += u[i] * u[i];
            u[i] = -u[i];
        }
        add_four_double(columns, u, length, out);
    }
    return energy;
}

INLINE void factor_append(double *t, size_t count, const double *column, double scale) {
    double *last = t + column_start(count);
    if (count % 8 == 0)
        memset(last, 0, 8 * padded(count + 1) * sizeof *t);
    add_scaled(last, scale, column, count + 1);
}

/* Rotates row `gone` into one column and removes both. That column, less the row, is left in
 * `carry`, and its entry in the row is returned. */
DISPATCHED static double factor_remove(double *t, size_t count, size_t gone,
                                       double *restrict carry) {
    double pivot = t[column_start(gone) + gone], energy = pivot * pivot;
    memset(carry, 0, padded(count) * sizeof *carry);
    memcpy(carry, t + column_start(gone), gone * sizeof *carry);
    for (size_t j = gone + 1; j < count; j++) {
        const double *restrict from = t + column_start(j);
        double *restrict to = t + column_start(j - 1);
        energy += from[gone] * from[gone];
        double norm = sqrt(energy), cosine = pivot / norm, sine = from[gone] / norm;
        for (size_t i = 0; i < padded(j); i++) {
            double same = from[i], next = from[i + 1];
            double moved = i < gone ? same : i < j ? next : 0;
            to[i] = cosine * moved - sine * carry[i];
            carry[i] = cosine * carry[i] + sine * moved;
        }
        pivot = norm;
    }
    memset(t + column_start(count - 1), 0, padded(count) * sizeof *t);
    return pivot;
}
