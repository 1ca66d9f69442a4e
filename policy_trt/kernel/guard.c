/* The clearance guard: whether a path may be flown, given what the camera has seen. */

#include "kernel.h"

enum { SAMPLES = 48, LANES = 8, BOXES_AT_ONCE = 64 };
/* A distance must be this much less than the start's to count as coming nearer. */
static const double NEARER_M = 1e-3;
static const double WIDEST_GAP_M = 0.45;

typedef struct {
    double point[SAMPLES][3], reach[SAMPLES]; /* how far each point is from the first */
    int committed;  /* how many lie before the stop or within the lookahead */
    int considered; /* those, and the rest within the horizon */
    double farthest, widest_gap;
} Samples;

/* Samples the path's first `span` seconds. */
VECTORISED static void sample_span(const Path *restrict path, double span, double lookahead,
                                   Samples *restrict samples) {
    const double step = span / (SAMPLES - 1);
    const State start = piece_state(path->piece, 0);
    for (const Piece *piece = path->piece; piece < path->piece + path->pieces; piece++)
        for (int i = piece->begins > 0 ? fmin(ceil(piece->begins / step), SAMPLES) : 0; i < SAMPLES;
             i++) {
            const State state = piece_state(piece, i * step);
            for (int axis = 0; axis < 3; axis++) samples->point[i][axis] = state.position[axis];
            samples->reach[i] = distance(state.position, start.position);
        }
    const double stop = LESSER(path->brake_after + path->brake_time / 2, path->duration);
    samples->committed = samples->considered = 0;
    samples->farthest = samples->widest_gap = 0;
    for (int i = 0; i < SAMPLES; i++) {
        samples->farthest = GREATER(samples->farthest, samples->reach[i]);
        const bool committed = i * step < stop + step || samples->farthest <= lookahead;
        if (!committed && !(samples->farthest <= HORIZON_M)) return;
        samples->committed += committed;
        samples->considered++;
        const double gap = distance(samples->point[i], samples->point[i ? i - 1 : 0]);
        samples->widest_gap = GREATER(gap, samples->widest_gap);
    }
}

/* A long path would spend most samples beyond the horizon, and could step over a thin obstacle
 * with the rest. Its near part is then sampled again. */
static void sample_path(const Path *path, double lookahead, Samples *samples) {
    double span = path->duration;
    sample_span(path, span, lookahead, samples);
    while (samples->widest_gap > WIDEST_GAP_M && samples->considered < SAMPLES - 1) {
        span *= samples->considered / (SAMPLES - 1.0);
        sample_span(path, span, lookahead, samples);
    }
}

static inline float gap(float low, float high, float other_low, float other_high) {
    const float apart = GREATER(low - other_high, other_low - high);
    return GREATER(apart, 0);
}

/* Neighbours on a path. They share a small box, which few blocks come near. */
typedef struct {
    float low[3], high[3], xyz[3][LANES];
} Stretch;

static inline Stretch stretch_of(const double (*points)[3], int count) {
    Stretch stretch = {0};
    for (int axis = 0; axis < 3; axis++)
        for (int i = 0; i < count; i++) {
            const float offset = stretch.xyz[axis][i] = points[i][axis] - points[0][axis];
            stretch.low[axis] = LESSER(offset, stretch.low[axis]);
            stretch.high[axis] = GREATER(offset, stretch.high[axis]);
        }
    return stretch;
}

/* The squared distances from the stretch's box to those of `count` blocks from `first` on. Returns
 * whether any is under `least`. */
static inline bool box_distances(const Stretch *stretch, const float shift[3], const View *view,
                                 int first, int count, float least, float *restrict squared) {
    int any = 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        float total = 0;
        for (int axis = 0; axis < 3; axis++) {
            const float apart =
                gap(stretch->low[axis] + shift[axis], stretch->high[axis] + shift[axis],
                    view->low[axis][first + i], view->high[axis][first + i]);
            total += apart * apart;
        }
        squared[i] = total;
        any |= total < least;
    }
    return any;
}

/* Whether any one point of the stretch is within that squared distance of a block's box. */
static inline bool comes_near(const Stretch *stretch, const float shift[3], const View *view,
                              int block, float squared) {
    int near = 0;
#pragma GCC unroll 1 /* Unrolled, it would not be vectorised. */
    for (int i = 0; i < LANES; i++) {
        float total = 0;
        for (int axis = 0; axis < 3; axis++) {
            const float at = stretch->xyz[axis][i] + shift[axis];
            const float apart = gap(at, at, view->low[axis][block], view->high[axis][block]);
            total += apart * apart;
        }
        near |= total < squared;
    }
    return near;
}

