#include "atoms.h"

#include "integers.h"

enum {
    ROWS = ATOM_ROWS,
    BLOCKS = ATOM_BLOCKS,
    FRACTION_BITS = 8,
    /* Scores stay within ATOM_MAX_LENGTH x the root of ROWS, which is under 12,000. Less this, a
     * chosen atom's score cannot be the highest again, and still fits 16 bits. */
    CHOSEN = 20000,
};

/* The blocks lie along the last axis, so that every loop runs over whole vectors. */
typedef int16_t Scores[ROWS][BLOCKS];

/* Finds the target's product with every atom, by a fast Hadamard transform of each block. */
INLINE void correlate(const int16_t *vector, int32_t scale, const int8_t *signs, Scores scores) {
    int32_t sums[ROWS][BLOCKS];
    for (int row = 0; row < ROWS; row++) {
        const int32_t value = (int32_t)((int64_t)vector[row] * scale >> (16 - FRACTION_BITS));
        for (int block = 0; block < BLOCKS; block++)
            sums[row][block] = value * *signs++;
    }
    for (int span = 1; span < ROWS; span *= 2)
        for (int row = 0; row < ROWS; row = (row + span + 1) & ~span) {
            int32_t *restrict low = sums[row], *restrict high = sums[row + span];
#pragma GCC ivdep
            for (int block = 0; block < BLOCKS; block++) {
                const int32_t a = low[block], b = high[block];
                low[block] = a + b, high[block] = a - b;
            }
        }
    for (int row = 0; row < ROWS; row++)
        for (int block = 0; block < BLOCKS; block++)
            scores[row][block] = (int16_t)(sums[row][block] >> FRACTION_BITS);
}

/* Takes an atom off the target, and finds each block's highest score. */
INLINE void subtract(int16_t *restrict scores, const int8_t *restrict products, int atom_row,
                     int16_t *restrict highest) {
    for (int block = 0; block < BLOCKS; block++)
        highest[block] = INT16_MIN;
    for (int row = 0; row < ROWS; row++, scores += BLOCKS) {
        const int8_t *product = products + (row ^ atom_row) * BLOCKS;
#pragma GCC unroll 4
        for (int block = 0; block < BLOCKS; block++) {
            const int16_t score = (int16_t)(scores[block] - product[block]);
            scores[block] = score;
            highest[block] = score > highest[block] ? score : highest[block];
        }
    }
}

DISPATCHED
int atoms_pursue(const int16_t *vector, int length, const int8_t *signs, const int8_t *products,
                 int count, int32_t *words) {
    uint64_t squares = 0;
    for (int row = 0; row < ROWS; row++)
        squares += (uint32_t)(vector[row] * vector[row]);
    if (!squares)
        return 0;
    Scores scores;
    correlate(vector, (int32_t)(((uint32_t)length << 16) / (long_root(squares) + 1)), signs,
              scores);
    static const int8_t nothing[ROWS * BLOCKS];
    const int8_t *last = nothing;
    for (int step = 0, last_row = 0; step < count; step++) {
        int16_t highest[BLOCKS];
        subtract((int16_t *)scores, last, last_row, highest);
        int best = 0, row = 0;
        for (int block = 1; block < BLOCKS; block++)
            best = highest[block] > highest[best] ? block : best;
        while (scores[row][best] != highest[best])
            row++;
        scores[row][best] -= CHOSEN;
        words[step] = row * BLOCKS + best;
        last = products + best * ROWS * BLOCKS, last_row = row;
    }
    return count;
}
