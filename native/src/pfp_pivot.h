/* One step of the pursuit: the dual point c moves until it meets a face, which becomes active. */
#pragma once
#include "pfp_factor.h"
#include "pfp_matrix.h"

#include <stdlib.h>

#define ROUNDING 1e-13 /* a residual or coefficient this small beside y is zero */
#define PARALLEL 1e-10 /* a face met at a smaller cosine is not met */
#define FEASIBLE 1e-9  /* what the final check allows, relatively */

/* If an attempt's answer fails the final check, the next one takes more care. */
typedef enum {
    ROUNDED, /* pivots use A rounded to floats, and the caller's A corrects r and c */
    EXACT,
    CAREFUL /* no screening, and rounding errors are removed before every pivot */
} Care;

typedef struct {
    size_t count;
    int32_t *faces;
    double *weights, *lengths;
    double *heights; /* aᵀc; on an active face, the sign of its coefficient instead */
} Faces;

/* All that a pivot changes. */
typedef struct {
    Faces active, near;
    double *t; /* see pfp_factor.h */
    void *t_memory;
    size_t t_capacity;
    double *fit;          /* least squares coefficients of y on the active faces */
    double *c, *r;        /* dual point and residual */
    double left, cleaned; /* ‖r‖ now, and when r was last made orthogonal to the active faces */
    bool settling;        /* ‖r‖ has been below epsilon */
    int32_t pivots;
} State;

typedef struct {
    Matrix a, exact; /* the matrix that pivots use, and the caller's */
    State now;
    bool is_signed;
    Care care;
    double epsilon, y_length, rounding; /* rounding: see pfp_problem */
    double *y;
    const double *heading;  /* where c moves next: r, or `goal` */
    double max_step;        /* along the heading */
    double *goal;           /* with a noise bound: the way to the best point on the active faces */
    double *x;              /* coefficients of the right sign, on their way to the fit */
    double *rates, *scores; /* of the near faces */
    double *q, *g, *v, *correction;
} Pursuit;

INLINE void append_face(Faces *list, int32_t face, double weight, double length, double height) {
    size_t last = list->count++;
    list->faces[last] = face, list->weights[last] = weight;
    list->lengths[last] = length, list->heights[last] = height;
}

INLINE void move_face(Faces *list, size_t to, size_t from) {
    list->faces[to] = list->faces[from], list->weights[to] = list->weights[from];
    list->lengths[to] = list->lengths[from], list->heights[to] = list->heights[from];
}

/* The first cache line of an allocation. glibc's aligned_alloc would cost as much as a pivot. */
INLINE void *line_start(void *memory) { return (char *)memory + -(uintptr_t)memory % 64; }

static bool reserve_factor(State *s, size_t count) {
    if (count <= s->t_capacity)
        return true;
    size_t capacity = padded(2 * count + 64);
    if (capacity > sqrt(SIZE_MAX / 8))
        return false;
    /* factor_remove reads one entry past a column. */
    void *memory = malloc((factor_size(capacity) + 8) * sizeof *s->t + 64);
    if (!memory)
        return false;
    if (s->t)
        memcpy(line_start(memory), s->t, factor_size(s->active.count) * sizeof *s->t);
    free(s->t_memory);
    s->t_memory = memory, s->t = line_start(memory), s->t_capacity = capacity;
    return true;
}

/* Takes the active columns' share out of `vector`, by adding them times `out`. Returns the
 * squared length of that share. */
static double project_out(Pursuit *p, const Matrix *a, double *vector, double *out) {
    const Faces *active = &p->now.active;
    correlate(a, active->faces, active->count, vector, p->g);
    double energy = factor_apply(p->now.t, active->count, p->g, out);
    combine(a, active->faces, active->count, out, vector);
    return energy;
}

/* Rounding errors from when r was long would push c off its faces once r is short. */
DISPATCHED static void clean_residual(Pursuit *p) {
    State *s = &p->now;
    if (p->a.floats) {
        for (size_t i = 0; i < padded(s->active.count); i++)
            p->v[i] = -s->fit[i];
        memcpy(s->r, p->y, p->a.size * sizeof *s->r);
        combine(&p->exact, s->active.faces, s->active.count, p->v, s->r);
    }
    do {
        s->cleaned = sqrt(dot(s->r, s->r, p->a.size));
        project_out(p, &p->exact, s->r, p->v);
        add_scaled(s->fit, -1, p->v, s->active.count);
        s->left = sqrt(dot(s->r, s->r, p->a.size));
    } while (s->left < 1e-3 * s->cleaned && s->left > 0.1 * ROUNDING * p->y_length);
}

