/* The rolling map: what all the frames so far say of each voxel round the vehicle.
 *
 * Voxels are kept in bricks. Each brick of the world has one slot that it shares with those a
 * map's width away, so the map follows the vehicle without ever being moved or growing. */

#include <string.h>

#include "kernel.h"

enum {
    SIDE = BRICK_SIDE,
    VOXELS = SIDE * SIDE * SIDE,
    WIDE = 64,
    TALL = 16,
    SLOTS = WIDE * WIDE * TALL
};
static const double BRICK_RADIUS_M = 0.7;
/* Farther readings are noisy, and are measured again before they matter. */
static const double SURFACE_RANGE_M = 4, FREE_RANGE_M = 4.5;
/* Space is not cleared right up to a surface that is too far to be entered itself. */
static const float SHORT_OF_FAR_SURFACES_M = 0.2;
/* Obstacles are handed to the guard from so many bricks each way. */
enum { NEAR_BRICKS = 8, NEAR_BRICKS_UP = 5 };
/* Odometry drifts with the way flown, so after this much a brick that was not seen is doubtful, and
 * only the route still reads it. Smaller steps are a hover's noise. */
static const double DOUBTFUL_AFTER_M = 30, LEAST_STEP_M = 0.25;
/* Beyond this an index would overflow. */
static const double FARTHEST_M = 1e8;

/* A voxel is 0 until it is seen. Each frame that looks through it takes 1 off, down to EMPTY. So a
 * surface counts at once and outlasts two frames that miss it, and a hint must come three times. A
 * blank wall is only ever guessed, so it counts at once too, and goes with the first miss. */
enum { EMPTY = 1, SOLID = 7, MOST = 17, SURFACE = 8, BLANK_WALL = 6, HINT = 3 };

typedef struct {
    int32_t key[3];
    bool is_used, is_all_empty;
    int16_t solid;
    float seen_at_m;
    uint32_t seen_in_frame;
} Slot;

struct Map {
    double flown_m, last_step[3];
    uint32_t frames;
    Obstacles obstacles;
    Slot slot[SLOTS];
    uint8_t voxel[SLOTS][VOXELS];
};

Map *new_map(void) { return calloc(1, sizeof(Map)); }

void free_map(Map *map) {
    free(map->obstacles.block);
    free(map);
}

const Obstacles *remembered_obstacles(const Map *map) { return &map->obstacles; }

static inline int slot_of(const int32_t key[3]) {
    return ((key[0] & (WIDE - 1)) * WIDE + (key[1] & (WIDE - 1))) * TALL + (key[2] & (TALL - 1));
}

static inline bool recalls(const Slot *slot, const int32_t key[3]) {
    return slot->is_used && !memcmp(slot->key, key, sizeof slot->key);
}

static inline bool holds(const Map *map, const Slot *slot, const int32_t key[3]) {
    return recalls(slot, key) && map->flown_m - slot->seen_at_m < DOUBTFUL_AFTER_M;
}

/* The brick's slot, emptied of any other brick. Of a doubtful one the obstacles stay, so that a
 * dead end is not tried twice, but the first frame that looks through them removes them. */
static int claim(Map *map, const int32_t key[3]) {
    const int index = slot_of(key);
    Slot *slot = map->slot + index;
    uint8_t *voxel = map->voxel[index];
    if (!recalls(slot, key)) {
        *slot = (Slot){{key[0], key[1], key[2]}, .is_used = true};
        memset(voxel, 0, VOXELS);
    } else if (!holds(map, slot, key)) {
        for (int i = 0; i < VOXELS; i++) voxel[i] = voxel[i] >= SOLID ? SOLID : 0;
        slot->is_all_empty = false;
    }
    slot->seen_at_m = map->flown_m;
    slot->seen_in_frame = map->frames;
    return index;
}

/* The voxel's index in its brick, or -1 for a point that no map can hold. */
static inline int locate(const double point[3], int32_t key[3]) {
    int index = 0;
    for (int axis = 0; axis < 3; axis++) {
        if (!(fabs(point[axis]) < FARTHEST_M)) return -1;
        const double scaled = point[axis] * (1 / VOXEL_M);
        const int32_t voxel = (int32_t)scaled - (scaled < (int32_t)scaled);
        key[axis] = voxel >> 3;
        index = index * SIDE + (voxel & (SIDE - 1));
    }
    return index;
}

