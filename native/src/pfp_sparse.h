/* Products with chosen columns of a sparse block. */
#pragma once
#include "dispatch.h"
#include "pfp.h"
#include <stddef.h>

/* GCC would vectorise these loops with gathers, which are slower. */
#ifdef __clang__
#define SCALAR
#else
#define SCALAR __attribute__((optimize("no-tree-vectorize")))
#endif

INLINE void correlate_counts(const pfp_block *block, size_t degree, const int32_t *columns,
                             size_t count, const double *vector, double *restrict out) {
    for (size_t j = 0; j < count; j++) {
        const int32_t *rows = block->indices + degree * columns[j];
        double sum = vector[rows[0]];
        for (size_t i = 1; i < degree; i++)
            sum += vector[rows[i]];
        out[j] = sum * block->values[columns[j]];
    }
}

INLINE void combine_counts(const pfp_block *block, size_t degree, const int32_t *columns,
                           size_t count, const double *scales, double *restrict sum) {
    for (size_t j = 0; j < count; j++) {
        const int32_t *rows = block->indices + degree * columns[j];
        double value = scales[j] * block->values[columns[j]];
        for (size_t i = 0; i < degree; i++)
            sum[rows[i]] += value;
    }
}

/* out = block[:, columns]ᵀ vector. The usual degrees get loops of their own, which unroll. */
SCALAR static void sparse_correlate(const pfp_block *block, const int32_t *columns, size_t count,
                                    const double *vector, double *restrict out) {
    if (block->degree == 3)
        correlate_counts(block, 3, columns, count, vector, out);
    else if (block->degree == 4)
        correlate_counts(block, 4, columns, count, vector, out);
    else if (block->degree)
        correlate_counts(block, block->degree, columns, count, vector, out);
    else
        for (size_t j = 0; j < count; j++) {
            double sum = 0;
            for (ptrdiff_t i = block->starts[columns[j]]; i < block->starts[columns[j] + 1]; i++)
                sum += block->values[i] * vector[block->indices[i]];
            out[j] = sum;
        }
}

/* sum += block[:, columns] scales */
SCALAR static void sparse_combine(const pfp_block *block, const int32_t *columns, size_t count,
                                  const double *scales, double *restrict sum) {
    if (block->degree == 3)
        combine_counts(block, 3, columns, count, scales, sum);
    else if (block->degree == 4)
        combine_counts(block, 4, columns, count, scales, sum);
    else if (block->degree)
        combine_counts(block, block->degree, columns, count, scales, sum);
    else
        for (size_t j = 0; j < count; j++)
            for (ptrdiff_t i = block->starts[columns[j]]; i < block->starts[columns[j] + 1]; i++)
                sum[block->indices[i]] += scales[j] * block->values[i];
}
