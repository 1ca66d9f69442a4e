/* The rolling map's storage, which map.c reads and fusion.c writes.
 *
 * Voxels are kept in bricks. Each brick of the world has one slot that it shares with those a
 * map's width away, so the map follows the vehicle without ever being moved or growing. */
#pragma once

#include <string.h>

#include "kernel.h"

enum { VOXELS = BRICK_SIDE * BRICK_COLUMNS, WIDE = 64, TALL = 16 };
/* Odometry drifts with the way flown, so after this much a brick that was not seen is doubtful, and
 * only the route still reads it. */
static const double DOUBTFUL_AFTER_M = 30;

/* The low bits of a voxel's `surface` weigh the evidence that it is occupied, and the top three say
 * in which of its eighths. Each measured ray through it takes 1 off. So a surface counts at once
 * and outlasts two frames that miss it, and a speck must come three times. A blank wall is only
 * ever presumed: it counts as an obstacle, but goes with the first look through it. */
enum { SPECK = 3, BLANK_WALL = 6, SOLID = 7, SURFACE = 9, MOST = 17, WEIGHT = 31 };

/* A voxel's `known` is how far its middle lies inside space that is known to be free, in
 * millimetres from BORDER. Read between voxels, it places that border far more finely than they
 * are spaced, which a body that leaves through the tip of a camera's view has need of. */
enum { BORDER = 128, DEEP = BORDER + 100 };

typedef struct {
    uint8_t known[VOXELS], surface[VOXELS];
} Brick;

typedef struct {
    int32_t key[3];
    bool is_used, is_all_known, has_blank_wall;
    uint16_t sources; /* a bit for each sensor that has looked into it; the body has the first */
    int16_t evidence; /* how many of its voxels have any */
    float seen_at_m;
    uint32_t seen_in_frame;
} Slot;

/* The ground within one brick's footprint, and how far off it was seen from; 0 if it never was. */
typedef struct {
    int32_t key[2];
    float range, seen_at_m;
    double point[3], slope[2];
} Plot;

struct Map {
    double flown_m, last_step[3];
    uint32_t frames;
    Obstacles obstacles;
    int measured_points; /* The blank walls come after them. */
    Plot plot[WIDE * WIDE];
    Slot slot[WIDE * WIDE * TALL];
    Brick brick[WIDE * WIDE * TALL];
};

static inline int slot_of(const int32_t key[3]) {
    return ((key[0] & (WIDE - 1)) * WIDE + (key[1] & (WIDE - 1))) * TALL + (key[2] & (TALL - 1));
}

static inline bool recalls(const Slot *slot, const int32_t key[3]) {
    return slot->is_used && !memcmp(slot->key, key, sizeof slot->key);
}

static inline bool is_fresh(double flown_m, const Slot *slot, const int32_t key[3]) {
    return recalls(slot, key) && flown_m - slot->seen_at_m < DOUBTFUL_AFTER_M;
}

static inline bool holds(const Map *map, const Slot *slot, const int32_t key[3]) {
    return is_fresh(map->flown_m, slot, key);
}

/* The voxel's index in its brick, or -1 for a point so far off that an index would overflow. */
static inline int locate(const double point[3], int32_t key[3]) {
    int index = 0;
    for (int axis = 0; axis < 3; axis++) {
        const double scaled = point[axis] * (1 / VOXEL_M);
        if (!(fabs(scaled) < INT32_MAX / 2)) return -1;
        const int32_t voxel = (int32_t)scaled - (scaled < (int32_t)scaled);
        key[axis] = voxel >> 3;
        index = index * BRICK_SIDE + (voxel & (BRICK_SIDE - 1));
    }
    return index;
}

static inline void middle_of(const int32_t key[3], int index, double point[3]) {
    const int within[3] = {index >> 6, index >> 3 & 7, index & 7};
    for (int axis = 0; axis < 3; axis++)
        point[axis] = key[axis] * BRICK_M + (within[axis] + 0.5) * VOXEL_M;
}

/* The middle of the eighth in which the voxel's surface was last seen. */
static inline void place_of_evidence(const Brick *brick, const int32_t key[3], int index,
                                     double point[3]) {
    middle_of(key, index, point);
    for (int axis = 0; axis < 3; axis++)
        point[axis] += (brick->surface[index] >> (5 + axis) & 1 ? 0.25 : -0.25) * VOXEL_M;
}

/* One bit for each of a column of voxels, set where its byte's top bit is. */
static inline Layers top_bits(uint64_t bytes) {
    return (bytes >> 7 & UINT64_MAX / 255) * 0x0102040810204080 >> 56;
}

static inline Layers weighing_at_least(const uint8_t surface[BRICK_SIDE], int least) {
    uint64_t bytes;
    memcpy(&bytes, surface, BRICK_SIDE);
    return top_bits((bytes & UINT64_MAX / 255 * WEIGHT) + UINT64_MAX / 255 * (128 - least));
}

/* Few voxels of a brick have any evidence, so they are looked for a column at a time. */
#define FOR_VOXELS_WEIGHING(i, brick, least)                                                       \
    for (int first = 0; first < VOXELS; first += BRICK_SIDE)                                       \
        for (int left = weighing_at_least((brick)->surface + first, least), i;                     \
             left && (i = first + __builtin_ctz(left), true); left &= left - 1)

/* Runs `key` through each brick within so many of `centre`, level and upright. */
#define FOR_BRICKS(key, centre, level, upright)                                                    \
    for (key[0] = centre[0] - (level); key[0] <= centre[0] + (level); key[0]++)                    \
        for (key[1] = centre[1] - (level); key[1] <= centre[1] + (level); key[1]++)                \
            for (key[2] = centre[2] - (upright); key[2] <= centre[2] + (upright); key[2]++)

void add_terrain(Map *map, const View *view);
bool list_obstacles(Map *map, const double origin[3], const int32_t centre[3]);
