/* A frame placed in the world: its obstacles as points, and the space that it looked through. */

#include "kernel.h"

enum { STRIP_CELLS = 4 };

void place_of_cell(const View *view, int cell, float depth, double point[3]) {
    const Grid *grid = &view->grid;
    ray_of_cell(&view->camera, grid, cell / grid->columns, cell % grid->columns, point);
    for (int axis = 0; axis < 3; axis++)
        point[axis] = view->camera.position[axis] + depth * point[axis];
}

/* The middle of the pixels that show a measured cell's nearest surface. A thing may fill only a
 * corner of its cell, and the map would keep the rest as an obstacle for good against the sky. */
void place_of_surface(const View *view, int cell, double point[3]) {
    const Thumbnail *small = &view->thumbnail;
    const int size = small->per_cell;
    const int top = cell / view->grid.columns * size, left = cell % view->grid.columns * size;
    const float nearest = view->belief.depth[cell], farthest = nearest + depth_tolerance(nearest);
    int rows = 0, columns = 0, pixels = 0;
    double depths = 0;
    for (int row = top; row < LESSER(top + size, small->height); row++)
        for (int column = left; column < LESSER(left + size, small->width); column++) {
            const float depth = small->depth[row * small->width + column];
            /* Noise decides this for many pixels, so a branch would often be mispredicted. */
            const int shows = (depth >= nearest) & (depth <= farthest);
            rows += shows * row, columns += shows * column, pixels += shows;
            depths += shows * LESSER(depth, farthest);
        }
    if (!pixels) return place_of_cell(view, cell, nearest, point);
    ray_of_cell(&view->camera, &view->grid, ((double)rows / pixels + 0.5) / size - 0.5,
                ((double)columns / pixels + 0.5) / size - 0.5, point);
    for (int axis = 0; axis < 3; axis++)
        point[axis] = view->camera.position[axis] + depths / pixels * point[axis];
}

/* Goes down narrow strips of cells, so that each block's points lie close together. */
VECTORISED void find_obstacles(View *view) {
    const Grid *grid = &view->grid;
    Obstacles *obstacles = &view->obstacles;
    obstacles->points = 0;
    for (int left = 0; left < grid->columns; left += STRIP_CELLS)
        for (int row = 0; row < grid->rows; row++)
            for (int column = left; column < LESSER(left + STRIP_CELLS, grid->columns); column++) {
                const float depth = view->belief.depth[row * grid->columns + column];
                if (!depth || depth >= view->trusted_range) continue;
                double ray[3];
                ray_of_cell(&view->camera, grid, row, column, ray);
                add_obstacle(obstacles, (float[3]){ray[0] * depth, ray[1] * depth, ray[2] * depth});
            }
    end_block(obstacles);
    fit_boxes(obstacles);
}

/* A reading that is too near to measure, or that lies on the body, is of the vehicle itself for all
 * that the frame can tell. Whatever else is that near was seen earlier, or is in unknown space. */
static bool shows_the_vehicle(const View *view, int cell, float depth) {
    const DepthRules *rules = &view->rules;
    const Grid *grid = &view->grid;
    const double reach = rules->body_radius + ALLOWANCE_M;
    if (depth <= rules->too_near) return true;
    if (depth > rules->body_centre[0] + reach) return false;
    const double point[3] = {depth, depth * (grid->cx - cell % grid->columns) / grid->fx,
                             depth * (grid->cy - cell / grid->columns) / grid->fy};
    return distance(point, rules->body_centre) < reach;
}

/* Leaves the holes as PRESUMED, with no depth yet. */
static void read_cells(View *view, const Frame *frame) {
    Belief *belief = &view->belief;
    nearest_in_cells(&frame->image, &frame->rules, &frame->grid, NULL, belief->nearest);
    set_specks_aside(frame, belief);
    int specks = 0;
    for (const Speck *speck = belief->speck; speck < belief->speck + belief->specks; speck++)
        if (!shows_the_vehicle(view, speck->cell, speck->depth)) belief->speck[specks++] = *speck;
    belief->specks = specks;
    for (int cell = 0; cell < view->grid.rows * view->grid.columns; cell++) {
        const float depth = belief->nearest[cell];
        const bool is_silent = frame->grid.masked[cell] || shows_the_vehicle(view, cell, depth);
        belief->evidence[cell] = is_silent ? UNKNOWN : depth < INFINITY ? MEASURED : PRESUMED;
        belief->depth[cell] = belief->evidence[cell] == MEASURED ? depth : 0;
    }
}