/* Sets q = a + Bv, the part of a near face's column that is orthogonal to the active ones B.
 * Returns ‖q‖², or NaN if these passes are too few to get it right. */
INLINE double orthogonalize(Pursuit *p, const Matrix *a, size_t place, int passes) {
    const Faces *near = &p->now.near;
    double whole = near->lengths[place] * near->lengths[place], one = 1;
    double rounding = a->floats ? 1e-7 : 1e-16, allowed = p->a.floats ? 1e-4 : 1e-12;
    memset(p->q, 0, a->size * sizeof *p->q);
    combine(a, near->faces + place, 1, &one, p->q);
    for (int pass = 0; pass < passes; pass++) {
        double inside = project_out(p, a, p->q, pass ? p->correction : p->v);
        double outside = dot(p->q, p->q, a->size);
        if (pass)
            add_scaled(p->v, 1, p->correction, p->now.active.count);
        /* Pythagoras shows for free how far the basis is from orthogonal. */
        if (fabs(inside + outside - whole) + rounding * whole <= allowed * outside)
            return outside;
        whole = outside;
    }
    return NAN;
}

/* Makes a near face active and refits. Declines if rounding alone made it seem to approach. */
INLINE bool activate(Pursuit *p, size_t place, double sign) {
    State *s = &p->now;
    size_t count = s->active.count, size = p->a.size;
    double length = s->near.lengths[place];
    if (count == p->a.rows)
        return false;
    double outside = p->a.floats ? orthogonalize(p, &p->a, place, 1) : NAN;
    if (isnan(outside))
        outside = orthogonalize(p, &p->exact, place, 4);
    double coefficient = dot(p->q, s->r, size) / outside;
    if (!(sqrt(outside) > 0.1 * PARALLEL * length && (s->settling || sign * coefficient > 0)))
        return false;

    p->v[count] = 1;
    factor_append(s->t, count, p->v, 1 / sqrt(outside));
    s->fit[count] = 0;
    memcpy(p->x, s->fit, padded(count + 1) * sizeof *p->x);
    add_scaled(s->fit, coefficient, p->v, count + 1);
    add_scaled(s->r, -coefficient, p->q, size);
    append_face(&s->active, s->near.faces[place], s->near.weights[place], length, sign);
    move_face(&s->near, place, --s->near.count);
    s->left = sqrt(dot(s->r, s->r, size));
    if (s->left < 1e-3 * s->cleaned)
        clean_residual(p);
    return true;
}

/* Lets go of an active face and refits. */
DISPATCHED static void release(Pursuit *p, size_t place) {
    State *s = &p->now;
    Faces *active = &s->active;
    double lost = s->fit[place], weight = active->weights[place];
    double scale = lost / factor_remove(s->t, active->count, place, p->v);
    combine(&p->a, active->faces + place, 1, &lost, s->r);
    append_face(&s->near, active->faces[place], weight, active->lengths[place],
                active->heights[place] * weight);
    size_t count = --active->count;
    for (size_t i = place; i < count; i++) {
        move_face(active, i, i + 1);
        s->fit[i] = s->fit[i + 1], p->x[i] = p->x[i + 1];
    }
    for (size_t i = 0; i < padded(count); i++) {
        p->v[i] *= scale;
        s->fit[i] -= p->v[i];
    }
    combine(&p->a, active->faces, count, p->v, s->r);
    s->left = sqrt(dot(s->r, s->r, p->a.size));
    s->cleaned = larger(s->cleaned, s->left);
    s->pivots++;
}

/* Walks x towards the fit, releasing each face whose coefficient reaches zero on the way. This is
 * Lawson and Hanson's rule. It shortens r at every pivot, so ties cannot make the pursuit cycle. */
INLINE void release_negative(Pursuit *p) {
    const Faces *active = &p->now.active;
    const double *fit = p->now.fit, *signs = active->heights, noise = ROUNDING * p->y_length;
    for (;;) {
        size_t negative = 0, first = 0;
        for (size_t i = 0; i < active->count; i++)
            negative += signs[i] * fit[i] * active->lengths[i] < -noise;
        if (!negative)
            return;
        double step = INFINITY;
        for (size_t i = 0; i < active->count; i++)
            if (signs[i] * fit[i] * active->lengths[i] < -noise) {
                double room = larger(signs[i] * p->x[i], 0);
                double reach = room / (room - signs[i] * fit[i]);
                if (reach < step)
                    step = reach, first = i;
            }
        for (size_t i = 0; i < active->count; i++)
            p->x[i] += step * (fit[i] - p->x[i]);
        release(p, first);
    }
}

