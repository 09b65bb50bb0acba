#pragma once
#include <stdint.h>

enum {
    COUNTING_MAX_VOCABULARY = 32768,
    COUNTING_MAX_WORDS = 512, /* in one view */
    COUNTING_MAX_ROWS = 2048, /* in one block */
    COUNTING_MAX_GROUPS = 255,
    COUNTING_BLOCKS = 8,
    COUNTING_TRIALS = 16,  /* rows with more open words than this share its odds */
    COUNTING_LEVELS = 64,  /* of a row's expected count, in sixteenths */
    COUNTING_SYMBOLS = 16, /* the last stands for itself and all larger counts */
    COUNTING_ROUND_BITS = 2,
    COUNTING_CHECK_BITS = 12
};

/* A 0/1 matrix in blocks of `rows` rows, with a single 1 in each block of each column.
 * In block b, the word at position p has row (p + shifts[b][p / rows]) % rows. */
typedef struct {
    int32_t word_count, rows, groups;
    const uint16_t *positions; /* [word_count] */
    const uint16_t *shifts;    /* [COUNTING_BLOCKS][groups], each below rows; 0 in block 0 */
    const uint16_t *checks;    /* [word_count], by position */
    const int32_t *odds;       /* [TRIALS][LEVELS][SYMBOLS + 1], each rising from 0 to 65536 */
} counting_matrix;

/* Fill out[size] with `header`, to whose check bits the words' checks are added, and then with as
 * many rows of y = Ax as fit. Returns 0, or -1 if a word is out of range or there are too many. */
int counting_pack(const counting_matrix *matrix, const int32_t *words, int32_t count,
                  int32_t header, uint8_t *out, int32_t size);

typedef struct {
    int32_t blocks, rows, columns;
} counting_shape;

/* Read the y of `count` words. The coder tracks which words no empty row has ruled out, so it hands
 * over the system that is left: the nonzero rows in y[shape.rows], and for each of shape.columns
 * words its position and, in rows[shape.columns][shape.blocks], its rows. The rows that the data
 * ends before are merged into one. The arrays need room for COUNTING_BLOCKS * count, word_count and
 * COUNTING_BLOCKS * word_count values. */
counting_shape counting_unpack(const counting_matrix *matrix, int32_t count, const uint8_t *data,
                               int32_t size, int32_t *y, int32_t *positions, int32_t *rows);
