#include "projection.h"

#include <string.h>

#include "range_coder.h"

enum {
    ESCAPE = COUNTING_SYMBOLS - 1,
    CHECK_MASK = (1 << COUNTING_CHECK_BITS) - 1,
    HEADERS = 1 << (COUNTING_ROUND_BITS + COUNTING_CHECK_BITS),
    LANES = 64, /* loops over a block's rows run to a multiple of this, and need no scalar tail */
    PADDED_ROWS = COUNTING_MAX_ROWS + LANES
};

/* What the blocks so far say of the next one. Writer and reader keep it in step. */
typedef struct {
    int32_t stride;
    /* By group and place: 0xFF for a word that no empty row has ruled out. */
    uint8_t open[COUNTING_MAX_VOCABULARY + PADDED_ROWS + COUNTING_MAX_GROUPS * LANES];
    /* By row of block 0: its count, and each of its open words' share of that, in 255ths. */
    uint16_t first[PADDED_ROWS];
    uint8_t share[PADDED_ROWS];
    /* By row of the next block: its open words, and their shares. The second half is scratch. */
    uint8_t trials[2 * PADDED_ROWS];
    uint16_t mass[2 * PADDED_ROWS];
    /* What is left for the rest of that block, which holds every word once. */
    uint32_t words_left, mass_left;
} row_model;

INLINE void row_model_start(row_model *f, const counting_matrix *matrix) {
    f->stride = (matrix->rows + LANES - 1) / LANES * LANES;
    memset(f->open, 0, matrix->groups * f->stride);
    for (int32_t group = 0; group < matrix->groups; group++) {
        int32_t rest = matrix->word_count - group * matrix->rows;
        memset(f->open + group * f->stride, 0xFF, rest < matrix->rows ? rest : matrix->rows);
    }
    memset(f->share, 1, f->stride);
}

INLINE void row_model_block(row_model *f, const counting_matrix *matrix, int block, int32_t count) {
    const int32_t rows = matrix->rows, stride = f->stride & -LANES;
    memset(f->trials, 0, 2 * stride * sizeof *f->trials);
    memset(f->mass, 0, 2 * stride * sizeof *f->mass);
    for (int32_t group = 0; group < matrix->groups; group++) {
        const int32_t shift = matrix->shifts[block * matrix->groups + group];
        const uint8_t *open = f->open + group * stride;
        uint8_t *trials = f->trials + shift;
        uint16_t *mass = f->mass + shift;
#pragma GCC ivdep
        for (int32_t place = 0; place < stride; place++) {
            trials[place] += open[place] & 1;
            mass[place] += open[place] & f->share[place];
        }
    }
    uint32_t total = 0;
#pragma GCC ivdep
    for (int32_t row = 0; row < rows; row++) {
        f->trials[row] += f->trials[row + rows];
        total += f->mass[row] += f->mass[row + rows];
    }
    f->words_left = count;
    f->mass_left = total;
}

/* Close the words of the block's empty rows, and spread block 0's counts over the others. */
INLINE void row_model_learn(row_model *f, const counting_matrix *matrix, int block,
                            const uint16_t *y) {
    const int32_t rows = matrix->rows, stride = f->stride & -LANES;
    uint8_t filled[2 * PADDED_ROWS], still_open[PADDED_ROWS];
    if (block == 0)
        memcpy(f->first, y, rows * sizeof *y);
    for (int32_t row = 0; row < rows; row++)
        filled[row] = y[row] ? 0xFF : 0;
    memcpy(filled + rows, filled, rows);
    memset(filled + 2 * rows, 0, LANES);
    memset(still_open, 0, stride);
    for (int32_t group = 0; group < matrix->groups; group++) {
        const uint8_t *keep = filled + matrix->shifts[block * matrix->groups + group];
        uint8_t *open = f->open + group * stride;
#pragma GCC ivdep
        for (int32_t place = 0; place < stride; place++) {
            open[place] &= keep[place];
            still_open[place] += open[place] & 1;
        }
    }
    for (int32_t place = 0; place < rows; place++) {
        uint32_t words = f->first[place], open = still_open[place];
        f->share[place] = words < open ? 255 * words / open : 255;
    }
}

/* Returns the cumulative odds of the row's count, or NULL if it can only be *implied. */
INLINE const int32_t *row_model_row(row_model *f, const counting_matrix *matrix, int32_t row,
                                    uint32_t *implied) {
    const uint32_t mass = f->mass[row], mass_left = f->mass_left, trials = f->trials[row];
    f->mass_left -= mass;
    if (mass == 0 || mass == mass_left || f->words_left == 0) {
        *implied = mass ? f->words_left : 0;
        return NULL;
    }
    uint32_t level = 16 * f->words_left * mass / mass_left;
    level = level < COUNTING_LEVELS ? level : COUNTING_LEVELS - 1;
    level += COUNTING_LEVELS * (trials < COUNTING_TRIALS ? trials - 1 : COUNTING_TRIALS - 1);
    return matrix->odds + level * (COUNTING_SYMBOLS + 1);
}

/* The largest symbol that the words left allow also takes the odds of those above it. */
INLINE uint32_t top_symbol(const row_model *f) {
    return f->words_left < ESCAPE ? f->words_left : ESCAPE;
}

