#include "surf.h"

#include <string.h>

#include "integers.h"

enum {
    MAX_CELLS = SURF_MAX_SIDE / 4 * (SURF_MAX_SIDE / 4),
    FAINTEST_EDGE = 6 * 16, /* between two cells' sums of one channel */
    LEAST_VISIBLE = 52,     /* 256ths of a patch */
    SHAPE_LENGTH = 70,      /* of a descriptor's gradients */
    HUE_SCALE = 180,        /* of its colours */
    NOISE_FLOOR = 2048,     /* keeps the noise of flat patches from being scaled to full length */
    DARK = 60,              /* keeps that of dark cells from looking like colour */
    UNITY = 256,            /* a gain that changes nothing */
    MOST_CAST = 32,         /* a stronger tint is taken to be the object's own */
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "write_shape picks bytes by place");

typedef uint8_t Bytes __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint16_t Shorts __attribute__((vector_size(16), aligned(2), may_alias));

/* Sums over cells of 4 x 4 pixels, row by row. */
typedef struct {
    int rows, columns;
    uint16_t gradients[MAX_CELLS][4]; /* +dx, -dx, +dy, -dy */
    uint16_t colours[MAX_CELLS][4];   /* blue, green, red, and 255 for each visible pixel */
} Cells;

INLINE uint8_t excess(uint8_t a, uint8_t b) { return (uint8_t)((a > b ? a : b) - b); }

INLINE void sum_fours(const uint16_t columns[4][SURF_MAX_SIDE], int width,
                      uint16_t (*restrict cells)[4]) {
    for (int x = 0; x < width / 4; x++)
        for (int c = 0; c < 4; c++)
            cells[x][c] = (uint16_t)(columns[c][4 * x] + columns[c][4 * x + 1] +
                                     columns[c][4 * x + 2] + columns[c][4 * x + 3]);
}

INLINE void sum_cells(const uint8_t *restrict image, int height, int width, Cells *cells) {
    uint8_t luma[SURF_MAX_SIDE + 2][SURF_MAX_SIDE + 2]; /* with a border that repeats the rim */
    for (int row = 0; row < cells->rows; row++) {
        uint16_t sums[4][SURF_MAX_SIDE] = {0};
        for (int y = 4 * row; y < 4 * row + 4; y++, image += 4 * width) {
            uint8_t *line = luma[y + 1];
            for (int x = 0; x < width; x++) {
                uint8_t visible = (uint8_t)((int8_t)image[4 * x + 3] >> 7);
                uint8_t blue = image[4 * x] & visible, green = image[4 * x + 1] & visible;
                uint8_t red = image[4 * x + 2] & visible;
                line[x + 1] = (uint8_t)((((blue + red + 1) >> 1) + green + 1) >> 1);
                sums[0][x] += blue;
                sums[1][x] += green;
                sums[2][x] += red;
                sums[3][x] += visible;
            }
            line[0] = line[1];
            line[width + 1] = line[width];
        }
        sum_fours(sums, width, cells->colours + row * cells->columns);
    }
    memcpy(luma[0], luma[1], (size_t)width + 2);
    memcpy(luma[height + 1], luma[height], (size_t)width + 2);
    for (int row = 0; row < cells->rows; row++) {
        uint16_t sums[4][SURF_MAX_SIDE] = {0};
        for (int y = 4 * row + 1; y <= 4 * row + 4; y++)
            for (int x = 0; x < width; x++) {
                uint8_t left = luma[y][x], right = luma[y][x + 2];
                uint8_t above = luma[y - 1][x + 1], below = luma[y + 1][x + 1];
                sums[0][x] += excess(right, left);
                sums[1][x] += excess(left, right);
                sums[2][x] += excess(below, above);
                sums[3][x] += excess(above, below);
            }
        sum_fours(sums, width, cells->gradients + row * cells->columns);
    }
}

