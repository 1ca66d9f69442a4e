/* Fitting paths inside the limits of speed, acceleration, jerk and place, their stop included. */

/* That pass would put branches into the loop over a stop's samples, which then stays scalar. */
#pragma GCC optimize("no-tree-pre")

#include "kernel.h"

/* Limits are tested at samples, and these shares leave room for what lies between them. */
enum { SAMPLES = 20 };
static const double SAMPLED_SPEED = 0.995, SAMPLED_ACCELERATION = 0.97, SAMPLED_PLACE_M = 0.01;
enum { JERK_SAMPLES = 6 };
static const double SAMPLED_JERK = 0.95;

/* A brake that is too jerky is made this much longer, so many times at most. */
enum { SOFTENINGS = 12 };
static const double SOFTER = 1.12;

static const double CRUISE_SHARE = 0.98, GENTLE_ARRIVAL_SHARE = 0.7;

/* Ways to fly one candidate, most wanted first: how much slower, and how much gentler a brake. */
static const struct {
    double path, brake;
} SLOWDOWNS[] = {
    {1, 1},   {1.04, 1},   {1.09, 1}, {1.16, 1}, {1.26, 1}, {1.4, 1}, {1.7, 1},
    {1, 1.7}, {1.26, 1.7}, {2.1, 1},  {2.6, 1},  {3.3, 1},  {4.5, 1}, {6, 1},
};
/* The last of them meet a tight limit on jerk or acceleration when setting off. At speed, a path
 * that is slowed so much would begin with a lurch, which only a jerk limit would refuse. */
enum { FOR_SETTING_OFF = 5 };
static const double SETTING_OFF_SHARE = 0.5;

/* At a low speed a policy's path lasts so long that the vehicle would take many seconds to get
 * going. It is then flown quicker, down to the first duration, so long as it stays under the cruise
 * speed for the second. */
static const double BRISK_S = 2.5, CRUISES_FOR_S = 1.5, LESS_HASTE = 1.25;

/* The rest of the acceleration limit is left for turning while braking, and the rest of the jerk
 * limit for the path's own changes of acceleration. */
static const double BRAKING_SHARE = 0.75, BRAKING_JERK_SHARE = 0.85;

/* How long the brake takes to reach its full strength. */
double brake_ramp(const Limits *limits) {
    const double deceleration = BRAKING_SHARE * limits->acceleration;
    return fmax(deceleration / (BRAKING_JERK_SHARE * limits->jerk), BRAKE_RAMP_S);
}

double time_to_brake(const Limits *limits, double speed) {
    /* From a low speed, the brake must fade before it has reached its full strength. */
    const double soonest = fmax(sqrt(speed / (BRAKING_JERK_SHARE * limits->jerk)), BRAKE_RAMP_S);
    const double ramp = fmin(soonest, brake_ramp(limits));
    return fmax(speed / (BRAKING_SHARE * limits->acceleration), ramp) + ramp;
}

/* For a path that begins in `start`, and may gain speed before it brakes. */
static double time_to_brake_from(const Limits *limits, const State *start) {
    double soon[3];
    for (int axis = 0; axis < 3; axis++)
        soon[axis] = start->velocity[axis] + 2 * limits->reaction_time * start->acceleration[axis];
    const double speed = sqrt(fmax(dot(start->velocity, start->velocity), dot(soon, soon)));
    return time_to_brake(limits, fmin(limits->speed, speed + 0.5));
}

/* From 1 to SAMPLES, as a share of a duration. They are closest where the path bends most. */
static inline double sample(int index) {
    const double share = index * (1.0 / SAMPLES);
    return share * sqrt(share);
}

static inline bool no_longer_than(const double vector[3], double length) {
    return dot(vector, vector) <= length * length;
}

/* How much higher the height band lies at a place than at the start. */
static inline double band_rise(const Limits *limits, const State *start, const double place[3]) {
    return limits->slope[0] * (place[0] - start->position[0]) +
           limits->slope[1] * (place[1] - start->position[1]);
}

/* It has no branch, so that a loop over it vectorises. */
static inline bool keeps_limits(const Limits *limits, const State *start, const State *state) {
    const double rise = band_rise(limits, start, state->position);
    bool inside = true;
    for (int axis = 0; axis < 3; axis++) {
        /* A vehicle that starts outside may move in, but no farther out. */
        const double from = start->position[axis], at = state->position[axis] - (axis == 2) * rise;
        inside &= (at >= LESSER(limits->lowest[axis] + SAMPLED_PLACE_M, from - 1e-9)) &
                  (at <= GREATER(limits->highest[axis] - SAMPLED_PLACE_M, from + 1e-9));
    }
    const double power = dot(state->velocity, state->acceleration), most = limits->speeding_up;
    const bool speeds_up_gently =
        (power <= 0) | (power * power <= most * most * dot(state->velocity, state->velocity));
    return inside & speeds_up_gently &
           no_longer_than(state->velocity, SAMPLED_SPEED * limits->speed) &
           no_longer_than(state->acceleration, SAMPLED_ACCELERATION * limits->acceleration);
}

