/* Quintic paths, and stopping on them by slowing their time. */

#include "kernel.h"

/* Sets the coefficients that lead from `start` to `end` in the path's duration. */
void join(const State *start, const State *end, Path *path) {
    const double t = path->duration, t2 = t * t, t3 = t2 * t;
    for (int axis = 0; axis < 3; axis++) {
        const double step = end->position[axis] - start->position[axis];
        const double v0 = start->velocity[axis] * t, a0 = start->acceleration[axis] * t2;
        const double v1 = end->velocity[axis] * t, a1 = end->acceleration[axis] * t2;
        double *c = path->coefficients[axis];
        c[0] = start->position[axis];
        c[1] = start->velocity[axis];
        c[2] = start->acceleration[axis] / 2;
        c[3] = (10 * step - 6 * v0 - 4 * v1 - 1.5 * a0 + 0.5 * a1) / t3;
        c[4] = (-15 * step + 8 * v0 + 7 * v1 + 1.5 * a0 - a1) / (t3 * t);
        c[5] = (6 * step - 3 * v0 - 3 * v1 - 0.5 * a0 + 0.5 * a1) / (t3 * t2);
    }
}

State unbraked_state(const Path *path, double t) {
    State state;
    for (int axis = 0; axis < 3; axis++) {
        const double *c = path->coefficients[axis];
        state.position[axis] = c[0] + t * (c[1] + t * (c[2] + t * (c[3] + t * (c[4] + t * c[5]))));
        state.velocity[axis] =
            c[1] + t * (2 * c[2] + t * (3 * c[3] + t * (4 * c[4] + t * 5 * c[5])));
        state.acceleration[axis] = 2 * c[2] + t * (6 * c[3] + t * (12 * c[4] + t * 20 * c[5]));
    }
    return state;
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
        LESSER(elapsed, path->brake_after + path->brake_time) - steepness * cubes / 6;
    const double rate = 1 - steepness * squares / 2, slope = -steepness * lines;

    State state = unbraked_state(path, LESSER(time, path->duration));
    for (int axis = 0; axis < 3; axis++) {
        state.acceleration[axis] *= rate * rate;
        state.acceleration[axis] += state.velocity[axis] * slope;
        state.velocity[axis] *= rate;
    }
    return state;
}
