/* SURF-lite at keypoints: blobs by the fast Hessian, a direction each, and turned descriptors.
 *
 * Unlike SURF, it halves the image for each octave, so that filters stay small. With 7-bit grey,
 * every filter's response then fits 16 bits, and so an integral image that wraps at 16 bits gives
 * it exactly, at twice the lanes a vector. As in ORB, each scale keeps its own maxima. */
#include "keypoints.h"

#include <stdlib.h>
#include <string.h>

#include "dispatch.h"

enum { OCTAVES = 4, LAYERS = 9, STRIP = 512, GRID = 12, SAMPLES = GRID * GRID, SECTORS = 16 };

/* A filter is three lobes wide: 9, 15, 21, 30, 42, 60, 84, 120 and 168 pixels. */
static const uint8_t LAYER_OCTAVE[LAYERS] = {0, 0, 0, 1, 1, 2, 2, 3, 3};
static const uint8_t LAYER_LOBE[LAYERS] = {3, 5, 7, 5, 7, 5, 7, 5, 7};

typedef struct {
    uint16_t *sums; /* (height + 1) × (width + 1) */
    int width, height;
} Octave;

/* The strongest keys so far, weakest on top. A key is a strength, then a place for breaking ties.
 */
typedef struct {
    int64_t *keys;
    int count, limit;
} Heap;

INLINE int clamp(int value, int low, int high) {
    return value < low ? low : value > high ? high : value;
}

INLINE int32_t square_root(int64_t value) {
    int64_t root = 0;
    for (int64_t bit = 1LL << ((63 - __builtin_clzll(value | 1)) / 2); bit; bit >>= 1)
        root |= (root | bit) * (root | bit) <= value ? bit : 0;
    return (int32_t)root;
}

size_t keypoints_scratch(int width, int height) {
    size_t total = (size_t)width * height / 2 + 1; /* the grey image */
    for (int octave = 0; octave < OCTAVES; octave++)
        total += (size_t)((width >> octave) + 1) * ((height >> octave) + 1);
    return total;
}

INLINE void integrate(const uint8_t *restrict grey, Octave octave) {
    const int stride = octave.width + 1;
    memset(octave.sums, 0, stride * sizeof(uint16_t));
    for (int y = 0; y < octave.height; y++, grey += octave.width) {
        uint16_t *restrict row = octave.sums + (y + 1) * stride;
        const uint16_t *restrict above = row - stride;
        uint16_t sum = row[0] = 0;
        for (int x = 0; x < octave.width; x++)
            row[x + 1] = sum += grey[x];
        for (int x = 0; x < stride; x++)
            row[x] += above[x];
    }
}

INLINE void build_octaves(const uint8_t *restrict bgr, int width, int height, uint16_t *scratch,
                          Octave *octaves) {
    uint8_t *restrict grey = (uint8_t *)scratch;
    for (size_t i = 0; i < (size_t)width * height; i++)
        grey[i] = (bgr[3 * i] + 2 * bgr[3 * i + 1] + bgr[3 * i + 2]) >> 3;
    scratch += (size_t)width * height / 2 + 1;
    for (int octave = 0; octave < OCTAVES; octave++, width /= 2, height /= 2) {
        octaves[octave] = (Octave){scratch, width, height};
        scratch += (width + 1) * (height + 1);
        integrate(grey, octaves[octave]);
        for (int y = 0; y < height / 2; y++) { /* in place: it writes behind what it reads */
            const uint8_t *upper = grey + 2 * y * width, *lower = upper + width;
            uint8_t *half = grey + y * (width / 2);
            for (ptrdiff_t x = 0; x < width / 2; x++)
                half[x] =
                    (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1] + 2) >> 2;
        }
    }
}

/* The sum of the pixels from (left, top) to (right, bottom) inclusive, relative to `at`. */
INLINE uint16_t box(const uint16_t *at, ptrdiff_t stride, int left, int top, int right,
                    int bottom) {
    const uint16_t *upper = at + top * stride, *lower = at + (bottom + 1) * stride;
    return lower[right + 1] - lower[left] - upper[right + 1] + upper[left];
}

