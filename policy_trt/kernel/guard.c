/* The clearance guard: whether a path may be flown, given what the camera has seen. */

#include "kernel.h"

enum { SAMPLES = 48 };
/* A distance must be this much less than the start's to count as coming nearer. */
static const double NEARER_M = 1e-3;
static const double WIDEST_GAP_M = 0.45;
/* A vehicle this near its setpoint is on it, as far as the map can tell. */
static const double SAME_LANE_M = 0.08;
/* A camera sees a line beside its own from this many times their distance on. */
static const double INTO_VIEW = 2.5;
/* No turn on the spot shows what is this near above or below the view. */
static const double STEEPLY_HIDDEN_M = 2;
/* The depth of a point at the side of a view of 90 degrees, as a share of its distance. */
static const double CORNER_DEPTH = 0.7;

typedef struct {
    double point[SAMPLES][3], reach[SAMPLES]; /* how far each point is from the first */
    int committed;  /* how many lie before the stop or within the lookahead */
    int considered; /* those, and the rest within the horizon */
    double farthest, widest_gap;
} Samples;

/* Samples the path's first `span` seconds. */
VECTORISED static void sample_span(const Path *restrict path, double span, double lookahead,
                                   Samples *restrict samples) {
    const double step = span / (SAMPLES - 1);
    const State start = piece_state(path->piece, 0);
    for (const Piece *piece = path->piece; piece < path->piece + path->pieces; piece++)
        for (int i = piece->begins > 0 ? fmin(ceil(piece->begins / step), SAMPLES) : 0; i < SAMPLES;
             i++) {
            const State state = piece_state(piece, i * step);
            for (int axis = 0; axis < 3; axis++) samples->point[i][axis] = state.position[axis];
            samples->reach[i] = distance(state.position, start.position);
        }
    const double stop = LESSER(path->brake_after + path->brake_time / 2, path->duration);
    samples->committed = samples->considered = 0;
    samples->farthest = samples->widest_gap = 0;
    for (int i = 0; i < SAMPLES; i++) {
        samples->farthest = GREATER(samples->farthest, samples->reach[i]);
        const bool committed = i * step < stop + step || samples->farthest <= lookahead;
        if (!committed && !(samples->farthest <= HORIZON_M)) return;
        samples->committed += committed;
        samples->considered++;
        const double gap = distance(samples->point[i], samples->point[i ? i - 1 : 0]);
        samples->widest_gap = GREATER(gap, samples->widest_gap);
    }
}

/* A long path would spend most samples beyond the horizon, and could step over a thin obstacle
 * with the rest. Its near part is then sampled again. */
static void sample_path(const Path *path, double lookahead, Samples *samples) {
    double span = path->duration;
    sample_span(path, span, lookahead, samples);
    while (samples->widest_gap > WIDEST_GAP_M && samples->considered < SAMPLES - 1) {
        span *= samples->considered / (SAMPLES - 1.0);
        sample_span(path, span, lookahead, samples);
    }
}

static bool was_seen_free(const Guard *guard, const double point[3]) {
    return shows_empty(guard->view, point) || occupancy(guard->map, point) == FREE;
}

/* Whether the point would be above or below the view's corners, were the camera turned to it. */
static bool is_too_steep_to_see(const View *view, const double point[3]) {
    const double *camera = view->camera.position;
    const double east = view->camera.rotation[0][0], north = view->camera.rotation[1][0];
    const double level = CORNER_DEPTH * hypot(point[0] - camera[0], point[1] - camera[1]);
    const double share = level / hypot(east, north);
    const double turned[3] = {camera[0] + share * east, camera[1] + share * north, point[2]};
    const Projection seen = project(view, turned);
    return seen.depth <= 0 || seen.row < 0 || seen.row >= view->grid.rows;
}

/* Whether the middle, the sides, the top and the bottom of the body pass only through free space,
 * and its front ends in it. If not, `point` is the first that does not. */
static bool sweeps_free_space(const Guard *guard, const Lane *lane, const double (*points)[3],
                              int count, double point[3]) {
    double ahead[3] = {0}, left[3] = {0};
    for (int i = 1; i < count; i++) {
        const double *from = points[i - 1], *at = points[i], step = distance(at, from);
        const double east = at[0] - from[0], north = at[1] - from[1];
        const double level = sqrt(east * east + north * north);
        for (int axis = 0; axis < 3 && step > 0; axis++)
            ahead[axis] = (at[axis] - from[axis]) / step;
        if (level > 0) left[0] = -north / level, left[1] = east / level;
        const double *sides[] = {left, left, left, (double[3]){0, 0, 1}, (double[3]){0, 0, 1},
                                 ahead};
        static const double SIGNS[] = {0, 1, -1, 1, -1, 1};
        for (int side = 0; side < (i == count - 1 ? 6 : 5); side++) {
            for (int axis = 0; axis < 3; axis++)
                point[axis] = at[axis] + SIGNS[side] * guard->body_radius * sides[side][axis];
            const double away = distance(point, points[0]);
            if (away <= lane->blind_radius || was_seen_free(guard, point)) continue;
            const bool is_middle = side == 0;
            if (is_middle || away >= STEEPLY_HIDDEN_M || !is_too_steep_to_see(guard->view, point))
                return false;
        }
    }
    return true;
}

