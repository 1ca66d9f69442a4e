/* Writing the map. Space becomes known because a frame looked through it, the body was there, or
 * the user vouched for it. Only a measured ray wears down a measured surface, or what stood on it.
 */

#include "map.h"

/* The brick's slot, emptied of any other brick. Of a doubtful one the obstacles stay, so that a
 * dead end is not tried twice, but the first ray measured through them removes them. */
static int claim(Map *map, const int32_t key[3]) {
    const int index = slot_of(key);
    Slot *slot = map->slot + index;
    Brick *brick = map->brick + index;
    if (!recalls(slot, key)) {
        *slot = (Slot){{key[0], key[1], key[2]}, .is_used = true};
        memset(brick, 0, sizeof *brick);
    } else if (!holds(map, slot, key)) {
        memset(brick->known, 0, VOXELS);
        FOR_VOXELS_WEIGHING(i, brick, SOLID)
        brick->surface[i] = (brick->surface[i] & ~WEIGHT) | SOLID;
        slot->is_all_known = false, slot->sources = 0;
    }
    slot->seen_at_m = map->flown_m;
    slot->seen_in_frame = map->frames;
    return index;
}

static inline uint8_t as_known(float metres_inside) {
    const float known = BORDER + 1000 * metres_inside;
    return (int)LESSER(GREATER(known, 0), DEEP);
}

/* What changes evenly through space: a voxel's distance inside each face of the view's pyramid,
 * then its depth, and its column and row, each times the depth. */
enum { NEAR_FACE = 4, FACES, DEPTH = FACES, COLUMN, ROW, TERMS };

/* A view's terms. How they differ from those of a brick's first voxel is the same in every brick.
 */
typedef struct {
    const View *view;
    double gradient[TERMS][3];
    float rise[TERMS][VOXELS], greatest_rise[TERMS];
} Pyramid;

VECTORISED static void lay_out_pyramid(const View *view, Pyramid *pyramid) {
    const Grid *grid = &view->grid;
    const double cx = grid->cx + 0.5, cy = grid->cy + 0.5, fx = grid->fx, fy = grid->fy;
    const double left = cx - view->border, right = grid->width - view->border - cx;
    const double top = cy - view->border, bottom = grid->height - view->border - cy;
    const double own[TERMS][3] = {
        {left, -fx, 0},          {right, fx, 0},      {top, 0, -fy},           {bottom, 0, fy},
        [NEAR_FACE] = {1, 0, 0}, [DEPTH] = {1, 0, 0}, [COLUMN] = {cx, -fx, 0}, [ROW] = {cy, 0, -fy},
    };
    pyramid->view = view;
    for (int term = 0; term < TERMS; term++) {
        const double length = term < FACES ? sqrt(dot(own[term], own[term])) : 1;
        float step[3], greatest = 0;
        for (int axis = 0; axis < 3; axis++) {
            pyramid->gradient[term][axis] = dot(view->camera.rotation[axis], own[term]) / length;
            step[axis] = pyramid->gradient[term][axis] * VOXEL_M;
            greatest += (BRICK_SIDE - 1) * GREATER(step[axis], 0);
        }
        pyramid->greatest_rise[term] = greatest;
        for (int i = 0; i < VOXELS; i++)
            pyramid->rise[term][i] =
                (i >> 6) * step[0] + (i >> 3 & 7) * step[1] + (i & 7) * step[2];
    }
}

/* Gives the terms of a brick's first voxel. False if all of the brick is far outside a face. */
static bool place_brick(const Pyramid *pyramid, const int32_t key[3], float first[TERMS]) {
    double offset[3];
    middle_of(key, 0, offset);
    for (int axis = 0; axis < 3; axis++) offset[axis] -= pyramid->view->camera.position[axis];
    for (int term = 0; term < TERMS; term++) first[term] = dot(pyramid->gradient[term], offset);
    first[NEAR_FACE] -= pyramid->view->min_range + ALLOWANCE_M;
    for (int face = 0; face < FACES; face++)
        if (!as_known(first[face] + pyramid->greatest_rise[face])) return false;
    return true;
}