/* `camera` is in the world's frame, and the view is placed in the map's unless that is NULL. */
void begin_view(View *view, const Frame *frame, const Pose *camera, const Pose *map_from_world) {
    const DepthRules *rules = &frame->rules;
    view->rules = *rules;
    view->taken_from = *camera;
    view->camera = map_from_world ? composed(map_from_world, camera) : *camera;
    view->turn_rate = 0, view->belief.specks = 0;
    for (int axis = 0; axis < 3; axis++)
        view->obstacles.origin[axis] = view->camera.position[axis], view->velocity[axis] = 0;
    view->grid = frame->grid;
    /* Near the image's top, an angle takes up more cells than at its middle. */
    const double half_height = view->grid.height / 2, focal = view->grid.fy;
    view->border = BORDER_RAD * (focal + half_height * half_height / focal);
    view->min_range = rules->min_range;
    view->trusted_range = LESSER(rules->trusted_range, rules->policy_range);
}

void read_view(View *view, const Frame *frame, const Pose *camera, const Pose *map_from_world,
               bool is_in_open_air) {
    Frame own = *frame;
    /* Cameras often measure a little nearer than they promise, but not twice as near. */
    own.rules.least_reading = own.rules.too_near = own.rules.min_range / 2;
    begin_view(view, &own, camera, map_from_world);
    read_cells(view, &own);
    fill_thumbnail(&own, &view->thumbnail);
    presume_holes(view, is_in_open_air);
    find_obstacles(view);
}

void free_view(View *view) {
    if (view) free(view->belief.depth), free(view->obstacles.block), free(view->thumbnail.depth);
    free(view);
}

/* With room for any frame of this one's size. NULL if memory ran out. */
View *new_view(const Frame *frame) {
    const int most_points = frame->grid.rows * frame->grid.columns + BLOCK_POINTS;
    View *view = calloc(1, sizeof(View));
    if (view && new_belief(&frame->grid, &view->belief) && new_thumbnail(frame, &view->thumbnail) &&
        reserve_obstacles(&view->obstacles, view->camera.position, most_points))
        return view;
    free_view(view);
    return NULL;
}

void note_motion(View *view, const View *previous, double elapsed) {
    double trace = 0;
    for (int row = 0; row < 3; row++)
        trace += dot(view->camera.rotation[row], previous->camera.rotation[row]);
    view->turn_rate = acos(fmin(fmax((trace - 1) / 2, -1), 1)) / elapsed;
    for (int axis = 0; axis < 3; axis++)
        view->velocity[axis] =
            (view->camera.position[axis] - previous->camera.position[axis]) / elapsed;
}

Outlook outlook_of(const View *view) {
    const Grid *grid = &view->grid;
    const int columns = grid->columns, cells = grid->rows * columns;
    Outlook outlook = {.greatest_drop = -INFINITY, .height = view->taken_from.position[2]};
    for (int column = 0; column < columns; column++) {
        double topmost_drop = INFINITY;
        for (int row = grid->rows - 1; row >= 0; row--) {
            const float depth = view->belief.depth[row * columns + column];
            outlook.open_share += (depth >= view->trusted_range / 2) / (double)cells;
            if (view->belief.evidence[row * columns + column] != MEASURED) continue;
            double ray[3];
            ray_of_cell(&view->camera, grid, row, column, ray);
            topmost_drop = -ray[2] * depth;
            outlook.greatest_drop = GREATER(topmost_drop, outlook.greatest_drop);
            outlook.farthest = GREATER(depth, outlook.farthest);
        }
        if (view->belief.evidence[column] == MEASURED) continue;
        /* A blank wall stands on the floor, while the sky may begin at a crest or a hedge. */
        const bool is_a_wall = view->belief.depth[column] < view->trusted_range &&
                               topmost_drop > 2 * view->rules.body_radius;
        *(is_a_wall ? &outlook.walled_share : &outlook.sky_share) += 1.0 / columns;
    }
    return outlook;
}

/* The share of `view` that the surfaces measured in `earlier` should still fill, and do not. Those
 * at its border do not count, since a small error of pose would take them out. */
double share_gone_missing(const View *earlier, const View *view) {
    const Grid *grid = &earlier->grid;
    const int cells = grid->rows * grid->columns;
    int missing = 0;
    for (int cell = 0; cell < cells; cell++) {
        if (earlier->belief.evidence[cell] != MEASURED) continue;
        double point[3];
        ray_of_cell(&earlier->taken_from, grid, cell / grid->columns, cell % grid->columns, point);
        for (int axis = 0; axis < 3; axis++)
            point[axis] =
                earlier->taken_from.position[axis] + earlier->belief.depth[cell] * point[axis];
        const Projection at = project_from(&view->taken_from, &view->grid, point);
        missing +=
            is_in_image(&view->grid, at, 1) &&
            view->belief.evidence[(int)at.row * view->grid.columns + (int)at.column] != MEASURED;
    }
    return (double)missing / cells;
}
