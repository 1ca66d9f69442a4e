/* What a policy is shown of the map and the newest scan. None of it is evidence for the guard. */

#include "scan.h"

static float reading_along(const View *const views[FACES_OF_A_SCAN], const double ray[3]) {
    const Pose *ahead = &views[0]->camera;
    double own[3] = {0};
    for (int axis = 0; axis < 3; axis++)
        for (int i = 0; i < 3; i++) own[i] += ahead->rotation[axis][i] * ray[axis];
    const bool is_aside = fabs(own[1]) > fabs(own[0]);
    const int face = is_aside ? (own[1] > 0 ? 1 : 3) : (own[0] > 0 ? 0 : 2);
    const View *view = views[face];
    const Grid *grid = &view->grid;
    const double depth = fabs(own[is_aside]) + 1e-9;
    const double left = (face == 1 || face == 2 ? -1 : 1) * own[!is_aside];
    /* Most things stand upright, so beyond the scan's edge its last row is repeated. */
    const double row =
        LESSER(GREATER(grid->cy + 0.5 - grid->fy * own[2] / depth, 0), grid->rows - 0.25);
    const double column = grid->cx + 0.5 - grid->fx * left / depth;
    const float reading = reading_at(view, row, column);
    const float between = empty_to(view, (int)row * grid->columns + (int)column);
    const bool is_bounded = reading == INFINITY && between && between < view->trusted_range;
    const float nearest = is_bounded ? between : reading;
    return nearest < view->rules.policy_range ? nearest / depth : INFINITY;
}

/* The depth image of a camera at the lidar's place, in the map's frame. The plane at the z of
 * `ground` stands in for the ground, of which most lidars see little. */
void draw_surroundings(const Canvas *canvas, const Pose *camera,
                       const View *const views[FACES_OF_A_SCAN], const Map *map, double ground) {
    const Grid grid = {canvas->height, canvas->width, 1,
                       canvas->fx,     canvas->fy,    canvas->cx,
                       canvas->cy,     canvas->width, canvas->height};
    const double drop = camera->position[2] - ground;
    for (int row = 0; row < canvas->height; row++)
        for (int column = 0; column < canvas->width; column++) {
            double ray[3];
            ray_of_cell(camera, &grid, row, column, ray);
            double depth = LESSER(reading_along(views, ray), canvas->range);
            if (drop > 0 && -ray[2] * depth > drop) depth = drop / -ray[2];
            canvas->depth[row * canvas->width + column] = depth;
        }
    const Obstacles *set = remembered_obstacles(map);
    for (int index = 0; index < measured_obstacles(map); index++) {
        double point[3];
        for (int axis = 0; axis < 3; axis++)
            point[axis] = set->origin[axis] +
                          set->block[index / BLOCK_POINTS].xyz[axis][index % BLOCK_POINTS];
        const Projection at = project_from(camera, &grid, point);
        const double reach = set->radius * grid.fx / at.depth;
        if (at.depth < 2 * VOXEL_M || !is_in_image(&grid, at, -reach)) continue;
        const Patch patch = cells_round(&grid, at, reach);
        for (int row = patch.top; row < patch.bottom; row++)
            for (int column = patch.left; column < patch.right; column++) {
                float *depth = canvas->depth + row * canvas->width + column;
                *depth = LESSER(*depth, (float)at.depth);
            }
    }
}

/* How far along a unit vector the map's first obstacle lies, or else `range`. */
double cast_ray(const Map *map, const double start[3], const double way[3], double range) {
    for (double along = 0; along < range; along += VOXEL_M / 2) {
        const double point[3] = {start[0] + along * way[0], start[1] + along * way[1],
                                 start[2] + along * way[2]};
        if (occupancy(map, point) == OCCUPIED) return along;
    }
    return range;
}
