#include "histograms.h"

#include "integers.h"

enum {
    MAX_PIXELS = HISTOGRAM_MAX_SIDE / 2 * (HISTOGRAM_MAX_SIDE / 2),
    HUES = 12,
    GRADES = 4,
    NOISE = 2, /* a neighbour must be brighter by more than this */
    DARK = 30, /* keeps the noise of dark pixels from looking like colour or texture */
};

/* In 128ths of a pixel's level. The bins are narrow near grey, where most things lie. */
static const int16_t HUE_BORDERS[HUES - 1] = {-32, -19, -10, -4, -1, 1, 4, 10, 19, 32, 48};
static const int16_t GRADIENT_BORDERS[GRADES - 1] = {3, 8, 20}; /* in 32nds of its luma */

typedef struct {
    uint8_t blue[MAX_PIXELS], green[MAX_PIXELS], red[MAX_PIXELS], luma[MAX_PIXELS];
    uint8_t votes[MAX_PIXELS];
} Planes;

INLINE uint8_t mean(uint8_t a, uint8_t b) { return (uint8_t)((a + b + 1) >> 1); }

INLINE void halve(const uint8_t *restrict image, int side, const uint8_t *restrict emphasis,
                  Planes *restrict planes) {
    for (int y = 0, i = 0; y < side; y += 2, image += 8 * side) {
        uint8_t rows[4][HISTOGRAM_MAX_SIDE];
        const uint8_t *below = image + 4 * side;
        for (int x = 0; x < side; x++) {
            const uint8_t upper = (uint8_t)((int8_t)image[4 * x + 3] >> 7);
            const uint8_t lower = (uint8_t)((int8_t)below[4 * x + 3] >> 7);
            for (int c = 0; c < 3; c++)
                rows[c][x] = mean(image[4 * x + c] & upper, below[4 * x + c] & lower);
            rows[3][x] = upper & lower;
        }
        for (int x = 0; x < side / 2; x++, i++) {
            planes->blue[i] = mean(rows[0][2 * x], rows[0][2 * x + 1]);
            planes->green[i] = mean(rows[1][2 * x], rows[1][2 * x + 1]);
            planes->red[i] = mean(rows[2][2 * x], rows[2][2 * x + 1]);
            planes->luma[i] = mean(mean(planes->blue[i], planes->red[i]), planes->green[i]);
            planes->votes[i] = emphasis[i] & rows[3][2 * x] & rows[3][2 * x + 1];
        }
    }
}

/* Returns the luma that one grade of brightness spans. It follows the exposure, for which the
 * bright pixels speak. */
INLINE uint8_t grade_width(const uint8_t *luma, int count) {
    uint32_t squares = 1, cubes = 0;
    for (int i = 0; i < count; i++) {
        const uint16_t square = (uint16_t)(luma[i] * luma[i]) >> 8;
        squares += square;
        cubes += (uint16_t)(square * luma[i]);
    }
    return (uint8_t)((cubes / squares + 70) / 4);
}

INLINE uint8_t pattern(const uint8_t *luma, int below) {
    const uint8_t bar = (uint8_t)((*luma < 255 - NOISE ? *luma : 255 - NOISE) + NOISE);
    const int around[8] = {-below - 1, -below, -below + 1, 1, below + 1, below, below - 1, -1};
    uint8_t bits = 0;
#pragma GCC unroll 8
    for (int bit = 0; bit < 8; bit++)
        bits |= luma[around[bit]] > bar ? (uint8_t)(1 << bit) : 0;
    return bits;
}

INLINE int16_t grade(int16_t value, int16_t unit, const int16_t *borders, int count) {
    int16_t passed = 0;
#pragma GCC unroll 16
    for (int i = 0; i < count; i++)
        passed += value > (int16_t)(borders[i] * unit);
    return passed;
}

