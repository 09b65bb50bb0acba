/* Screening of far faces. Nearly all the work of a pivot would go on faces that c is nowhere near.
 * So the pursuit runs in legs, each among a few near faces. After a leg, one sweep over a coarse
 * sketch of A both checks that c crossed no other face and picks the next near ones. If c did
 * cross one, the leg is run again with it. Wrong guesses thus cost time, but never change the
 * answer. */
#pragma once
#include "pfp_pivot.h"
#include "pfp_sketch.h"

/* Tuned on Gaussian matrices. Speed is flat around these values. */
#define SWERVE 3   /* c may turn towards a face by this many random cosines, 1/√rows each */
#define TRUST 0.55 /* a leg ends once c is this share of its reach away from its course */

typedef struct {
    double *weights, *lengths; /* of every face */
    size_t wanted;             /* near faces in the first leg; 0 turns screening off */
    double *heights, *rates;   /* of every face, roughly */
    int32_t *urgency;          /* of every face: the top half of the double 1 / distance */
    int32_t threshold;         /* the least urgency of a near face */
    int8_t *scratch;
    bool backwards;        /* the direction of the last sweep */
    State start;           /* of this leg */
    double *course, reach; /* the leg's first heading, and how far along it is clear */
} Screen;

#define DOUBTFUL 0x7FE00000 /* the urgency of a face that the sketch cannot show to be clear */

/* The urgency that about `wanted` faces reach. The search gallops from a guess, then bisects. */
INLINE int32_t find_threshold(const int32_t *urgency, size_t count, size_t wanted, int64_t guess) {
    int64_t low = 1, high = DOUBTFUL;
    for (int64_t stride = 1 << 18; high - low > 1; stride = stride < high ? 2 * stride : high) {
        int32_t middle = guess > low && guess < high ? guess : (low + high) / 2;
        uint32_t above = 0;
        for (size_t j = 0; j < count; j++)
            above += urgency[j] >= middle;
        if (above < wanted - wanted / 8)
            high = middle, guess = high - stride;
        else if (above > wanted + wanted / 8)
            low = middle, guess = low + stride;
        else
            return middle;
    }
    return low;
}

/* Lists the faces that reach the threshold. They are few, so it skips the others 32 at a time. */
INLINE size_t find_urgent(int32_t *urgency, size_t count, int32_t threshold, int32_t *faces) {
    size_t found = 0;
    memset(urgency + count, 0, 32 * sizeof *urgency);
    for (size_t first = 0; first < count; first += 32) {
        uint32_t mask = 0;
#pragma GCC unroll 1
        for (uint32_t j = 0; j < 32; j++)
            mask |= (uint32_t)(urgency[first + j] >= threshold) << j;
        for (; mask; mask &= mask - 1)
            faces[found++] = first + __builtin_ctz(mask);
    }
    return found;
}

/* Replaces the near faces by the doubtful ones, and those that c would meet soonest if it kept its
 * heading but also swerved towards each. Returns how far c can go before it meets any other. */
DISPATCHED static double survey(Pursuit *p, Screen *s, size_t wanted) {
    State *now = &p->now;
    size_t count = p->a.faces;
    s->backwards = !s->backwards;
    double doubt = sweep(&p->a, now->c, p->heading, s->backwards, s->scratch, s->heights, s->rates);
    /* Only the last survey has to be a proof. The others count on errors mostly cancelling. */
    if (wanted)
        doubt *= smaller(1, 3 / sqrt(p->a.rows));
    double speed = sqrt(dot(p->heading, p->heading, p->a.size)) + 1e-100;
    double swerve = SWERVE * speed / sqrt(p->a.rows), mirror = p->is_signed ? -1 : 0;
    const double *heights = s->heights, *rates = s->rates;
    const double *weights = s->weights, *lengths = s->lengths;
    int32_t *restrict urgency = s->urgency;
    for (size_t j = 0; j < count; j++) {
        double sign = (heights[j] < 0 || (heights[j] == 0 && rates[j] < 0)) && mirror ? -1 : 1;
        double slack = weights[j] - sign * heights[j] - doubt * lengths[j];
        double score = (larger(sign * rates[j], 0) + swerve * lengths[j]) / (slack * speed);
        int64_t bits;
        memcpy(&bits, &score, sizeof bits);
        urgency[j] = slack > 0 ? bits >> 32 : DOUBTFUL;
    }
    for (size_t i = 0; i < now->active.count; i++)
        urgency[now->active.faces[i]] = 0;
    if (wanted)
        s->threshold =
            find_threshold(urgency, count, wanted, s->threshold ? s->threshold : *urgency);
    int32_t threshold = wanted ? s->threshold : DOUBTFUL, *faces = now->near.faces;
    size_t found = now->near.count = find_urgent(urgency, count, threshold, faces);
    for (size_t j = 0; j < found; j++)
        now->near.weights[j] = weights[faces[j]], now->near.lengths[j] = lengths[faces[j]];
    if (now->pivots)
        correlate(&p->a, faces, found, now->c, now->near.heights);
    else
        memset(now->near.heights, 0, padded(found) * sizeof *heights);

    int64_t bits = (int64_t)threshold << 32;
    double score;
    memcpy(&score, &bits, sizeof score);
    return threshold > 1 ? 1 / score : INFINITY;
}

