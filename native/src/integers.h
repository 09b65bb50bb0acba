#pragma once
#include <stdint.h>

#include "dispatch.h"

INLINE int clamp(int value, int low, int high) {
    return value < low ? low : value > high ? high : value;
}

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

INLINE uint32_t long_root(uint64_t value) {
    uint32_t result = 0;
    for (uint32_t bit = 1u << 31; bit; bit >>= 1)
        if ((uint64_t)(result | bit) * (result | bit) <= value)
            result |= bit;
    return result;
}
