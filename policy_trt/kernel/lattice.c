/* YOPO's grid of cells: into the network, and out of it. Its tensors are [channel][cell]. */

#include "proposer.h"

/* Training draws velocities and accelerations up to this multiple of their scales. */
static const double TRAINED_RANGE = 1.2;

static double within(double value, double limit) { return GREATER(-limit, LESSER(limit, value)); }

static double acceleration_scale(const Lattice *lattice, double speed) {
    const double ratio = speed / lattice->training_speed;
    return lattice->training_acceleration * ratio * ratio;
}

/* Brings the velocity, the acceleration and the goal's offset inside the range of training. */
static void make_familiar(const Lattice *lattice, const Situation *situation, double told[3][3]) {
    shorten(told[0], TRAINED_RANGE * situation->speed, told[0]);
    shorten(told[1], TRAINED_RANGE * acceleration_scale(lattice, situation->speed), told[1]);

    double *goal = told[2];
    const double length = LESSER(lattice->reach, sqrt(dot(goal, goal)));
    /* Height first: a distant goal would otherwise hide a height error, and the vehicle drift. */
    const double rise = within(goal[2], length * sin(lattice->half_view[1]));
    const double level = sqrt(length * length - rise * rise);
    const double facing = heading(situation->world_from_camera), bearing = atan2(goal[1], goal[0]);
    const double turn = within(remainder(bearing - facing, 2 * M_PI), lattice->half_view[0]);
    goal[0] = level * cos(facing + turn), goal[1] = level * sin(facing + turn), goal[2] = rise;
}

/* In generation 3 a far goal keeps its height, and only its level part is shortened. */
static void shorten_on_the_level(double goal[3], double reach) {
    goal[2] = within(goal[2], reach);
    const double room = sqrt(reach * reach - goal[2] * goal[2]);
    const double share = fmin(room / (hypot(goal[0], goal[1]) + 1e-9), 1);
    goal[0] *= share, goal[1] *= share;
}

static void encode(const Proposer *proposer, const Situation *situation, float *state) {
    const Lattice *lattice = (const Lattice *)proposer;
    double told[3][3];
    for (int axis = 0; axis < 3; axis++) {
        told[0][axis] = situation->start.velocity[axis];
        told[1][axis] = situation->start.acceleration[axis];
        told[2][axis] = situation->goal[axis] - situation->start.position[axis];
    }
    if (!lattice->as_upstream) make_familiar(lattice, situation, told);
    if (lattice->corridor_samples) shorten_on_the_level(told[2], lattice->reach);

    const double units[3] = {situation->speed, acceleration_scale(lattice, situation->speed),
                             fmax(lattice->full_goal, sqrt(dot(told[2], told[2])))};
    for (int vector = 0; vector < 3; vector++) {
        double camera[3] = {0};
        for (int from = 0; from < 3; from++)
            for (int to = 0; to < 3; to++)
                camera[to] +=
                    told[vector][from] / units[vector] * situation->world_from_camera[from][to];
        for (int axis = 0; axis < 3; axis++)
            for (int i = 0; i < proposer->candidates; i++) {
                const double (*frame)[3] = lattice->cell[i].camera_from_cell;
                *state++ = camera[0] * frame[0][axis] + camera[1] * frame[1][axis] +
                           camera[2] * frame[2][axis];
            }
    }
}

/* From nine channels of one cell. The position is an offset from the start. */
static State end_state(const Lattice *lattice, const Situation *situation, const Cell *cell,
                       const float *outputs) {
    const int cells = lattice->proposer.candidates;
    const double azimuth = cell->anchor[0] + outputs[0] * cell->half_steering[0];
    const double elevation = cell->anchor[1] + outputs[cells] * cell->half_steering[1];
    const double length = (1.0 + outputs[2 * cells]) * lattice->reach / 2;
    const double level = length * cos(elevation);
    const double push = acceleration_scale(lattice, situation->speed);
    State camera = {{level * cos(azimuth), level * sin(azimuth), length * sin(elevation)}}, state;
    double velocity[3], acceleration[3];
    for (int axis = 0; axis < 3; axis++) {
        velocity[axis] = outputs[(3 + axis) * cells] * situation->speed;
        acceleration[axis] = outputs[(6 + axis) * cells] * push;
    }
    for (int axis = 0; axis < 3; axis++) {
        camera.velocity[axis] = dot(cell->camera_from_cell[axis], velocity);
        camera.acceleration[axis] = dot(cell->camera_from_cell[axis], acceleration);
    }
    for (int axis = 0; axis < 3; axis++) {
        const double *row = situation->world_from_camera[axis];
        state.position[axis] = dot(row, camera.position);
        state.velocity[axis] = dot(row, camera.velocity);
        state.acceleration[axis] = dot(row, camera.acceleration);
    }
    return state;
}

