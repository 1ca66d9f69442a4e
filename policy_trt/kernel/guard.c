/* The clearance guard: whether a path may be flown, given what the camera has seen. */

#include "kernel.h"

enum { SAMPLES = 48, LANES = 8 };
/* A distance must be this much less than the start's to count as coming nearer. */
static const double NEARER_M = 1e-3;

typedef struct {
    double point[SAMPLES][3];
    int committed;  /* how many lie before the stop or within the lookahead */
    int considered; /* those, and the rest within the horizon */
    double farthest;
} Samples;

static void sample_path(const Guard *guard, const Path *path, double lookahead, Samples *samples) {
    const double step = path->duration / (SAMPLES - 1);
    const double stop = guard->reaction_time + path->brake_time / 2;
    samples->committed = samples->considered = 0;
    samples->farthest = 0;
    for (int i = 0; i < SAMPLES; i++) {
        const State state = unbraked_state(path, i * step);
        for (int axis = 0; axis < 3; axis++) samples->point[i][axis] = state.position[axis];
        const double reach = distance(samples->point[i], samples->point[0]);
        samples->farthest = GREATER(samples->farthest, reach);
        const bool committed = i * step < stop + step || samples->farthest <= lookahead;
        if (!committed && !(samples->farthest <= HORIZON_M)) return;
        samples->committed += committed;
        samples->considered++;
    }
}

static inline float gap(float low, float high, float other_low, float other_high) {
    const float apart = GREATER(low - other_high, other_low - high);
    return (apart + fabsf(apart)) / 2; /* not below zero, without a branch */
}

/* Neighbours on a path. They share a small box, which few blocks come near. */
typedef struct {
    float low[3], high[3], xyz[3][LANES];
} Stretch;

/* Lowers the squared distance from each point to the nearest in `count` blocks. `shift` takes the
 * points into the blocks' frame. */
static inline void approach(const Stretch *stretch, const float shift[3], const Block *blocks,
                            int count, float enough_squared, float squared[restrict LANES]) {
    float low[3], high[3];
    for (int axis = 0; axis < 3; axis++) {
        low[axis] = stretch->low[axis] + shift[axis];
        high[axis] = stretch->high[axis] + shift[axis];
    }
    for (const Block *block = blocks; block < blocks + count; block++) {
        float apart = 0;
        for (int axis = 0; axis < 3; axis++) {
            const float along = gap(low[axis], high[axis], block->low[axis], block->high[axis]);
            apart += along * along;
        }
        if (apart >= enough_squared) continue;
#pragma GCC unroll 1 /* Unrolled, it would not be vectorised. */
        for (int i = 0; i < LANES; i++) {
            const float x = stretch->xyz[0][i] + shift[0], y = stretch->xyz[1][i] + shift[1];
            const float z = stretch->xyz[2][i] + shift[2];
            float least = squared[i];
#pragma GCC unroll 16
            for (int j = 0; j < BLOCK_POINTS; j++) {
                const float dx = x - block->xyz[0][j], dy = y - block->xyz[1][j];
                const float dz = z - block->xyz[2][j];
                least = LESSER(dx * dx + dy * dy + dz * dz, least);
            }
            squared[i] = least;
        }
    }
}

/* The distance from each of up to LANES points to the nearest obstacle, or `enough` if less. */
VECTORISED static void clearances(const Views *views, const double (*points)[3], int count,
                                  double enough, double result[LANES]) {
    Stretch stretch = {0};
    for (int axis = 0; axis < 3; axis++)
        for (int i = 0; i < count; i++) {
            const float offset = stretch.xyz[axis][i] = points[i][axis] - points[0][axis];
            stretch.low[axis] = LESSER(offset, stretch.low[axis]);
            stretch.high[axis] = GREATER(offset, stretch.high[axis]);
        }
    float squared[LANES];
    for (int i = 0; i < LANES; i++) squared[i] = enough * enough;
    for (int i = 0; i < views->count; i++) {
        const View *view = views->view[i];
        float shift[3];
        for (int axis = 0; axis < 3; axis++) shift[axis] = points[0][axis] - view->position[axis];
        const int blocks = i ? view->remembered : view->blocks;
        approach(&stretch, shift, view->block, blocks, enough * enough, squared);
    }
    for (int i = 0; i < count; i++) result[i] = sqrt(squared[i]);
}

/* Whether the path can be flown as far as its stop, and for at least `lookahead`. If so, `room`
 * is its clearance up to the horizon, or the preferred clearance if that is less. */
bool judge(Guard *guard, const Path *path, double lookahead, double *room,
           double horizon_point[3]) {
    const Views *views = &guard->views;
    Samples samples;
    sample_path(guard, path, lookahead, &samples);
    if (!samples.committed) return false;
    /* Before a wall the network offers ever shorter paths, which lead nowhere. */
    if (lookahead < INFINITY && !(samples.farthest >= LESSER(lookahead, 2 * MIN_LOOKAHEAD_M)))
        return false;
    for (int i = 0; i < samples.committed; i++) {
        const bool too_near_to_see =
            distance(samples.point[i], samples.point[0]) <= guard->blind_radius;
        if (!too_near_to_see && !seen_empty(views, samples.point[i])) return false;
    }

    /* What is already beside the vehicle is the same for every path. From inside the margin, a
     * path may leave, but may come no nearer. */
    double found[LANES];
    if (guard->clearance_at_start < 0) {
        clearances(views, samples.point, 1, guard->preferred_clearance + 2 * NEARER_M, found);
        guard->clearance_at_start = found[0];
    }
    const double at_start = guard->clearance_at_start, nearer = at_start - NEARER_M;
    *room = guard->preferred_clearance;
    for (int first = 1; first < samples.considered; first += LANES) {
        const int count = LESSER(samples.considered - first, LANES);
        clearances(views, samples.point + first, count, at_start, found);
        for (int i = 0; i < count; i++) {
            if (found[i] >= nearer) continue;
            if (first + i < samples.committed && !(found[i] >= guard->radius)) return false;
            *room = LESSER(found[i], *room);
        }
    }
    for (int axis = 0; axis < 3; axis++)
        horizon_point[axis] = samples.point[samples.considered - 1][axis];
    return true;
}
