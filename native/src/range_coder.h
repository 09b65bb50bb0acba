/* A range coder whose output may be cut anywhere: the writer fills its buffer to the last bit, and
 * the reader stops at the first symbol that the missing bytes could change. */
#pragma once
#include "dispatch.h"

#define RANGE_FULL ((uint64_t)1 << 32)
#define RANGE_FLOOR ((uint64_t)1 << 24)

typedef struct {
    uint64_t low, range;
    uint8_t *out;
    int32_t used, size;
} range_writer;

INLINE int writer_full(const range_writer *w) { return w->used == w->size; }

/* Keep the part of the range from `from` to `to`. */
INLINE void writer_narrow(range_writer *w, uint64_t from, uint64_t to) {
    w->low += from;
    w->range = to - from;
    if (w->low >= RANGE_FULL) {
        w->low -= RANGE_FULL;
        for (int32_t i = w->used - 1; i >= 0 && ++w->out[i] == 0; i--) {
        }
    }
    while (w->range < RANGE_FLOOR && !writer_full(w)) {
        w->out[w->used++] = (uint8_t)(w->low >> 24);
        w->low = (w->low << 8) % RANGE_FULL;
        w->range <<= 8;
    }
}

/* Write the symbol that owns the shares `from` to `to` out of `total`, which is at most 65536. */
INLINE void writer_put(range_writer *w, uint32_t from, uint32_t to, uint32_t total) {
    if (!writer_full(w))
        writer_narrow(w, w->range * from / total, w->range * to / total);
}

/* Spend any room that is left on the middle of the range. */
INLINE void writer_finish(range_writer *w) {
    while (!writer_full(w))
        writer_narrow(w, w->range / 2, w->range / 2 + 1);
}

typedef struct {
    uint64_t code, doubt, range; /* the uncut code lies between `code` and `code + doubt` */
    const uint8_t *data;
    int32_t used, size;
} range_reader;

INLINE void reader_shift(range_reader *r) {
    int more = r->used < r->size;
    r->code = r->code << 8 | (more ? r->data[r->used++] : 0);
    r->doubt = r->doubt << 8 | (more ? 0 : 255);
    r->range <<= 8;
}

INLINE range_reader reader_open(const uint8_t *data, int32_t size) {
    range_reader r = {0, 0, 1, data, 0, size};
    while (r.range < RANGE_FULL)
        reader_shift(&r);
    return r;
}

/* Step past the symbol that writer_put(from, to, total) wrote. Returns 0 if it is in doubt. */
INLINE int reader_pass(range_reader *r, uint32_t from, uint32_t to, uint32_t total) {
    uint64_t start = r->range * from / total, end = r->range * to / total;
    if (r->code + r->doubt >= end)
        return 0;
    r->code -= start;
    r->range = end - start;
    while (r->range < RANGE_FLOOR)
        reader_shift(r);
    return 1;
}

/* Read one of `total` equally likely values, or -1 if the data ends first. */
INLINE int32_t reader_uniform(range_reader *r, uint32_t total) {
    uint32_t value = (uint32_t)(((r->code + 1) * total - 1) / r->range);
    return reader_pass(r, value, value + 1, total) ? (int32_t)value : -1;
}

/* Read a symbol by its cumulative shares of 65536, of which `top` owns the rest; or else -1. */
INLINE int32_t reader_symbol(range_reader *r, const int32_t *shares, int32_t top) {
    int32_t symbol = 0;
    while (symbol < top && r->range * (uint32_t)shares[symbol + 1] >> 16 <= r->code)
        symbol++;
    uint32_t to = symbol == top ? 65536 : shares[symbol + 1];
    return reader_pass(r, shares[symbol], to, 65536) ? symbol : -1;
}