/* Generations 1 and 2: one piece for each cell, and its cost. */
static void decode_end_states(const Proposer *proposer, const Situation *situation,
                              const float *outputs, Proposal *proposal) {
    const Lattice *lattice = (const Lattice *)proposer;
    const int cells = proposer->candidates;
    for (int i = 0; i < cells; i++) {
        proposal->knots[i] = end_state(lattice, situation, lattice->cell + i, outputs + i);
        proposal->durations[i] = lattice->reach / situation->speed;
        proposal->costs[i] = outputs[9 * cells + i];
        rank_by_cost(proposal->order, i, proposal->costs, i);
    }
    proposal->accepted = cells, proposal->yaw_rate = NAN;
}

/* Sets the waypoint's velocity and acceleration for the least squared jerk. Jerk and snap are then
 * continuous there, which gives two linear equations for each axis. */
static void smooth_the_joint(const State *start, const double durations[2], State knots[2]) {
    const double a = 1 / durations[0], a2 = a * a, a3 = a2 * a;
    const double b = 1 / durations[1], b2 = b * b, b3 = b2 * b;
    const double left[2][2] = {{12 * (b2 - a2), 3 * (a + b)}, {16 * (a3 + b3), 3 * (b2 - a2)}};
    const double determinant = left[0][0] * left[1][1] - left[0][1] * left[1][0];
    for (int axis = 0; axis < 3; axis++) {
        const double first = knots[0].position[axis], second = knots[1].position[axis] - first;
        const double v0 = start->velocity[axis], a0 = start->acceleration[axis];
        const double v1 = knots[1].velocity[axis], a1 = knots[1].acceleration[axis];
        const double jerk =
            8 * a2 * v0 + a * a0 - 20 * a3 * first + 20 * b3 * second - 8 * b2 * v1 + b * a1;
        const double snap = -14 * a3 * v0 - 2 * a2 * a0 + 30 * a3 * a * first +
                            30 * b3 * b * second - 14 * b3 * v1 + 2 * b2 * a1;
        knots[0].velocity[axis] = (jerk * left[1][1] - left[0][1] * snap) / determinant;
        knots[0].acceleration[axis] = (left[0][0] * snap - jerk * left[1][0]) / determinant;
    }
}

/* Whether the predicted clearance, less the doubt in it, is enough all along a cell's path. */
static bool is_eligible(const Lattice *lattice, const float *outputs) {
    const int cells = lattice->proposer.candidates, samples = lattice->corridor_samples;
    for (int i = CORRIDOR; i < CORRIDOR + samples; i++)
        if (outputs[i * cells] - outputs[(i + samples) * cells] < (float)lattice->least_eligible)
            return false;
    return true;
}

/* Generation 3: two pieces for each cell. The paths that the network believes to be clear rank
 * first, and each group by its highest score. */
static void decode_corridors(const Proposer *proposer, const Situation *situation,
                             const float *outputs, Proposal *proposal) {
    const Lattice *lattice = (const Lattice *)proposer;
    const int cells = proposer->candidates;
    /* An end state may lie anywhere in the view. */
    const Cell whole_view = {
        {0, 0}, {lattice->half_view[0], lattice->half_view[1]}, {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
    int accepted = 0, refused = 0;
    for (int i = 0; i < cells; i++) {
        State *knots = proposal->knots + 2 * i;
        double *durations = proposal->durations + 2 * i;
        for (int piece = 0; piece < 2; piece++) {
            const double share = 1.0 + outputs[(DURATIONS + piece) * cells + i];
            durations[piece] =
                fmax(share * lattice->reach / situation->speed / 2, SHORTEST_PIECE_S);
        }
        knots[0] = end_state(lattice, situation, lattice->cell + i, outputs + i);
        knots[1] = end_state(lattice, situation, &whole_view, outputs + END_STATE * cells + i);
        smooth_the_joint(&situation->start, durations, knots);
        proposal->costs[i] = -outputs[SCORE * cells + i];
        if (is_eligible(lattice, outputs + i))
            rank_by_cost(proposal->order, accepted++, proposal->costs, i);
    }
    for (int i = 0; i < cells; i++)
        if (!is_eligible(lattice, outputs + i))
            rank_by_cost(proposal->order + accepted, refused++, proposal->costs, i);
    proposal->accepted = accepted, proposal->yaw_rate = NAN;
}

void begin_lattice(Lattice *lattice, int cells) {
    const int samples = lattice->corridor_samples;
    lattice->proposer = (Proposer){
        .state_size = 9 * cells,
        .output_size = (samples ? CORRIDOR + 2 * samples : 10) * cells,
        .candidates = cells,
        .pieces = samples ? 2 : 1,
        .encode = encode,
        .decode = samples ? decode_corridors : decode_end_states,
    };
}
