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
    return GREATER(GREATER(low - other_high, other_low - high), 0);
}

/* Lowers the squared distance from each of up to LANES points to the nearest of a view's first
 * `blocks` blocks. Neighbours on a path share a small box, which few blocks come near. */
VECTORISED static void approach(const View *view, int blocks, const double (*points)[3], int count,
                                float squared[restrict LANES]) {
    float xyz[3][LANES], low[3], high[3], farthest = 0;
    for (int axis = 0; axis < 3; axis++) {
        low[axis] = INFINITY;
        high[axis] = -INFINITY;
        for (int i = 0; i < LANES; i++) {
            xyz[axis][i] = points[LESSER(i, count - 1)][axis] - view->position[axis];
            low[axis] = LESSER(xyz[axis][i], low[axis]);
            high[axis] = GREATER(xyz[axis][i], high[axis]);
        }
    }
    for (int i = 0; i < count; i++) farthest = GREATER(squared[i], farthest);

    for (const Block *block = view->block; block < view->block + blocks; block++) {
        float apart = 0;
        for (int axis = 0; axis < 3; axis++) {
            const float along = gap(low[axis], high[axis], block->low[axis], block->high[axis]);
            apart += along * along;
        }
        if (apart >= farthest) continue;
        for (int j = 0; j < BLOCK_POINTS; j++)
#pragma GCC unroll 1 /* Unrolled, it would not be vectorised. */
            for (int i = 0; i < LANES; i++) {
                const float x = xyz[0][i] - block->xyz[0][j], y = xyz[1][i] - block->xyz[1][j];
                const float z = xyz[2][i] - block->xyz[2][j];
                squared[i] = LESSER(x * x + y * y + z * z, squared[i]);
            }
    }
}

/* The distance from each of up to LANES points to the nearest obstacle, or `enough` if less. */
static void clearances(const Views *views, const double (*points)[3], int count, double enough,
                       double result[LANES]) {
    float squared[LANES];
    for (int i = 0; i < LANES; i++) squared[i] = enough * enough;
    for (int i = 0; i < views->count; i++) {
        const View *view = views->view[i];
        approach(view, i ? view->remembered : view->blocks, points, count, squared);
    }
    for (int i = 0; i < count; i++) result[i] = sqrt(squared[i]);
}

/* Whether the path can be flown as far as its stop, and for at least `lookahead`. If so, `room`
 * is its clearance up to the horizon, or the preferred clearance if that is less. */
bool judge(const Guard *guard, const Views *views, const Path *path, double lookahead, double *room,
           double horizon_point[3]) {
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
    clearances(views, samples.point, 1, guard->preferred_clearance + 2 * NEARER_M, found);
    const double at_start = found[0], nearer = at_start - NEARER_M;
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
