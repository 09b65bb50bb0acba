#pragma once
#include <stdint.h>

enum { SURF_DIMENSIONS = 80, SURF_MAX_SIDE = 192 };

/* Dense SURF-lite: describes a 16 px patch at every fourth pixel of a BGRA image.
 *
 * The sides are multiples of 4, from 16 to SURF_MAX_SIDE. Pixels with an alpha below 128 count as
 * black. Colours and contrast are corrected for the image's light. A descriptor holds:
 *   0..63   for each of 4 x 4 cells, the roots of the sums of +dx, -dx, +dy and -dy, scaled
 *           together to a common length
 *   64..75  for each of 2 x 2 quarters: red against green, yellow against blue, and brightness
 *   76      contrast
 *   77      the patch's row; the middle one unless the image's first cell is hidden, since only an
 *           object that has been cut out keeps its parts at their heights
 *   78, 79  zero
 *
 * `emphasis` weighs each place of the grid. A patch's vote is that times the share of it that is
 * visible, and patches that are mostly hidden are left out. Returns how many were written: none
 * for a featureless image. */
int surf_dense(const uint8_t *image, int height, int width, const uint8_t *emphasis,
               uint8_t *descriptors, uint8_t *votes);