INLINE void determinants(const uint16_t *sums, ptrdiff_t stride, int lobe, int count,
                         int32_t *restrict out) {
    const int half = lobe / 2, reach = lobe + half, side = lobe - 1;
    for (int x = 0; x < count; x++) {
        const uint16_t *at = sums + x;
        int16_t xx = box(at, stride, -reach, -side, reach, side) -
                     3 * box(at, stride, -half, -side, half, side);
        int16_t yy = box(at, stride, -side, -reach, side, reach) -
                     3 * box(at, stride, -side, -half, side, half);
        int16_t xy = box(at, stride, -lobe, -lobe, -1, -1) + box(at, stride, 1, 1, lobe, lobe) -
                     box(at, stride, 1, -lobe, lobe, -1) - box(at, stride, -lobe, 1, -1, lobe);
        out[x] = xx * yy - xy * (int16_t)(xy - (xy >> 3) - (xy >> 4)); /* SURF's 0.9² */
    }
}

INLINE void sift_down(int64_t *keys, int count, int64_t key) {
    int at = 0;
    for (int child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && keys[child + 1] < keys[child];
        if (keys[child] >= key)
            break;
        keys[at] = keys[child];
    }
    keys[at] = key;
}

INLINE void offer(Heap *heap, int64_t key) {
    if (heap->count < heap->limit) {
        int at = heap->count++;
        for (; at && heap->keys[(at - 1) / 2] > key; at = (at - 1) / 2)
            heap->keys[at] = heap->keys[(at - 1) / 2];
        heap->keys[at] = key;
    } else if (key > heap->keys[0]) {
        sift_down(heap->keys, heap->count, key);
    }
}

/* Offers each pixel that beats the four neighbours before it and matches the four after it. */
INLINE void find_blobs(Octave octave, int layer, int threshold, Heap *heap) {
    const int lobe = LAYER_LOBE[layer], reach = lobe + lobe / 2, stride = octave.width + 1;
    const int64_t area_squared = lobe * lobe * lobe * lobe;
    int32_t rows[3][STRIP];
    uint8_t peaks[STRIP];
    for (int left = reach; left + 2 < octave.width - reach; left += STRIP - 2) {
        const int count = clamp(octave.width - reach - left, 0, STRIP);
        for (int y = reach; y < octave.height - reach; y++) {
            int32_t *below = rows[y % 3], *row = rows[(y + 2) % 3], *above = rows[(y + 1) % 3];
            determinants(octave.sums + y * stride + left, stride, lobe, count, below);
            if (y < reach + 2)
                continue;
            int64_t weakest = heap->count < heap->limit ? threshold : heap->keys[0] >> 32;
            int64_t needed = (weakest * area_squared + 63) / 64;
            const int32_t least = needed < INT32_MAX ? needed : INT32_MAX;
            for (int x = 1; x < count - 1; x++) {
                const int32_t value = row[x];
                peaks[x] = (value >= least) & (value > above[x - 1]) & (value > above[x]) &
                           (value > above[x + 1]) & (value > row[x - 1]) & (value >= row[x + 1]) &
                           (value >= below[x - 1]) & (value >= below[x]) & (value >= below[x + 1]);
            }
            for (uint8_t *peak = peaks; (peak = memchr(peak + 1, 1, peaks + count - 2 - peak));) {
                int x = peak - peaks, place = layer << 26 | (y - 1) << 13 | (left + x);
                offer(heap, (row[x] * 64LL / area_squared) << 32 | place);
            }
        }
    }
}

