/* From a policy's candidates to the one path that is flown. */

#include "kernel.h"

/* The best-ranked path with room to spare, or else the clear one with the most room. Returns its
 * rank, or -1. `guard` may be NULL. Each rank that is tried gets its ruling. */
int best_clear(const Limits *limits, Guard *guard, const Candidate *ranked, int count,
               const State *start, Path *best, Ruling *rulings) {
    double most_room = -1;
    int best_rank = -1;
    for (int rank = 0; rank < count; rank++) {
        Path path;
        Ruling *ruling = rulings + rank;
        *ruling = (Ruling){OVER_A_LIMIT};
        if (!fit(limits, start, ranked + rank, &path)) continue;
        *ruling = guard ? judge(guard, &path, MIN_LOOKAHEAD_M, most_room) : (Ruling){CLEAR};
        if (ruling->verdict != CLEAR) continue;
        /* A path that the policy wants less must be roomier by more than the map can tell. */
        most_room = LESSER(ruling->room + VOXEL_M, guard ? guard->preferred_clearance - 1e-6 : 0);
        best_rank = rank;
        *best = path;
        if (!guard || ruling->room >= guard->preferred_clearance) break;
    }
    return best_rank;
}
