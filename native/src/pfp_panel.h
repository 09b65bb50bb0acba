/* The exact products of two byte vectors with one panel of the sketch.
 *
 * A 32-bit word of the sketch holds four rows of one column, each plus 128, the first in its low
 * byte. Words run along the panel's columns, then down the rows, so no sum crosses a register.
 * Compilers do not find x86's multiply-adds in this layout, and they are 2 to 5 times as fast. */
#pragma once
#include "dispatch.h"
#include "pfp.h"
#include <string.h>

static void sweep_panel_portable(const uint32_t *words, size_t rows, const int8_t *a,
                                 const int8_t *b, int32_t *restrict with_a,
                                 int32_t *restrict with_b) {
    for (size_t j = 0; j < PFP_PANEL; j++)
        with_a[j] = with_b[j] = 0;
    for (size_t i = 0; i < rows; i += 4, words += PFP_PANEL)
        for (size_t j = 0; j < PFP_PANEL; j++)
            for (size_t row = 0; row < 4; row++) {
                int32_t entry = words[j] >> 8 * row & 255;
                with_a[j] += entry * a[i + row];
                with_b[j] += entry * b[i + row];
            }
}

#ifdef __x86_64__
#include <immintrin.h>

INLINE int32_t four_bytes(const int8_t *bytes) {
    int32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* Bytes 0 and 2 of each word, and bytes 1 and 3, as signed 16-bit pairs. */
#define EVEN(bytes) _mm256_srai_epi16(_mm256_slli_epi16(bytes, 8), 8)
#define ODD(bytes) _mm256_srai_epi16(bytes, 8)

__attribute__((target("avx2"))) static void sweep_panel_avx2(const uint32_t *words, size_t rows,
                                                             const int8_t *a, const int8_t *b,
                                                             int32_t *restrict with_a,
                                                             int32_t *restrict with_b) {
    const int8_t *vectors[] = {a, b};
    __m256i sums[2][PFP_PANEL / 8] = {0};
    for (size_t i = 0; i < rows; i += 4, words += PFP_PANEL)
        for (size_t j = 0; j < PFP_PANEL / 8; j++) {
            __m256i entries = _mm256_loadu_si256((const __m256i *)words + j);
            __m256i even = _mm256_and_si256(entries, _mm256_set1_epi16(255));
            __m256i odd = _mm256_srli_epi16(entries, 8);
            for (size_t v = 0; v < 2; v++) {
                __m256i four = _mm256_set1_epi32(four_bytes(vectors[v] + i));
                __m256i sum = _mm256_add_epi32(_mm256_madd_epi16(even, EVEN(four)),
                                               _mm256_madd_epi16(odd, ODD(four)));
                sums[v][j] = _mm256_add_epi32(sums[v][j], sum);
            }
        }
    memcpy(with_a, sums[0], sizeof sums[0]);
    memcpy(with_b, sums[1], sizeof sums[1]);
}

__attribute__((target("avx512f,avx512vnni"))) static void
sweep_panel_vnni(const uint32_t *words, size_t rows, const int8_t *a, const int8_t *b,
                 int32_t *restrict with_a, int32_t *restrict with_b) {
    enum { REGISTERS = PFP_PANEL / 16 };
    __m512i sums_a[REGISTERS] = {0}, sums_b[REGISTERS] = {0};
    for (size_t i = 0; i < rows; i += 4, words += PFP_PANEL) {
        __m512i four_a = _mm512_set1_epi32(four_bytes(a + i));
        __m512i four_b = _mm512_set1_epi32(four_bytes(b + i));
#pragma GCC unroll 8
        for (size_t j = 0; j < REGISTERS; j++) {
            __m512i entries = _mm512_loadu_si512(words + 16 * j);
            sums_a[j] = _mm512_dpbusd_epi32(sums_a[j], entries, four_a);
            sums_b[j] = _mm512_dpbusd_epi32(sums_b[j], entries, four_b);
        }
    }
#pragma GCC unroll 8
    for (size_t j = 0; j < REGISTERS; j++) {
        _mm512_storeu_si512(with_a + 16 * j, sums_a[j]);
        _mm512_storeu_si512(with_b + 16 * j, sums_b[j]);
    }
}
#endif

static void sweep_panel(const uint32_t *words, size_t rows, const int8_t *a, const int8_t *b,
                        int32_t *with_a, int32_t *with_b) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512vnni"))
        sweep_panel_vnni(words, rows, a, b, with_a, with_b);
    else if (__builtin_cpu_supports("avx2"))
        sweep_panel_avx2(words, rows, a, b, with_a, with_b);
    else
#endif
        sweep_panel_portable(words, rows, a, b, with_a, with_b);
}
