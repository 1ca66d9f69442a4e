/* Fitting paths inside the limits of speed, acceleration and place, their stop included. */

/* That pass would put branches into the loop over a stop's samples, which then stays scalar. */
#pragma GCC optimize("no-tree-pre")

#include "kernel.h"

/* Limits are tested at samples, and these shares leave room for what lies between them. */
enum { SAMPLES = 20 };
static const double SAMPLED_SPEED = 0.995, SAMPLED_ACCELERATION = 0.97, SAMPLED_PLACE_M = 0.01;

static const double CRUISE_SHARE = 0.98, GENTLE_ARRIVAL_SHARE = 0.6;

/* Ways to fly one end state, most wanted first: how much slower, and how much gentler a brake. */
static const struct {
    double path, brake;
} SLOWDOWNS[] = {
    {1, 1}, {1.04, 1}, {1.09, 1}, {1.16, 1}, {1.26, 1}, {1.4, 1}, {1.7, 1}, {1, 1.7}, {1.26, 1.7},
};

/* From 1 to SAMPLES, as a share of a duration. They are closest where the path bends most. */
static inline double sample(int index) {
    const double share = index * (1.0 / SAMPLES);
    return share * sqrt(share);
}

static inline bool no_longer_than(const double vector[3], double length) {
    return dot(vector, vector) <= length * length;
}

/* It has no branch, so that a loop over it vectorises. */
static inline bool keeps_limits(const Limits *limits, const State *start, const State *state) {
    bool inside = true;
    for (int axis = 0; axis < 3; axis++) {
        /* A vehicle that starts outside may move in, but no farther out. */
        const double from = start->position[axis], at = state->position[axis];
        inside &= (at >= LESSER(limits->lowest[axis] + SAMPLED_PLACE_M, from - 1e-9)) &
                  (at <= GREATER(limits->highest[axis] - SAMPLED_PLACE_M, from + 1e-9));
    }
    return inside & no_longer_than(state->velocity, SAMPLED_SPEED * limits->speed) &
           no_longer_than(state->acceleration, SAMPLED_ACCELERATION * limits->acceleration);
}

/* From -1 to SAMPLES: times from `first` to the stop. Deceleration peaks at the brake's two
 * corners, which come first. */
static inline double braking_sample(const Path *path, double first, int index) {
    const double stop = path->brake_after + path->brake_time;
    if (index > 0) return first + (stop - first) * sample(index);
    return index ? path->brake_after + BRAKE_RAMP_S : stop - BRAKE_RAMP_S;
}

VECTORISED static bool stop_keeps_limits(const Limits *limits, const State *start,
                                         const Path *path) {
    for (int i = -1; i <= 0; i++) {
        const State state = flown_state(path, braking_sample(path, 0, i));
        if (!keeps_limits(limits, start, &state)) return false;
    }
    const double stop = path->brake_after + path->brake_time;
    double broken[SAMPLES];
    for (int i = 0; i < SAMPLES; i++) {
        const State state = flown_state(path, stop * sample(i + 1));
        broken[i] = keeps_limits(limits, start, &state) ? 0 : 1;
    }
    for (int i = 0; i < SAMPLES; i++)
        if (broken[i]) return false;
    return true;
}

static State pulled_inside(const Limits *limits, State end) {
    for (int axis = 0; axis < 3; axis++) {
        const double inset = LESSER(0.25, (limits->highest[axis] - limits->lowest[axis]) / 4);
        const double low = limits->lowest[axis] + inset, high = limits->highest[axis] - inset;
        if (end.position[axis] < low || end.position[axis] > high) {
            end.position[axis] = end.position[axis] < low ? low : high;
            end.velocity[axis] = end.acceleration[axis] = 0;
        }
    }
    return end;
}

/* How far the path exceeds cruising speed, or infinity if it doubles back. Looking past the stop
 * makes speed level off under the limit, not bounce off it. */
static double cruise_excess(const Limits *limits, const Path *path, const double onward[3]) {
    double fastest = 0;
    for (int tenth = 1; tenth <= 6; tenth++) {
        const State state = unbraked_state(path, path->duration * 0.1 * tenth);
        if (!(dot(onward, state.velocity) > -0.05 * limits->speed)) return INFINITY;
        fastest = GREATER(fastest, dot(state.velocity, state.velocity));
    }
    return GREATER(sqrt(fastest) - CRUISE_SHARE * limits->speed, 0);
}