INLINE int brightness(const uint16_t *colour) { return colour[0] + colour[1] + colour[2]; }

/* Noise and shading make no step from one cell to the next. */
INLINE int has_edge(const Cells *cells) {
    for (int row = 1; row < cells->rows; row++)
        for (int i = row * cells->columns + 1; i < (row + 1) * cells->columns; i++)
            for (int c = 0; c < 3; c++) {
                int here = cells->colours[i][c];
                if (__builtin_abs(here - cells->colours[i - 1][c]) > FAINTEST_EDGE ||
                    __builtin_abs(here - cells->colours[i - cells->columns][c]) > FAINTEST_EDGE)
                    return 1;
            }
    return 0;
}

/* Finds gains for blue, green, red and luma that undo most of the exposure and of a colour cast.
 * Bright cells speak for the first, and bright, greyish ones for the second. */
INLINE void find_gains(const Cells *cells, int gains[4]) {
    uint32_t weights = 0, levels = 0, casts[3] = {0};
    for (int i = 0; i < cells->rows * cells->columns; i++) {
        const uint16_t *colour = cells->colours[i];
        int blue = colour[0] >> 4, green = colour[1] >> 4, red = colour[2] >> 4;
        int level = blue + green + red;
        int most = blue > green ? blue : green, least = blue < green ? blue : green;
        int spread = (red > most ? red : most) - (red < least ? red : least);
        int whiteness = level > 3 * spread ? level - 3 * spread : 0;
        uint32_t weight = (uint32_t)(level * level * level) >> 18;
        uint32_t grey = (uint32_t)(whiteness * whiteness * whiteness) >> 18;
        weights += weight;
        levels += weight * (uint32_t)level;
        casts[0] += grey * (uint32_t)blue;
        casts[1] += grey * (uint32_t)green;
        casts[2] += grey * (uint32_t)red;
    }
    gains[3] = (int)(UNITY * 740 / (levels / (weights + 1) + 212));
    uint32_t neutral = (casts[0] + casts[1] + casts[2]) / 3;
    uint32_t doubt = levels / 150 + 1; /* with no grey to go by, a heap of oranges stays orange */
    for (int c = 0; c < 3; c++) {
        int balance = (int)((uint64_t)UNITY * (neutral + doubt) / (casts[c] + doubt));
        gains[c] = gains[3] * clamp(balance, UNITY - MOST_CAST, UNITY + MOST_CAST) / UNITY;
    }
}

INLINE int sum_quarter(const int16_t *first, int below) {
    return first[0] + first[1] + first[below] + first[below + 1];
}

/* Writes the 3 colour values of the 2 x 2 cells that start at each cell. */
INLINE void describe_quarters(const Cells *cells, const int gains[4],
                              uint8_t (*restrict quarters)[4]) {
    const int count = cells->rows * cells->columns, below = cells->columns;
    int16_t red_green[MAX_CELLS], yellow_blue[MAX_CELLS], levels[MAX_CELLS];
    for (int i = 0; i < count; i++) {
        const uint16_t *colour = cells->colours[i];
        int blue = colour[0] * gains[0] >> 12, green = colour[1] * gains[1] >> 12;
        int red = colour[2] * gains[2] >> 12, level = blue + green + red + DARK;
        int inverse = (HUE_SCALE << 12) / level;
        red_green[i] = (int16_t)((red - green) * inverse >> 12);
        yellow_blue[i] = (int16_t)((red + green - 2 * blue) * inverse >> 13);
        levels[i] = (int16_t)(level < 1023 ? level : 1023);
    }
    for (int i = 0; i < count - below - 1; i++) {
        quarters[i][0] = (uint8_t)clamp(100 + (sum_quarter(red_green + i, below) >> 2), 0, 255);
        quarters[i][1] = (uint8_t)clamp(150 + (sum_quarter(yellow_blue + i, below) >> 2), 0, 255);
        quarters[i][2] = (uint8_t)root((uint16_t)sum_quarter(levels + i, below));
        quarters[i][3] = 0;
    }
}

