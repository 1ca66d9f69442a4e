/* What the network is told of the flight, and where the camera should look. */

#include "kernel.h"

enum { LOOK_SAMPLES = 11 };

static double within(double value, double limit) { return GREATER(-limit, LESSER(limit, value)); }

static void shorten(const double vector[3], double longest, double result[3]) {
    const double excess = sqrt(dot(vector, vector)) / longest;
    for (int axis = 0; axis < 3; axis++)
        result[axis] = excess > 1 ? vector[axis] / excess : vector[axis];
}

/* The velocity, the acceleration and the offset of the goal, each brought inside what the network
 * was trained on. `facing` is the camera's heading. */
void familiar_situation(const TrainedRange *range, const State *start, const double goal[3],
                        double facing, double situation[3][3]) {
    shorten(start->velocity, range->speed, situation[0]);
    shorten(start->acceleration, range->acceleration, situation[1]);

    const double *from = start->position, length = LESSER(range->reach, distance(goal, from));
    /* Height first: a distant goal would otherwise hide a height error, and the vehicle drift. */
    const double rise = within(goal[2] - from[2], length * sin(range->half_height));
    const double level = sqrt(length * length - rise * rise);
    const double bearing = atan2(goal[1] - from[1], goal[0] - from[0]);
    const double turn = within(remainder(bearing - facing, 2 * M_PI), range->half_width);
    situation[2][0] = level * cos(facing + turn);
    situation[2][1] = level * sin(facing + turn);
    situation[2][2] = rise;
}

/* East and north, to the first sample of the path that is `far_enough` away, or else to its end. */
void level_offset_ahead(const Path *path, double far_enough, double offset[2]) {
    for (int i = 1; i <= LOOK_SAMPLES; i++) {
        const State state = unbraked_state(path, path->duration * i / LOOK_SAMPLES);
        for (int axis = 0; axis < 2; axis++)
            offset[axis] = state.position[axis] - path->coefficients[axis][0];
        if (offset[0] * offset[0] + offset[1] * offset[1] >= far_enough * far_enough) return;
    }
}
