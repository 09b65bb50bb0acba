#pragma once
#include <stdint.h>

enum { SURF_DIMENSIONS = 80, SURF_MAX_SIDE = 256 };

/* Describes a 16 px patch at every fourth pixel of a BGR image, whose sides are multiples of 4. */
void surf_dense(const uint8_t *image, int height, int width, uint8_t *descriptors,
                int32_t *contrasts);
