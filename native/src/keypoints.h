#pragma once
#include <stddef.h>
#include <stdint.h>

enum {
    KEYPOINT_DIMENSIONS = 72, /* 4×4 cells of (du, dv, |du|, |dv|), then eight colour values */
    KEYPOINT_FIELDS = 6,      /* x, y, filter size, strength, cosine and sine in 4096ths */
    KEYPOINT_MAX_SIDE = 8192
};

/* The number of uint16_t that `keypoints_describe` needs as scratch. */
size_t keypoints_scratch(int width, int height);

/* Finds the `limit` strongest blobs of a BGR image that reach `threshold` (at least 1), and
 * describes each along its own direction. Returns their number; the strongest comes first.
 * `keys`, `points` and `descriptors` have room for `limit` entries; `keys` is scratch. */
int keypoints_describe(const uint8_t *bgr, int width, int height, int threshold, int limit,
                       uint16_t *scratch, int64_t *keys, int32_t *points, uint8_t *descriptors);
