/* The gate that every motion passes: all that the body may sweep, up to its stop, must lie in space
 * that is known to be free, and keep its margin from every obstacle.
 *
 * "May" is three lanes. The usual one is the path, moved by the vehicle's steady offset and widened
 * by its gusts. The others start where the vehicle is: on the foreseen one it lags and overshoots
 * as it has done, and on the trailing one it is too slow to make up any of its offset.
 *
 * A vehicle that finds itself with less than its margin may keep what it has, and must regain the
 * rest. Its bare body is never let into unknown space. */

#include "kernel.h"

enum { MAX_SAMPLES = 256, LINES = 19 };
/* What a vehicle lacks of its margins must be regained within this way. */
static const double REGAINED_M = 1;
/* A distance must be this much less than the start's to count as coming nearer. */
static const double NEARER_M = 0.003;

/* A line of the body's centre, in the map's frame, with a point about every voxel. */
typedef struct {
    double point[MAX_SAMPLES][3], along[MAX_SAMPLES];
    int committed;  /* how many lie before the stop or within the lookahead */
    int considered; /* those, and the rest within the horizon */
    double radius;  /* to be kept from obstacles */
    double gusts[3], regained_within;
} Lane;

static void extend(Lane *lane, const Guard *guard, const double position[3],
                   const double offset[3]) {
    const int i = lane->considered++;
    for (int axis = 0; axis < 3; axis++) lane->point[i][axis] = position[axis] + offset[axis];
    place(&guard->map_from_world, lane->point[i], lane->point[i]);
    lane->along[i] = i ? lane->along[i - 1] + distance(lane->point[i], lane->point[i - 1]) : 0;
}

/* The vehicle falls behind by `lag` times the velocity that it has come to feel, over `duration`.
 */
static void respond(const Response *response, const double velocity[3], double duration,
                    double felt[3], double *drifted, double offset[3]) {
    const double share = 1 / (1 + GREATER(response->response_time, response->lag) / duration);
    const double drifts = share * (response->response_time - *drifted);
    *drifted += drifts;
    for (int axis = 0; axis < 3; axis++) {
        const double change = share * (velocity[axis] - felt[axis]);
        felt[axis] += change;
        offset[axis] += drifts * response->drift[axis] - response->lag * change;
    }
}

/* Returns how far the path leads from its start, or NaN if the lanes could not hold it. `trailing`
 * may be NULL. */
static double lay_lanes(const Guard *guard, const Path *path, double lookahead, Lane *usual,
                        Lane *foreseen, Lane *trailing) {
    const Response *response = &guard->response;
    const double stop = LESSER(path->brake_after + path->brake_time / 2, path->duration);
    const State start = piece_state(path->piece, 0);
    double felt[3], offset[3], farthest = 0, before = -INFINITY;
    for (int axis = 0; axis < 3; axis++)
        felt[axis] = response->felt_velocity[axis], offset[axis] = response->offset[axis];
    double drifted = 0; /* for how long, in effect: a controller soon ends a drift */
    usual->committed = usual->considered = foreseen->considered = 0;
    if (trailing) trailing->considered = 0;
    State state = start, stopped = start;
    for (double time = 0; before < path->duration; state = unbraked_state(path, time)) {
        farthest = GREATER(farthest, distance(state.position, start.position));
        const bool is_committed = time <= stop || farthest <= lookahead;
        if (!is_committed && !(farthest <= HORIZON_M)) break;
        if (usual->considered == MAX_SAMPLES - BRICK_SIDE) return is_committed ? NAN : farthest;
        extend(usual, guard, state.position, response->steady_offset);
        usual->committed += is_committed;
        if (time <= stop) {
            /* The brake slows the path's own time, about evenly. */
            const double braked = time > path->brake_after ? time - path->brake_after : 0;
            const double rate = sqrt(GREATER(1 - 2 * braked / path->brake_time, 0.01));
            const double velocity[3] = {rate * state.velocity[0], rate * state.velocity[1],
                                        rate * state.velocity[2]};
            if (time) respond(response, velocity, (time - before) / rate, felt, &drifted, offset);
            extend(foreseen, guard, state.position, offset);
            if (trailing) extend(trailing, guard, state.position, response->offset);
            stopped = state;
        }
        const double speed = sqrt(dot(state.velocity, state.velocity));
        const double push = sqrt(dot(state.acceleration, state.acceleration));
        const double step = 2 * VOXEL_M / (speed + sqrt(speed * speed + 2 * push * VOXEL_M));
        before = time;
        time =
            LESSER(time + LESSER(step, path->duration / 16), time < stop ? stop : path->duration);
    }
    /* The setpoint has stopped, and the vehicle runs on. */
    const double overshoot = response->lag * sqrt(dot(felt, felt));
    const int steps = LESSER(ceil(overshoot / VOXEL_M), BRICK_SIDE);
    for (int i = 0; i < steps; i++) {
        for (int axis = 0; axis < 3; axis++) offset[axis] += response->lag * felt[axis] / steps;
        extend(foreseen, guard, stopped.position, offset);
    }
    foreseen->committed = foreseen->considered;
    if (trailing) trailing->committed = trailing->considered;
    return farthest;
}