/* How far a voxel's middle lies inside the pyramid. */
static inline float inside_by(const Pyramid *pyramid, const float first[TERMS], int voxel) {
    float inside = INFINITY;
    for (int face = 0; face < FACES; face++)
        inside = LESSER(first[face] + pyramid->rise[face][voxel], inside);
    return inside;
}

/* Returns whether all of the brick is now known. */
VECTORISED static bool add_free_space(Brick *restrict brick, const Pyramid *restrict pyramid,
                                      const int32_t key[3]) {
    const float *free_to = pyramid->view->belief.empty_to, (*rise)[VOXELS] = pyramid->rise;
    const int columns = pyramid->view->grid.columns;
    const float last_column = columns - 1, last_row = pyramid->view->grid.rows - 1;
    float first[TERMS], ends[VOXELS];
    int cells[VOXELS];
    if (!place_brick(pyramid, key, first)) return false;
    for (int i = 0; i < VOXELS; i++) {
        const float scale = 1 / GREATER(first[DEPTH] + rise[DEPTH][i], 1e-3f);
        const float row = (first[ROW] + rise[ROW][i]) * scale;
        const float column = (first[COLUMN] + rise[COLUMN][i]) * scale;
        cells[i] = (int)LESSER(GREATER(row, 0), last_row) * columns +
                   (int)LESSER(GREATER(column, 0), last_column);
    }
#pragma GCC unroll 8
    for (int i = 0; i < VOXELS; i++) ends[i] = free_to[cells[i]];
    uint8_t least = DEEP;
    for (int i = 0; i < VOXELS; i++) {
        const float inside = inside_by(pyramid, first, i);
        const uint8_t known = as_known(LESSER(inside, ends[i] - (first[DEPTH] + rise[DEPTH][i])));
        brick->known[i] = GREATER(known, brick->known[i]);
        least = LESSER(brick->known[i], least);
    }
    return least == DEEP;
}

/* Writes a ball into the map as free. With `except`, what that view covers is left to it. */
void vouch(Map *map, const double centre[3], double radius, const View *except) {
    int32_t own[3], key[3];
    if (locate(centre, own) < 0) return;
    Pyramid pyramid;
    if (except) lay_out_pyramid(except, &pyramid);
    const int reach = (radius + VOXEL_M) / BRICK_M + 1;
    FOR_BRICKS(key, own, reach, reach) {
        double middle[3], farthest = 0;
        for (int axis = 0; axis < 3; axis++)
            farthest = fmax(fabs((key[axis] + 0.5) * BRICK_M - centre[axis]), farthest);
        if (farthest > radius + VOXEL_M + BRICK_M / 2) continue;
        Brick *brick = map->brick + claim(map, key);
        map->slot[slot_of(key)].sources |= 1;
        if (map->slot[slot_of(key)].is_all_known) continue;
        float first[TERMS];
        const bool is_covered = except && place_brick(&pyramid, key, first);
        for (int i = 0; i < VOXELS; i++) {
            middle_of(key, i, middle);
            double inside = radius - distance(middle, centre);
            if (is_covered) inside = fmin(inside, VOXEL_M - inside_by(&pyramid, first, i));
            const uint8_t known = as_known(inside);
            brick->known[i] = GREATER(known, brick->known[i]);
        }
    }
}

/* Whether measured rays pass all round a piece of evidence. A wire may lie anywhere near it, and a
 * cell may hold a reading though the thing itself now gives none. */