/* Deceleration peaks at the brake's two corners, 0 and 1. */
static inline State corner_state(const Path *path, int corner) {
    const double stop = path->brake_after + path->brake_time;
    return flown_state(path, corner ? stop - ramp_of(path) : path->brake_after + ramp_of(path));
}

static inline State sampled_state(const Path *path, const Piece *piece, Span span, int index) {
    return braked_state(piece,
                        progress_at(path, span.from + (span.to - span.from) * sample(index)));
}

VECTORISED static bool stop_keeps_limits(const Limits *limits, const State *start,
                                         const Path *path) {
    for (int corner = 0; corner < 2; corner++) {
        const State state = corner_state(path, corner);
        if (!keeps_limits(limits, start, &state)) return false;
    }
    for (int piece = 0; piece < path->pieces; piece++) {
        const Span span =
            time_on_piece(path, piece, (Span){0, path->brake_after + path->brake_time});
        if (span.from >= span.to) break;
        double broken[SAMPLES];
        for (int i = 0; i < SAMPLES; i++) {
            const State state = sampled_state(path, path->piece + piece, span, i + 1);
            broken[i] = keeps_limits(limits, start, &state) ? 0 : 1;
        }
        for (int i = 0; i < SAMPLES; i++)
            if (broken[i]) return false;
    }
    return true;
}

/* As with the box, a vehicle that starts outside may move in, but no farther out. */
static bool stop_keeps_zones(const Limits *limits, const State *start, const Path *path) {
    if (limits->zones.begin == limits->zones.end) return true;
    const double least = LESSER(depth_in_zones(limits->zones, start->position) - 1e-9, 0);
    const double lasts = path->brake_after + path->brake_time;
    for (int i = 1; i <= SAMPLES; i++)
        if (depth_in_zones(limits->zones, flown_state(path, lasts * i / SAMPLES).position) < least)
            return false;
    return true;
}

static bool keeps_jerk(const Limits *limits, const Piece *piece, Progress progress, double bend) {
    const double t = progress.time - piece->begins, rate = progress.rate;
    const State state = piece_state(piece, progress.time);
    double jerk[3];
    for (int axis = 0; axis < 3; axis++) {
        const double *c = piece->coefficients[axis];
        jerk[axis] = (6 * c[3] + t * (24 * c[4] + t * 60 * c[5])) * rate * rate * rate +
                     3 * state.acceleration[axis] * rate * progress.slope +
                     state.velocity[axis] * bend;
    }
    return no_longer_than(jerk, SAMPLED_JERK * limits->jerk);
}

/* Over a part of the flight in which the slope of the brake's rate changes steadily, by `bend`
 * each second. Jerk steps between such parts and between pieces, so each is sampled to its ends. */
static bool part_keeps_jerk(const Limits *limits, const Path *path, double from, double to,
                            double bend) {
    for (int piece = 0; piece < path->pieces; piece++) {
        const Span span = time_on_piece(path, piece, (Span){from, to});
        for (int i = 0; i <= JERK_SAMPLES && span.from < span.to; i++) {
            const double elapsed = span.from + (span.to - span.from) * i / JERK_SAMPLES;
            if (!keeps_jerk(limits, path->piece + piece, progress_at(path, elapsed), bend))
                return false;
        }
    }
    return true;
}

static bool brake_keeps_jerk(const Limits *limits, const Path *path) {
    if (limits->jerk == INFINITY) return true;
    const double begin = path->brake_after, end = begin + path->brake_time, ramp = ramp_of(path);
    const double bend = 1 / (ramp * (path->brake_time - ramp));
    return part_keeps_jerk(limits, path, begin, begin + ramp, -bend) &&
           part_keeps_jerk(limits, path, begin + ramp, end - ramp, 0) &&
           part_keeps_jerk(limits, path, end - ramp, end, bend);
}

/* Lengthens the brake until the path keeps the jerk limit, up to its stop. */
static bool fit_jerk(const Limits *limits, Path *path) {
    if (limits->jerk == INFINITY) return true;
    if (!part_keeps_jerk(limits, path, 0, LESSER(path->brake_after, path->duration), 0))
        return false;
    if (path->duration <= path->brake_after) return true;
    for (int i = 0; i <= SOFTENINGS; i++, path->brake_time *= SOFTER)
        if (brake_keeps_jerk(limits, path)) return true;
    return false;
}

