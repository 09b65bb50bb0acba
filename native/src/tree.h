#pragma once
#include <stdint.h>

/* Takes each of `count` descriptors down a complete tree, and writes the leaf that it reaches.
 *
 * Nodes are stored level by level. Each is (dimensions + 1) rows of 16 lanes, a lane for each
 * child: the weights, then the biases. A descriptor goes to the lane with the highest
 * weights . descriptor + bias, in wrapping 16-bit arithmetic and ignoring the four lowest bits;
 * the later lane wins a tie. Only the first `branches` lanes (at most 16) take part.
 * `dimensions` is a multiple of 8, at most 256. */
void tree_descend(const int16_t *nodes, int branches, int depth, int dimensions,
                  const uint8_t *descriptors, int count, int32_t *leaves);