/* The least squared distance between them. `shift` takes the stretch into the block's frame. */
static inline float squared_between(const Stretch *stretch, const float shift[3],
                                    const Block *block) {
    /* Positive floats sort as their bits do, and the least of integers vectorises. */
    union {
        float squared;
        int32_t bits;
    } least = {INFINITY};
#pragma GCC unroll 1 /* Unrolled, it would not be vectorised. */
    for (int i = 0; i < LANES; i++) {
        const float x = stretch->xyz[0][i] + shift[0], y = stretch->xyz[1][i] + shift[1];
        const float z = stretch->xyz[2][i] + shift[2];
        __typeof__(least) own = {INFINITY};
#pragma GCC unroll 16
        for (int j = 0; j < BLOCK_POINTS; j++) {
            const float dx = x - block->xyz[0][j], dy = y - block->xyz[1][j];
            const float dz = z - block->xyz[2][j];
            own.squared = LESSER(dx * dx + dy * dy + dz * dz, own.squared);
        }
        least.bits = LESSER(own.bits, least.bits);
    }
    return least.squared;
}

/* The least distance from any of the points to an obstacle, or `enough` if that is less. Once it
 * is known to be under `too_near`, the search is given up. */
VECTORISED static double clearance(const Views *views, const double (*points)[3], int count,
                                   double enough, double too_near) {
    const float unbeaten = enough * enough, give_up = too_near * fabs(too_near);
    float least = unbeaten;
    /* The far end first: that is where a path usually fails. */
    for (int end = count; end > 0; end -= LANES) {
        const int first = GREATER(end - LANES, 0);
        const Stretch stretch = stretch_of(points + first, end - first);
        for (int i = 0; i < views->count; i++) {
            const View *view = views->view[i];
            float shift[3], boxes[BOXES_AT_ONCE];
            for (int axis = 0; axis < 3; axis++)
                shift[axis] = points[first][axis] - view->position[axis];
            const int blocks = i ? view->remembered : view->blocks;
            for (int from = 0; from < blocks; from += BOXES_AT_ONCE) {
                const int batch = LESSER(blocks - from, BOXES_AT_ONCE);
                if (!box_distances(&stretch, shift, view, from, batch, least, boxes)) continue;
                for (int j = 0; j < batch; j++) {
                    if (boxes[j] >= least || !comes_near(&stretch, shift, view, from + j, least))
                        continue;
                    const float squared = squared_between(&stretch, shift, view->block + from + j);
                    least = LESSER(squared, least);
                    if (least < give_up) return sqrt(least);
                }
            }
        }
    }
    return least < unbeaten ? sqrt(least) : enough;
}

static bool is_seen(const Guard *guard, const Samples *samples) {
    for (int i = 0; i < samples->committed; i++) {
        const bool too_near_to_see = samples->reach[i] <= guard->blind_radius;
        if (!too_near_to_see && !seen_empty(&guard->views, samples->point[i])) return false;
    }
    return true;
}

/* Whether the path can be flown as far as its stop, and for at least `lookahead`, with more than
 * `room`. If so, `room` becomes its clearance up to the horizon, at most the preferred one. */
bool judge(Guard *guard, const Path *path, double lookahead, double *room,
           double horizon_point[3]) {
    Samples samples;
    sample_path(path, lookahead, &samples);
    /* Before a wall the network offers ever shorter paths, which lead nowhere. */
    const bool leads_on =
        lookahead == INFINITY || samples.farthest >= LESSER(lookahead, 2 * MIN_LOOKAHEAD_M);
    if (!samples.committed || !leads_on || !is_seen(guard, &samples)) return false;

    /* What is already beside the vehicle is the same for every path. From inside the margin, a
     * path may leave, but may come no nearer. */
    const Views *views = &guard->views;
    const double preferred = guard->preferred_clearance;
    if (guard->clearance_at_start < 0)
        guard->clearance_at_start = clearance(views, samples.point, 1, preferred + NEARER_M, 0);
    const double nearer = GREATER(LESSER(guard->clearance_at_start - NEARER_M, preferred), 0);

    const int committed = samples.committed, beyond = samples.considered - committed;
    const double needed = LESSER(GREATER(guard->radius, *room), nearer);
    double least = clearance(views, samples.point, committed, nearer, needed);
    if (!(least >= needed)) return false;
    least = clearance(views, samples.point + committed, beyond, least, LESSER(*room, least));
    const double own_room = least < nearer ? least : preferred;
    if (!(own_room > *room)) return false;

    *room = own_room;
    for (int axis = 0; axis < 3; axis++)
        horizon_point[axis] = samples.point[samples.considered - 1][axis];
    return true;
}
