#include "tree.h"

#include "dispatch.h"

enum { LANES = 16, MAX_DIMENSIONS = 256 };

typedef int16_t Half __attribute__((vector_size(16), aligned(2), may_alias));

/* GCC spills vectors that are wider than the machine's, so NEON takes the lanes in two halves. It
 * can multiply by a 16-bit scalar, whereas x86 spreads only 32 bits over a vector for free. */
#ifdef __x86_64__
enum { PARTS = 1, SUMS = 4 };
typedef uint32_t Value;
typedef Value Values __attribute__((vector_size(32)));
#define TO_VALUE(byte) ((byte) | (Value)(byte) << 16)
#define SPREAD(value) ((Lanes)((Values){0} + (value)))
#else
enum { PARTS = 2, SUMS = 2 };
typedef uint16_t Value;
#define TO_VALUE(byte) (byte)
#define SPREAD(value) (value)
#endif
typedef uint16_t Lanes __attribute__((vector_size(2 * LANES / PARTS), aligned(2), may_alias));

INLINE Half higher(Half a, Half b) { return (a & (a > b)) | (b & ~(a > b)); }

/* Puts each lane's number into its score's low bits, so that one maximum finds both. */
INLINE Half numbered(Half scores, int16_t first, int16_t branches) {
    Half lanes = (Half){0, 1, 2, 3, 4, 5, 6, 7} + first, used = lanes < branches;
    return (((scores & ~15) | lanes) & used) | (INT16_MIN & ~used);
}

/* With the children in lanes, a node costs one multiply-add a dimension and no horizontal sum. */
INLINE int best_child(const int16_t *node, int16_t branches, int dimensions, const Value *values) {
    const Lanes *row = (const Lanes *)node;
    Lanes sums[SUMS] = {0}; /* several, so that an addition need not wait for the one before */
    for (const Value *end = values + dimensions; values < end; values += 8) {
#pragma GCC unroll 16
        for (int i = 0; i < 8 * PARTS; i++)
            sums[i % SUMS] += *row++ * SPREAD(values[i / PARTS]);
    }
    union {
        Lanes parts[PARTS];
        Half halves[2];
    } scores;
    for (int part = 0; part < PARTS; part++) {
        scores.parts[part] = row[part];
        for (int i = part; i < SUMS; i += PARTS)
            scores.parts[part] += sums[i];
    }
    Half best =
        higher(numbered(scores.halves[0], 0, branches), numbered(scores.halves[1], 8, branches));
    best = higher(best, SHUFFLE(best, best, 4, 5, 6, 7, 0, 1, 2, 3));
    best = higher(best, SHUFFLE(best, best, 2, 3, 0, 1, 6, 7, 4, 5));
    best = higher(best, SHUFFLE(best, best, 1, 0, 3, 2, 5, 4, 7, 6));
    return best[0] & 15;
}

DISPATCHED
void tree_descend(const int16_t *nodes, int branches, int depth, int dimensions,
                  const uint8_t *descriptors, int count, int32_t *leaves) {
    enum { BATCH = 8 };
    const int node_size = (dimensions + 1) * LANES;
    /* A batch goes down level by level, so that the CPU can overlap its descriptors' work. */
    for (int first = 0; first < count; first += BATCH) {
        const int batch = count - first < BATCH ? count - first : BATCH;
        Value values[BATCH * MAX_DIMENSIONS];
        for (int i = 0; i < batch * dimensions; i++)
            values[i] = TO_VALUE(descriptors[i]);
        descriptors += batch * dimensions;
        int32_t *places = leaves + first;
        for (int i = 0; i < batch; i++)
            places[i] = 0;
        const int16_t *level = nodes;
        for (int step = 0, width = 1; step < depth; step++, width *= branches) {
            for (int i = 0; i < batch; i++) {
                const int16_t *node = level + places[i] * node_size;
                int child =
                    best_child(node, (int16_t)branches, dimensions, values + i * dimensions);
                places[i] = places[i] * branches + child;
            }
            level += width * node_size;
        }
    }
}
