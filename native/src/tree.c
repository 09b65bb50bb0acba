#include "tree.h"

#include "dispatch.h"

enum { LANES = 16, MAX_DIMENSIONS = 256 };

/* GCC spills vectors that are wider than the machine's, so NEON takes the lanes in two halves. */
#ifdef __x86_64__
enum { WIDTH = 16 };
#else
enum { WIDTH = 8 };
#endif
enum { PARTS = LANES / WIDTH };
typedef uint16_t Lanes __attribute__((vector_size(2 * WIDTH), aligned(2), may_alias));

/* With the children in lanes, a node costs one multiply-add a dimension and no horizontal sum. */
INLINE int best_child(const int16_t *node, int branches, int dimensions, const uint16_t *values) {
    const Lanes *row = (const Lanes *)node;
    Lanes sums[PARTS];
    for (int part = 0; part < PARTS; part++)
        sums[part] = row[dimensions * PARTS + part];
    for (const uint16_t *end = values + dimensions; values < end; values += 8) {
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++)
            for (int part = 0; part < PARTS; part++)
                sums[part] += *row++ * values[i];
    }
    int16_t best = INT16_MIN;
#pragma GCC unroll 1
    for (int16_t lane = 0; lane < LANES; lane++) {
        int16_t ranked = (int16_t)((((const uint16_t *)sums)[lane] & ~15) | lane);
        ranked = lane < (int16_t)branches ? ranked : INT16_MIN;
        best = ranked > best ? ranked : best;
    }
    return best & 15;
}

DISPATCHED
void tree_descend(const int16_t *nodes, int branches, int depth, int dimensions,
                  const uint8_t *descriptors, int count, int32_t *leaves) {
    const int node_size = (dimensions + 1) * LANES;
    for (int i = 0; i < count; i++)
        leaves[i] = 0;
    /* Level by level, so that the CPU can overlap one descriptor's work with the next one's. */
    for (int level = 0, width = 1; level < depth; level++, width *= branches) {
        const uint8_t *descriptor = descriptors;
        for (int i = 0; i < count; i++, descriptor += dimensions) {
            uint16_t values[MAX_DIMENSIONS];
            for (int d = 0; d < dimensions; d++)
                values[d] = descriptor[d];
            const int16_t *node = nodes + leaves[i] * node_size;
            leaves[i] = leaves[i] * branches + best_child(node, branches, dimensions, values);
        }
        nodes += width * node_size;
    }
}
