#pragma once
#include <stdint.h>

enum {
    COUNTING_MAX_WORDS = 4096, /* in one view; also the most rows in a block */
    COUNTING_BLOCKS = 16,
    COUNTING_LEVELS = 64,  /* of a row's expected count, in eighths */
    COUNTING_SYMBOLS = 16, /* the last stands for itself and all larger counts */
    COUNTING_ROUND_BITS = 2,
    COUNTING_CHECK_BITS = 10
};

/* A 0/1 matrix in blocks of `rows` rows, with a single 1 in each block of each column.
 * In block b, the word at position p has row (p + shifts[b][p / rows]) % rows. */
typedef struct {
    int32_t word_count, rows, groups;
    const uint16_t *positions; /* [word_count], each below groups * rows */
    const uint16_t *shifts;    /* [COUNTING_BLOCKS][groups], each below rows */
    const uint16_t *checks;    /* [word_count] */
    const int32_t *odds;       /* [COUNTING_LEVELS][COUNTING_SYMBOLS + 1], rising from 0 to 65536 */
} counting_matrix;

/* Fill out[size] with the seal (`seal` plus the words' checks, in its check bits) and then as many
 * rows of y = Ax as fit. Returns 0, or -1 if a word is out of range or there are too many. */
int counting_pack(const counting_matrix *matrix, const int32_t *words, int32_t count, int32_t seal,
                  uint8_t *out, int32_t size);

/* Read the y of `count` words into y[COUNTING_BLOCKS * rows]. Returns how many rows the data
 * settles, or -1 if they hold more than `count` words. */
int32_t counting_unpack(const counting_matrix *matrix, int32_t count, const uint8_t *data,
                        int32_t size, int32_t *y);
