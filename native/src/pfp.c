/* Polytope faces pursuit (Plumbley 2006): climb the dual, max yᵀc subject to Aᵀc ≤ w. */

/* Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning. */
#ifdef __clang__
#pragma clang fp reassociate(on)
#else
#pragma GCC optimize("associative-math", "no-signed-zeros", "no-trapping-math")
#pragma GCC optimize("no-tree-reassoc") /* it would split chains of fused multiply-adds */
#endif

#include "pfp_setup.h"
#include "pfp_verify.h"

enum { FINISHED, UNBOUNDED, STRAYED }; /* how a leg ends, beside the errors of pfp.h */

/* Pivots among the near faces. With no screening, those are all the faces. */
DISPATCHED static int32_t run_leg(Pursuit *p, const Screen *screen, int32_t max_pivots) {
    State *s = &p->now;
    for (bool first = true; !is_fitted(p); first = false) {
        if (s->pivots >= max_pivots)
            return PFP_TOO_MANY_PIVOTS;
        if (!reserve_factor(s, s->active.count + 1))
            return PFP_NO_MEMORY;
        if (p->care == CAREFUL) {
            clean_residual(p);
            snap_to_faces(p);
            correlate(&p->a, s->near.faces, s->near.count, s->c, s->near.heights);
        }
        aim(p);
        double c_length = sqrt(dot(s->c, s->c, p->a.size));
        double speed = p->heading == s->r ? s->left : sqrt(dot(p->goal, p->goal, p->a.size));
        bool arrived = p->heading == p->goal && speed <= 1e-12 * c_length;
        correlate(&p->a, s->near.faces, s->near.count, p->heading, p->rates);
        for (;;) {
            ptrdiff_t face = arrived ? -1 : first_face(p, speed, c_length);
            double step = INFINITY, sign = face >= 0 && p->rates[face] < 0 ? -1 : 1;
            if (face >= 0)
                step = larger(s->near.weights[face] - sign * s->near.heights[face], 0) /
                       (sign * p->rates[face]);
            if (step >= p->max_step)
                face = -1, step = p->max_step;
            if (step == INFINITY)
                return UNBOUNDED;
            if (screen->wanted && !first && strays(p, screen, step))
                return STRAYED;
            advance(p, step);
            p->max_step -= step;
            if (face < 0) {
                if (!release_worst(p))
                    return FINISHED;
                break;
            }
            if (activate(p, face, sign)) {
                s->pivots++;
                if (!s->settling)
                    release_negative(p);
                break;
            }
            p->rates[face] = 0;
        }
    }
    return FINISHED;
}

/* Runs legs until one ends the pursuit and has crossed no far face. */
static int32_t pursue(Pursuit *p, Screen *screen, int32_t max_pivots) {
    State *s = &p->now;
    if (!reserve_factor(s, 1))
        return PFP_NO_MEMORY;
    if (screen->wanted && !begin_leg(p, screen, survey(p, screen, screen->wanted)))
        return PFP_NO_MEMORY;
    for (;;) {
        int32_t end = run_leg(p, screen, max_pivots);
        if (end < 0)
            return end;
        if (end == UNBOUNDED && s->left <= FEASIBLE * p->y_length && !s->settling &&
            (!screen->wanted || screen->reach == INFINITY))
            end = FINISHED;
        if (end == FINISHED)
            snap_to_faces(p);
        if (!screen->wanted || (end == UNBOUNDED && screen->reach == INFINITY))
            return end;
        if (end == UNBOUNDED && s->pivots == screen->start.pivots)
            screen->wanted *= 4;
        /* The more faces are active, the less a near one adds to the cost of a pivot. */
        size_t wanted = end == FINISHED ? 0 : screen->wanted + s->active.count / 4;
        double reach = survey(p, screen, wanted);
        bool crossed = recall_crossed(p, screen);
        if (end == FINISHED && !crossed)
            return end;
        if (!(crossed ? copy_state(s, &screen->start, p->a.size) : begin_leg(p, screen, reach)))
            return PFP_NO_MEMORY;
    }
}

