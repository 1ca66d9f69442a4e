/* Into the network's cells, and from its outputs to the one path that is flown. */

#include "kernel.h"

/* The network's state input, [channel][cell], from a velocity, an acceleration and the offset of
 * the goal. A goal nearer than the reach shrinks; any other has unit length. */
void state_input(const Decoding *decoding, const Cell *cell, int cells,
                 const double situation[3][3], float *input) {
    const double goal_distance = sqrt(dot(situation[2], situation[2]));
    const double scales[3] = {decoding->speed, decoding->acceleration,
                              GREATER(decoding->reach, goal_distance)};
    for (int vector = 0; vector < 3; vector++) {
        double camera[3] = {0};
        for (int from = 0; from < 3; from++)
            for (int to = 0; to < 3; to++)
                camera[to] +=
                    situation[vector][from] / scales[vector] * decoding->rotation[from][to];
        for (int axis = 0; axis < 3; axis++)
            for (int i = 0; i < cells; i++) {
                const double (*frame)[3] = cell[i].camera_from_cell;
                *input++ = camera[0] * frame[0][axis] + camera[1] * frame[1][axis] +
                           camera[2] * frame[2][axis];
            }
    }
}

/* One cell's end state, with the position as an offset. `outputs` is [channel][cell]. */
State end_state(const Decoding *decoding, const Cell *cell, const float *outputs, int cells) {
    const double azimuth = cell->anchor[0] + outputs[0] * cell->half_steering[0];
    const double elevation = cell->anchor[1] + outputs[cells] * cell->half_steering[1];
    const double length = (1.0 + outputs[2 * cells]) * decoding->reach / 2;
    const double level = length * cos(elevation);
    State camera = {{level * cos(azimuth), level * sin(azimuth), length * sin(elevation)}}, state;
    double velocity[3], acceleration[3];
    for (int axis = 0; axis < 3; axis++) {
        velocity[axis] = outputs[(3 + axis) * cells] * decoding->speed;
        acceleration[axis] = outputs[(6 + axis) * cells] * decoding->acceleration;
    }
    for (int axis = 0; axis < 3; axis++) {
        camera.velocity[axis] = dot(cell->camera_from_cell[axis], velocity);
        camera.acceleration[axis] = dot(cell->camera_from_cell[axis], acceleration);
    }
    for (int axis = 0; axis < 3; axis++) {
        state.position[axis] = dot(decoding->rotation[axis], camera.position);
        state.velocity[axis] = dot(decoding->rotation[axis], camera.velocity);
        state.acceleration[axis] = dot(decoding->rotation[axis], camera.acceleration);
    }
    return state;
}

/* The cell that ranks next after `last`, or first if that is -1. Ties go by index. */
static int next_in_rank(const Proposal *proposal, int last) {
    const float *scores = proposal->scores;
    int next = -1;
    for (int cell = 0; cell < proposal->cells; cell++) {
        const bool is_later = last < 0 || scores[cell] > scores[last] ||
                              (scores[cell] == scores[last] && cell > last);
        if (is_later && (next < 0 || scores[cell] < scores[next])) next = cell;
    }
    return next;
}

/* The best-scored path with room to spare, or else the clear one with the most room. Returns its
 * cell, or -1. `best` comes with the least duration and brake time. `guard` may be NULL. */
int best_clear(const Limits *limits, Guard *guard, const Proposal *proposal, const State *start,
               const Demand *demand, Path *best) {
    const Path least = *best;
    double most_room = -1;
    int best_cell = -1;
    for (int cell = next_in_rank(proposal, -1); cell >= 0; cell = next_in_rank(proposal, cell)) {
        State end = proposal->ends[cell];
        for (int axis = 0; axis < 3; axis++) end.position[axis] += start->position[axis];
        Path path = least;
        if (!fit(limits, start, end, &path)) continue;

        double room = most_room;
        State reached = unbraked_state(&path, path.duration);
        if (guard && !judge(guard, &path, demand->lookahead, &room, reached.position)) continue;
        if (distance(reached.position, demand->goal) < demand->within) {
            most_room = room;
            best_cell = cell;
            *best = path;
            if (!guard || room >= guard->preferred_clearance) break;
        }
    }
    return best_cell;
}
