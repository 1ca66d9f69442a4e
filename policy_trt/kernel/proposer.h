/* The seam between a policy and the flight, as in policy/proposal.py. */
#pragma once

#include "kernel.h"

/* Rates are measured over this long, which is several odometry messages at any usual rate. */
#define RATE_SPAN_S 0.05

/* As Situation in policy/proposal.py. Its memory is kept apart. */
typedef struct {
    State start;
    double goal[3], world_from_camera[3][3], earlier_world_from_camera[3][3];
    double body_from_camera[3][3], radius, speed, max_acceleration, max_jerk;
} Situation;

/* Its arrays have room for a Proposer's candidates, and are laid out as in Python's Proposal. */
typedef struct {
    State *knots;
    double *durations, *costs;
    int *order, accepted;
    double yaw_rate; /* NaN for none */
} Proposal;

/* Each kind of policy begins its own struct with this. */
typedef struct Proposer Proposer;
struct Proposer {
    /* The last `memory_size` outputs come back as the end of the next state. */
    int state_size, output_size, memory_size, candidates, pieces;
    int observed_size; /* So much of the state, just before the memory, is read from the map. */
    /* Writes all of the state but those two. */
    void (*encode)(const Proposer *, const Situation *, float *state);
    void (*decode)(const Proposer *, const Situation *, const float *outputs, Proposal *);
};

static inline double heading(const double rotation[3][3]) {
    return atan2(rotation[1][0], rotation[0][0]);
}

static inline void shorten(const double vector[3], double longest, double result[3]) {
    const double excess = sqrt(dot(vector, vector)) / longest;
    for (int axis = 0; axis < 3; axis++)
        result[axis] = excess > 1 ? vector[axis] / excess : vector[axis];
}

/* Adds a candidate to the `count` that are ranked at `order`, after all that cost no more. */
static inline void rank_by_cost(int *order, int count, const double *costs, int candidate) {
    for (; count && costs[order[count - 1]] > costs[candidate]; count--)
        order[count] = order[count - 1];
    order[count] = candidate;
}

/* lattice.c, for YOPO */

/* Generation 3 lays out a cell's outputs so. No piece of its paths is shorter than this. */
enum { END_STATE = 3, DURATIONS = 12, SCORE = 14, CORRIDOR = 15 };
#define SHORTEST_PIECE_S 0.1

typedef struct {
    double anchor[2], half_steering[2], camera_from_cell[3][3];
} Cell;

/* As _LatticeNumbers in policy/yopo/lattice.py. */
typedef struct {
    Proposer proposer;
    double reach, full_goal, training_speed, training_acceleration, half_view[2], least_eligible;
    int corridor_samples, as_upstream;
    Cell cell[];
} Lattice;

void begin_lattice(Lattice *lattice, int cells);

/* rollout.c, for custom policies */

enum { QUANTITIES = 17, COMMANDS = 12, MAX_WAYPOINTS = 256, WAYPOINT_PIECES = 4 };

/* As _Contract in policy/custom/proposer.py. */
typedef struct {
    Proposer proposer;
    int command, paths, waypoints, costs_at, yaw_rate_at;
    double waypoint_period;
    int quantities, quantity[QUANTITIES];
    /* For each piece, a weight for each waypoint and then one for the start's acceleration. */
    double fit[WAYPOINT_PIECES * (MAX_WAYPOINTS + 1)];
} Contract;

void begin_contract(Contract *contract, int observed_size, int memory_size, int output_size);
