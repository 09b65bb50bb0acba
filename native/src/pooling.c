#include "pooling.h"

#include <string.h>

#include "integers.h"

enum {
    AXES = POOL_AXES,
    CENTRES = POOL_CENTRES,
    BATCH = 128, /* patches whose moments fit 31 bits */
    ONE_BITS = 14,
    ONE = 1 << ONE_BITS,
    ROOT_STEPS = 6,
};

/* GCC spills vectors that are wider than the machine's. */
#ifdef __x86_64__
enum { LANES = 16 };
#else
enum { LANES = 8 };
#endif
typedef uint16_t Lanes __attribute__((vector_size(2 * LANES), aligned(2), may_alias));
typedef int16_t Matrix[AXES][AXES];

typedef struct {
    int32_t votes[CENTRES], points[CENTRES][AXES];
    int64_t moments[AXES][AXES];
} Sums;

/* With the outputs in lanes there is no horizontal sum, and two inputs share each load. */
INLINE void affine_pair(const int16_t *weights, int inputs, int outputs, const int16_t *first,
                        const int16_t *second, int16_t *results) {
    const int vectors = outputs / LANES;
    const Lanes *row = (const Lanes *)weights;
    Lanes sums[2][AXES / LANES];
    for (int v = 0; v < vectors; v++)
        sums[0][v] = sums[1][v] = row[inputs * vectors + v];
#pragma GCC unroll 4
    for (int i = 0; i < inputs; i++, row += vectors)
        for (int v = 0; v < vectors; v++) {
            sums[0][v] += row[v] * (uint16_t)first[i];
            sums[1][v] += row[v] * (uint16_t)second[i];
        }
    for (int v = 0; v < vectors; v++) {
        ((Lanes *)results)[v] = sums[0][v];
        ((Lanes *)results)[vectors + v] = sums[1][v];
    }
}

/* Puts each centre's number into its score's low bits, so that one maximum finds both. */
INLINE int best_centre(const int16_t *scores) {
    int16_t best = INT16_MIN;
#pragma GCC unroll 1
    for (int16_t centre = 0; centre < CENTRES; centre++) {
        const int16_t numbered = (int16_t)((scores[centre] & -CENTRES) | centre);
        best = numbered > best ? numbered : best;
    }
    return best & (CENTRES - 1);
}

/* Four dot products at once, which share their loads of `left`. */
INLINE void dot_four(const int16_t *left, const int16_t *right, int length, int32_t *products) {
    int32_t a = 0, b = 0, c = 0, d = 0;
#pragma GCC unroll 16
    for (int i = 0; i < length; i++) {
        a += left[i] * right[i];
        b += left[i] * right[length + i];
        c += left[i] * right[2 * length + i];
        d += left[i] * right[3 * length + i];
    }
    products[0] = a, products[1] = b, products[2] = c, products[3] = d;
}

INLINE void add_batch(const uint8_t *descriptors, const uint8_t *votes, int count, int dimensions,
                      const int16_t *axes, const int16_t *borders, Sums *sums) {
    int16_t by_axis[AXES][BATCH] = {{0}}, weights[BATCH] = {0};
    for (int first = 0; first < count; first += 2) {
        const int pair = first + 1 < count ? 2 : 1;
        int16_t values[2 * POOL_MAX_DIMENSIONS], points[2 * AXES], scores[2 * CENTRES];
        for (int i = 0; i < pair * dimensions; i++)
            values[i] = descriptors[first * dimensions + i];
        affine_pair(axes, dimensions, AXES, values, values + (pair - 1) * dimensions, points);
        for (int i = 0; i < 2 * AXES; i++)
            points[i] >>= 8;
        affine_pair(borders, AXES, CENTRES, points, points + AXES, scores);
        for (int p = 0; p < pair; p++) {
            const int centre = best_centre(scores + p * CENTRES);
            const int16_t vote = weights[first + p] = votes[first + p], *point = points + p * AXES;
            sums->votes[centre] += vote;
            for (int axis = 0; axis < AXES; axis++)
                sums->points[centre][axis] += (int16_t)(vote * point[axis]);
#pragma GCC unroll 48
            for (int axis = 0; axis < AXES; axis++)
                by_axis[axis][first + p] = point[axis];
        }
    }
    for (int row = 0; row < AXES; row++) {
        int16_t weighted[BATCH];
        int32_t products[AXES];
        for (int i = 0; i < BATCH; i++)
            weighted[i] = (int16_t)(weights[i] * by_axis[row][i]);
        for (int column = row & -4; column < AXES; column += 4)
            dot_four(weighted, (const int16_t *)by_axis + column * BATCH, BATCH, products + column);
        for (int column = row; column < AXES; column++)
            sums->moments[row][column] += products[column];
    }
}

