/* How the vehicle follows its setpoints: its lag, its steady offset and its gusts.
 *
 * The model is that each change of velocity, once felt, moves the vehicle back by `lag` times that
 * change. It holds for a delay, and for drag. A controller's integral hides the offset after some
 * seconds, but gives it back as an overshoot at the next stop, so it holds for that too.
 *
 * `lag` is the upper quartile of what recent changes have shown, so that one stall of the link does
 * not count. */
#pragma once

#include "kernel.h"

/* A vehicle takes about this long to feel a change in its setpoint's velocity. */
#define RESPONSE_TIME_S 0.5
/* An offset that lasts longer than this is steady. */
#define STEADY_S 2.0
/* Slower than this, a hovering vehicle's velocity is odometry's noise. */
#define RESTING_M_S 0.1

/* Evidence of lag and gusts is kept for the first, at a control rate of up to the second. */
enum { REMEMBERED_S = 6, MOST_RATE = 200, HISTORY = 2 * MOST_RATE };

/* The variance, across the way, of a signal about its steady part. */
typedef struct {
    double steady[3], level, upright;
} Spread;

typedef struct {
    double time, felt[3], offset[3];
} Tick;

typedef struct {
    int most_lags;
    double offset[3]; /* of the vehicle from its setpoint */
    /* All from here on is forgotten together. */
    double lag, worst_error, began, time;
    double felt[3], integrated[3], way[3];
    double drift[3]; /* how fast the offset changes, since the reported velocity may be biased */
    double gusts[2]; /* three deviations of what the lag does not explain: level, and upright */
    double swing;    /* the most that it has lately been off its steady place */
    /* Of the offset itself, of what the lag leaves of it, and of what it leaves if an integral
     * takes it back. */
    Spread spread[3];
    int oldest_tick, ticks, oldest_lag, lags;
    Tick tick[HISTORY];
    double recent_lags[REMEMBERED_S * MOST_RATE], sorted_lags[REMEMBERED_S * MOST_RATE];
} Estimator;

void forget_response(Estimator *estimator);
void add_to_response(Estimator *estimator, double time, const double offset[3],
                     const double velocity[3]);
bool has_settled(const Estimator *estimator, bool strictly);
bool is_finding_its_place(const Estimator *estimator);
Response response_of(const Estimator *estimator, const double offset[3]);
