#include "surf.h"

#include <string.h>

#include "dispatch.h"

#ifndef P_SHAPE
#define P_SHAPE 70
#endif
#ifndef P_FLOOR
#define P_FLOOR 2048
#endif
#ifndef P_HUE
#define P_HUE 180
#endif
#ifndef P_DARK
#define P_DARK 60
#endif
#ifndef P_LIGHT
#define P_LIGHT 16
#endif
#ifndef P_CONTRAST
#define P_CONTRAST 32
#endif
#ifndef P_SPREAD
#define P_SPREAD 3
#endif
#ifndef P_DOUBT
#define P_DOUBT 150
#endif
#ifndef P_CLAMP
#define P_CLAMP 32
#endif
#ifndef P_AE
#define P_AE 200
#endif

enum {
    MAX_CELLS = SURF_MAX_SIDE / 4 * (SURF_MAX_SIDE / 4),
    FAINTEST_EDGE = 6 * 48, /* between the b + g + r sums of two cells */
    SHAPE_LENGTH = P_SHAPE, /* of the gradient part of a descriptor, against its colours */
    NOISE_FLOOR = P_FLOOR,  /* keeps the noise of flat patches from being scaled to full length */
    UNITY = 256,            /* a gain that changes nothing */
};

typedef uint8_t Bytes __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint16_t Shorts __attribute__((vector_size(16), aligned(2), may_alias));

/* Sums over cells of 4 x 4 pixels, row by row. */
typedef struct {
    int rows, columns;
    uint16_t gradients[MAX_CELLS][4]; /* +dx, -dx, +dy, -dy */
    uint16_t colours[MAX_CELLS][4];   /* blue, green, red, and 255 for each visible pixel */
} Cells;

INLINE uint8_t excess(uint8_t a, uint8_t b) { return (uint8_t)((a > b ? a : b) - b); }

INLINE int clamp(int value, int low, int high) { return value < low ? low : value > high ? high : value; }
INLINE uint8_t to_byte(int value) { return (uint8_t)clamp(value,0,255); }

/* Bit by bit, since that vectorises and neither a table nor a division does. */
INLINE uint16_t root(uint16_t value) {
    uint16_t result = 0;
#pragma GCC unroll 8
    for (uint16_t bit = 128; bit; bit >>= 1) {
        uint16_t trial = result | bit;
        result = (uint16_t)(trial * trial) <= value ? trial : result;
    }
    return result;
}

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
                if (__builtin_abs(here - cells->colours[i - 1][c]) * 3 > FAINTEST_EDGE ||
                    __builtin_abs(here - cells->colours[i - cells->columns][c]) * 3 > FAINTEST_EDGE)
                    return 1;
            }
    return 0;
}

/* Finds gains for blue, green, red and luma that undo exposure and much of a colour cast.
 * Only bright cells that are nearly grey speak for the cast, so a heap of oranges stays orange. */
INLINE void find_gains(const Cells *cells, int gains[4]) {
    uint32_t weights = 0, levels = 0, casts[3] = {0};
    for (int i = 0; i < cells->rows * cells->columns; i++) {
        const uint16_t *colour = cells->colours[i];
        int blue = colour[0] >> 4, green = colour[1] >> 4, red = colour[2] >> 4;
        int level = blue + green + red;
        int most = blue > green ? blue : green, least = blue < green ? blue : green;
        int spread = (red > most ? red : most) - (red < least ? red : least);
        int whiteness = level > P_SPREAD * spread ? level - P_SPREAD * spread : 0;
        uint32_t weight = (uint32_t)(level * level * level) >> 18;
        uint32_t grey = (uint32_t)(whiteness * whiteness * whiteness) >> 18;
        weights += weight;
        levels += weight * (uint32_t)level;
        casts[0] += grey * (uint32_t)blue;
        casts[1] += grey * (uint32_t)green;
        casts[2] += grey * (uint32_t)red;
    }
    uint32_t level = (levels + 96) / (weights + 1);
    uint32_t exposure = UNITY * (540 + P_AE) / (level + 12 + P_AE);
    uint32_t neutral = (casts[0] + casts[1] + casts[2]) / 3;
    uint32_t doubt = levels / P_DOUBT + 1;
    for (int c = 0; c < 3; c++) {
        int balance = (int)((uint64_t)UNITY * (neutral + doubt) / (casts[c] + doubt));
        gains[c] = (int)exposure * clamp(balance, UNITY - P_CLAMP, UNITY + P_CLAMP) / UNITY;
    }
    gains[3] = (int)exposure;
}