/* Sums `values` over the 4 x 4 cells that start at each cell. */
INLINE void sum_patches(const Cells *cells, uint32_t *values) {
    const int count = cells->rows * cells->columns, below = cells->columns;
    uint32_t across[MAX_CELLS];
    for (int i = 0; i < count - 3; i++)
        across[i] = values[i] + values[i + 1] + values[i + 2] + values[i + 3];
    for (int i = 0; i < count - 3 * below - 3; i++)
        values[i] = across[i] + across[i + below] + across[i + 2 * below] + across[i + 3 * below];
}

/* Scales a patch's 4 rows of 16 roots by `scale` / 256. */
INLINE void write_shape(const uint16_t *roots, int stride, uint16_t scale, uint8_t *descriptor) {
    for (int y = 0; y < 4; y++) {
        const Shorts *row = (const Shorts *)(roots + y * stride);
        Bytes left = (Bytes)(row[0] * scale), right = (Bytes)(row[1] * scale);
        ((Bytes *)descriptor)[y] =
            SHUFFLE(left, right, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31);
    }
}

DISPATCHED
int surf_dense(const uint8_t *image, int height, int width, const uint8_t *emphasis,
               uint8_t *descriptors, uint8_t *votes) {
    Cells cells;
    const int rows = cells.rows = height / 4, columns = cells.columns = width / 4;
    const int count = rows * columns;
    sum_cells(image, height, width, &cells);
    if (!has_edge(&cells))
        return 0;
    int gains[4];
    find_gains(&cells, gains);
    uint8_t quarters[MAX_CELLS][4];
    describe_quarters(&cells, gains, quarters);

    uint16_t roots[MAX_CELLS * 4];
    uint32_t energies[MAX_CELLS], visible[MAX_CELLS];
    for (int i = 0; i < count; i++) {
        energies[i] = 0;
        for (int c = 0; c < 4; c++) {
            roots[4 * i + c] = (uint16_t)clamp(cells.gradients[i][c] * gains[3] >> 8, 0, 4095);
            energies[i] += roots[4 * i + c];
        }
        visible[i] = cells.colours[i][3];
    }
    for (int i = 0; i < 4 * count; i++)
        roots[i] = root((uint16_t)(roots[i] * 16));
    sum_patches(&cells, energies);
    sum_patches(&cells, visible);
    uint16_t lengths[MAX_CELLS], contrasts[MAX_CELLS]; /* a length is that of the roots, over 16 */
    for (int i = 0; i < count - 3 * columns - 3; i++) {
        lengths[i] = root((uint16_t)((energies[i] + NOISE_FLOOR) >> 4));
        contrasts[i] = root((uint16_t)(lengths[i] * 500));
    }

    const int is_cut_out = cells.colours[0][3] == 0;
    int written = 0;
    for (int row = 0; row < rows - 3; row++)
        for (int i = row * columns; i < (row + 1) * columns - 3; i++, emphasis++) {
            const uint32_t share = (visible[i] + 256) >> 8; /* 256 for all of the patch */
            if (share < LEAST_VISIBLE)
                continue;
            write_shape(roots + 4 * i, 4 * columns, SHAPE_LENGTH * 16 / lengths[i], descriptors);
            for (int q = 0; q < 4; q++) /* Each fourth byte is overwritten by what follows. */
                memcpy(descriptors + 64 + 3 * q, quarters[i + q / 2 * 2 * columns + q % 2 * 2], 4);
            descriptors[76] = (uint8_t)contrasts[i];
            descriptors[77] = (uint8_t)(3 * (is_cut_out ? row : (rows - 4) / 2));
            descriptors[78] = descriptors[79] = 0;
            descriptors += SURF_DIMENSIONS;
            votes[written++] = (uint8_t)(*emphasis * share >> 8);
        }
    return written;
}
