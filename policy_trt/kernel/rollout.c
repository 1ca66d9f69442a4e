/* A custom policy: a situation as the quantities that it names, and its command as candidate paths
 * that begin with it and lead on far enough to be judged.
 *
 * A velocity, an acceleration and waypoints all become a course: a few durations, and a velocity to
 * aim for in each. Acceleration changes linearly within a piece, so the path's velocity is a
 * quadratic B-spline with those aims as its control points. It stays within their convex hull
 * unless jerk holds it back, so the limits seldom have to slow it. */

#include <string.h>

#include "proposer.h"

/* In the order of FRAMES, QUANTITIES and COMMANDS in policy/custom/contract.py. */
enum { WORLD, LEVEL, BODY, CAMERA, FRAMES };
enum { LEVEL_FROM_BODY = 3 * FRAMES, WORLD_FROM_BODY, ANGULAR_VELOCITY, SPEED, RADIUS };
enum { VELOCITY, ACCELERATION, WAYPOINTS };

/* The rest of each limit is left for the brake, and for what changes while the network runs. */
static const double SPEED_SHARE = 0.97, ACCELERATION_SHARE = 0.8, JERK_SHARE = 0.5;
/* The least time in which one acceleration gives way to another. */
static const double RAMP_S = 0.1;
/* The time constant with which a commanded velocity is approached. */
static const double RESPONSE_S = 0.3;
/* A command lasts only until the next one. These are guesses at how much longer the policy will
 * keep to it, the likeliest first, of which the guard takes one that is clear. */
enum { HOLDS = 3, HELD_PIECES = 3, DETOURS = 6 };
static const double HOLDS_S[HOLDS] = {0.4, 0.1, 0.8};
/* The last detour leads where the camera faces. */
static const double DETOURS_DEG[DETOURS - 1] = {0, 10, -10, 22, -22};
/* Beyond the command, a slow path picks up to this share of the speed, so as not to last long. */
static const double ONWARD_SHARE = 0.5;

typedef struct {
    double row[3][3];
} Rotation;

static Rotation world_from(int frame, const Situation *situation) {
    Rotation body, camera;
    memcpy(camera.row, situation->world_from_camera, sizeof camera);
    if (frame == CAMERA) return camera;
    for (int i = 0; i < 9; i++)
        body.row[i / 3][i % 3] = dot(camera.row[i / 3], situation->body_from_camera[i % 3]);
    if (frame == BODY) return body;
    const double yaw = frame == LEVEL ? heading(body.row) : 0;
    return (Rotation){{{cos(yaw), -sin(yaw), 0}, {sin(yaw), cos(yaw), 0}, {0, 0, 1}}};
}

/* The transpose of `parent` times `child`. */
static Rotation relative(const double parent[3][3], const double child[3][3]) {
    Rotation result = {0};
    for (int i = 0; i < 9; i++)
        for (int axis = 0; axis < 3; axis++)
            result.row[i / 3][i % 3] += parent[axis][i / 3] * child[axis][i % 3];
    return result;
}

static void angular_velocity(const Situation *situation, float rates[3]) {
    const Rotation turn =
        relative(situation->earlier_world_from_camera, situation->world_from_camera);
    const double (*r)[3] = turn.row;
    /* The antisymmetric part of a rotation is its axis times the sine of its angle. */
    const double axis[3] = {(r[2][1] - r[1][2]) / 2, (r[0][2] - r[2][0]) / 2,
                            (r[1][0] - r[0][1]) / 2};
    const double sine = sqrt(dot(axis, axis));
    const double angle = atan2(sine, (r[0][0] + r[1][1] + r[2][2] - 1) / 2);
    for (int i = 0; i < 3; i++)
        rates[i] =
            dot(situation->body_from_camera[i], axis) * (sine ? angle / sine : 1) / RATE_SPAN_S;
}

static int size_of(int quantity) {
    return quantity >= SPEED                                            ? 1
           : quantity == LEVEL_FROM_BODY || quantity == WORLD_FROM_BODY ? 9
                                                                        : 3;
}

static void write_quantity(int quantity, const Situation *situation, float *values) {
    const State *start = &situation->start;
    if (quantity >= SPEED) {
        *values = quantity == SPEED ? situation->speed : situation->radius;
    } else if (quantity == ANGULAR_VELOCITY) {
        angular_velocity(situation, values);
    } else if (quantity >= LEVEL_FROM_BODY) {
        const Rotation parent = world_from(quantity == LEVEL_FROM_BODY ? LEVEL : WORLD, situation);
        const Rotation body = world_from(BODY, situation), turn = relative(parent.row, body.row);
        for (int i = 0; i < 9; i++) values[i] = turn.row[i / 3][i % 3];
    } else {
        const Rotation frame = world_from(quantity % FRAMES, situation);
        double own[3] = {0};
        for (int axis = 0; axis < 3; axis++) {
            const double given[3] = {start->velocity[axis], start->acceleration[axis],
                                     situation->goal[axis] - start->position[axis]};
            for (int i = 0; i < 3; i++) own[i] += given[quantity / FRAMES] * frame.row[axis][i];
        }
        for (int i = 0; i < 3; i++) values[i] = own[i];
    }
}