static State pulled_inside(const Limits *limits, const State *start, State end) {
    for (int axis = 0; axis < 3; axis++) {
        const double inset = LESSER(0.25, (limits->highest[axis] - limits->lowest[axis]) / 4);
        const double rise = axis == 2 ? band_rise(limits, start, end.position) : 0;
        const double low = limits->lowest[axis] + rise + inset;
        const double high = limits->highest[axis] + rise - inset;
        if (end.position[axis] < low || end.position[axis] > high) {
            end.position[axis] = end.position[axis] < low ? low : high;
            end.velocity[axis] = end.acceleration[axis] = 0;
            if (axis == 2)
                end.velocity[2] =
                    limits->slope[0] * end.velocity[0] + limits->slope[1] * end.velocity[1];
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

static bool stays_under_cruise(const Limits *limits, const Path *path) {
    for (int i = 1; i <= 3; i++)
        if (!no_longer_than(unbraked_state(path, CRUISES_FOR_S * i / 3).velocity,
                            CRUISE_SHARE * limits->cruise))
            return false;
    return true;
}

static State slowed(State state, double rate) {
    for (int axis = 0; axis < 3; axis++) {
        state.velocity[axis] *= rate;
        state.acceleration[axis] *= rate * rate;
    }
    return state;
}

static State sum(State state, double sign, const State *other) {
    for (int axis = 0; axis < 3; axis++) {
        state.position[axis] += sign * other->position[axis];
        state.velocity[axis] += sign * other->velocity[axis];
        state.acceleration[axis] += sign * other->acceleration[axis];
    }
    return state;
}

static State placed(State knot, const State *start) {
    for (int axis = 0; axis < 3; axis++) knot.position[axis] += start->position[axis];
    return knot;
}

/* The candidate, `slower` times as slow, from `start` to `end`. The vehicle has moved on since the
 * proposal and is not slowed with it, and the limits may have moved the end. One quintic spreads
 * those differences over the whole path, because a short first piece would take them as a jolt. */
static void lay_out(const Candidate *candidate, double slower, const State *start, const State *end,
                    Path *path) {
    const double rate = 1 / slower;
    const int last = candidate->pieces - 1;
    path->pieces = 0;
    for (int i = 0; i <= last; i++) add_piece(path, candidate->durations[i] * slower);

    State from = *start;
    if (last) {
        const State proposed_start = slowed(*candidate->start, rate);
        const State proposed_end = placed(candidate->knots[last], start);
        State at_start = sum(*start, -1, &proposed_start);
        for (int axis = 0; axis < 3; axis++) at_start.position[axis] = 0;
        const State at_end = slowed(sum(*end, -1, &proposed_end), rate);
        Piece difference = {.duration = path->duration};
        join(&at_start, &at_end, &difference);
        for (int i = 0; i < last; i++) {
            const State here = piece_state(&difference, path->piece[i + 1].begins);
            const State knot = sum(slowed(placed(candidate->knots[i], start), rate), 1, &here);
            join(&from, &knot, path->piece + i);
            from = knot;
        }
    }
    const State slowed_end = slowed(*end, rate);
    join(&from, &slowed_end, path->piece + last);
}

static bool can_be_flown(const Limits *limits, const State *start, Path *path) {
    return fit_jerk(limits, path) && path->brake_after + path->brake_time / 2 <= path->duration &&
           stop_keeps_limits(limits, start, path) && stop_keeps_zones(limits, start, path);
}

/* The quickest form of the candidate that keeps the limits, with a brake of at least `brake_time`.
 */
bool fit(const Limits *limits, const State *start, const Candidate *candidate, Path *path) {
    const double brake_time = time_to_brake_from(limits, start);
    const State end =
        pulled_inside(limits, start, placed(candidate->knots[candidate->pieces - 1], start));
    double onward[3], least_cost = INFINITY;
    for (int axis = 0; axis < 3; axis++) onward[axis] = end.position[axis] - start->position[axis];

    Path tried;
    tried.brake_after = limits->reaction_time;
    tried.brake_ramp = brake_ramp(limits);

    double duration = 0;
    for (int i = 0; i < candidate->pieces; i++) duration += candidate->durations[i];
    for (double share = GREATER(BRISK_S / duration, 0.01); share < 0.95; share *= LESS_HASTE) {
        tried.brake_time = brake_time;
        lay_out(candidate, share, start, &end, &tried);
        if (stays_under_cruise(limits, &tried) &&
            cruise_excess(limits, &tried, onward) < INFINITY &&
            can_be_flown(limits, start, &tried)) {
            *path = tried;
            return true;
        }
    }

    const size_t ways = sizeof SLOWDOWNS / sizeof *SLOWDOWNS;
    const bool is_setting_off = no_longer_than(start->velocity, SETTING_OFF_SHARE * limits->speed);
    for (size_t i = 0; i < ways && least_cost > 0; i++) {
        if (i == ways - FOR_SETTING_OFF && limits->jerk == INFINITY &&
            (least_cost < INFINITY || !is_setting_off))
            break;
        const double gentler = SLOWDOWNS[i].brake, penalty = gentler > 1 ? limits->speed : 0;
        if (penalty >= least_cost) continue;
        tried.brake_time = brake_time * gentler;
        lay_out(candidate, SLOWDOWNS[i].path, start, &end, &tried);
        const double cost = cruise_excess(limits, &tried, onward) + penalty;
        if (cost < least_cost && can_be_flown(limits, start, &tried)) {
            least_cost = cost;
            *path = tried;
        }
    }
    return least_cost < INFINITY;
}

static bool arrives(const Limits *limits, const State *start, const double goal[3], double duration,
                    double acceleration_share, Path *path) {
    const State end = {.position = {goal[0], goal[1], goal[2]}};
    const double farthest = distance(goal, start->position) + 0.1;
    /* A long path that begins in a brake would go backwards first, and so would each one after it.
     */
    double onward[3];
    for (int axis = 0; axis < 3; axis++)
        onward[axis] = (goal[axis] - start->position[axis]) / farthest;
    const double slowest = LESSER(dot(onward, start->velocity), 0) - 0.02;
    path->pieces = 0;
    join(start, &end, add_piece(path, duration));
    for (int i = 1; i <= SAMPLES; i++) {
        const State state = unbraked_state(path, path->duration * sample(i));
        if (!(keeps_limits(limits, start, &state) &&
              no_longer_than(state.acceleration, acceleration_share * limits->acceleration) &&
              distance(state.position, start->position) <= farthest &&
              dot(onward, state.velocity) >= slowest))
            return false;
    }
    /* Plan follows plan along this path, so all of it must be smooth enough. */
    Path whole = *path, braked = *path;
    whole.brake_after = path->duration;
    if (!(fit_jerk(limits, &whole) && fit_jerk(limits, &braked) &&
          stop_keeps_limits(limits, start, &braked) && stop_keeps_zones(limits, start, &braked)))
        return false;
    *path = braked;
    return true;
}

/* The path that ends at rest on `goal`. `kept_duration` is tried first if it is positive. */
bool arrive(const Limits *limits, const State *start, const double goal[3], double kept_duration,
            Path *path) {
    path->brake_after = limits->reaction_time;
    /* The path slows by itself, and a brake comes on top of that. */
    path->brake_time = 2 * time_to_brake_from(limits, start);
    path->brake_ramp = brake_ramp(limits);
    if (kept_duration > 0 && arrives(limits, start, goal, kept_duration, 1, path)) return true;
    /* No quintic that ends at rest covers the way sooner within the speed, or within the jerk. */
    const double way = distance(goal, start->position);
    const double quickest = GREATER(1.2 * way / limits->speed, cbrt(6 * way / limits->jerk));
    double duration = GREATER(quickest, 2 * BRAKE_RAMP_S);
    for (int i = 0; i < 16; i++, duration *= 1.12)
        if (arrives(limits, start, goal, duration, GENTLE_ARRIVAL_SHARE, path)) return true;
    return false;
}

static bool brakes_gently(const Limits *limits, const Path *path) {
    const double most = SAMPLED_ACCELERATION * limits->acceleration;
    for (int corner = 0; corner < 2; corner++)
        if (!no_longer_than(corner_state(path, corner).acceleration, most)) return false;
    const Span braking = {path->brake_after, path->brake_after + path->brake_time};
    for (int piece = 0; piece < path->pieces; piece++) {
        const Span span = time_on_piece(path, piece, braking);
        for (int i = 1; i <= SAMPLES && span.from < span.to; i++)
            if (!no_longer_than(sampled_state(path, path->piece + piece, span, i).acceleration,
                                most))
                return false;
    }
    return brake_keeps_jerk(limits, path);
}

/* Makes `path` brake from `elapsed` on, as hard as the limits allow, if it then stops no farther
 * along than it would have. */
bool brake_sooner(const Limits *limits, double elapsed, Path *path) {
    const State state = flown_state(path, elapsed);
    const double quickest = time_to_brake(limits, sqrt(dot(state.velocity, state.velocity)));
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