static inline void middle_of(const int32_t key[3], int index, double point[3]) {
    const int within[3] = {index / (SIDE * SIDE), index / SIDE % SIDE, index % SIDE};
    for (int axis = 0; axis < 3; axis++)
        point[axis] = key[axis] * BRICK_M + (within[axis] + 0.5) * VOXEL_M;
}

Occupancy occupancy(const Map *map, const double point[3]) {
    int32_t key[3];
    const int index = locate(point, key);
    if (index < 0 || !holds(map, map->slot + slot_of(key), key)) return UNSEEN;
    const uint8_t voxel = map->voxel[slot_of(key)][index];
    return !voxel ? UNSEEN : voxel < SOLID ? FREE : OCCUPIED;
}

/* One bit for each of a brick's column of voxels, set where the value is at least `least`. */
static inline Layers at_least(const uint8_t voxels[SIDE], int least) {
    const uint64_t EACH = 0x0101010101010101;
    uint64_t values;
    memcpy(&values, voxels, SIDE);
    return ((values + (128 - least) * EACH) >> 7 & EACH) * 0x0102040810204080 >> 56;
}

/* Few voxels of a brick are solid, so they are looked for a column at a time. */
#define FOR_SOLID_VOXELS(i, voxels)                                                                \
    for (int first = 0; first < VOXELS; first += SIDE)                                             \
        for (int left = at_least(voxels + first, SOLID), i;                                        \
             left && (i = first + __builtin_ctz(left), true); left &= left - 1)

/* The bricks from `lowest` up, doubtful ones included, if they were in view in the last `most_age`
 * frames. Without an obstacle among them, it returns false and writes nothing. */
bool read_stack(const Map *map, const int32_t lowest[3], double most_age,
                Layers solid[BRICK_COLUMNS], Layers seen_free[BRICK_COLUMNS]) {
    int index[LAYERS / SIDE], obstacles = 0;
    for (int i = 0; i < LAYERS / SIDE; i++) {
        const int32_t key[3] = {lowest[0], lowest[1], lowest[2] + i};
        const Slot *slot = map->slot + slot_of(key);
        const bool counts = recalls(slot, key) && map->frames - slot->seen_in_frame <= most_age;
        index[i] = counts ? slot_of(key) : -1;
        obstacles += counts ? slot->solid : 0;
    }
    for (int column = 0; column < BRICK_COLUMNS && obstacles; column++) {
        Layers seen = solid[column] = 0;
        for (int i = 0; i < LAYERS / SIDE; i++) {
            if (index[i] < 0) continue;
            solid[column] |= at_least(map->voxel[index[i]] + column * SIDE, SOLID) << i * SIDE;
            seen |= at_least(map->voxel[index[i]] + column * SIDE, EMPTY) << i * SIDE;
        }
        seen_free[column] = seen & ~solid[column];
    }
    return obstacles;
}

/* A wire may lie anywhere in its voxel, so it is gone only if all of that was looked through. */
static bool is_wholly_seen_through(const View *view, const float *free_to, const double middle[3]) {
    const Projection at = project(view, middle);
    const Grid *grid = &view->grid;
    const double half = 0.6 * VOXEL_M * grid->fx / at.depth;
    if (!(at.depth > view->min_range && at.column >= half && at.column + half < grid->columns &&
          at.row >= half && at.row + half < grid->rows))
        return false;
    for (int row = at.row - half; row <= at.row + half; row++)
        for (int column = at.column - half; column <= at.column + half; column++)
            if (free_to[row * grid->columns + column] < at.depth + VOXEL_M) return false;
    return true;
}