static void in_the_map(const Guard *guard, const Lane *lane, const double (*points)[3], int count,
                       double (*placed)[3]) {
    for (int i = 0; i < count; i++) {
        for (int axis = 0; axis < 3; axis++) placed[i][axis] = points[i][axis] + lane->offset[axis];
        place(&guard->map_from_world, placed[i], placed[i]);
    }
}

/* The vehicle may stay as far off its setpoints as it is, or come back to where it usually is. */
static void lay_lanes(Guard *guard, const Obstacles *const sets[2], const double (*start)[3]) {
    const double *now = guard->vehicle_offset, *steady = guard->steady_offset;
    const double apart = distance(now, steady);
    guard->lanes = apart <= SAME_LANE_M ? 1 : 2;
    guard->lane[0] =
        (Lane){{steady[0], steady[1], steady[2]}, guard->blind_radius + INTO_VIEW * apart};
    guard->lane[1] = (Lane){{now[0], now[1], now[2]}, guard->blind_radius};
    for (Lane *lane = guard->lane; lane < guard->lane + guard->lanes; lane++) {
        Excuses *excuses = &lane->excuses;
        excuses->radius = guard->radius;
        in_the_map(guard, lane, start, 1, &excuses->start);
        lane->clearance_at_start = clearance(sets, excuses, &excuses->start, 1,
                                             guard->preferred_clearance + NEARER_M, 0, NULL);
        if (lane->clearance_at_start < guard->radius) find_excuses(sets, excuses);
    }
}

/* The room is the lane's clearance up to the horizon, and at most the preferred one. */
static Ruling judge_lane(const Guard *guard, const Obstacles *const sets[2], const Lane *lane,
                         const Samples *samples, double to_beat) {
    double points[SAMPLES][3];
    const int committed = samples->committed, beyond = samples->considered - committed;
    in_the_map(guard, lane, samples->point, samples->considered, points);
    /* What is already beside the vehicle is the same for every path, and does not rank them. */
    const double preferred = guard->preferred_clearance;
    const double nearer =
        GREATER(LESSER(lane->clearance_at_start - NEARER_M, preferred), guard->radius);
    const double needed = LESSER(GREATER(guard->radius, to_beat), nearer);
    Ruling ruling = {TOO_NEAR};
    double least = clearance(sets, &lane->excuses, points, committed, nearer, needed, ruling.place);
    if (!(least >= needed)) return ruling;
    ruling.verdict = NOT_SEEN;
    if (!sweeps_free_space(guard, lane, points, committed, ruling.place)) return ruling;
    least = clearance(sets, &lane->excuses, points + committed, beyond, least,
                      LESSER(to_beat, least), ruling.place);
    ruling.room = least < nearer ? least : preferred;
    ruling.verdict = ruling.room > to_beat ? CLEAR : TOO_NEAR;
    return ruling;
}

/* Whether the path can be flown as far as its stop, and for at least `lookahead`, with more room
 * than `to_beat`. */
Ruling judge(Guard *guard, const Path *path, double lookahead, double to_beat) {
    Samples samples;
    sample_path(path, lookahead, &samples);
    /* Before a wall the network offers ever shorter paths, which lead nowhere. */
    const bool leads_on =
        lookahead == INFINITY || samples.farthest >= LESSER(lookahead, 2 * MIN_LOOKAHEAD_M);
    if (!samples.committed || !leads_on) return (Ruling){TOO_SHORT};

    Ruling ruling = {CROSSED};
    const double miss = miss_distance(guard, path, 0, false, ruling.place);
    if (!(miss >= guard->radius && miss > to_beat)) return ruling;
    ruling = (Ruling){CLEAR, miss};

    const Obstacles *const sets[2] = {&guard->view->obstacles, remembered_obstacles(guard->map)};
    if (!guard->lanes) lay_lanes(guard, sets, samples.point);
    for (int i = 0; i < guard->lanes; i++) {
        const Ruling own = judge_lane(guard, sets, guard->lane + i, &samples, to_beat);
        if (own.verdict != CLEAR) return own;
        ruling.room = LESSER(own.room, ruling.room);
    }
    return ruling;
}