static void copy_faces(Faces *to, const Faces *from) {
    size_t count = to->count = from->count;
    memcpy(to->faces, from->faces, count * sizeof *to->faces);
    memcpy(to->weights, from->weights, count * sizeof *to->weights);
    memcpy(to->lengths, from->lengths, count * sizeof *to->lengths);
    memcpy(to->heights, from->heights, count * sizeof *to->heights);
}

static bool copy_state(State *to, const State *from, size_t size) {
    if (!reserve_factor(to, from->active.count + 1))
        return false;
    copy_faces(&to->active, &from->active);
    copy_faces(&to->near, &from->near);
    memcpy(to->t, from->t, factor_size(from->active.count) * sizeof *to->t);
    memcpy(to->fit, from->fit, from->active.count * sizeof *to->fit);
    memcpy(to->c, from->c, size * sizeof *to->c);
    memcpy(to->r, from->r, size * sizeof *to->r);
    to->left = from->left, to->cleaned = from->cleaned;
    to->settling = from->settling, to->pivots = from->pivots;
    return true;
}

static bool begin_leg(const Pursuit *p, Screen *s, double reach) {
    double speed = sqrt(dot(p->heading, p->heading, p->a.size));
    memset(s->course, 0, p->a.size * sizeof *s->course);
    add_scaled(s->course, speed > 0 ? 1 / speed : 0, p->heading, p->a.size);
    s->reach = reach;
    return copy_state(&s->start, &p->now, p->a.size);
}

/* Whether this step would take c so far from the surveyed course that far faces are at risk. */
INLINE bool strays(const Pursuit *p, const Screen *s, double step) {
    double along = 0, whole = 0;
    for (size_t i = 0; i < p->a.size; i++) {
        double moved = p->now.c[i] + step * p->heading[i] - s->start.c[i];
        along += moved * s->course[i];
        whole += moved * moved;
    }
    double nearest = smaller(larger(along, 0), s->reach), allowed = TRUST * s->reach;
    return whole - nearest * (2 * along - nearest) > allowed * allowed;
}

/* After a survey: if c has crossed faces that the leg left out, adds them to the leg's start. */
static bool recall_crossed(const Pursuit *p, Screen *s) {
    const Faces *near = &p->now.near;
    Faces *before = &s->start.near;
    double c_length = sqrt(dot(p->now.c, p->now.c, p->a.size));
    size_t known = before->count;
    for (size_t j = 0; j < near->count; j++) {
        double height = p->is_signed ? fabs(near->heights[j]) : near->heights[j];
        if (height - near->weights[j] <= (p->a.floats ? 1e-6 : 1e-12) * near->lengths[j] * c_length)
            continue;
        bool watched = false;
        for (size_t i = 0; i < known; i++)
            watched |= before->faces[i] == near->faces[j];
        for (size_t i = 0; i < s->start.active.count; i++)
            watched |= s->start.active.faces[i] == near->faces[j];
        if (!watched)
            append_face(before, near->faces[j], near->weights[j], near->lengths[j], 0);
    }
    correlate(&p->a, before->faces + known, before->count - known, s->start.c,
              before->heights + known);
    return before->count > known;
}