INLINE void normalise(int16_t *values, int count) {
    uint64_t squares = 0;
    for (int i = 0; i < count; i++)
        squares += (uint32_t)(values[i] * values[i]);
    const int32_t scale = (int32_t)((POOL_LENGTH << 15) / (long_root(squares) + 1));
    for (int i = 0; i < count; i++)
        values[i] = (int16_t)((values[i] * scale + (1 << 14)) >> 15);
}

/* A centre's sums are divided by the root of its votes, or a plain area would drown the rest. */
INLINE void write_residuals(const Sums *sums, const int8_t *centres, int32_t total, int16_t *out) {
    for (int centre = 0; centre < CENTRES; centre++, centres += AXES) {
        const int32_t votes = sums->votes[centre];
        const uint32_t inverse =
            (1u << 31) / long_root((uint64_t)(votes + total / 256 + 1) * total);
        int32_t differences[AXES];
        uint16_t sizes[AXES];
        for (int axis = 0; axis < AXES; axis++) {
            differences[axis] = sums->points[centre][axis] - votes * centres[axis];
            /* The quotient is below 2^8. It gets 10 more bits, and seldom needs the top two. */
            const uint32_t size =
                (uint32_t)((uint64_t)(uint32_t)__builtin_abs(differences[axis]) * inverse >> 21);
            sizes[axis] = (uint16_t)(size < UINT16_MAX ? size : UINT16_MAX);
        }
        for (int axis = 0; axis < AXES; axis++) {
            const int16_t rooted = (int16_t)root(sizes[axis]);
            out[centre * AXES + axis] = differences[axis] < 0 ? -rooted : rooted;
        }
    }
    normalise(out, POOL_RESIDUALS);
}

/* The factors are symmetric and commute, so their product is symmetric too. */
INLINE void multiply(const int16_t *left, const int16_t *right, Matrix product) {
    for (int row = 0; row < AXES; row++) {
        int32_t sums[AXES];
        for (int column = row & -4; column < AXES; column += 4)
            dot_four(left + row * AXES, right + column * AXES, AXES, sums + column);
        for (int column = row; column < AXES; column++)
            product[row][column] = product[column][row] =
                (int16_t)((sums[column] + ONE / 2) >> ONE_BITS);
    }
}

/* Newton-Schulz: from Y = M = A, with T = (3I - M) / 2, the steps Y = YT and M = MTT take M to I
 * and Y to the root of A. Ending early leaves the smallest eigenvalues, which are noise, too small.
 */
INLINE void write_moments(const Sums *sums, int16_t *out) {
    int64_t trace = 1;
    for (int axis = 0; axis < AXES; axis++)
        trace += sums->moments[axis][axis];
    const int64_t inverse = ((int64_t)ONE << 40) / trace;
    Matrix roots[2], rest, step, half;
    for (int row = 0; row < AXES; row++)
        for (int column = row; column < AXES; column++)
            rest[row][column] = rest[column][row] =
                (int16_t)((sums->moments[row][column] * inverse + ((int64_t)1 << 39)) >> 40);
    memcpy(roots[0], rest, sizeof rest);
    for (int turn = 0; turn < ROOT_STEPS; turn++) {
        for (int row = 0; row < AXES; row++) {
            for (int column = 0; column < AXES; column++)
                step[row][column] = (int16_t)(-rest[row][column] / 2);
            step[row][row] += 3 * ONE / 2;
        }
        multiply((int16_t *)roots[turn & 1], (int16_t *)step, roots[~turn & 1]);
        if (turn + 1 < ROOT_STEPS) {
            multiply((int16_t *)rest, (int16_t *)step, half);
            multiply((int16_t *)half, (int16_t *)step, rest);
        }
    }
    for (int row = 0, written = 0; row < AXES; written += AXES - row++)
        memcpy(out + written, &roots[ROOT_STEPS & 1][row][row], (size_t)(AXES - row) * sizeof *out);
    normalise(out, POOL_MOMENTS);
}

DISPATCHED
int pool_patches(const uint8_t *descriptors, const uint8_t *votes, int count, int dimensions,
                 const int16_t *axes, const int16_t *borders, const int8_t *centres,
                 int16_t *pooled) {
    Sums sums = {0};
    for (int first = 0; first < count; first += BATCH)
        add_batch(descriptors + first * dimensions, votes + first,
                  count - first < BATCH ? count - first : BATCH, dimensions, axes, borders, &sums);
    int32_t total = 0;
    for (int centre = 0; centre < CENTRES; centre++)
        total += sums.votes[centre];
    if (!total)
        return 0;
    write_residuals(&sums, centres, total, pooled);
    write_moments(&sums, pooled + POOL_RESIDUALS);
    return 1;
}

DISPATCHED
void pool_map(const int8_t *matrix, int rows, int columns, const int16_t *values, int32_t *mapped) {
    for (int row = 0; row < rows; row++, matrix += columns) {
        int32_t sum = 0;
#pragma GCC unroll 4
        for (int i = 0; i < columns; i++)
            sum += matrix[i] * values[i];
        mapped[row] = sum;
    }
}
