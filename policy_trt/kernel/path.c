/* Paths of quintic pieces. kernel.h reads states from them. */

#include "kernel.h"

enum { LOOK_SAMPLES = 11, BISECTIONS = 30 };

/* Sets the coefficients that lead from `start` to `end` in the piece's duration. */
void join(const State *start, const State *end, Piece *piece) {
    const double t = piece->duration, t2 = t * t, per_t = 1 / t, per_t3 = per_t * per_t * per_t;
    for (int axis = 0; axis < 3; axis++) {
        const double step = end->position[axis] - start->position[axis];
        const double v0 = start->velocity[axis] * t, a0 = start->acceleration[axis] * t2;
        const double v1 = end->velocity[axis] * t, a1 = end->acceleration[axis] * t2;
        double *c = piece->coefficients[axis];
        c[0] = start->position[axis];
        c[1] = start->velocity[axis];
        c[2] = start->acceleration[axis] / 2;
        c[3] = (10 * step - 6 * v0 - 4 * v1 - 1.5 * a0 + 0.5 * a1) * per_t3;
        c[4] = (-15 * step + 8 * v0 + 7 * v1 + 1.5 * a0 - a1) * per_t3 * per_t;
        c[5] = (6 * step - 3 * v0 - 3 * v1 - 0.5 * a0 + 0.5 * a1) * per_t3 * per_t * per_t;
    }
}

/* The new last piece, whose coefficients are still to be set. `path` starts with `pieces` at 0. */
Piece *add_piece(Path *path, double duration) {
    Piece *piece = path->piece + path->pieces;
    piece->begins = path->pieces++ ? path->duration : 0;
    piece->duration = duration;
    path->duration = piece->begins + duration;
    return piece;
}

/* When the vehicle gets to a time of the path, or comes to rest short of it. */
static double elapsed_at(const Path *path, double path_time) {
    if (path_time <= path->brake_after) return path_time;
    double early = path->brake_after, late = early + path->brake_time;
    if (path_time >= early + path->brake_time / 2) return late;
    for (int i = 0; i < BISECTIONS; i++) {
        const double middle = (early + late) / 2;
        *(progress_at(path, middle).time < path_time ? &early : &late) = middle;
    }
    return late;
}

/* The part of `within` that the braking vehicle spends on one piece. */
Span time_on_piece(const Path *path, int index, Span within) {
    if (index > 0) within.from = fmax(within.from, elapsed_at(path, path->piece[index].begins));
    if (index + 1 < path->pieces)
        within.to = fmin(within.to, elapsed_at(path, path->piece[index + 1].begins));
    return within;
}

/* From the start to where the path is first `far_enough` away, or else to its end. */
void offset_ahead(const Path *path, double far_enough, double offset[3]) {
    const State start = piece_state(path->piece, 0);
    State before = start, state = start;
    double share = 1;
    for (int i = 1; i <= LOOK_SAMPLES; i++) {
        before = state;
        state = unbraked_state(path, path->duration * i / LOOK_SAMPLES);
        const double reach = distance(state.position, start.position);
        if (!(reach >= far_enough)) continue;
        const double short_of = distance(before.position, start.position);
        share = (far_enough - short_of) / (reach - short_of + 1e-12);
        break;
    }
    for (int axis = 0; axis < 3; axis++)
        offset[axis] = (1 - share) * before.position[axis] + share * state.position[axis] -
                       start.position[axis];
}