/* Haar wavelet responses on a square grid about (x, y), whose steps are in 8192ths of a pixel. */
INLINE void sample(Octave octave, int x, int y, int lobe, int side, int step_x, int step_y,
                   int16_t *restrict dx, int16_t *restrict dy) {
    const int radius = (lobe + 1) / 2, stride = octave.width + 1, down = radius * stride;
    int32_t places[SAMPLES];
    for (int i = 0; i < side * side; i++) {
        int u = 2 * (i % side) - side + 1, v = 2 * (i / side) - side + 1;
        int across =
            clamp(x + 1 + ((u * step_x - v * step_y) >> 14), radius, octave.width - radius);
        int along =
            clamp(y + 1 + ((u * step_y + v * step_x) >> 14), radius, octave.height - radius);
        places[i] = along * stride + across;
    }
    for (int i = 0; i < side * side; i++) {
        const uint16_t *at = octave.sums + places[i], *top = at - down, *bottom = at + down;
        int rising = bottom[radius] - top[-radius], falling = bottom[-radius] - top[radius];
        dx[i] = rising + falling - 2 * (bottom[0] - top[0]);
        dy[i] = rising - falling - 2 * (at[radius] - at[-radius]);
    }
}

/* The direction of the longest sum of gradients within three neighbouring sectors. */
INLINE void orient(Octave octave, int x, int y, int lobe, int32_t *cosine, int32_t *sine) {
    enum { SIDE = 8 };
    int16_t dx[SIDE * SIDE], dy[SIDE * SIDE];
    int32_t sectors[SIDE * SIDE], weights[SIDE * SIDE], sum_x[SECTORS] = {0}, sum_y[SECTORS] = {0};
    sample(octave, x, y, lobe, SIDE, lobe * 4096, 0, dx, dy);
    for (int i = 0; i < SIDE * SIDE; i++) {
        int u = 2 * (i % SIDE) - SIDE + 1, v = 2 * (i / SIDE) - SIDE + 1;
        int a = abs(dx[i]), b = abs(dy[i]);
        int sector = (12 * b > 5 * a) + (b > a) + (5 * b > 12 * a); /* 5/12 is near tan 22.5° */
        sector = dx[i] < 0 ? 7 - sector : sector;
        sectors[i] = dy[i] < 0 ? 15 - sector : sector;
        weights[i] = clamp(66 - u * u - v * v, 0, 64);
    }
    for (int i = 0; i < SIDE * SIDE; i++) {
        sum_x[sectors[i]] += weights[i] * dx[i];
        sum_y[sectors[i]] += weights[i] * dy[i];
    }
    int64_t longest = 0, best_x = 1, best_y = 0;
    for (int i = 0; i < SECTORS; i++) {
        int64_t wide_x = sum_x[i] + sum_x[(i + 1) % SECTORS] + sum_x[(i + 2) % SECTORS];
        int64_t wide_y = sum_y[i] + sum_y[(i + 1) % SECTORS] + sum_y[(i + 2) % SECTORS];
        if (wide_x * wide_x + wide_y * wide_y > longest)
            longest = wide_x * wide_x + wide_y * wide_y, best_x = wide_x, best_y = wide_y;
    }
    const int32_t length = square_root(best_x * best_x + best_y * best_y);
    *cosine = best_x * 4096 / length;
    *sine = best_y * 4096 / length;
}

INLINE void describe_shape(Octave octave, int x, int y, int lobe, int cosine, int sine,
                           uint8_t *restrict out) {
    int16_t dx[SAMPLES], dy[SAMPLES];
    int32_t du[SAMPLES], dv[SAMPLES], sums[64] = {0};
    sample(octave, x, y, lobe, GRID, cosine * lobe, sine * lobe, dx, dy);
    for (int i = 0; i < SAMPLES; i++) {
        du[i] = (dx[i] * cosine + dy[i] * sine) >> 12;
        dv[i] = (dy[i] * cosine - dx[i] * sine) >> 12;
    }
    for (int band = 0; band < 4; band++) {
        int32_t columns[4][GRID];
        const int32_t *u = du + band * 3 * GRID, *v = dv + band * 3 * GRID;
        for (int i = 0; i < GRID; i++) {
            columns[0][i] = u[i] + u[i + GRID] + u[i + 2 * GRID];
            columns[1][i] = v[i] + v[i + GRID] + v[i + 2 * GRID];
            columns[2][i] = abs(u[i]) + abs(u[i + GRID]) + abs(u[i + 2 * GRID]);
            columns[3][i] = abs(v[i]) + abs(v[i + GRID]) + abs(v[i + 2 * GRID]);
        }
        for (int kind = 0; kind < 4; kind++)
            for (int cell = 0; cell < 4; cell++) {
                const int32_t *three = columns[kind] + 3 * cell;
                sums[kind * 16 + band * 4 + cell] = three[0] + three[1] + three[2];
            }
    }
    int64_t energy = 1;
    for (int i = 0; i < 64; i++)
        energy += (int64_t)sums[i] * sums[i];
    const int32_t scale = (120 << 16) / square_root(energy);
    for (int i = 0; i < 64; i++)
        out[i] = 128 + (sums[i] * scale >> 16);
}

