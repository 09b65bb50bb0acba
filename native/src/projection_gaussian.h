#pragma once
#include <stdint.h>

enum { GAUSSIAN_MAX_WORDS = 4096, GAUSSIAN_MAX_ROWS = 1024 };

/* Add up the words' columns of matrix[word_count][rows], and round the sums to the finest step that
 * keeps them within y[rows]. Returns the step, or -1 if a word or a size is out of range. */
int32_t gaussian_project(const int8_t *matrix, int32_t word_count, int32_t rows,
                         const int32_t *words, int32_t count, int8_t *y);