static bool is_measured_through(const View *view, Projection at) {
    const Grid *grid = &view->grid;
    const double reach = VOXEL_M / 2 * grid->fx / at.depth;
    const Patch round = cells_round(grid, at, reach);
    for (int row = round.top; row < round.bottom; row++)
        for (int column = round.left; column < round.right; column++) {
            const int cell = row * grid->columns + column;
            if (view->belief.evidence[cell] == MEASURED &&
                view->belief.depth[cell] < at.depth + VOXEL_M)
                return false;
        }
    for (int i = -1; i <= 1; i++)
        if (reading_at(view, at.row + i * reach, at.column) == INFINITY ||
            reading_at(view, at.row, at.column + i * reach) == INFINITY)
            return false;
    return true;
}

/* Whether the view takes the space at a point for empty, by a reading or by a presumption. */
static bool is_taken_for_empty(const View *view, Projection at) {
    const Grid *grid = &view->grid;
    /* What was entered from the image's border may have its eighth just outside. */
    if (!(at.depth > view->min_range && is_in_image(grid, at, -VOXEL_M / 2 * grid->fx / at.depth)))
        return false;
    const int row = LESSER(GREATER(at.row, 0), grid->rows - 1);
    const int column = LESSER(GREATER(at.column, 0), grid->columns - 1);
    return empty_to(view, row * grid->columns + column) >= at.depth + VOXEL_M;
}

/* False if this voxel has no surface, or the view does not take it for empty. */
static bool remove_surface(Map *map, const View *view, const double place[3]) {
    int32_t key[3];
    const int within = locate(place, key);
    if (within < 0 || !recalls(map->slot + slot_of(key), key)) return false;
    Brick *brick = map->brick + slot_of(key);
    if ((brick->surface[within] & WEIGHT) < SOLID) return false;
    double point[3];
    place_of_evidence(brick, key, within, point);
    if (!is_taken_for_empty(view, project(view, point))) return false;
    brick->surface[within] &= ~WEIGHT;
    return true;
}

/* Someone who passed without being tracked leaves a trail, and above the horizon no ray is ever
 * measured through it. So what stood on a surface that has gone goes with it. */
static void remove_what_stood_on(Map *map, const View *view, const double gone[3]) {
    enum { WIDEST_GAP = 2, TALLEST = 20 };
    for (int up = 1, last = 0; up <= LESSER(last + WIDEST_GAP + 1, TALLEST); up++)
        for (int i = 0; i < 9; i++) {
            const double place[3] = {gone[0] + (i / 3 - 1) * VOXEL_M,
                                     gone[1] + (i % 3 - 1) * VOXEL_M, gone[2] + up * VOXEL_M};
            if (remove_surface(map, view, place)) last = up;
        }
}

/* From farther off, a thin pole falls between the pixels, and may seem to have gone. */
static const double SURELY_SEEN_M = 1.8;

/* Returns how many voxels are left with evidence, at most. */
static int wear_down(Map *map, const View *view, const Movers *movers, const int32_t key[3]) {
    Brick *brick = map->brick + slot_of(key);
    int remaining = 0;
    FOR_VOXELS_WEIGHING(i, brick, 1) {
        double point[3];
        place_of_evidence(brick, key, i, point);
        const Projection at = project(view, point);
        int weight = brick->surface[i] & WEIGHT;
        if (weight && is_taken_for_empty(view, at)) {
            if (weight == BLANK_WALL || was_left_by_a_mover(movers, point))
                weight = 0;
            else if (is_measured_through(view, at)) {
                if (weight == SOLID && at.depth < SURELY_SEEN_M)
                    remove_what_stood_on(map, view, point);
                weight = weight == SOLID ? 0 : weight - 1;
            }
        }
        brick->surface[i] = (brick->surface[i] & ~WEIGHT) | weight;
        remaining += weight > 0;
    }
    return remaining;
}