/* Colour on a 4×4 grid of pixels: of its middle, of the row's two ends, and of the whole. */
INLINE void describe_colour(const uint8_t *bgr, int width, int height, const int32_t *point,
                            uint8_t *out) {
    int32_t sums[3][3] = {{0}}; /* behind, middle, ahead */
    const int step_x = point[2] * point[4], step_y = point[2] * point[5];
    for (int i = 0; i < 16; i++) {
        int u = 2 * (i % 4) - 3, v = 2 * (i / 4) - 3;
        int x = clamp(point[0] + ((u * step_x - v * step_y + (1 << 14)) >> 15), 0, width - 1);
        int y = clamp(point[1] + ((u * step_y + v * step_x + (1 << 14)) >> 15), 0, height - 1);
        for (int channel = 0; channel < 3; channel++)
            sums[1 + u / 3][channel] +=
                bgr[((size_t)y * width + x) * 3 + channel] * (u / 3 ? 2 : 1);
    }
    int totals[3];
    for (int zone = 0; zone < 3; zone++) {
        const int blue = sums[zone][0], green = sums[zone][1], red = sums[zone][2];
        totals[zone] = blue + green + red;
        out[2 * zone] = 128 + (red - green) * 127 / (totals[zone] + 400);
        out[2 * zone + 1] = 128 + (red + green - 2 * blue) * 63 / (totals[zone] + 400);
    }
    out[6] = totals[1] / 48;
    out[7] = 128 + (totals[2] - totals[0]) * 32 / (totals[2] + totals[0] + 400);
}

DISPATCHED int keypoints_describe(const uint8_t *bgr, int width, int height, int threshold,
                                  int limit, uint16_t *scratch, int64_t *keys, int32_t *points,
                                  uint8_t *descriptors) {
    Octave octaves[OCTAVES];
    Heap heap = {keys, 0, limit};
    build_octaves(bgr, width, height, scratch, octaves);
    /* The coarse layers are cheap, and raise the bar for the fine ones. */
    for (int layer = LAYERS - 1; layer >= 0; layer--)
        find_blobs(octaves[LAYER_OCTAVE[layer]], layer, threshold, &heap);

    for (int rank = heap.count - 1; rank >= 0; rank--) {
        const int64_t key = keys[0];
        sift_down(keys, rank, keys[rank]);
        const int layer = key >> 26 & 15, y = key >> 13 & 8191, x = key & 8191;
        const int octave = LAYER_OCTAVE[layer], lobe = LAYER_LOBE[layer];
        int32_t *point = points + (size_t)rank * KEYPOINT_FIELDS;
        uint8_t *descriptor = descriptors + (size_t)rank * KEYPOINT_DIMENSIONS;
        point[0] = (2 * x + 1) << octave >> 1;
        point[1] = (2 * y + 1) << octave >> 1;
        point[2] = 3 * lobe << octave;
        point[3] = key >> 32;
        orient(octaves[octave], x, y, lobe, &point[4], &point[5]);
        describe_shape(octaves[octave], x, y, lobe, point[4], point[5], descriptor);
        describe_colour(bgr, width, height, point, descriptor + 64);
    }
    return heap.count;
}
