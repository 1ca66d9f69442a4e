/* Estimating the vehicle's response, at each setpoint. response.h gives the model. */

#include "response.h"

#include <string.h>

/* A smaller change of velocity moves the vehicle less than odometry's noise does. */
static const double TELLING_M_S = 0.3;

static void plus(const double a[3], double times, const double b[3], double sum[3]) {
    for (int axis = 0; axis < 3; axis++) sum[axis] = a[axis] + times * b[axis];
}

/* Moves `value` by a share of the way to `target`. */
static void approach(double value[3], const double target[3], double share) {
    for (int axis = 0; axis < 3; axis++) value[axis] += share * (target[axis] - value[axis]);
}

static void across(const double vector[3], const double way[3], double result[3]) {
    plus(vector, -dot(vector, way), way, result);
}

void forget_response(Estimator *estimator) {
    memset(&estimator->lag, 0, offsetof(Estimator, tick) - offsetof(Estimator, lag));
    estimator->began = estimator->time = -INFINITY;
    estimator->way[0] = 1;
}

static void add_to_spread(Spread *spread, const double value[3], const double way[3],
                          double elapsed, double age) {
    if (!(age > elapsed)) memcpy(spread->steady, value, sizeof spread->steady);
    double change[3];
    plus(value, -1, spread->steady, change);
    /* Until there is a past to go by, both averages are over as much as there is. */
    approach(spread->steady, value, fmin(elapsed / fmin(STEADY_S, age / 4), 1));
    across(change, way, change);
    const double share = fmin(elapsed / fmin(REMEMBERED_S, age), 1);
    spread->level += (change[0] * change[0] + change[1] * change[1] - spread->level) * share;
    spread->upright += (change[2] * change[2] - spread->upright) * share;
}

/* A lag along the way is left out of the steady offset, because it ends with the stop. */
static void steady_offset_of(const Estimator *estimator, double steady[3]) {
    across(estimator->spread[0].steady, estimator->way, steady);
}

static void follow(Estimator *estimator, const double velocity[3], double elapsed) {
    double *felt = estimator->felt, causes[3][3] = {0};
    approach(felt, velocity, elapsed / (RESPONSE_TIME_S + elapsed));
    /* The way is kept at rest, because the overshoot of a stop is along it too. */
    const double speed = sqrt(dot(felt, felt));
    if (speed > TELLING_M_S) plus(causes[0], 1 / speed, felt, estimator->way);
    plus(causes[0], 1, felt, causes[1]);
    plus(felt, -1, estimator->integrated, causes[2]);
    approach(estimator->integrated, felt, elapsed / (2 * STEADY_S));

    double level = INFINITY, upright = INFINITY;
    for (int i = 0; i < 3; i++) {
        Spread *spread = estimator->spread + i;
        double left[3];
        plus(estimator->offset, estimator->lag, causes[i], left);
        add_to_spread(spread, left, estimator->way, elapsed, estimator->time - estimator->began);
        level = fmin(spread->level, level), upright = fmin(spread->upright, upright);
    }
    estimator->gusts[0] = 3 * sqrt(level), estimator->gusts[1] = 3 * sqrt(upright);

    double steady[3];
    steady_offset_of(estimator, steady);
    estimator->swing = fmax(distance(estimator->offset, steady),
                            estimator->swing * STEADY_S / (STEADY_S + elapsed));
}

/* Where `value` belongs among the sorted ones: before any that equals it. */
static double *place_among(double *sorted, int count, double value) {
    while (count) {
        const int half = count / 2;
        if (sorted[half] < value)
            sorted += half + 1, count -= half + 1;
        else
            count = half;
    }
    return sorted;
}

static void add_lag(Estimator *estimator, double lag) {
    double *sorted = estimator->sorted_lags;
    if (estimator->lags == estimator->most_lags) {
        const double oldest = estimator->recent_lags[estimator->oldest_lag];
        double *at = place_among(sorted, estimator->lags--, oldest);
        memmove(at, at + 1, (sorted + estimator->lags - at) * sizeof *at);
        estimator->oldest_lag = (estimator->oldest_lag + 1) % estimator->most_lags;
    }
    estimator->recent_lags[(estimator->oldest_lag + estimator->lags) % estimator->most_lags] = lag;
    double *at = place_among(sorted, estimator->lags, lag);
    memmove(at + 1, at, (sorted + estimator->lags++ - at) * sizeof *at);
    *at = lag;
    estimator->lag = fmax(sorted[3 * estimator->lags / 4], 0);
}

