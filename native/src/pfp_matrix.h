/* Products with chosen columns of A. A column of A is a face of the dual polytope. */
#pragma once
#include "dispatch.h"
#include "pfp.h"
#include <math.h>
#include <stddef.h>
#include <string.h>

/* Vectors are padded with zeros to whole registers, so that loops need no tails. */
INLINE size_t padded(size_t count) { return (count + 7) & ~(size_t)7; }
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

/* Four columns at a time share the loads of the vector and keep four sums in flight. */
INLINE void dot_four(const double *a, const double *b, const double *c, const double *d,
                     const double *vector, size_t count, double *out) {
    double sa = 0, sb = 0, sc = 0, sd = 0;
    for (size_t i = 0; i < padded(count); i++) {
        sa += a[i] * vector[i];
        sb += b[i] * vector[i];
        sc += c[i] * vector[i];
        sd += d[i] * vector[i];
    }
    out[0] = sa, out[1] = sb, out[2] = sc, out[3] = sd;
}

INLINE void add_four(const double *a, const double *b, const double *c, const double *d,
                     const double *scales, size_t count, double *restrict sum) {
    double sa = scales[0], sb = scales[1], sc = scales[2], sd = scales[3];
    for (size_t i = 0; i < padded(count); i++)
        sum[i] += sa * a[i] + sb * b[i] + sc * c[i] + sd * d[i];
}

INLINE const double *dense_column(const pfp_block *block, int32_t column) {
    return block->values + (size_t)column * padded(block->rows);
}

INLINE void correlate_counts(const pfp_block *block, size_t degree, const int32_t *columns,
                             size_t count, const double *vector, double *out) {
    const int32_t *indices = block->indices;
    const double *values = block->values;
    for (size_t j = 0; j < count; j++) {
        const int32_t *rows = indices + degree * columns[j];
        double sum = 0;
        for (size_t i = 0; i < degree; i++)
            sum += vector[rows[i]];
        out[j] = sum * values[columns[j]];
    }
}

/* out = block[:, columns]ᵀ vector */
DISPATCHED static void block_correlate(const pfp_block *block, const int32_t *columns, size_t count,
                                       const double *vector, double *restrict out) {
    size_t j = 0;
    if (!block->indices) {
        for (; j + 4 <= count; j += 4)
            dot_four(dense_column(block, columns[j]), dense_column(block, columns[j + 1]),
                     dense_column(block, columns[j + 2]), dense_column(block, columns[j + 3]),
                     vector, block->rows, out + j);
        for (; j < count; j++)
            out[j] = dot(dense_column(block, columns[j]), vector, block->rows);
    } else if (block->degree) {
        /* A constant degree unrolls the inner loop. */
        switch (block->degree) {
        case 3:
            correlate_counts(block, 3, columns, count, vector, out);
            break;
        case 4:
            correlate_counts(block, 4, columns, count, vector, out);
            break;
        case 5:
            correlate_counts(block, 5, columns, count, vector, out);
            break;
        default:
            correlate_counts(block, block->degree, columns, count, vector, out);
        }
    } else {
        for (; j < count; j++) {
            double sum = 0;
            for (ptrdiff_t i = block->starts[columns[j]]; i < block->starts[columns[j] + 1]; i++)
                sum += block->values[i] * vector[block->indices[i]];
            out[j] = sum;
        }
    }
}

/* sum += block[:, columns] scales */
DISPATCHED static void block_combine(const pfp_block *block, const int32_t *columns, size_t count,
                                     const double *scales, double *restrict sum) {
    size_t j = 0;
    if (!block->indices) {
        /* Backwards, so as to start with the columns that block_correlate left in the cache. */
        for (j = count; j % 4; j--)
            add_scaled(sum, scales[j - 1], dense_column(block, columns[j - 1]), block->rows);
        while (j) {
            j -= 4;
            add_four(dense_column(block, columns[j]), dense_column(block, columns[j + 1]),
                     dense_column(block, columns[j + 2]), dense_column(block, columns[j + 3]),
                     scales + j, block->rows, sum);
        }
    } else if (block->degree) {
        for (size_t degree = block->degree; j < count; j++) {
            const int32_t *rows = block->indices + degree * columns[j];
            double value = scales[j] * block->values[columns[j]];
            for (size_t i = 0; i < degree; i++)
                sum[rows[i]] += value;
        }
    } else {
        for (; j < count; j++)
            for (ptrdiff_t i = block->starts[columns[j]]; i < block->starts[columns[j] + 1]; i++)
                sum[block->indices[i]] += scales[j] * block->values[i];
    }
}

/* The stacked matrix, which is never formed. Face f is column f % width of block f / width, and
 * the last `width` faces run through every block. Its vectors hold each block's rows, padded. */
typedef struct {
    const pfp_block *blocks;
    size_t block_count, width, faces, rows, size; /* size: rows with their padding */
    int32_t *columns, *places;                    /* scratch: one block's share of a list */
    double *share;
} Matrix;

static size_t find_share(const Matrix *a, size_t block, const int32_t *faces, size_t count) {
    uint32_t width = a->width, first = block * width, common = a->block_count * width;
    size_t found = 0;
    for (size_t j = 0; j < count; j++) {
        uint32_t face = faces[j], column = face - (face >= common ? common : first);
        a->columns[found] = column;
        a->places[found] = j;
        found += column < width;
    }
    return found;
}

/* out = A[:, faces]ᵀ vector */
static void correlate(const Matrix *a, const int32_t *faces, size_t count, const double *vector,
                      double *out) {
    memset(out + count, 0, (padded(count) - count) * sizeof *out);
    if (a->block_count == 1) {
        block_correlate(a->blocks, faces, count, vector, out);
        return;
    }
    memset(out, 0, count * sizeof *out);
    for (size_t b = 0; b < a->block_count; vector += padded(a->blocks[b++].rows)) {
        size_t found = find_share(a, b, faces, count);
        block_correlate(a->blocks + b, a->columns, found, vector, a->share);
        for (size_t j = 0; j < found; j++)
            out[a->places[j]] += a->share[j];
    }
}

/* sum += A[:, faces] scales */
static void combine(const Matrix *a, const int32_t *faces, size_t count, const double *scales,
                    double *sum) {
    if (a->block_count == 1) {
        block_combine(a->blocks, faces, count, scales, sum);
        return;
    }
    sum += a->size;
    for (size_t b = a->block_count; b--;) {
        sum -= padded(a->blocks[b].rows);
        size_t found = find_share(a, b, faces, count);
        for (size_t j = 0; j < found; j++)
            a->share[j] = scales[a->places[j]];
        block_combine(a->blocks + b, a->columns, found, a->share, sum);
    }
}