static void encode(const Proposer *proposer, const Situation *situation, float *state) {
    const Contract *contract = (const Contract *)proposer;
    for (int i = 0; i < contract->quantities; state += size_of(contract->quantity[i++]))
        write_quantity(contract->quantity[i], situation, state);
}

/* What a rolled path keeps within. */
typedef struct {
    double speed, acceleration, jerk, ramp;
} Envelope;

static Envelope envelope_of(const Situation *situation) {
    const double speed = SPEED_SHARE * situation->speed, jerk = JERK_SHARE * situation->max_jerk;
    /* More than this could not be taken back before it had used up the speed. */
    const double acceleration =
        fmin(ACCELERATION_SHARE * situation->max_acceleration, sqrt(speed * jerk) / 2);
    return (Envelope){speed, acceleration, jerk, fmax(RAMP_S, acceleration / jerk)};
}

typedef struct {
    int pieces;
    double durations[WAYPOINT_PIECES], aims[WAYPOINT_PIECES][3];
} Course;

/* For how long a piece's last acceleration acts: half of that piece and half of the next. */
static double span_of(const Course *course, int piece, const Envelope *envelope) {
    const double next = piece + 1 < course->pieces ? course->durations[piece + 1] : envelope->ramp;
    return (course->durations[piece] + next) / 2;
}

static void into_the_world(const Rotation *frame, const float given[3], double vector[3]) {
    for (int axis = 0; axis < 3; axis++)
        vector[axis] = dot(frame->row[axis], (double[3]){given[0], given[1], given[2]});
}

static Course held(const State *start, const double command[3], bool is_velocity, double hold,
                   const Envelope *envelope) {
    Course course = {HELD_PIECES, {envelope->ramp, envelope->ramp, hold}};
    double wanted[3], time = 0;
    shorten(command, is_velocity ? envelope->speed : envelope->acceleration, wanted);
    for (int piece = 0; piece < HELD_PIECES; piece++) {
        time += span_of(&course, piece, envelope);
        for (int axis = 0; axis < 3; axis++) {
            const double settled =
                start->velocity[axis] + start->acceleration[axis] * envelope->ramp / 2;
            course.aims[piece][axis] =
                settled + (is_velocity ? (wanted[axis] - settled) * fmin(time / RESPONSE_S, 1)
                                       : wanted[axis] * time);
        }
    }
    return course;
}

/* A smooth course near the waypoints, by least squares. Those that are too fast are flown slower.
 */
static Course fitted(const Contract *contract, const State *start, const Rotation *frame,
                     const float *given, const Envelope *envelope) {
    const int count = contract->waypoints;
    double waypoints[MAX_WAYPOINTS][3], length = 0;
    for (int i = 0; i < count; i++) {
        into_the_world(frame, given + 3 * i, waypoints[i]);
        length += distance(waypoints[i], i ? waypoints[i - 1] : (double[3]){0});
    }
    const double whole = fmax(count * contract->waypoint_period, length / envelope->speed);
    const double duration = whole / WAYPOINT_PIECES;
    Course course = {WAYPOINT_PIECES};
    for (int piece = 0; piece < WAYPOINT_PIECES; piece++) course.durations[piece] = duration;
    for (int axis = 0; axis < 3; axis++) {
        double aim = start->velocity[axis] + start->acceleration[axis] * duration / 2;
        for (int piece = 0; piece < WAYPOINT_PIECES; piece++) {
            const double *weights = contract->fit + piece * (count + 1);
            double acceleration = weights[count] * start->acceleration[axis];
            for (int i = 0; i < count; i++) {
                const double coasted = start->velocity[axis] * whole * (i + 1) / count;
                acceleration += weights[i] * (waypoints[i][axis] - coasted) / (duration * duration);
            }
            course.aims[piece][axis] = aim += acceleration * span_of(&course, piece, envelope);
        }
    }
    return course;
}

/* A policy that gives one command has no second choice, and may lead where the camera cannot see.
 * A detour is level and no faster than the command, so a wish to stop is never overruled. */
static Course detour(Course course, double turn) {
    for (int piece = 0; piece < course.pieces; piece++) {
        double *aim = course.aims[piece];
        const double east = aim[0], north = aim[1];
        aim[0] = east * cos(turn) - north * sin(turn);
        aim[1] = east * sin(turn) + north * cos(turn);
        aim[2] = 0;
    }
    return course;
}