/* Whether any of the brick may be in front of what the frame shows. */
static bool is_in_view(const View *view, const float *free_to, const int32_t key[3]) {
    const Grid *grid = &view->grid;
    const double radius = BRICK_M * sqrt(3) / 2;
    double middle[3];
    for (int axis = 0; axis < 3; axis++) middle[axis] = (key[axis] + 0.5) * BRICK_M;
    const double away = distance(middle, view->camera.position);
    const Projection at = project(view, middle);
    const double nearest = at.depth - radius;
    if (nearest < VOXEL_M) return at.depth > -radius && away < 4 * radius;
    const double reach = radius * GREATER(grid->fx, grid->fy) * away / (at.depth * nearest);
    if (!is_in_image(grid, at, -reach)) return false;
    const Patch round = cells_round(grid, at, reach);
    for (int row = round.top; row < round.bottom; row++)
        for (int column = round.left; column < round.right; column++)
            if (free_to[row * grid->columns + column] > nearest) return true;
    return false;
}

static void add_evidence(Map *map, const double point[3], int kind) {
    int32_t key[3];
    const int within = locate(point, key);
    if (within < 0) return;
    const int index = claim(map, key);
    uint8_t *voxel = map->brick[index].surface + within;
    const int before = *voxel & WEIGHT;
    if (kind == BLANK_WALL && before > BLANK_WALL) return;
    int weight = kind == BLANK_WALL ? kind : LESSER(before + kind, MOST);
    /* Specks add up to a surface, and never to a blank wall. */
    if (kind == SPECK && weight == BLANK_WALL) weight--;
    double middle[3];
    middle_of(key, within, middle);
    for (int axis = 0; axis < 3; axis++) weight |= (point[axis] > middle[axis]) << (5 + axis);
    *voxel = weight;
    map->slot[index].evidence += !before;
    map->slot[index].has_blank_wall |= kind == BLANK_WALL;
}

static void add_surfaces(Map *map, const View *view, const Movers *movers) {
    const Belief *belief = &view->belief;
    const double *position = view->camera.position;
    double point[3];
    for (int cell = 0; cell < view->grid.rows * view->grid.columns; cell++) {
        const float depth = belief->depth[cell];
        if (!depth || depth >= LESSER(view->trusted_range, SURFACE_RANGE_M)) continue;
        const bool is_measured = belief->evidence[cell] == MEASURED;
        is_measured ? place_of_surface(view, cell, point) : place_of_cell(view, cell, depth, point);
        /* A mover would leave a trail, and what goes out of view is never cleared again. */
        if (distance(point, position) <= SURFACE_RANGE_M && !is_part_of_a_mover(movers, point))
            add_evidence(map, point, is_measured ? SURFACE : BLANK_WALL);
    }
    for (int i = 0; i < belief->specks; i++) {
        place_of_cell(view, belief->speck[i].cell, belief->speck[i].depth, point);
        if (distance(point, position) <= SURFACE_RANGE_M) add_evidence(map, point, SPECK);
    }
}

/* How many cells within one of `at` measure a surface at its depth. */
static int cells_that_show(const View *view, Projection at) {
    const Patch round = cells_round(&view->grid, at, 1);
    int count = 0;
    for (int row = round.top; row < round.bottom; row++)
        for (int column = round.left; column < round.right; column++) {
            const int cell = row * view->grid.columns + column;
            count += view->belief.evidence[cell] == MEASURED &&
                     fabs(view->belief.depth[cell] - at.depth) < 2 * depth_tolerance(at.depth);
        }
    return count;
}

/* A far surface that stops giving readings, as in glare, will not be measured again from nearer.
 * So it is entered now, if it was too broad to have flickered for being thin. */
static void add_vanished_surfaces(Map *map, const View *view, const View *previous) {
    for (int cell = 0; cell < previous->grid.rows * previous->grid.columns; cell++) {
        const float depth = previous->belief.depth[cell];
        if (previous->belief.evidence[cell] != MEASURED || depth >= previous->trusted_range)
            continue;
        double point[3];
        place_of_cell(previous, cell, depth, point);
        const Projection at = project(view, point);
        if (!is_in_image(&view->grid, at, 0) ||
            distance(point, previous->camera.position) <= SURFACE_RANGE_M ||
            cells_that_show(view, at) || cells_that_show(previous, project(previous, point)) < 4)
            continue;
        place_of_surface(previous, cell, point);
        const Projection exactly = project(view, point);
        if (reading_at(view, exactly.row, exactly.column) == INFINITY)
            add_evidence(map, point, SURFACE);
    }
}

