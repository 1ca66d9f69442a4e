/* From a policy's candidates to the one path that is flown. */

#include "kernel.h"

/* The best-ranked path with room to spare, or else the clear one with the most room. Returns its
 * rank, or -1. `guard` may be NULL. */
int best_clear(const Limits *limits, Guard *guard, const Candidate *ranked, int count,
               const State *start, double brake_time, const Demand *demand, Path *best) {
    double most_room = -1;
    int best_rank = -1;
    for (int rank = 0; rank < count; rank++) {
        Path path;
        if (!fit(limits, start, ranked + rank, brake_time, &path)) continue;

        double room = most_room;
        State reached = unbraked_state(&path, path.duration);
        if (guard && !judge(guard, &path, demand->lookahead, &room, reached.position)) continue;
        if (distance(reached.position, demand->goal) < demand->within) {
            most_room = room;
            best_rank = rank;
            *best = path;
            if (!guard || room >= guard->preferred_clearance) break;
        }
    }
    return best_rank;
}
