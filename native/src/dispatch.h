#pragma once
#include <stdint.h> /* defines __GLIBC__ */

/* Compiles a function once for each x86-64 level, and lets the loader choose among them.
 * ARM builds need no choice: NEON is part of aarch64, and the armv7 build requires it. */
#if !defined(__x86_64__) || !defined(__GLIBC__) || defined(OMMATID_NO_DISPATCH)
#define DISPATCHED
#elif __GNUC__ >= 12
#define DISPATCHED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#elif !defined(__clang__)
#define DISPATCHED __attribute__((target_clones("avx2", "default")))
#else
#define DISPATCHED /* Other files cannot call Clang's clones by their plain name. */
#endif

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (__typeof__(a)){__VA_ARGS__})
#endif

/* A helper takes its caller's instruction set only if it is inlined. */
#define INLINE static inline __attribute__((always_inline))