static Tick *tick_at(Estimator *estimator, int index) {
    return estimator->tick + (estimator->oldest_tick + index) % HISTORY;
}

/* `offset` is the vehicle's from its setpoint, and `velocity` is the setpoint's. */
void add_to_response(Estimator *estimator, double time, const double offset[3],
                     const double velocity[3]) {
    const double elapsed = time - estimator->time;
    const size_t size = sizeof estimator->offset;
    estimator->time = time;
    memcpy(estimator->offset, offset, size);
    estimator->worst_error = fmax(sqrt(dot(offset, offset)), estimator->worst_error);
    if (elapsed > RESPONSE_TIME_S) {
        estimator->ticks = 0, estimator->began = time;
        memcpy(estimator->felt, velocity, size);
        memcpy(estimator->integrated, velocity, size);
    } else if (elapsed > 0) {
        follow(estimator, velocity, elapsed);
    }

    while (estimator->ticks == HISTORY ||
           (estimator->ticks && time - tick_at(estimator, 0)->time > 2 * RESPONSE_TIME_S))
        estimator->oldest_tick = (estimator->oldest_tick + 1) % HISTORY, estimator->ticks--;
    Tick *newest = tick_at(estimator, estimator->ticks++);
    newest->time = time;
    memcpy(newest->felt, estimator->felt, size);
    memcpy(newest->offset, offset, size);

    const int ticks = estimator->ticks;
    const Tick *oldest = tick_at(estimator, 0);
    const Tick *recent = tick_at(estimator, GREATER(ticks - 2 - ticks / 5, 0));
    for (int axis = 0; axis < 3; axis++)
        estimator->drift[axis] =
            (offset[axis] - recent->offset[axis]) / fmax(time - recent->time, 1e-3);
    double change[3], moved[3];
    plus(estimator->felt, -1, oldest->felt, change);
    plus(offset, -1, oldest->offset, moved);
    const double squared = dot(change, change), lag = -dot(moved, change) / squared;
    if (squared > TELLING_M_S * TELLING_M_S && isfinite(lag)) add_lag(estimator, lag);
}

/* Whether the vehicle moves about its setpoint no faster than its gusts make it. */
bool has_settled(const Estimator *estimator, bool strictly) {
    const double resting = strictly ? RESTING_M_S / 3 : RESTING_M_S;
    return sqrt(dot(estimator->drift, estimator->drift)) <=
           resting + fmax(estimator->gusts[0] - 0.1, 0);
}

/* A wind moves a vehicle that has just been handed over, and nothing yet says how far. */
bool is_finding_its_place(const Estimator *estimator) {
    return estimator->time - estimator->began < STEADY_S &&
           sqrt(dot(estimator->drift, estimator->drift)) > RESTING_M_S;
}

/* For paths from whose start the vehicle is `offset` away. */
Response response_of(const Estimator *estimator, const double offset[3]) {
    Response response = {.lag = estimator->lag, .response_time = RESPONSE_TIME_S};
    memcpy(response.offset, offset, sizeof response.offset);
    memcpy(response.felt_velocity, estimator->felt, sizeof response.felt_velocity);
    steady_offset_of(estimator, response.steady_offset);
    across(estimator->drift, estimator->way, response.drift);
    /* A vehicle that lags comes back to its setpoint on a curve, and its integral may carry it
     * past. The lag foretells neither, and the gusts would show them only afterwards. */
    const double curve = fmin(estimator->swing / 2, estimator->lag * TELLING_M_S);
    for (int axis = 0; axis < 3; axis++)
        response.gusts[axis] = fmax(estimator->gusts[axis / 2] - ALLOWANCE_M, axis < 2 ? curve : 0);
    return response;
}
