/* Products with chosen columns of A. A column of A is a face of the dual polytope. */
#pragma once
#include "pfp_dense.h"
#include "pfp_sparse.h"

INLINE void block_correlate(const pfp_block *block, float *floats, const int32_t *columns,
                            size_t count, const double *vector, double *out) {
    if (block->indices)
        sparse_correlate(block, columns, count, vector, out);
    else
        dense_correlate(block, floats, columns, count, vector, out);
}

INLINE void block_combine(const pfp_block *block, float *floats, const int32_t *columns,
                          size_t count, const double *scales, double *sum) {
    if (block->indices)
        sparse_combine(block, columns, count, scales, sum);
    else
        dense_combine(block, floats, columns, count, scales, sum);
}

/* The stacked matrix, which is never formed. Face f is column f % width of block f / width, and
 * the last `width` faces run through every block. Its vectors hold each block's rows, padded. */
typedef struct {
    const pfp_block *blocks;
    float *floats; /* scratch if products are taken in floats, or else NULL */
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

/* out = A[:, faces]ᵀ vector, padded with zeros. */
static void correlate(const Matrix *a, const int32_t *faces, size_t count, const double *vector,
                      double *out) {
    if (a->block_count == 1) {
        block_correlate(a->blocks, a->floats, faces, count, vector, out);
        memset(out + count, 0, 8 * sizeof *out);
        return;
    }
    memset(out, 0, padded(count) * sizeof *out);
    for (size_t b = 0; b < a->block_count; vector += padded(a->blocks[b++].rows)) {
        size_t found = find_share(a, b, faces, count);
        block_correlate(a->blocks + b, a->floats, a->columns, found, vector, a->share);
        for (size_t j = 0; j < found; j++)
            out[a->places[j]] += a->share[j];
    }
}

/* sum += A[:, faces] scales */
static void combine(const Matrix *a, const int32_t *faces, size_t count, const double *scales,
                    double *sum) {
    if (a->block_count == 1) {
        block_combine(a->blocks, a->floats, faces, count, scales, sum);
        return;
    }
    sum += a->size;
    for (size_t b = a->block_count; b--;) {
        sum -= padded(a->blocks[b].rows);
        size_t found = find_share(a, b, faces, count);
        for (size_t j = 0; j < found; j++)
            a->share[j] = scales[a->places[j]];
        block_combine(a->blocks + b, a->floats, a->columns, found, a->share, sum);
    }
}