/* Whether the middle of each voxel lies in front of what the frame shows. */
VECTORISED static void look_through(const View *view, const float *restrict free_to,
                                    const int32_t key[3], int *restrict is_seen) {
    const Grid *grid = &view->grid;
    double first[3];
    middle_of(key, 0, first);
    /* Column and row times the depth, and the depth: at the first voxel, and for each step. */
    float start[3] = {0}, step[3][3];
    for (int axis = 0; axis < 3; axis++) {
        const double *own = view->camera.rotation[axis];
        const double rates[3] = {(grid->cx + 0.5) * own[0] - grid->fx * own[1],
                                 (grid->cy + 0.5) * own[0] - grid->fy * own[2], own[0]};
        for (int i = 0; i < 3; i++) {
            start[i] += rates[i] * (first[axis] - view->camera.position[axis]);
            step[axis][i] = rates[i] * VOXEL_M;
        }
    }
    const int columns = grid->columns;
    const float width = columns, height = grid->rows;
    float depths[VOXELS];
    for (int i = 0; i < VOXELS; i++) {
        const float x = i >> 6, y = i >> 3 & 7, z = i & 7;
        const float depth = start[2] + x * step[0][2] + y * step[1][2] + z * step[2][2];
        const float scale = 1 / depth;
        const float column = (start[0] + x * step[0][0] + y * step[1][0] + z * step[2][0]) * scale;
        const float row = (start[1] + x * step[0][1] + y * step[1][1] + z * step[2][1]) * scale;
        const bool in_view =
            (depth > 0) & (column >= 0) & (column < width) & (row >= 0) & (row < height);
        is_seen[i] = (int)(in_view ? row : 0) * columns + (int)(in_view ? column : 0);
        depths[i] = in_view ? depth : INFINITY;
    }
    for (int i = 0; i < VOXELS; i++) is_seen[i] = depths[i] < free_to[is_seen[i]];
}

VECTORISED static void clear_brick(Map *map, const View *view, const float *free_to,
                                   const int32_t key[3]) {
    const int index = claim(map, key);
    Slot *slot = map->slot + index;
    uint8_t *voxel = map->voxel[index];
    if (slot->is_all_empty) return;
    int is_seen[VOXELS];
    look_through(view, free_to, key, is_seen);
    if (slot->solid) FOR_SOLID_VOXELS(i, voxel) if (is_seen[i]) {
            double middle[3];
            middle_of(key, i, middle);
            is_seen[i] = is_wholly_seen_through(view, free_to, middle);
        }
    int solid = 0, empty = 0;
    for (int i = 0; i < VOXELS; i++) {
        voxel[i] = is_seen[i] ? GREATER(voxel[i] - 1, EMPTY) : voxel[i];
        solid += voxel[i] >= SOLID;
        empty += voxel[i] == EMPTY;
    }
    slot->solid = solid;
    slot->is_all_empty = empty == VOXELS;
}

/* Whether any of the brick may be in front of what the frame shows. */
static bool is_in_view(const View *view, const float *free_to, const int32_t key[3]) {
    const Grid *grid = &view->grid;
    double middle[3];
    for (int axis = 0; axis < 3; axis++) middle[axis] = (key[axis] + 0.5) * BRICK_M;
    const double away = distance(middle, view->camera.position);
    if (away > FREE_RANGE_M) return false;
    const Projection at = project(view, middle);
    const double nearest = at.depth - BRICK_RADIUS_M;
    if (nearest < VOXEL_M) return at.depth > -BRICK_RADIUS_M && away < 4 * BRICK_RADIUS_M;
    const double half = BRICK_RADIUS_M * GREATER(grid->fx, grid->fy) * away / (at.depth * nearest);
    const int right = fmax(fmin(at.column + half, grid->columns - 1), -1);
    const int bottom = fmax(fmin(at.row + half, grid->rows - 1), -1);
    for (int row = fmin(fmax(at.row - half, 0), grid->rows); row <= bottom; row++)
        for (int x = fmin(fmax(at.column - half, 0), grid->columns); x <= right; x++)
            if (free_to[row * grid->columns + x] > nearest) return true;
    return false;
}

