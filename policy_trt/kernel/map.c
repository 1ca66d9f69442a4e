/* Reading the map: what is known to be free, and where the obstacles are. */

#include "map.h"

Map *new_map(void) { return calloc(1, sizeof(Map)); }

void free_map(Map *map) {
    free(map->obstacles.block);
    free(map);
}

const Obstacles *remembered_obstacles(const Map *map) { return &map->obstacles; }

int measured_obstacles(const Map *map) { return map->measured_points; }

/* NULL where nothing is held. */
static inline const Brick *brick_at(const Map *map, const double point[3], int *index) {
    int32_t key[3];
    *index = locate(point, key);
    if (*index < 0 || !holds(map, map->slot + slot_of(key), key)) return NULL;
    return map->brick + slot_of(key);
}

Occupancy occupancy(const Map *map, const double point[3]) {
    int index;
    const Brick *brick = brick_at(map, point, &index);
    if (brick && (brick->surface[index] & WEIGHT) >= BLANK_WALL) return OCCUPIED;
    return brick && brick->known[index] >= BORDER ? FREE : UNSEEN;
}

static inline int known_at(const Map *map, const double point[3]) {
    int index;
    const Brick *brick = brick_at(map, point, &index);
    return brick ? brick->known[index] : 0;
}

/* Whether a point lies at least `margin` inside known space. Obstacles that have since been seen
 * there are a matter for `clearance`. */
Known known_free(const Map *map, const double point[3], double margin) {
    const int nearest = known_at(map, point);
    if (nearest == DEEP || !nearest) return nearest ? WELL : NOT_AT_ALL;
    double lowest[3], share[3], known = 0;
    for (int axis = 0; axis < 3; axis++) {
        lowest[axis] = (floor(point[axis] / VOXEL_M - 0.5) + 0.5) * VOXEL_M;
        share[axis] = (point[axis] - lowest[axis]) / VOXEL_M;
    }
    for (int corner = 0; corner < 8; corner++) {
        double middle[3], weight = 1;
        for (int axis = 0; axis < 3; axis++) {
            const bool is_upper = corner >> axis & 1;
            middle[axis] = lowest[axis] + is_upper * VOXEL_M;
            weight *= is_upper ? share[axis] : 1 - share[axis];
        }
        known += weight * known_at(map, middle);
    }
    return known >= BORDER + 1000 * margin ? BARELY : NOT_AT_ALL;
}

/* The guard is handed the obstacles within these many bricks, level and upright. */
enum { NEAR = 8, NEAR_UPRIGHT = 5 };

/* False if memory ran out. */
bool list_obstacles(Map *map, const double origin[3], const int32_t centre[3]) {
    int32_t key[3], near[(2 * NEAR + 1) * (2 * NEAR + 1) * (2 * NEAR_UPRIGHT + 1)];
    int bricks = 0, most_points = 0;
    FOR_BRICKS(key, centre, NEAR, NEAR_UPRIGHT) {
        const Slot *slot = map->slot + slot_of(key);
        if (!slot->evidence || !holds(map, slot, key)) continue;
        near[bricks++] = slot - map->slot;
        most_points += slot->evidence + 2 * BLOCK_POINTS;
    }
    map->measured_points = 0;
    if (!reserve_obstacles(&map->obstacles, origin, most_points)) return false;
    map->obstacles.radius = VOXEL_M / 2;
    for (int least = SOLID; least >= BLANK_WALL; least--) {
        for (const int32_t *index = near; index < near + bricks; index++) {
            const Slot *slot = map->slot + *index;
            const Brick *brick = map->brick + *index;
            if (least == BLANK_WALL && !slot->has_blank_wall) continue;
            FOR_VOXELS_WEIGHING(i, brick, least) {
                if (least == BLANK_WALL && (brick->surface[i] & WEIGHT) > BLANK_WALL) continue;
                double at[3];
                place_of_evidence(brick, slot->key, i, at);
                add_obstacle(&map->obstacles,
                             (float[3]){at[0] - origin[0], at[1] - origin[1], at[2] - origin[2]});
            }
            end_block(&map->obstacles);
        }
        if (least == SOLID) map->measured_points = map->obstacles.points;
    }
    fit_boxes(&map->obstacles);
    return true;
}
