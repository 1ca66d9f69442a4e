/* Quintic paths, and stopping on them by slowing their time. */

#include "kernel.h"

/* Sets the coefficients that lead from `start` to `end` in the path's duration. */
void join(const State *start, const State *end, Path *path) {
    const double t = path->duration, t2 = t * t, per_t = 1 / t, per_t3 = per_t * per_t * per_t;
    for (int axis = 0; axis < 3; axis++) {
        const double step = end->position[axis] - start->position[axis];
        const double v0 = start->velocity[axis] * t, a0 = start->acceleration[axis] * t2;
        const double v1 = end->velocity[axis] * t, a1 = end->acceleration[axis] * t2;
        double *c = path->coefficients[axis];
        c[0] = start->position[axis];
        c[1] = start->velocity[axis];
        c[2] = start->acceleration[axis] / 2;
        c[3] = (10 * step - 6 * v0 - 4 * v1 - 1.5 * a0 + 0.5 * a1) * per_t3;
        c[4] = (-15 * step + 8 * v0 + 7 * v1 + 1.5 * a0 - a1) * per_t3 * per_t;
        c[5] = (6 * step - 3 * v0 - 3 * v1 - 0.5 * a0 + 0.5 * a1) * per_t3 * per_t * per_t;
    }
}

/* While braking, the rate of path time falls from 1 to 0. Its slope is a trapezoid, which is a
 * sum of ramps. A brake lasts at least two ramps. */
State flown_state(const Path *path, double elapsed) {
    const double since = LESSER(elapsed - path->brake_after, path->brake_time);
    const double corners[3] = {0, BRAKE_RAMP_S, path->brake_time - BRAKE_RAMP_S};
    double lines = 0, squares = 0, cubes = 0;
    for (int i = 0; i < 3; i++) {
        const double past = GREATER(since - corners[i], 0), line = i ? -past : past;
        lines += line;
        squares += line * past;
        cubes += line * past * past;
    }
    const double steepness = 1 / (BRAKE_RAMP_S * corners[2]);
    const double time =
        LESSER(elapsed, path->brake_after + path->brake_time) - steepness * cubes * (1.0 / 6);
    const double rate = 1 - steepness * squares / 2, slope = -steepness * lines;

    State state = unbraked_state(path, LESSER(time, path->duration));
    for (int axis = 0; axis < 3; axis++) {
        state.acceleration[axis] *= rate * rate;
        state.acceleration[axis] += state.velocity[axis] * slope;
        state.velocity[axis] *= rate;
    }
    return state;
}
