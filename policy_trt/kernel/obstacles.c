/* Obstacles as points, and the distance from a path to the nearest of them. */

#include "kernel.h"

enum { LANES = 8, BOXES_AT_ONCE = 64 };

/* Empties `obstacles`, whose `block` is NULL or from an earlier call. False if memory ran out. */
bool reserve_obstacles(Obstacles *obstacles, const double origin[3], int most_points) {
    const size_t blocks = most_points / BLOCK_POINTS + 1;
    Block *block = realloc(obstacles->block, blocks * (sizeof(Block) + 6 * sizeof(float)));
    if (!block) return false;
    obstacles->block = block;
    obstacles->points = 0;
    for (int axis = 0; axis < 3; axis++) {
        obstacles->origin[axis] = origin[axis];
        obstacles->low[axis] = (float *)(block + blocks) + 2 * axis * blocks;
        obstacles->high[axis] = obstacles->low[axis] + blocks;
    }
    return true;
}

/* Fills the last block up with its last point. */
void end_block(Obstacles *obstacles) {
    float (*xyz)[BLOCK_POINTS] = obstacles->block[obstacles->points / BLOCK_POINTS].xyz;
    for (int i; (i = obstacles->points % BLOCK_POINTS); obstacles->points++)
        for (int axis = 0; axis < 3; axis++) xyz[axis][i] = xyz[axis][i - 1];
}

VECTORISED void fit_boxes(Obstacles *obstacles) {
    for (int index = 0; index < obstacles->points / BLOCK_POINTS; index++)
        for (int axis = 0; axis < 3; axis++) {
            const float *values = obstacles->block[index].xyz[axis];
            float low = values[0], high = values[0];
            for (int i = 1; i < BLOCK_POINTS; i++) {
                low = LESSER(values[i], low);
                high = GREATER(values[i], high);
            }
            obstacles->low[axis][index] = low;
            obstacles->high[axis][index] = high;
        }
}

static inline float gap(float low, float high, float other_low, float other_high) {
    const float apart = GREATER(low - other_high, other_low - high);
    return GREATER(apart, 0);
}

/* Neighbours on a path. They share a small box, which few blocks come near. */
typedef struct {
    float low[3], high[3], xyz[3][LANES];
} Stretch;

static inline Stretch stretch_of(const double (*points)[3], int count) {
    Stretch stretch = {0};
    for (int axis = 0; axis < 3; axis++)
        for (int i = 0; i < count; i++) {
            const float offset = stretch.xyz[axis][i] = points[i][axis] - points[0][axis];
            stretch.low[axis] = LESSER(offset, stretch.low[axis]);
            stretch.high[axis] = GREATER(offset, stretch.high[axis]);
        }
    return stretch;
}

/* The squared distances from the stretch's box to those of `count` blocks from `first` on. Returns
 * whether any is under `least`. */
static inline bool box_distances(const Stretch *stretch, const float shift[3], const Obstacles *set,
                                 int first, int count, float least, float *restrict squared) {
    int any = 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        float total = 0;
        for (int axis = 0; axis < 3; axis++) {
            const float apart =
                gap(stretch->low[axis] + shift[axis], stretch->high[axis] + shift[axis],
                    set->low[axis][first + i], set->high[axis][first + i]);
            total += apart * apart;
        }
        squared[i] = total;
        any |= total < least;
    }
    return any;
}

/* Whether any one point of the stretch is within that squared distance of a block's box. */
static inline bool comes_near(const Stretch *stretch, const float shift[3], const Obstacles *set,
                              int block, float squared) {
    int near = 0;
#pragma GCC unroll 1 /* Unrolled, it would not be vectorised. */
    for (int i = 0; i < LANES; i++) {
        float total = 0;
        for (int axis = 0; axis < 3; axis++) {
            const float at = stretch->xyz[axis][i] + shift[axis];
            const float apart = gap(at, at, set->low[axis][block], set->high[axis][block]);
            total += apart * apart;
        }
        near |= total < squared;
    }
    return near;
}

/* The least squared distance between them. `shift` takes the stretch into the block's frame. */
static inline float squared_between(const Stretch *stretch, const float shift[3],
                                    const Block *block) {
    /* Positive floats sort as their bits do, and the least of integers vectorises. */
    union {
        float squared;
        int32_t bits;
    } least = {INFINITY};
#pragma GCC unroll 1 /* Unrolled, it would not be vectorised. */
    for (int i = 0; i < LANES; i++) {
        const float x = stretch->xyz[0][i] + shift[0], y = stretch->xyz[1][i] + shift[1];
        const float z = stretch->xyz[2][i] + shift[2];
        __typeof__(least) own = {INFINITY};
#pragma GCC unroll 16
        for (int j = 0; j < BLOCK_POINTS; j++) {
            const float dx = x - block->xyz[0][j], dy = y - block->xyz[1][j];
            const float dz = z - block->xyz[2][j];
            own.squared = LESSER(dx * dx + dy * dy + dz * dz, own.squared);
        }
        least.bits = LESSER(own.bits, least.bits);
    }
    return least.squared;
}

static inline void point_of(const Obstacles *set, int index, double point[3]) {
    const Block *block = set->block + index / BLOCK_POINTS;
    for (int axis = 0; axis < 3; axis++)
        point[axis] = set->origin[axis] + block->xyz[axis][index % BLOCK_POINTS];
}

static void nearest_in(const Obstacles *set, int block, const double (*points)[3], int count,
                       double nearest[3]) {
    double least = INFINITY, obstacle[3];
    for (int j = 0; j < BLOCK_POINTS; j++) {
        point_of(set, block * BLOCK_POINTS + j, obstacle);
        const double away = distance(points[count / 2], obstacle);
        if (away < least) point_of(set, block * BLOCK_POINTS + j, nearest);
        least = LESSER(away, least);
    }
}

/* The least distance from any of the points to an obstacle, or `enough` if that is less. Once it
 * is known to be under `too_near`, the search is given up, and `culprit` gets the obstacle. */
VECTORISED double clearance(const Obstacles *const sets[2], const double (*points)[3], int count,
                            double enough, double too_near, double culprit[3]) {
    /* The far end first: that is where a path usually fails. */
    for (int end = count; end > 0; end -= LANES) {
        const int first = GREATER(end - LANES, 0);
        const Stretch stretch = stretch_of(points + first, end - first);
        for (int i = 0; i < 2; i++) {
            const Obstacles *set = sets[i];
            float shift[3], boxes[BOXES_AT_ONCE];
            for (int axis = 0; axis < 3; axis++)
                shift[axis] = points[first][axis] - set->origin[axis];
            const int blocks = set->points / BLOCK_POINTS;
            float least = (enough + set->radius) * (enough + set->radius);
            for (int from = 0; from < blocks; from += BOXES_AT_ONCE) {
                const int batch = LESSER(blocks - from, BOXES_AT_ONCE);
                if (!box_distances(&stretch, shift, set, from, batch, least, boxes)) continue;
                for (int block = from; block < from + batch; block++) {
                    if (boxes[block - from] >= least ||
                        !comes_near(&stretch, shift, set, block, least))
                        continue;
                    const float squared = squared_between(&stretch, shift, set->block + block);
                    if (!(squared < least)) continue;
                    least = squared;
                    enough = LESSER(GREATER(sqrt(least) - set->radius, 0), enough);
                    if (!(enough < too_near)) continue;
                    nearest_in(set, block, points + first, end - first, culprit);
                    return enough;
                }
            }
        }
    }
    return enough;
}
