#include "surf.h"

#include "dispatch.h"

enum { MAX_CELLS = SURF_MAX_SIDE / 4 };

INLINE int root(int value) {
    int result = 0;
    for (int bit = 128; bit; bit >>= 1)
        if ((result | bit) * (result | bit) <= value)
            result |= bit;
    return result;
}

INLINE int luma(const uint8_t *pixel) { return (pixel[0] + 2 * pixel[1] + pixel[2]) >> 2; }
INLINE int clamp(int value) { return value < 0 ? 0 : value > 255 ? 255 : value; }

DISPATCHED
void surf_dense(const uint8_t *image, int height, int width, uint8_t *descriptors,
                int32_t *contrasts) {
    int32_t cells[MAX_CELLS][MAX_CELLS][8] = {0};
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++) {
            const uint8_t *p = image + 3 * (y * width + x);
            int dx = x && x + 1 < width ? luma(p + 3) - luma(p - 3) : 0;
            int dy = y && y + 1 < height ? luma(p + 3 * width) - luma(p - 3 * width) : 0;
            int32_t *cell = cells[y / 4][x / 4];
            cell[dx < 0] += dx < 0 ? -dx : dx;
            cell[2 + (dy < 0)] += dy < 0 ? -dy : dy;
            for (int c = 0; c < 3; c++)
                cell[4 + c] += p[c];
        }
    for (int y = 0; y < height / 4; y++)
        for (int x = 0; x < width / 4; x++)
            for (int c = 0; c < 4; c++) {
                cells[y][x][7] += cells[y][x][c];
                cells[y][x][c] = root(8 * cells[y][x][c]);
            }
    for (int y = 0; y + 4 <= height / 4; y++)
        for (int x = 0; x + 4 <= width / 4; x++, descriptors += SURF_DIMENSIONS) {
            int total = 0, colours[4][3] = {0};
            for (int i = 0; i < 16; i++) {
                total += cells[y + i / 4][x + i % 4][7];
                for (int c = 0; c < 3; c++)
                    colours[i / 8 * 2 + i % 4 / 2][c] += cells[y + i / 4][x + i % 4][4 + c];
            }
            *contrasts++ = total;
            int scale = (32 << 10) / root((total + 512) / 8);
            for (int i = 0; i < 64; i++)
                descriptors[i] = (uint8_t)(cells[y + i / 16][x + i / 4 % 4][i % 4] * scale >> 11);
            for (int i = 0; i < 4; i++) {
                int b = colours[i][0], g = colours[i][1], r = colours[i][2], s = b + g + r + 3840;
                descriptors[64 + 4 * i] = (uint8_t)clamp(128 + 192 * (r - g) / s);
                descriptors[65 + 4 * i] = (uint8_t)clamp(128 + 96 * (r + g - 2 * b) / s);
                descriptors[66 + 4 * i] = (uint8_t)(root(s) / 7);
                descriptors[67 + 4 * i] = 0;
            }
        }
}
