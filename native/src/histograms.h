#pragma once
#include <stdint.h>

enum {
    HISTOGRAM_PATTERNS = 256,
    HISTOGRAM_COLOURS = 576, /* 12 x 12 hues, of 4 grades each */
    HISTOGRAM_LENGTH = 8192, /* of each histogram, as a vector */
    HISTOGRAM_MAX_SIDE = 192
};

/* Writes three histograms of a square BGRA image, taken at half its size and without its rim.
 *
 * `side` is even, from 8 to HISTOGRAM_MAX_SIDE. Pixels with an alpha below 128 count as black, and
 * have no vote. Others vote by the `emphasis` of their place, which is (side / 2) x (side / 2).
 *   HISTOGRAM_PATTERNS  local binary patterns: which of its eight neighbours outshine a pixel
 *   HISTOGRAM_COLOURS   red against green, by yellow against blue, by brightness
 *   HISTOGRAM_COLOURS   the same hues, by the strength of the gradient
 * A hue also votes for its neighbours. Each value is the root of its bin's share of the votes. */
void histograms_describe(const uint8_t *image, int side, const uint8_t *emphasis, int16_t *values);
