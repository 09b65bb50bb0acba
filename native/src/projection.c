#include "projection.h"

#include <string.h>

#include "range_coder.h"

enum {
    ESCAPE = COUNTING_SYMBOLS - 1,
    CHECK_MASK = (1 << COUNTING_CHECK_BITS) - 1,
    SEALS = 1 << (COUNTING_ROUND_BITS + COUNTING_CHECK_BITS)
};

/* Every block holds every word once, so both ends know how many are left for its last rows. */
INLINE const int32_t *odds_for(const counting_matrix *matrix, uint32_t words, uint32_t rows) {
    uint32_t level = 8 * words / rows;
    level = level < COUNTING_LEVELS ? level : COUNTING_LEVELS - 1;
    return matrix->odds + level * (COUNTING_SYMBOLS + 1);
}

INLINE void write_block(range_writer *writer, const counting_matrix *matrix, const uint16_t *y,
                        int32_t left) {
    for (int32_t row = 0; row < matrix->rows - 1 && left > 0 && !writer_full(writer); row++) {
        const int32_t *odds = odds_for(matrix, left, matrix->rows - row);
        int32_t symbol = y[row] < ESCAPE ? y[row] : ESCAPE;
        writer_put(writer, odds[symbol], odds[symbol + 1], 65536);
        if (symbol == ESCAPE)
            writer_put(writer, y[row] - ESCAPE, y[row] - ESCAPE + 1, left);
        left -= y[row];
    }
}

int counting_pack(const counting_matrix *matrix, const int32_t *words, int32_t count, int32_t seal,
                  uint8_t *out, int32_t size) {
    uint16_t group[COUNTING_MAX_WORDS], place[COUNTING_MAX_WORDS], y[COUNTING_MAX_WORDS];
    const uint32_t rows = matrix->rows;
    if (count > COUNTING_MAX_WORDS)
        return -1;
    uint32_t check = seal;
    for (int32_t i = 0; i < count; i++) {
        int32_t word = words[i];
        if (word < 0 || word >= matrix->word_count)
            return -1;
        group[i] = matrix->positions[word] / rows;
        place[i] = matrix->positions[word] % rows;
        check += matrix->checks[word];
    }
    seal = (seal & (SEALS - 1) & ~CHECK_MASK) | (check & CHECK_MASK);

    range_writer writer = {0, RANGE_FULL, out, 0, size};
    writer_put(&writer, seal, seal + 1, SEALS);
    for (int block = 0; block < COUNTING_BLOCKS && !writer_full(&writer); block++) {
        const uint16_t *shifts = matrix->shifts + block * matrix->groups;
        memset(y, 0, rows * sizeof *y);
        for (int32_t i = 0; i < count; i++) {
            uint32_t row = place[i] + shifts[group[i]];
            y[row < rows ? row : row - rows]++;
        }
        write_block(&writer, matrix, y, count);
    }
    writer_finish(&writer);
    return 0;
}

int32_t counting_unpack(const counting_matrix *matrix, int32_t count, const uint8_t *data,
                        int32_t size, int32_t *y) {
    range_reader reader = reader_open(data, size);
    int32_t settled = 0;
    if (reader_uniform(&reader, SEALS) < 0)
        return 0;
    for (int block = 0; block < COUNTING_BLOCKS; block++) {
        int32_t left = count;
        for (int32_t rows = matrix->rows; rows > 0; rows--) {
            int32_t value = left;
            if (rows > 1 && left > 0) {
                value = reader_symbol(&reader, odds_for(matrix, left, rows));
                if (value == ESCAPE) {
                    int32_t excess = reader_uniform(&reader, left);
                    value = excess < 0 ? -1 : ESCAPE + excess;
                }
            }
            if (value < 0)
                return settled;
            if (value > left)
                return -1;
            y[settled++] = value;
            left -= value;
        }
    }
    return settled;
}
