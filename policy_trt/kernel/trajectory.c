/* Quintic paths. kernel.h reads states from them. */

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