static void add_evidence(Map *map, const double point[3], int weight) {
    int32_t key[3];
    const int within = locate(point, key);
    if (within < 0) return;
    const int index = claim(map, key), before = map->voxel[index][within];
    /* A hint says nothing of a voxel that was never seen, so it must not make it free. */
    const int after = before ? before + weight : weight > HINT ? EMPTY + weight : 0;
    map->voxel[index][within] = LESSER(after, MOST);
    map->slot[index].solid += before < SOLID && after >= SOLID;
    map->slot[index].is_all_empty = false;
}

/* Runs `key` through each brick within so many of `centre`, level and upright. */
#define FOR_BRICKS(key, centre, level, upright)                                                    \
    for (key[0] = centre[0] - (level); key[0] <= centre[0] + (level); key[0]++)                    \
        for (key[1] = centre[1] - (level); key[1] <= centre[1] + (level); key[1]++)                \
            for (key[2] = centre[2] - (upright); key[2] <= centre[2] + (upright); key[2]++)

static bool list_obstacles(Map *map, const double origin[3], const int32_t centre[3]) {
    int32_t key[3];
    int most_points = 0;
    FOR_BRICKS(key, centre, NEAR_BRICKS, NEAR_BRICKS_UP) {
        const Slot *slot = map->slot + slot_of(key);
        if (slot->solid && holds(map, slot, key)) most_points += slot->solid + BLOCK_POINTS;
    }
    if (!reserve_obstacles(&map->obstacles, origin, most_points)) return false;
    map->obstacles.radius = VOXEL_M / 2;
    FOR_BRICKS(key, centre, NEAR_BRICKS, NEAR_BRICKS_UP) {
        const int index = slot_of(key);
        if (!map->slot[index].solid || !holds(map, map->slot + index, key)) continue;
        FOR_SOLID_VOXELS(i, map->voxel[index]) {
            double middle[3];
            middle_of(key, i, middle);
            add_obstacle(&map->obstacles, (float[3]){middle[0] - origin[0], middle[1] - origin[1],
                                                     middle[2] - origin[2]});
        }
        end_block(&map->obstacles);
    }
    fit_boxes(&map->obstacles);
    return true;
}

/* Adds a view that is in the map's frame. False if memory ran out. */
bool remember(Map *map, const View *view, const Movers *movers) {
    const double *position = view->camera.position, step = distance(position, map->last_step);
    const Belief *belief = &view->belief;
    const int cells = view->grid.rows * view->grid.columns;
    int32_t centre[3], key[3];
    if (locate(position, centre) < 0) return true;
    if (step > LEAST_STEP_M) {
        map->flown_m += LESSER(step, DOUBTFUL_AFTER_M);
        memcpy(map->last_step, position, sizeof map->last_step);
    }

    map->frames++;

    float *free_to = belief->nearest;
    bool *is_entered = belief->marked;
    double point[3];
    for (int cell = 0; cell < cells; cell++) {
        const float depth = free_to[cell] = empty_to(view, cell);
        is_entered[cell] = false;
        if (!depth || depth >= view->trusted_range) continue;
        place_of_cell(view, cell, depth, point);
        is_entered[cell] = distance(point, position) <= SURFACE_RANGE_M;
        if (!is_entered[cell]) free_to[cell] -= SHORT_OF_FAR_SURFACES_M;
    }
    const int reach = FREE_RANGE_M / BRICK_M + 1;
    FOR_BRICKS(key, centre, reach, reach)
    if (is_in_view(view, free_to, key)) clear_brick(map, view, free_to, key);

    const int guessed = is_among_blank_walls(view) ? BLANK_WALL : HINT;
    for (int cell = 0; cell < cells; cell++) {
        if (!is_entered[cell]) continue;
        place_of_cell(view, cell, free_to[cell], point);
        /* A mover would leave a trail, and what goes out of view is never cleared again. */
        if (!is_part_of_a_mover(movers, point))
            add_evidence(map, point, belief->evidence[cell] == MEASURED ? SURFACE : guessed);
    }
    for (int i = 0; i < belief->specks; i++) {
        place_of_cell(view, belief->speck[i].cell, belief->speck[i].depth, point);
        if (distance(point, position) <= SURFACE_RANGE_M) add_evidence(map, point, HINT);
    }
    return list_obstacles(map, position, centre);
}