/* A fast vehicle's stop lies beyond the range of surfaces. If no more frames came, it would come to
 * rest in space that the map does not know, and could never leave. */
static bool is_wanted(const int32_t key[3], const double camera[3], const double stop[3]) {
    double offset[3], way[3];
    for (int axis = 0; axis < 3; axis++)
        offset[axis] = (key[axis] + 0.5) * BRICK_M - camera[axis],
        way[axis] = stop[axis] - camera[axis];
    if (dot(offset, offset) < pow(SURFACE_RANGE_M + 0.85 * BRICK_M, 2)) return true;
    const double share = LESSER(GREATER(dot(offset, way) / (dot(way, way) + 1e-9), 0), 1);
    for (int axis = 0; axis < 3; axis++) way[axis] *= share;
    return distance(offset, way) < 2 * BRICK_M;
}

static void add_view(Map *map, const View *view, int source, const int32_t centre[3],
                     const Movers *movers, const double stop[3]) {
    const double *position = view->camera.position;
    Pyramid pyramid;
    lay_out_pyramid(view, &pyramid);
    const double to_stop = fmin(distance(stop, position), view->trusted_range);
    const int reach = GREATER(SURFACE_RANGE_M, to_stop + BRICK_M) / BRICK_M + 1;
    int32_t key[3];
    FOR_BRICKS(key, centre, reach, LESSER(reach, TALL / 2 - 1)) {
        if (!is_wanted(key, position, stop) || !is_in_view(view, view->belief.empty_to, key))
            continue;
        const int index = claim(map, key);
        Slot *slot = map->slot + index;
        Brick *brick = map->brick + index;
        slot->sources |= 1 << source;
        if (!slot->is_all_known) slot->is_all_known = add_free_space(brick, &pyramid, key);
        if (slot->evidence) slot->evidence = wear_down(map, view, movers, key);
    }
}

/* Adds the views that one sensor took at once. They are in the map's frame, as is the `stop` of the
 * path in force. Source 0 is the one that is flown by. `previous` may be NULL. False if memory ran
 * out. */
bool remember(Map *map, const View *const *views, int count, int source, const View *previous,
              const Movers *movers, const double stop[3]) {
    const View *view = views[0];
    const double *position = view->camera.position, step = distance(position, map->last_step);
    int32_t centre[3];
    if (locate(position, centre) < 0) return true;
    /* Smaller steps are a hover's noise. */
    if (!source && step > 2 * VOXEL_M) {
        map->flown_m += LESSER(step, DOUBTFUL_AFTER_M);
        memcpy(map->last_step, position, sizeof map->last_step);
    }
    map->frames += !source;
    for (int i = 0; i < count; i++) add_view(map, views[i], source, centre, movers, stop);
    double body[3];
    place(&view->camera, view->rules.body_centre, body);
    vouch(map, body, view->rules.body_radius, NULL);
    for (int i = 0; i < count; i++) add_surfaces(map, views[i], movers), add_terrain(map, views[i]);
    if (previous) add_vanished_surfaces(map, view, previous);
    /* Source 0 is added after the others and before any plan, so its list serves for all. */
    return source || list_obstacles(map, position, centre);
}

/* Nothing watches the space that this sensor alone had seen. Its obstacles stay. */
void forget_source(Map *map, int source) {
    for (int index = 0; index < WIDE * WIDE * TALL; index++) {
        Slot *slot = map->slot + index;
        if (slot->sources == 1 << source)
            memset(map->brick[index].known, 0, VOXELS), slot->is_all_known = false;
        slot->sources &= ~(1 << source);
    }
}
