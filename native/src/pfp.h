#pragma once
#include <stdint.h>

/* One camera's matrix, stored by columns. */
typedef struct {
    int32_t rows, columns;
    int32_t degree; /* if not 0, each column has this many nonzeros, all equal, and no `starts` */
    /* Dense: each column, padded with zeros to a multiple of 8. Sparse: the nonzeros, or with a
     * degree one value for each column. */
    const double *values;
    const int32_t *starts, *indices; /* compressed sparse columns; NULL if dense */
    const double *lengths;           /* of the columns */
    int32_t nonnegative;             /* sparse, and every stored value is positive */
    const float *rounded;       /* dense only: `values` again, or NULL if floats cannot hold them */
    const uint32_t *sketch;     /* dense only; see pfp_panel.h */
    const double *sketch_units; /* what 1 stands for in each column of the sketch */
    double sketch_error; /* the most that a column differs from its sketch, over its length */
} pfp_block;

/* Minimise Σ weights·|x| subject to ‖y − Ax‖ ≤ epsilon, and x ≥ 0 unless is_signed.
 * With one block, A is that block. With several, all dense or all sparse and equally wide, A is
 * the sparse innovation model: x holds each block's own part, and last a part common to all. */
typedef struct {
    const pfp_block *blocks;
    int32_t block_count, is_signed, max_pivots;
    double rounding; /* the share of ‖y‖ that is not worth fitting, if y is coarser than a double */
    double epsilon;
} pfp_problem;

enum {
    PFP_PANEL = 128,
    PFP_INFEASIBLE = -1,
    PFP_TOO_MANY_PIVOTS = -2,
    PFP_ILL_CONDITIONED = -3,
    PFP_BAD_MEASUREMENT = -4,
    PFP_BAD_WEIGHT = -5,
    PFP_NO_MEMORY = -6,
    PFP_BAD_COLUMN = -7
};

/* Returns the number of pivots once x has been checked against its dual point, or an error above.
 * `weights` may be NULL for ones; an infinite weight bars its column. `dual` may be NULL. It does
 * not yet bound the columns that were barred for touching a zero of y in a nonnegative block. */
int32_t pfp_solve(const pfp_problem *problem, const double *y, const double *weights, double *x,
                  double *dual);

/* The same for `count` rows. `weights_step` is 0 if all of them share their weights. */
void pfp_solve_many(const pfp_problem *problem, int64_t count, const double *y,
                    const double *weights, int64_t weights_step, double *x, double *dual,
                    int32_t *outcomes);

/* A nonnegative problem whose matrix is used once, and so is checked and prepared here. Column j
 * holds ones in the `degree` rows that start at indices[j * degree]. */
int32_t pfp_solve_counts(int32_t rows, int32_t columns, int32_t degree, const int32_t *indices,
                         const double *y, const double *weights, int32_t max_pivots, double *x);
