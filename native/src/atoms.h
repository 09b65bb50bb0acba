#pragma once
#include <stdint.h>

enum { ATOM_ROWS = 128, ATOM_BLOCKS = 32, ATOM_MAX_WORDS = 512, ATOM_MAX_LENGTH = 1024 };

/* Matching pursuit with a fixed step: chooses `count` different atoms whose sum is near a target.
 *
 * Atom number row * ATOM_BLOCKS + block is that row of the Hadamard matrix of order ATOM_ROWS,
 * times that block's signs. `signs` is ATOM_ROWS x ATOM_BLOCKS, of 1, -1, and 0 in unused
 * dimensions. The target is `vector`, of ATOM_ROWS values, scaled to `length` (at most
 * ATOM_MAX_LENGTH). The product of two atoms depends only on their blocks and on the exclusive or
 * of their rows: `products` is ATOM_BLOCKS x ATOM_ROWS x ATOM_BLOCKS.
 *
 * Each step takes the free atom with the highest product with what is left of the target; of
 * equals, that of the first block, and then of the first row. Returns `count`, or 0 for a zero
 * vector. */
int atoms_pursue(const int16_t *vector, int length, const int8_t *signs, const int8_t *products,
                 int count, int32_t *words);
