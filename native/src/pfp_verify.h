/* Checks an ending afresh, trusting nothing that was updated along the way. The near faces must
 * include all that the sketch cannot show to be clear. */
#pragma once
#include "pfp_pivot.h"

/* Puts c back on the active faces, if rounding has let it drift. */
static void snap_to_faces(Pursuit *p) {
    const Faces *active = &p->now.active;
    for (int pass = 0; pass < 2; pass++) {
        bool drifted = false;
        correlate(&p->exact, active->faces, active->count, p->now.c, p->g);
        for (size_t i = 0; i < active->count; i++) {
            p->g[i] -= active->heights[i] * active->weights[i];
            drifted |= fabs(p->g[i]) > 1e-11 * active->weights[i];
        }
        if (!drifted)
            return;
        factor_apply(p->now.t, active->count, p->g, p->v);
        combine(&p->exact, active->faces, active->count, p->v, p->now.c);
    }
}

/* Whether aᵀvector ≤ share × weight + slop × ‖a‖ on each of these faces. */
INLINE bool is_inside(Pursuit *p, const Faces *list, const double *vector, double share,
                      double slop) {
    size_t outside = 0;
    correlate(&p->exact, list->faces, list->count, vector, p->rates);
    for (size_t j = 0; j < list->count; j++) {
        double height = p->is_signed ? fabs(p->rates[j]) : p->rates[j];
        outside += !(height <= share * list->weights[j] + slop * list->lengths[j]);
    }
    return !outside;
}

/* Settles on p->x. It is optimal if x and c are both feasible and their objectives agree. */
DISPATCHED static bool is_optimal(Pursuit *p) {
    State *s = &p->now;
    const Faces *active = &s->active;
    double objective = 0;
    for (size_t i = 0; i < active->count; i++) {
        double size = active->heights[i] * (s->settling ? p->x[i] : s->fit[i]);
        size = size * active->lengths[i] > ROUNDING * p->y_length ? size : 0;
        p->x[i] = active->heights[i] * size;
        objective += active->weights[i] * size;
    }
    for (size_t i = 0; i < p->a.size; i++)
        p->q[i] = -p->y[i];
    combine(&p->exact, active->faces, active->count, p->x, p->q);
    double unfitted = 2 * p->rounding * p->y_length;
    if (!(sqrt(dot(p->q, p->q, p->a.size)) <= p->epsilon + unfitted + FEASIBLE * p->y_length))
        return false;
    if (objective == 0) {
        memset(s->c, 0, p->a.size * sizeof *s->c);
        return true;
    }
    /* Rounding grows with c, but may never excuse more than a sliver of the objective. */
    double c_length = sqrt(dot(s->c, s->c, p->a.size));
    double slop = smaller(1e-11 * c_length, 1e-8 * objective / p->y_length);
    double gap = objective - dot(p->y, s->c, p->a.size) + p->epsilon * c_length;
    return fabs(gap) <= 1e-7 * objective + unfitted * c_length &&
           is_inside(p, active, s->c, 1 + 1e-8, slop) &&
           is_inside(p, &s->near, s->c, 1 + 1e-8, slop);
}

/* By Farkas's lemma, no x fits if y leans towards r and no column does. */
static bool is_infeasible(Pursuit *p) {
    State *s = &p->now;
    clean_residual(p);
    double slop = 10 * PARALLEL * s->left;
    return s->left > FEASIBLE * p->y_length && dot(p->y, s->r, p->a.size) > p->epsilon * s->left &&
           is_inside(p, &s->active, s->r, 0, slop) && is_inside(p, &s->near, s->r, 0, slop);
}