/* From 0 at the lane's start to 1 where its margins must be whole again. */
static inline double regained(const Lane *lane, int sample) {
    const double share = lane->along[sample] / lane->regained_within;
    return share < 1 ? share * share : 1;
}

/* The body at one sample of a lane, with a share of its allowance. */
typedef struct {
    const double *centre, *gusts;
    double axes[3][3]; /* ahead, left and up */
    double share;
} Body;

static Body body_at(const Lane *lane, const double centre[3], const double ahead[3], double share) {
    const double level = sqrt(ahead[0] * ahead[0] + ahead[1] * ahead[1]);
    const double east = level > 1e-6 ? -ahead[1] / level : 1;
    const double north = level > 1e-6 ? ahead[0] / level : 0;
    return (Body){centre,
                  lane->gusts,
                  {{ahead[0], ahead[1], ahead[2]},
                   {east, north, 0},
                   {-ahead[2] * north, ahead[2] * east, level}},
                  share};
}

/* Of the body's surface in the direction `normal`, along its own axes. `point` gets that place. */
static inline Known surface_is_known(const Guard *guard, const Body *body, const double normal[3],
                                     double point[3]) {
    for (int axis = 0; axis < 3; axis++) {
        const double reach =
            guard->body_radius + body->share * (ALLOWANCE_M * 2 / 3 + body->gusts[axis]);
        point[axis] = body->centre[axis];
        for (int i = 0; i < 3; i++) point[axis] += reach * normal[i] * body->axes[i][axis];
    }
    /* Part of the allowance is asked of the map, which also shows up a wedge of the unknown that is
     * too thin to hold a voxel. */
    return shows_empty(guard->view, point)
               ? WELL
               : known_free(guard->map, point, body->share * ALLOWANCE_M / 2);
}

/* Whether the half of the body that leads is in known space. If not, `point` is a place that is
 * not. All that a sweep takes in passes through that half, so nothing else needs testing. */
static Known front_is_known(const Guard *guard, Body body, double point[3]) {
    /* The rim, a ring halfway in, and the tip. The rim's slanting points lie a little outside it,
     * so that the body does not bulge between them. */
    // clang-format off
    static const double NORMALS[LINES][3] = {
        {0, 0, 1}, {0, 0, -1}, {0, 1, 0}, {0, -1, 0},
        {0, 0.52, 0.9}, {0, -0.52, 0.9}, {0, 0.52, -0.9}, {0, -0.52, -0.9},
        {0, 0.9, 0.52}, {0, -0.9, 0.52}, {0, 0.9, -0.52}, {0, -0.9, -0.52},
        {0.71, 0, 0.71}, {0.71, 0.61, 0.35}, {0.71, -0.61, 0.35},
        {0.71, 0, -0.71}, {0.71, 0.61, -0.35}, {0.71, -0.61, -0.35},
        {1, 0, 0}};
    // clang-format on
    Known least = WELL;
    for (int line = 0; line < LINES && least; line++) {
        const Known known = surface_is_known(guard, &body, NORMALS[line], point);
        least = LESSER(known, least);
    }
    return least;
}

/* Near the border of what is known, a wedge that lies along the way could pass between those few
 * points. So the rim is gone round in steps of the allowance. At the lane's end no rim will follow,
 * and all of the leading half is gone over so. */