/* Returns a pixel's place in a table of hue x hue x brightness x gradient. */
INLINE int16_t colour(const Planes *planes, int i, int below, uint8_t width) {
    const int16_t blue = planes->blue[i], green = planes->green[i], red = planes->red[i];
    const int16_t level = (int16_t)((blue + green + red) / 2 + DARK);
    const uint8_t *luma = planes->luma + i;
    const int16_t gradient =
        (int16_t)(__builtin_abs(luma[1] - luma[-1]) + __builtin_abs(luma[below] - luma[-below]));
    const int16_t reds = grade((int16_t)(64 * (red - green)), level, HUE_BORDERS, HUES - 1);
    const int16_t yellows =
        grade((int16_t)(32 * (red + green - 2 * blue)), level, HUE_BORDERS, HUES - 1);
    const int16_t brightness = grade(*luma, width, (const int16_t[]){1, 2, 3}, GRADES - 1);
    const int16_t texture = grade(32 * gradient, *luma + DARK, GRADIENT_BORDERS, GRADES - 1);
    return (int16_t)(((reds * HUES + yellows) * GRADES + brightness) * GRADES + texture);
}

INLINE void write_roots(const uint32_t *bins, int count, int16_t *values) {
    uint32_t total = 1;
    for (int i = 0; i < count; i++)
        total += bins[i];
    const uint32_t inverse = UINT32_MAX / total;
    for (int i = 0; i < count; i++)
        values[i] = (int16_t)(root((uint16_t)(bins[i] * inverse >> 16)) * (HISTOGRAM_LENGTH / 256));
}

/* Spreads each hue's votes by 1, 2, 1 along both axes. `bins` has an empty border. */
INLINE void write_hues(uint32_t bins[HUES + 2][(HUES + 2) * GRADES], int16_t *values) {
    uint32_t spread[HISTOGRAM_COLOURS];
    for (int row = 0; row < HUES; row++) {
        uint32_t down[(HUES + 2) * GRADES];
        for (int i = 0; i < (HUES + 2) * GRADES; i++)
            down[i] = bins[row][i] + 2 * bins[row + 1][i] + bins[row + 2][i];
        for (int i = 0; i < HUES * GRADES; i++)
            spread[row * HUES * GRADES + i] = down[i] + 2 * down[i + GRADES] + down[i + 2 * GRADES];
    }
    write_roots(spread, HISTOGRAM_COLOURS, values);
}

DISPATCHED
void histograms_describe(const uint8_t *image, int side, const uint8_t *emphasis, int16_t *values) {
    Planes planes;
    halve(image, side, emphasis, &planes);
    const int half = side / 2, first = half + 1, end = half * half - first;
    const uint8_t width = grade_width(planes.luma, half * half);
    for (int y = 0; y < half; y++)
        planes.votes[y * half] = planes.votes[y * half + half - 1] = 0;

    uint8_t patterns[MAX_PIXELS];
    int16_t colours[MAX_PIXELS];
    for (int i = first; i < end; i++)
        patterns[i] = pattern(planes.luma + i, half);
    for (int i = first; i < end; i++)
        colours[i] = colour(&planes, i, half, width);
    uint32_t by_pattern[HISTOGRAM_PATTERNS] = {0}, by_colour[HISTOGRAM_COLOURS * GRADES] = {0};
    for (int i = first; i < end; i++) {
        by_pattern[patterns[i]] += planes.votes[i];
        by_colour[colours[i]] += planes.votes[i];
    }

    uint32_t hues[2][HUES + 2][(HUES + 2) * GRADES] = {0};
    const uint32_t *bin = by_colour;
    for (int reds = 1; reds <= HUES; reds++)
        for (int yellows = 1; yellows <= HUES; yellows++)
            for (int brightness = 0; brightness < GRADES; brightness++)
                for (int texture = 0; texture < GRADES; texture++, bin++) {
                    hues[0][reds][yellows * GRADES + brightness] += *bin;
                    hues[1][reds][yellows * GRADES + texture] += *bin;
                }
    write_roots(by_pattern, HISTOGRAM_PATTERNS, values);
    for (int kind = 0; kind < 2; kind++)
        write_hues(hues[kind], values + HISTOGRAM_PATTERNS + kind * HISTOGRAM_COLOURS);
}