/* Chooses the heading. While ‖r‖ ≥ ε, the dual objective yᵀc − ε‖c‖ rises without end along r.
 * Otherwise it peaks on the active faces, at the c for which y − Ax = λc has length ε. */
INLINE void aim(Pursuit *p) {
    State *s = &p->now;
    const Faces *active = &s->active;
    p->heading = s->r, p->max_step = INFINITY;
    if (s->left >= p->epsilon)
        return;
    s->settling = true;
    for (size_t i = 0; i < padded(active->count); i++)
        p->g[i] = i < active->count ? -active->heights[i] * active->weights[i] : 0;
    double energy = factor_apply(s->t, active->count, p->g, p->v);
    double inverse = sqrt(energy / ((p->epsilon - s->left) * (p->epsilon + s->left))); /* 1/λ */
    for (size_t i = 0; i < p->a.size; i++)
        p->goal[i] = inverse * s->r[i] - s->c[i];
    combine(&p->a, active->faces, active->count, p->v, p->goal);
    for (size_t i = 0; i < active->count; i++)
        p->x[i] = s->fit[i] - (energy > 0 ? p->v[i] / inverse : 0);
    p->heading = p->goal, p->max_step = 1;
}

/* At that peak, releases the face with the most negative coefficient. False if there is none. */
INLINE bool release_worst(Pursuit *p) {
    const Faces *active = &p->now.active;
    size_t worst = active->count;
    double lowest = -ROUNDING * p->y_length;
    for (size_t i = 0; i < active->count; i++)
        if (active->heights[i] * p->x[i] * active->lengths[i] < lowest)
            lowest = active->heights[i] * p->x[i] * active->lengths[i], worst = i;
    if (worst == active->count)
        return false;
    release(p, worst);
    return true;
}

/* The near face that c meets first, or -1. A little added slack makes the steepest of tied faces
 * win, which is both the best conditioned pivot and the greediest. */
INLINE ptrdiff_t first_face(const Pursuit *p, double speed, double c_length) {
    const Faces *near = &p->now.near;
    const double *rates = p->rates, *heights = near->heights;
    const double *weights = near->weights, *lengths = near->lengths;
    double *restrict scores = p->scores, mirror = p->is_signed ? -1 : 1;
    double least_rate = (p->a.floats ? 1e-5 : PARALLEL) * speed,
           least_slack = 1e-14 * c_length + 1e-100;
    int64_t best = 0, place = -1, count = padded(near->count), real = near->count, bits;
    for (int64_t j = 0; j < count; j++) {
        double sign = rates[j] < 0 ? mirror : 1, rate = sign * rates[j];
        double slack = larger(weights[j] - sign * heights[j], 0);
        double score = rate / (slack + 1e-12 * weights[j] + least_slack * lengths[j]);
        score = (rate > least_rate * lengths[j]) & (j < real) ? score : 0;
        scores[j] = score;
        /* Positive doubles order as their bits do, and an integer maximum vectorises. */
        memcpy(&bits, &score, sizeof bits);
        best = bits > best ? bits : best;
    }
    for (int64_t j = 0; j < count; j++) {
        memcpy(&bits, scores + j, sizeof bits);
        int64_t match = bits == best ? j : -1;
        place = match > place ? match : place;
    }
    return best ? place : -1;
}

INLINE void advance(Pursuit *p, double step) {
    add_scaled(p->now.c, step, p->heading, p->a.size);
    add_scaled(p->now.near.heights, step, p->rates, p->now.near.count);
}

/* Whether r is nothing but the rounding error of y − Ax. */
INLINE bool is_fitted(const Pursuit *p) {
    const State *s = &p->now;
    if (s->settling || s->left < p->epsilon)
        return false;
    if (s->left <= p->rounding * p->y_length)
        return true;
    if (s->left > FEASIBLE * p->y_length)
        return false;
    double terms = 0;
    for (size_t i = 0; i < s->active.count; i++)
        terms += fabs(s->fit[i]) * s->active.lengths[i];
    return s->left <= 0.1 * ROUNDING * terms;
}
