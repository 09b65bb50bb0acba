#pragma once
#include <stdint.h>

enum {
    POOL_AXES = 48,
    POOL_CENTRES = 32,
    POOL_RESIDUALS = 1536, /* POOL_CENTRES x POOL_AXES */
    POOL_MOMENTS = 1176,   /* the upper triangle of POOL_AXES x POOL_AXES */
    POOL_LENGTH = 8192,    /* of each of those two parts */
    POOL_MAX_DIMENSIONS = 128,
    POOL_MAX_PATCHES = 2048
};

/* Pools `count` descriptors, each weighted by its vote, into POOL_RESIDUALS + POOL_MOMENTS values.
 *
 * `axes` is (dimensions + 1) x POOL_AXES: the weights, then the biases. A descriptor's point is the
 * high byte of weights . descriptor + bias. `borders` is (POOL_AXES + 1) x POOL_CENTRES, and scores
 * a point in the same way; it belongs to the centre with the highest score, ignoring the five
 * lowest bits, and the later centre wins a tie. Both use wrapping 16-bit arithmetic.
 * `centres` is POOL_CENTRES x POOL_AXES. The values are:
 *   - for each centre, the summed differences of its points from it, over the root of their votes,
 *     with a signed square root (VLAD);
 *   - the upper triangle, row by row, of the matrix square root of the points' second moments.
 *
 * Returns 0, and writes nothing, if no descriptor has a vote. */
int pool_patches(const uint8_t *descriptors, const uint8_t *votes, int count, int dimensions,
                 const int16_t *axes, const int16_t *borders, const int8_t *centres,
                 int16_t *pooled);

/* Writes matrix . values. `matrix` is rows x columns, and no sum may overflow 32 bits. */
void pool_map(const int8_t *matrix, int rows, int columns, const int16_t *values, int32_t *mapped);