/* The last piece, which goes straight on to the horizon. From rest it leads towards `facing`. */
static double lead_on(const State *from, const Envelope *envelope, double facing, State *knot) {
    const double speed = sqrt(dot(from->velocity, from->velocity));
    const double nudge = speed < 0.01 * envelope->speed ? 0.01 * envelope->speed : 0;
    const double way[3] = {from->velocity[0] + nudge * cos(facing),
                           from->velocity[1] + nudge * sin(facing), from->velocity[2]};
    const double onward = fmax(speed, ONWARD_SHARE * envelope->speed);
    const double duration = 2 * HORIZON_M / (speed + onward);
    for (int axis = 0; axis < 3; axis++) {
        knot->velocity[axis] = onward * way[axis] / sqrt(dot(way, way));
        knot->position[axis] =
            from->position[axis] + (from->velocity[axis] + knot->velocity[axis]) * duration / 2;
        knot->acceleration[axis] = 0;
    }
    return duration;
}

/* Writes the course's pieces, one in which the acceleration fades, and the way on. */
static void roll(State state, const Course *course, const Envelope *envelope, double facing,
                 State *knots, double *durations) {
    memset(state.position, 0, sizeof state.position);
    for (int piece = 0; piece <= course->pieces; piece++) {
        const bool is_aimed = piece < course->pieces;
        const double duration = is_aimed ? course->durations[piece] : envelope->ramp;
        double settled[3], change[3];
        for (int axis = 0; axis < 3; axis++) {
            settled[axis] = state.velocity[axis] + state.acceleration[axis] * duration / 2;
            change[axis] = -state.acceleration[axis];
        }
        if (is_aimed) {
            double wanted[3];
            shorten(course->aims[piece], envelope->speed, wanted);
            for (int axis = 0; axis < 3; axis++)
                wanted[axis] = (wanted[axis] - settled[axis]) / span_of(course, piece, envelope);
            shorten(wanted, envelope->acceleration, wanted);
            for (int axis = 0; axis < 3; axis++) change[axis] += wanted[axis];
            shorten(change, envelope->jerk * duration, change);
        }
        for (int axis = 0; axis < 3; axis++) {
            const double before = state.acceleration[axis], after = before + change[axis];
            state.position[axis] +=
                (state.velocity[axis] + (before / 3 + after / 6) * duration) * duration;
            state.velocity[axis] = settled[axis] + after * duration / 2;
            state.acceleration[axis] = after;
        }
        knots[piece] = state, durations[piece] = duration;
    }
    durations[course->pieces + 1] = lead_on(&state, envelope, facing, knots + course->pieces + 1);
}

static void decode(const Proposer *proposer, const Situation *situation, const float *outputs,
                   Proposal *proposal) {
    const Contract *contract = (const Contract *)proposer;
    const State *start = &situation->start;
    const Envelope envelope = envelope_of(situation);
    const Rotation frame = world_from(contract->command % FRAMES, situation);
    const int kind = contract->command / FRAMES, own = proposer->candidates - DETOURS;
    const double facing = heading(situation->world_from_camera);
    double command[3];
    into_the_world(&frame, outputs, command);

    Course wanted = {0};
    for (int i = 0; i < own; i++) {
        const Course course =
            kind == WAYPOINTS
                ? fitted(contract, start, &frame, outputs + 3 * contract->waypoints * i, &envelope)
                : held(start, command, kind == VELOCITY, HOLDS_S[i], &envelope);
        const bool has_a_cost = kind == WAYPOINTS && contract->costs_at >= 0;
        proposal->costs[i] = has_a_cost ? outputs[contract->costs_at + i] : 0;
        rank_by_cost(proposal->order, i, proposal->costs, i);
        if (proposal->order[0] == i) wanted = course;
        roll(*start, &course, &envelope, facing, proposal->knots + i * proposer->pieces,
             proposal->durations + i * proposer->pieces);
    }
    const double *last = wanted.aims[wanted.pieces - 1];
    for (int i = own; i < own + DETOURS; i++) {
        const Course course =
            detour(wanted, i - own < DETOURS - 1 ? DETOURS_DEG[i - own] * M_PI / 180
                                                 : facing - atan2(last[1], last[0]));
        proposal->costs[i] = proposal->costs[proposal->order[own - 1]];
        proposal->order[i] = i;
        roll(*start, &course, &envelope, facing, proposal->knots + i * proposer->pieces,
             proposal->durations + i * proposer->pieces);
    }
    proposal->accepted = own;
    proposal->yaw_rate = contract->yaw_rate_at < 0 ? NAN : outputs[contract->yaw_rate_at];
}

void begin_contract(Contract *contract, int observed_size, int memory_size, int output_size) {
    const bool has_waypoints = contract->command / FRAMES == WAYPOINTS;
    contract->proposer = (Proposer){
        .state_size = observed_size + memory_size,
        .observed_size = observed_size,
        .output_size = output_size,
        .memory_size = memory_size,
        .candidates = (has_waypoints ? contract->paths : HOLDS) + DETOURS,
        .pieces = (has_waypoints ? WAYPOINT_PIECES : HELD_PIECES) + 2,
        .encode = encode,
        .decode = decode,
    };
    for (int i = 0; i < contract->quantities; i++)
        contract->proposer.state_size += size_of(contract->quantity[i]);
}
