/* Memory and the starting point: c = 0, r = y, and no active face. */
#pragma once
#include "pfp_screen.h"

static Matrix describe(const pfp_problem *problem) {
    Matrix a = {.blocks = problem->blocks, .block_count = problem->block_count};
    a.width = a.blocks->columns;
    a.faces = a.width * (a.block_count > 1 ? a.block_count + 1 : 1);
    for (size_t b = 0; b < a.block_count; b++)
        a.rows += a.blocks[b].rows, a.size += padded(a.blocks[b].rows);
    return a;
}

/* Hands out aligned pieces of one allocation. With no base, it only adds up their sizes. */
typedef struct {
    char *base;
    uint64_t used;
} Arena;

INLINE void *take(Arena *arena, uint64_t count, size_t item) {
    void *piece = arena->base ? arena->base + arena->used : NULL;
    arena->used += ((count + 16) * item + 63) & ~(uint64_t)63;
    return piece;
}

INLINE double *take_vector(Arena *arena, size_t count) {
    double *vector = take(arena, count, sizeof *vector);
    return vector ? memset(vector, 0, (count + 16) * sizeof *vector) : NULL;
}

INLINE Faces take_faces(Arena *arena, size_t count) {
    return (Faces){.faces = take(arena, count, sizeof(int32_t)),
                   .weights = take(arena, count, sizeof(double)),
                   .lengths = take(arena, count, sizeof(double)),
                   .heights = take(arena, count, sizeof(double))};
}

static State take_state(Arena *arena, const Matrix *a) {
    return (State){.active = take_faces(arena, a->rows),
                   .near = take_faces(arena, a->faces),
                   .fit = take_vector(arena, a->rows),
                   .c = take_vector(arena, a->size),
                   .r = take_vector(arena, a->size)};
}

static void lay_out(Arena *arena, Pursuit *p, Screen *s) {
    size_t faces = p->a.faces, size = p->a.size;
    double **vectors[] = {&p->y, &p->goal, &p->x, &p->q, &p->g, &p->v, &p->correction, &s->course};
    for (size_t i = 0; i < sizeof vectors / sizeof *vectors; i++)
        *vectors[i] = take_vector(arena, size);
    p->now = take_state(arena, &p->a);
    p->rates = take(arena, faces, sizeof(double));
    p->scores = take(arena, faces, sizeof(double));
    s->weights = take(arena, faces, sizeof(double));
    s->lengths = take(arena, faces, sizeof(double));
    if (p->a.block_count > 1) {
        p->a.columns = take(arena, faces, sizeof(int32_t));
        p->a.places = take(arena, faces, sizeof(int32_t));
        p->a.share = take(arena, faces, sizeof(double));
    }
    if (p->care == ROUNDED)
        p->a.floats = take(arena, size, sizeof(float));
    if (s->wanted) {
        s->start = take_state(arena, &p->a);
        s->heights = take(arena, faces, sizeof(double));
        s->rates = take(arena, faces, sizeof(double));
        s->urgency = take(arena, faces + 32, sizeof(int32_t));
        s->scratch = take(arena, 2 * size, sizeof(int8_t));
    }
}

static void *allocate(const pfp_problem *problem, Pursuit *p, Screen *s) {
    p->a = describe(problem);
    /* More near faces make each pivot dearer, and fewer make surveys more frequent. */
    size_t wanted = 10 + 0.5 * sqrt(p->a.faces);
    bool can_screen = p->a.blocks->sketch && p->a.rows <= MAX_SKETCH_ROWS && p->care != CAREFUL;
    s->wanted = can_screen && p->a.faces > 6 * wanted ? wanted : 0;
    Arena arena = {0};
    lay_out(&arena, p, s);
    void *memory = arena.used < SIZE_MAX / 2 ? malloc(arena.used + 64) : NULL;
    if (!memory)
        return NULL;
    arena = (Arena){.base = line_start(memory)};
    lay_out(&arena, p, s);
    p->exact = p->a;
    p->exact.floats = NULL;
    return memory;
}

/* Divides y by `unit`, a power of two, so that its squares neither overflow nor vanish. */
DISPATCHED static int32_t load_measurements(Pursuit *p, const double *y, double epsilon,
                                            double *unit) {
    double *into = p->y;
    for (size_t b = 0; b < p->a.block_count; b++) {
        memcpy(into, y, p->a.blocks[b].rows * sizeof *y);
        y += p->a.blocks[b].rows, into += padded(p->a.blocks[b].rows);
    }
    int64_t highest = INT64_C(1) << 52, bits;
    for (size_t i = 0; i < p->a.size; i++) {
        memcpy(&bits, p->y + i, sizeof bits);
        bits &= INT64_C(0x7FF) << 52; /* the exponent */
        highest = bits > highest ? bits : highest;
    }
    memcpy(unit, &highest, sizeof *unit);
    if (isinf(*unit))
        return PFP_BAD_MEASUREMENT;
    for (size_t i = 0; i < p->a.size; i++)
        p->now.r[i] = p->y[i] /= *unit;
    p->now.left = p->now.cleaned = p->y_length = sqrt(dot(p->y, p->y, p->a.size));
    epsilon = smaller(epsilon / *unit, 2 * p->y_length);
    p->epsilon = epsilon > 0.1 * FEASIBLE * p->y_length ? epsilon : 0;
    p->heading = p->now.r;
    return 0;
}

/* Where A ≥ 0 and x ≥ 0, a zero of y rules out every column that has an entry in its row. */
INLINE size_t keep_possible(Pursuit *p, int32_t *faces, size_t count) {
    size_t offset = 0, kept = 0;
    for (size_t b = 0; b < p->a.block_count; offset += padded(p->a.blocks[b++].rows))
        for (size_t i = offset; i < offset + p->a.blocks[b].rows; i++)
            p->q[i] = p->a.blocks[b].nonnegative && p->y[i] == 0;
    correlate(&p->a, faces, count, p->q, p->rates);
    for (size_t j = 0; j < count; j++) {
        faces[kept] = faces[j];
        kept += p->rates[j] == 0;
    }
    return kept;
}

DISPATCHED static int32_t load_faces(Pursuit *p, Screen *s, const double *given) {
    size_t count = p->a.faces, width = p->a.width, bad = 0;
    double *restrict weights = s->weights, *restrict lengths = s->lengths;
    for (size_t b = 0; b < p->a.block_count; b++)
        memcpy(lengths + b * width, p->a.blocks[b].lengths, width * sizeof *lengths);
    for (size_t j = 0; p->a.block_count > 1 && j < width; j++) {
        double energy = 0;
        for (size_t b = 0; b < p->a.block_count; b++)
            energy += lengths[b * width + j] * lengths[b * width + j];
        lengths[count - width + j] = sqrt(energy);
    }
    for (size_t j = 0; j < count; j++) {
        double weight = given ? given[j] : 1;
        bad += !((weight == 0) | (weight == INFINITY) | ((weight >= 1e-50) & (weight <= 1e50)));
        weights[j] = lengths[j] > 0 ? weight : INFINITY;
    }
    if (bad)
        return PFP_BAD_WEIGHT;
    if (s->wanted)
        return 0;

    int32_t *faces = p->now.near.faces;
    for (size_t j = 0; j < count; j++)
        faces[j] = j;
    if (p->a.blocks->nonnegative && !p->is_signed && !p->epsilon)
        count = keep_possible(p, faces, count);
    for (size_t j = 0; j < count; j++)
        if (weights[faces[j]] < INFINITY)
            append_face(&p->now.near, faces[j], weights[faces[j]], lengths[faces[j]], 0);
    return 0;
}
