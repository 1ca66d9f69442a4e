/* YOPO's grid of cells: into the network, and out of it. */

#include "kernel.h"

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

/* The network's state input, [channel][cell], from a velocity, an acceleration and the offset of
 * the goal. `rotation` maps the camera's frame to theirs. */
void state_input(const Scales *scales, const double rotation[3][3], const Cell *cell, int cells,
                 const double situation[3][3], float *input) {
    const double goal_distance = sqrt(dot(situation[2], situation[2]));
    const double units[3] = {scales->speed, scales->acceleration,
                             GREATER(scales->full_goal, goal_distance)};
    for (int vector = 0; vector < 3; vector++) {
        double camera[3] = {0};
        for (int from = 0; from < 3; from++)
            for (int to = 0; to < 3; to++)
                camera[to] += situation[vector][from] / units[vector] * rotation[from][to];
        for (int axis = 0; axis < 3; axis++)
            for (int i = 0; i < cells; i++) {
                const double (*frame)[3] = cell[i].camera_from_cell;
                *input++ = camera[0] * frame[0][axis] + camera[1] * frame[1][axis] +
                           camera[2] * frame[2][axis];
            }
    }
}

/* One cell's end state, with the position as an offset. `outputs` is [channel][cell]. */
State end_state(const Scales *scales, const double rotation[3][3], const Cell *cell,
                const float *outputs, int cells) {
    const double azimuth = cell->anchor[0] + outputs[0] * cell->half_steering[0];
    const double elevation = cell->anchor[1] + outputs[cells] * cell->half_steering[1];
    const double length = (1.0 + outputs[2 * cells]) * scales->reach / 2;
    const double level = length * cos(elevation);
    State camera = {{level * cos(azimuth), level * sin(azimuth), length * sin(elevation)}}, state;
    double velocity[3], acceleration[3];
    for (int axis = 0; axis < 3; axis++) {
        velocity[axis] = outputs[(3 + axis) * cells] * scales->speed;
        acceleration[axis] = outputs[(6 + axis) * cells] * scales->acceleration;
    }
    for (int axis = 0; axis < 3; axis++) {
        camera.velocity[axis] = dot(cell->camera_from_cell[axis], velocity);
        camera.acceleration[axis] = dot(cell->camera_from_cell[axis], acceleration);
    }
    for (int axis = 0; axis < 3; axis++) {
        state.position[axis] = dot(rotation[axis], camera.position);
        state.velocity[axis] = dot(rotation[axis], camera.velocity);
        state.acceleration[axis] = dot(rotation[axis], camera.acceleration);
    }
    return state;
}