/* The quickest path to `end` that keeps the limits. `path` comes with the least duration and
 * brake time. */
bool fit(const Limits *limits, const State *start, State end, Path *path) {
    end = pulled_inside(limits, end);
    const double duration = path->duration, brake_time = path->brake_time;
    double onward[3], least_cost = INFINITY;
    for (int axis = 0; axis < 3; axis++) onward[axis] = end.position[axis] - start->position[axis];

    for (size_t i = 0; i < sizeof SLOWDOWNS / sizeof *SLOWDOWNS && least_cost > 0; i++) {
        const double slower = SLOWDOWNS[i].path, gentler = SLOWDOWNS[i].brake;
        Path tried = {.duration = duration * slower,
                      .brake_after = limits->reaction_time,
                      .brake_time = brake_time * gentler};
        if (!(tried.brake_after + tried.brake_time / 2 <= tried.duration)) continue;
        const double penalty = gentler > 1 ? limits->speed : 0, rate = 1 / slower;
        if (penalty >= least_cost) continue;
        State slowed = end;
        for (int axis = 0; axis < 3; axis++) {
            slowed.velocity[axis] *= rate;
            slowed.acceleration[axis] *= rate * rate;
        }
        join(start, &slowed, &tried);
        const double cost = cruise_excess(limits, &tried, onward) + penalty;
        if (cost < least_cost && stop_keeps_limits(limits, start, &tried)) {
            least_cost = cost;
            *path = tried;
        }
    }
    return least_cost < INFINITY;
}

static bool arrives(const Limits *limits, const State *start, const double goal[3],
                    double acceleration_share, Path *path) {
    const State end = {.position = {goal[0], goal[1], goal[2]}};
    const double farthest = distance(goal, start->position) + 0.1;
    join(start, &end, path);
    for (int i = 1; i <= SAMPLES; i++) {
        const State state = unbraked_state(path, path->duration * sample(i));
        if (!(keeps_limits(limits, start, &state) &&
              no_longer_than(state.acceleration, acceleration_share * limits->acceleration) &&
              distance(state.position, start->position) <= farthest))
            return false;
    }
    return stop_keeps_limits(limits, start, path);
}

/* The path that ends at rest on `goal`. `path` comes with its brake time, and with a duration
 * that is tried first if it is positive. */
bool arrive(const Limits *limits, const State *start, const double goal[3], Path *path) {
    path->brake_after = limits->reaction_time;
    if (path->duration > 0 && arrives(limits, start, goal, 1, path)) return true;
    const double quickest = 1.2 * distance(goal, start->position) / limits->speed;
    path->duration = GREATER(quickest, 2 * BRAKE_RAMP_S);
    for (int i = 0; i < 16; i++, path->duration *= 1.12)
        if (arrives(limits, start, goal, GENTLE_ARRIVAL_SHARE, path)) return true;
    return false;
}

static bool brakes_gently(const Limits *limits, const Path *path) {
    for (int i = -1; i <= SAMPLES; i++) {
        const State state = flown_state(path, braking_sample(path, path->brake_after, i));
        if (!no_longer_than(state.acceleration, SAMPLED_ACCELERATION * limits->acceleration))
            return false;
    }
    return true;
}

/* Makes `path` brake from `elapsed` on, as hard as the limits allow, if it then stops no farther
 * along than it would have. */
bool brake_sooner(const Limits *limits, double elapsed, double quickest, Path *path) {
    const double stop = path->brake_after + path->brake_time / 2, planned = path->brake_time;
    double shortest = INFINITY;
    Path tried = *path;
    tried.brake_after = elapsed;
    for (int i = -1; i < 6; i++) {
        tried.brake_time = i < 0 ? planned : quickest * pow(1.25, i);
        if (tried.brake_time < shortest && elapsed + tried.brake_time / 2 <= stop &&
            brakes_gently(limits, &tried)) {
            shortest = tried.brake_time;
            *path = tried;
        }
    }
    return shortest < INFINITY;
}