/* Writes the 4 colour values of each 2 x 2 cells, under the first of them. */
INLINE void describe_quarters(const Cells *cells, const int gains[4], const uint32_t *contrasts,
                              uint8_t (*restrict quarters)[4]) {
    const int count = cells->rows * cells->columns, below = cells->columns;
    int16_t red_green[MAX_CELLS], yellow_blue[MAX_CELLS];
    uint16_t lights[MAX_CELLS];
    for (int i = 0; i < count; i++) {
        const uint16_t *colour = cells->colours[i];
        int blue = colour[0] * gains[0] >> 12, green = colour[1] * gains[1] >> 12;
        int red = colour[2] * gains[2] >> 12, level = blue + green + red + P_DARK;
        int inverse = (P_HUE << 12) / level;
        red_green[i] = (int16_t)((red - green) * inverse >> 12);
        yellow_blue[i] = (int16_t)((red + green - 2 * blue) * inverse >> 13);
        lights[i] = (uint16_t)(level < 1023 ? level : 1023);
    }
    for (int i = 0; i < count - below - 1; i++) {
#define QUARTER(values) (values[i] + values[i + 1] + values[i + below] + values[i + below + 1])
        quarters[i][0] = to_byte(100 + (QUARTER(red_green) >> 2));
        quarters[i][1] = to_byte(150 + (QUARTER(yellow_blue) >> 2));
        quarters[i][2] = (uint8_t)(root((uint16_t)(QUARTER(lights) * 16)) * P_LIGHT >> 6);
        uint32_t contrast = QUARTER(contrasts) + 256;
        uint16_t first_root = root((uint16_t)(contrast < 65535 ? contrast : 65535));
        quarters[i][3] = (uint8_t)(root((uint16_t)(first_root << 8)) * P_CONTRAST >> 6);
#undef QUARTER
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

DISPATCHED
int surf_dense(const uint8_t *image, int height, int width, const uint8_t *emphasis,
               uint8_t *descriptors, uint8_t *votes) {
    Cells cells;
    cells.rows = height / 4;
    cells.columns = width / 4;
    const int count = cells.rows * cells.columns, below = cells.columns;
    sum_cells(image, height, width, &cells);
    if (!has_edge(&cells))
        return 0;
    int gains[4];
    find_gains(&cells, gains);

    uint16_t roots[MAX_CELLS * 4];
    const uint16_t *gradients = (const uint16_t *)cells.gradients;
    for (int i = 0; i < 4 * count; i++) {
        uint32_t gained = (uint32_t)gradients[i] * (uint32_t)gains[3] >> 8;
        roots[i] = (uint16_t)(gained < 4095 ? gained : 4095);
    }
    uint32_t contrasts[MAX_CELLS], visible[MAX_CELLS];
    for (int i = 0; i < count; i++) {
        const uint16_t *cell = roots + 4 * i;
        contrasts[i] = (uint32_t)(cell[0] + cell[1] + cell[2] + cell[3]);
        visible[i] = cells.colours[i][3];
    }
    for (int i = 0; i < 4 * count; i++)
        roots[i] = root((uint16_t)(roots[i] * 16));
    uint8_t quarters[MAX_CELLS][4];
    describe_quarters(&cells, gains, contrasts, quarters);
    sum_patches(&cells, contrasts);
    sum_patches(&cells, visible);
    uint16_t lengths[MAX_CELLS]; /* of each patch's roots, over 16 */
    for (int i = 0; i < count - 3 * below - 3; i++)
        lengths[i] = root((uint16_t)((contrasts[i] + NOISE_FLOOR) >> 4));

    int written = 0;
    for (int row = 0; row < cells.rows - 3; row++)
        for (int i = row * below; i < (row + 1) * below - 3; i++, emphasis++) {
            const uint32_t share = (visible[i] + 256) >> 8; /* 256 for all of the patch */
            if (share < 52)
                continue;
            const uint16_t scale = (uint16_t)(SHAPE_LENGTH * 16 / lengths[i]);
            for (int y = 0; y < 4; y++) {
                const Shorts *line = (const Shorts *)(roots + 4 * (i + y * below));
                Shorts first = line[0] * scale, second = line[1] * scale;
                /* The high bytes of both, on a little-endian machine. */
                *(Bytes *)(descriptors + 16 * y) = __builtin_shuffle(
                    (Bytes)first, (Bytes)second,
                    (Bytes){1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31});
            }
            for (int q = 0; q < 4; q++)
                memcpy(descriptors + 64 + 4 * q, quarters[i + q / 2 * 2 * below + q % 2 * 2], 4);
            descriptors += SURF_DIMENSIONS;
            votes[written++] = (uint8_t)(*emphasis * share >> 8);
        }
    return written;
}