static bool rim_is_known(const Guard *guard, Body body, bool is_the_end, double point[3]) {
    const double step = ALLOWANCE_M / (guard->body_radius + ALLOWANCE_M);
    for (double forward = 0; forward < (is_the_end ? M_PI / 2 : step); forward += step) {
        const double ring = cos(forward);
        for (double angle = step / 2; angle < 2 * M_PI; angle += step / ring) {
            const double normal[3] = {sin(forward), ring * cos(angle), ring * sin(angle)};
            if (!surface_is_known(guard, &body, normal, point)) return false;
        }
    }
    return true;
}

static inline double allowance_at(const Lane *lane, const Foothold *foothold, int sample) {
    return foothold->has_its_allowance ? 1 : LESSER(2 * sqrt(regained(lane, sample)), 1);
}

static bool sweeps_known_space(const Guard *guard, const Lane *lane, const Foothold *foothold,
                               double point[3]) {
    Known before = BARELY;
    for (int i = 1, last = 0; i < lane->committed; i++) {
        const double step = distance(lane->point[i], lane->point[last]);
        if (step < (i == lane->committed - 1 ? NEARER_M : VOXEL_M / 2)) continue;
        double ahead[3];
        for (int axis = 0; axis < 3; axis++)
            ahead[axis] = (lane->point[i][axis] - lane->point[last][axis]) / step;
        const Body body = body_at(lane, lane->point[i], ahead, allowance_at(lane, foothold, i));
        const Known known = front_is_known(guard, body, point);
        const bool is_the_end = lane->along[lane->committed - 1] - lane->along[i] < NEARER_M;
        if (!known || (known == BARELY && !rim_is_known(guard, body, is_the_end, point)))
            return false;
        /* Where two known regions meet, a wedge of the unknown may lie between two samples. */
        for (double back = ALLOWANCE_M; LESSER(known, before) == BARELY && back < step;
             back += ALLOWANCE_M) {
            double between[3];
            for (int axis = 0; axis < 3; axis++)
                between[axis] = lane->point[i][axis] - back * ahead[axis];
            const Body earlier = body_at(lane, between, ahead, allowance_at(lane, foothold, last));
            if (!front_is_known(guard, earlier, point)) return false;
        }
        last = i, before = known;
    }
    return true;
}

static bool starts_with_its_allowance(const Guard *guard, const Lane *lane) {
    double point[3];
    /* Half will do. Were each small shortfall excused, the next path could add to it. */
    const Body rising = body_at(lane, lane->point[0], (double[3]){0, 0, 1}, 0.5);
    const Body sinking = body_at(lane, lane->point[0], (double[3]){0, 0, -1}, 0.5);
    return front_is_known(guard, rising, point) && front_is_known(guard, sinking, point);
}

static Foothold foothold_of(const Guard *guard, const Obstacles *const sets[2], const Lane *lane) {
    const double enough = GREATER(guard->preferred_clearance, lane->radius) + NEARER_M;
    return (Foothold){clearance(sets, lane->point, 1, enough, 0, NULL),
                      starts_with_its_allowance(guard, lane)};
}

/* The room is the lane's clearance up to the horizon, and at most `preferred`. */
static Ruling judge_lane(const Guard *guard, const Obstacles *const sets[2], const Lane *lane,
                         const Foothold *foothold, double preferred, double to_beat) {
    const double at_start = foothold->clearance - NEARER_M;
    Ruling ruling = {TOO_NEAR};
    int first = 0;
    for (; at_start < lane->radius && first < lane->committed && regained(lane, first) < 1;
         first++) {
        const double needed = at_start + (lane->radius - at_start) * regained(lane, first);
        if (!(clearance(sets, lane->point + first, 1, needed, needed, ruling.place) >= needed))
            return ruling;
    }
    /* What is already beside the vehicle is the same for every path, and does not rank them. */
    const double nearer = GREATER(LESSER(at_start, preferred), lane->radius);
    const double needed = LESSER(GREATER(lane->radius, to_beat), nearer);
    double least =
        clearance(sets, lane->point + first, lane->committed - first, nearer, needed, ruling.place);
    if (!(least >= needed)) return ruling;
    ruling.verdict = NOT_SEEN;
    if (!sweeps_known_space(guard, lane, foothold, ruling.place)) return ruling;
    least = clearance(sets, lane->point + lane->committed, lane->considered - lane->committed,
                      least, LESSER(to_beat, least), ruling.place);
    ruling.room = least < nearer ? least : preferred;
    ruling.verdict = ruling.room > to_beat ? CLEAR : TOO_NEAR;
    return ruling;
}