INLINE void write_block(range_writer *writer, row_model *f, const counting_matrix *matrix,
                        const uint16_t *y) {
    for (int32_t row = 0; row < matrix->rows && !writer_full(writer); row++) {
        uint32_t value = y[row], top = top_symbol(f), implied;
        const int32_t *odds = row_model_row(f, matrix, row, &implied);
        if (odds) {
            uint32_t symbol = value < top ? value : top;
            writer_put(writer, odds[symbol], symbol == top ? 65536 : odds[symbol + 1], 65536);
            if (symbol == ESCAPE)
                writer_put(writer, value - ESCAPE, value - ESCAPE + 1, f->words_left - ESCAPE + 1);
        }
        f->words_left -= value;
    }
}

/* Returns how many of the block's rows the data settles. */
INLINE int32_t read_block(range_reader *reader, row_model *f, const counting_matrix *matrix,
                          uint16_t *y) {
    for (int32_t row = 0; row < matrix->rows; row++) {
        uint32_t value = 0;
        const int32_t *odds = row_model_row(f, matrix, row, &value);
        if (odds) {
            int32_t symbol = reader_symbol(reader, odds, top_symbol(f));
            int32_t excess =
                symbol == ESCAPE ? reader_uniform(reader, f->words_left - ESCAPE + 1) : 0;
            if (symbol < 0 || excess < 0)
                return row;
            value = symbol + excess;
        }
        y[row] = value;
        f->words_left -= value;
    }
    return matrix->rows;
}

INLINE uint32_t row_of(const counting_matrix *matrix, int block, uint32_t group, uint32_t place) {
    uint32_t row = place + matrix->shifts[block * matrix->groups + group], rows = matrix->rows;
    return row < rows ? row : row - rows;
}

DISPATCHED int counting_pack(const counting_matrix *matrix, const int32_t *words, int32_t count,
                             int32_t header, uint8_t *out, int32_t size) {
    uint16_t group[COUNTING_MAX_WORDS], place[COUNTING_MAX_WORDS], y[COUNTING_MAX_ROWS];
    const uint32_t rows = matrix->rows, word_count = matrix->word_count;
    if (count > COUNTING_MAX_WORDS)
        return -1;
    uint32_t check = header;
    for (int32_t i = 0; i < count; i++) {
        uint32_t word = words[i];
        uint32_t position = word < word_count ? matrix->positions[word] : word;
        if (position >= word_count)
            return -1;
        group[i] = position / rows;
        place[i] = position % rows;
        check += matrix->checks[position];
    }
    header = (header & (HEADERS - 1) & ~CHECK_MASK) | (check & CHECK_MASK);

    range_writer writer = {0, RANGE_FULL, out, 0, size};
    writer_put(&writer, header, header + 1, HEADERS);
    row_model f;
    row_model_start(&f, matrix);
    for (int block = 0; block < COUNTING_BLOCKS && !writer_full(&writer); block++) {
        if (block > 0)
            row_model_learn(&f, matrix, block - 1, y);
        memset(y, 0, rows * sizeof *y);
        for (int32_t i = 0; i < count; i++)
            y[row_of(matrix, block, group[i], place[i])]++;
        row_model_block(&f, matrix, block, count);
        write_block(&writer, &f, matrix, y);
    }
    writer_finish(&writer);
    return 0;
}

/* Append the block's nonzero rows to y, and note in `numbers` where each went. */
INLINE int32_t keep_rows(uint16_t *block_y, int32_t settled, int32_t rows, uint32_t words_left,
                         uint16_t *numbers, int32_t *y, int32_t kept) {
    for (int32_t row = 0; row < settled; row++) {
        numbers[row] = kept;
        if (block_y[row])
            y[kept++] = block_y[row];
    }
    for (int32_t row = settled; row < rows; row++) {
        numbers[row] = kept;
        block_y[row] = words_left;
    }
    if (settled < rows)
        y[kept++] = words_left;
    return kept;
}

DISPATCHED counting_shape counting_unpack(const counting_matrix *matrix, int32_t count,
                                          const uint8_t *data, int32_t size, int32_t *y,
                                          int32_t *positions, int32_t *rows) {
    uint16_t block_y[COUNTING_MAX_ROWS], numbers[COUNTING_BLOCKS][COUNTING_MAX_ROWS];
    counting_shape shape = {0, 0, 0};
    range_reader reader = reader_open(data, size);
    if (reader_uniform(&reader, HEADERS) < 0)
        return shape;
    row_model f;
    row_model_start(&f, matrix);
    int32_t settled = matrix->rows;
    for (; shape.blocks < COUNTING_BLOCKS && settled == matrix->rows; shape.blocks++) {
        row_model_block(&f, matrix, shape.blocks, count);
        settled = read_block(&reader, &f, matrix, block_y);
        shape.rows = keep_rows(block_y, settled, matrix->rows, f.words_left, numbers[shape.blocks],
                               y, shape.rows);
        row_model_learn(&f, matrix, shape.blocks, block_y);
    }
    for (int32_t group = 0; group < matrix->groups; group++) {
        const uint8_t *start = f.open + group * f.stride, *end = start + matrix->rows;
        for (const uint8_t *at = start; (at = memchr(at, 0xFF, end - at)); at++) {
            positions[shape.columns++] = group * matrix->rows + (int32_t)(at - start);
            for (int block = 0; block < shape.blocks; block++)
                *rows++ = numbers[block][row_of(matrix, block, group, at - start)];
        }
    }
    return shape;
}