static int32_t report(const Pursuit *p, double unit, double *x, double *dual) {
    const Faces *active = &p->now.active;
    memset(x, 0, p->a.faces * sizeof *x);
    for (size_t i = 0; i < active->count; i++) {
        x[active->faces[i]] = p->x[i] ? p->x[i] * unit : 0;
        if (!isfinite(x[active->faces[i]]))
            return PFP_ILL_CONDITIONED;
    }
    const double *c = p->now.c;
    for (size_t b = 0; dual && b < p->a.block_count; b++) {
        memcpy(dual, c, p->a.blocks[b].rows * sizeof *c);
        dual += p->a.blocks[b].rows, c += padded(p->a.blocks[b].rows);
    }
    return p->now.pivots;
}

static int32_t attempt(const pfp_problem *problem, Care care, const double *y,
                       const double *weights, double *x, double *dual) {
    Pursuit p = {.is_signed = problem->is_signed, .care = care, .rounding = problem->rounding};
    Screen screen = {0};
    double unit = 1;
    void *memory = allocate(problem, &p, &screen);
    int32_t outcome = memory ? load_measurements(&p, y, problem->epsilon, &unit) : PFP_NO_MEMORY;
    if (outcome >= 0)
        outcome = load_faces(&p, &screen, weights);
    if (outcome >= 0)
        outcome = pursue(&p, &screen, problem->max_pivots);
    if (outcome == UNBOUNDED)
        outcome = is_infeasible(&p) ? PFP_INFEASIBLE : PFP_ILL_CONDITIONED;
    if (outcome == FINISHED)
        outcome = is_optimal(&p) ? report(&p, unit, x, dual) : PFP_ILL_CONDITIONED;
    free(p.now.t_memory), free(screen.start.t_memory), free(memory);
    return outcome;
}

int32_t pfp_solve(const pfp_problem *problem, const double *y, const double *weights, double *x,
                  double *dual) {
    /* With a noise bound, x also depends on T, which nothing corrects. */
    Care first = problem->epsilon ? EXACT : ROUNDED;
    for (int32_t b = 0; b < problem->block_count; b++)
        first = problem->blocks[b].rounded ? first : EXACT;
    for (Care care = first;; care++) {
        int32_t outcome = attempt(problem, care, y, weights, x, dual);
        bool failed =
            outcome == PFP_ILL_CONDITIONED || (care == ROUNDED && outcome == PFP_TOO_MANY_PIVOTS);
        if (!failed || care == CAREFUL)
            return outcome;
    }
}

void pfp_solve_many(const pfp_problem *problem, int64_t count, const double *y,
                    const double *weights, int64_t weights_step, double *x, double *dual,
                    int32_t *outcomes) {
    Matrix a = describe(problem);
    for (int64_t i = 0; i < count; i++)
        outcomes[i] =
            pfp_solve(problem, y + i * a.rows, weights ? weights + i * weights_step : NULL,
                      x + i * a.faces, dual ? dual + i * a.rows : NULL);
}

int32_t pfp_solve_counts(int32_t rows, int32_t columns, int32_t degree, const int32_t *indices,
                         const double *y, const double *weights, int32_t max_pivots, double *x) {
    uint32_t highest = 0;
    for (size_t i = 0; i < (size_t)columns * degree; i++)
        highest = (uint32_t)indices[i] > highest ? (uint32_t)indices[i] : highest;
    if (degree < 1 || highest >= (uint32_t)rows)
        return PFP_BAD_COLUMN;
    double *lengths = malloc((2 * (size_t)columns + 1) * sizeof *lengths);
    if (!lengths)
        return PFP_NO_MEMORY;
    double *ones = lengths + columns;
    for (int32_t j = 0; j < columns; j++) {
        lengths[j] = sqrt(degree);
        ones[j] = 1;
    }
    pfp_block block = {.rows = rows,
                       .columns = columns,
                       .degree = degree,
                       .values = ones,
                       .indices = indices,
                       .lengths = lengths,
                       .nonnegative = 1};
    pfp_problem problem = {.blocks = &block, .block_count = 1, .max_pivots = max_pivots};
    int32_t outcome = pfp_solve(&problem, y, weights, x, NULL);
    free(lengths);
    return outcome;
}
