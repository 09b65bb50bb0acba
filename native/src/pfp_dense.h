/* Vectors, and products with chosen columns of a dense block. */
#pragma once
#include "dispatch.h"
#include "pfp.h"
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* Vectors are padded with zeros to whole registers, so that loops need no tails. */
INLINE size_t padded(size_t count) { return (count + 7) & ~(size_t)7; }
INLINE size_t padded_floats(size_t count) { return (count + 15) & ~(size_t)15; }
INLINE double larger(double a, double b) { return a > b ? a : b; }
INLINE double smaller(double a, double b) { return a < b ? a : b; }

INLINE double dot(const double *a, const double *b, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < padded(count); i++)
        sum += a[i] * b[i];
    return sum;
}

INLINE void add_scaled(double *restrict sum, double scale, const double *restrict a, size_t count) {
    for (size_t i = 0; i < padded(count); i++)
        sum[i] += scale * a[i];
}

/* Dense products take four columns at a time, which share the loads and stores of the vector. They
 * wait on the cache, so floats are twice as fast. `whole` is a column's length with its padding. */
#define DEFINE_PRODUCTS(real, whole)                                                               \
    INLINE void dot_four_##real(const real *const four[4], const real *vector, size_t rows,        \
                                double *out) {                                                     \
        real a = 0, b = 0, c = 0, d = 0;                                                           \
        for (size_t i = 0; i < whole(rows); i++) {                                                 \
            a += four[0][i] * vector[i], b += four[1][i] * vector[i];                              \
            c += four[2][i] * vector[i], d += four[3][i] * vector[i];                              \
        }                                                                                          \
        out[0] = a, out[1] = b, out[2] = c, out[3] = d;                                            \
    }                                                                                              \
                                                                                                   \
    INLINE void add_four_##real(const real *const four[4], const double *scales, size_t rows,      \
                                real *restrict sum) {                                              \
        real a = scales[0], b = scales[1], c = scales[2], d = scales[3];                           \
        for (size_t i = 0; i < whole(rows); i++)                                                   \
            sum[i] += a * four[0][i] + b * four[1][i] + c * four[2][i] + d * four[3][i];           \
    }                                                                                              \
                                                                                                   \
    INLINE void correlate_##real(const real *matrix, size_t rows, const int32_t *columns,          \
                                 size_t count, const real *vector, double *out) {                  \
        for (size_t j = 0; j < count; j += 4) {                                                    \
            const real *four[4];                                                                   \
            for (size_t i = 0; i < 4; i++)                                                         \
                four[i] = matrix + columns[j + i < count ? j + i : j] * whole(rows);               \
            dot_four_##real(four, vector, rows, out + j);                                          \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    /* Runs backwards, so as to start with the columns that correlating left in the cache. */      \
    INLINE void combine_##real(const real *matrix, size_t rows, const int32_t *columns,            \
                               size_t count, const double *scales, real *restrict sum) {           \
        for (size_t j = (count + 3) / 4 * 4; j > 0;) {                                             \
            const real *four[4];                                                                   \
            double shares[4];                                                                      \
            j -= 4;                                                                                \
            for (size_t i = 0; i < 4; i++) {                                                       \
                four[i] = matrix + columns[j + i < count ? j + i : j] * whole(rows);               \
                shares[i] = j + i < count ? scales[j + i] : 0;                                     \
            }                                                                                      \
            add_four_##real(four, shares, rows, sum);                                              \
        }                                                                                          \
    }

DEFINE_PRODUCTS(double, padded)
DEFINE_PRODUCTS(float, padded_floats)

/* out = block[:, columns]ᵀ vector, rounded up to four entries. `floats` is scratch, or NULL to
 * work in doubles. */
DISPATCHED static void dense_correlate(const pfp_block *block, float *floats,
                                       const int32_t *columns, size_t count, const double *vector,
                                       double *restrict out) {
    size_t rows = block->rows;
    if (!floats) {
        correlate_double(block->values, rows, columns, count, vector, out);
        return;
    }
    memset(floats + padded(rows), 0, 8 * sizeof *floats);
    for (size_t i = 0; i < padded(rows); i++)
        floats[i] = vector[i];
    correlate_float(block->rounded, rows, columns, count, floats, out);
}

/* sum += block[:, columns] scales */
DISPATCHED static void dense_combine(const pfp_block *block, float *floats, const int32_t *columns,
                                     size_t count, const double *scales, double *restrict sum) {
    size_t rows = block->rows;
    if (!floats) {
        combine_double(block->values, rows, columns, count, scales, sum);
        return;
    }
    memset(floats, 0, padded_floats(rows) * sizeof *floats);
    combine_float(block->rounded, rows, columns, count, scales, floats);
    for (size_t i = 0; i < padded(rows); i++)
        sum[i] += floats[i];
}