/* The least distance to any mover in the next seconds, from `elapsed` on. A path that is not
 * `braked` is taken to be followed by others like it. `where` gets the vehicle's place then. */
double miss_distance(const Guard *guard, const Path *path, double elapsed, bool braked,
                     double stops_after, double where[3]) {
    double least = INFINITY;
    for (double ahead = FORESEEN_S; ahead > 0 && guard->movers.count; ahead -= FORESEEN_S / 48) {
        State state = braked ? flown_state(path, elapsed + ahead)
                             : unbraked_state(path, LESSER(elapsed + ahead, path->duration));
        double *at = state.position;
        for (int axis = 0; axis < 3; axis++) at[axis] += guard->response.offset[axis];
        place(&guard->map_from_world, at, at);
        const double gap = gap_to_movers(&guard->movers, at, ahead, stops_after);
        if (gap > least) continue;
        least = gap;
        for (int axis = 0; axis < 3; axis++) where[axis] = at[axis];
    }
    return least;
}

/* Whether the path can be flown as far as its stop, and for at least `lookahead`, with more room
 * than `to_beat`. */
Ruling judge(Guard *guard, const Path *path, double lookahead, double to_beat) {
    Lane usual, foreseen, trailing;
    /* With a smaller offset, the trailing lane lies within the usual one's allowance. */
    const bool trails =
        distance(guard->response.offset, guard->response.steady_offset) > ALLOWANCE_M;
    const double farthest =
        lay_lanes(guard, path, lookahead, &usual, &foreseen, trails ? &trailing : NULL);
    /* Before a wall the network offers ever shorter paths, which lead nowhere. */
    const double shortest = lookahead == INFINITY ? 0 : LESSER(lookahead, 2 * MIN_LOOKAHEAD_M);
    if (!usual.committed || !(farthest >= shortest)) return (Ruling){TOO_SHORT};

    Ruling ruling = {CROSSED};
    const double miss = miss_distance(guard, path, 0, false, INFINITY, ruling.place);
    if (!(miss >= guard->radius && miss > to_beat)) return ruling;

    const double *gusts = guard->response.gusts, margin = guard->radius - guard->body_radius;
    for (int axis = 0; axis < 3; axis++)
        usual.gusts[axis] = trailing.gusts[axis] = gusts[axis], foreseen.gusts[axis] = 0;
    usual.radius = guard->body_radius + GREATER(margin, ALLOWANCE_M + GREATER(gusts[0], gusts[2]));
    /* A path that ends sooner must end with whole margins, or short ones could creep on. */
    usual.regained_within = LESSER(REGAINED_M, usual.along[usual.committed - 1]);
    foreseen.radius = guard->radius;
    foreseen.regained_within = trailing.regained_within = REGAINED_M;

    const Obstacles *const sets[2] = {&guard->view->obstacles, remembered_obstacles(guard->map)};
    if (!guard->has_footholds) {
        guard->foothold[0] = foothold_of(guard, sets, &usual);
        guard->foothold[1] = foothold_of(guard, sets, &foreseen);
        if (trails)
            guard->foothold[2].has_its_allowance = starts_with_its_allowance(guard, &trailing);
        guard->has_footholds = true;
    }
    ruling = judge_lane(guard, sets, &usual, guard->foothold, guard->preferred_clearance, to_beat);
    if (ruling.verdict != CLEAR) return ruling;
    Ruling own = judge_lane(guard, sets, &foreseen, guard->foothold + 1, guard->radius, -1);
    if (own.verdict == CLEAR && trails &&
        !sweeps_known_space(guard, &trailing, guard->foothold + 2, own.place))
        own.verdict = NOT_SEEN;
    ruling.room = LESSER(ruling.room, miss);
    return own.verdict == CLEAR ? ruling : own;
}
