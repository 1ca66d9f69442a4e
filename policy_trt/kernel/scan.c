/* A lidar's scan as four views, which look ahead, left, back and right, and overlap a little. So
 * the map, the guard and the search for movers read it just as they read a camera's. */

#include <string.h>

#include "scan.h"

/* A scan shows space to be free only as far as its rays lie this close together. */
static const double WIDEST_GAP_M = 0.15;
/* A ray that falls more steeply should have met the ground, so its loss says nothing. */
static const double STEEPEST_OPEN = 0.18;
/* Rays are sparse, so a hole is bounded by the readings within this many cells. */
enum { HOLE_CELLS = 2 };

/* Each point is placed by the sensor's pose at its own time. `is_live` gets the columns that have
 * any return. Returns how many points fall into the views. */
static int bin(const Scan *scan, const Frame *frame, View *const views[FACES_OF_A_SCAN],
               bool is_live[FACES_OF_A_SCAN][MAX_FACE_COLUMNS]) {
    const Grid *grid = &frame->grid;
    const int height = frame->image.height, width = frame->image.width, size = grid->cell;
    const float focal = grid->fx * size, cx = (grid->cx + 0.5) * size, cy = (grid->cy + 0.5) * size;
    const float least = frame->rules.min_range * frame->rules.min_range;
    const float body = pow(frame->rules.body_radius + ALLOWANCE_M, 2), half_width = cx / focal;
    float first[3][4], change[3][4], centre[3];
    for (int i = 0; i < 3; i++) {
        centre[i] = frame->rules.body_centre[i];
        for (int j = 0; j < 4; j++) {
            first[i][j] = j < 3 ? scan->first.rotation[i][j] : scan->first.position[i];
            change[i][j] =
                (j < 3 ? scan->last.rotation[i][j] : scan->last.position[i]) - first[i][j];
        }
    }
    int binned = 0;
    for (ptrdiff_t index = 0; index < scan->count; index++) {
        float given[3], p[3], from_the_body = 0, own_range = 0;
        memcpy(given, scan->points + index * scan->stride, sizeof given);
        const float share = scan->shares ? scan->shares[index] : 0;
        for (int i = 0; i < 3; i++) {
            p[i] = first[i][3] + share * change[i][3];
            for (int j = 0; j < 3; j++) p[i] += (first[i][j] + share * change[i][j]) * given[j];
            /* The airframe moves with the sensor, so for it the sensor's motion is taken out. */
            const float carried = p[i] - (scan->shares ? (share - 0.5f) * change[i][3] : 0);
            from_the_body += (carried - centre[i]) * (carried - centre[i]);
            own_range += carried * carried;
        }
        /* Drivers give zeros, NaN or infinity for a ray with no return. */
        if (!(own_range > least / 4 && own_range < INFINITY)) continue;
        const bool is_the_vehicle = from_the_body < body;
        for (int face = 0; face < FACES_OF_A_SCAN; face++) {
            const float depth = p[0], left = p[1];
            p[0] = left, p[1] = -depth;
            if (!(fabsf(left) < half_width * depth)) continue;
            const float row = cy - focal * p[2] / depth;
            const int column = LESSER((int)(cx - focal * left / depth), width - 1);
            is_live[face][column / size] |= !is_the_vehicle;
            if (!(row >= 0 && row < height)) continue;
            float *pixel = views[face]->thumbnail.depth + (int)row * width + column;
            const float reading = is_the_vehicle ? -INFINITY : depth;
            *pixel = *pixel && *pixel < reading ? *pixel : reading;
            binned += fabsf(left) < depth;
        }
    }
    return binned;
}

/* Leaves the holes as PRESUMED. Returns the solid angle that has readings, without the overlap. */
static double read_cells(View *view, const Frame *frame) {
    const Grid *grid = &view->grid;
    const DepthRules rules = frame->rules;
    Belief *belief = &view->belief;
    const int width = view->thumbnail.width, cells = grid->rows * grid->columns;
    double solid_angle = 0;
    for (int cell = 0; cell < cells; cell++) {
        const int row = cell / grid->columns, column = cell % grid->columns;
        const float *pixels = view->thumbnail.depth + 2 * (row * width + column);
        float nearest = INFINITY;
        for (int i = 0; i < 4; i++) {
            const float pixel = pixels[i / 2 * width + i % 2];
            nearest = pixel && pixel < nearest ? pixel : nearest;
        }
        belief->evidence[cell] = nearest < 0 ? UNKNOWN : nearest < INFINITY ? MEASURED : PRESUMED;
        /* Far readings keep their depth, which tells how high the ground stays in range. */
        belief->nearest[cell] = nearest > 0 ? nearest : INFINITY;
        const float left = (column - grid->cx) / grid->fx, up = (row - grid->cy) / grid->fy;
        const float squared = 1 + left * left + up * up;
        if (nearest < INFINITY && fabsf(left) < 1) solid_angle += 1 / (squared * sqrtf(squared));
    }
    /* It is the speck's own depth that bounds the holes round it. */
    memcpy(belief->empty_to, belief->nearest, cells * sizeof(float));
    set_specks_aside(frame, belief);
    for (int cell = 0; cell < cells; cell++) {
        const float nearest = belief->nearest[cell];
        if (belief->evidence[cell] == MEASURED && nearest == INFINITY)
            belief->evidence[cell] = PRESUMED;
        belief->depth[cell] = belief->evidence[cell] == MEASURED ? nearest : 0;
        /* A pixel between rays takes its cell's depth, less a hair that marks it as unmeasured. */
        float *pixels =
            view->thumbnail.depth + 2 * (cell / grid->columns * width + cell % grid->columns);
        for (int i = 0; i < 4; i++) {
            float *pixel = pixels + i / 2 * width + i % 2;
            *pixel = *pixel > 0 ? LESSER(*pixel, rules.policy_range) : nearest - 1e-3f;
        }
    }
    memcpy(belief->nearest, belief->empty_to, cells * sizeof(float));
    return solid_angle / (grid->fx * grid->fy);
}

/* A hole beside readings lies between their rays. Any other is presumed to be open, if its column
 * has a return to show that the sensor works there. Neither wears down a measured surface. */
static void bound_holes(View *view, const bool *is_live, bool is_in_open_air) {
    const Grid *grid = &view->grid;
    Belief *belief = &view->belief;
    const int rows = grid->rows, columns = grid->columns;
    float *beside = belief->empty_to, *round = belief->nearest;
    for (int cell = 0; cell < rows * columns; cell++) {
        const int column = cell % columns;
        float nearest = INFINITY;
        for (int x = GREATER(column - HOLE_CELLS, 0); x <= LESSER(column + HOLE_CELLS, columns - 1);
             x++)
            nearest = LESSER(round[cell - column + x], nearest);
        beside[cell] = nearest;
    }
    for (int cell = 0; cell < rows * columns; cell++) {
        const int row = cell / columns;
        float nearest = INFINITY;
        for (int y = GREATER(row - HOLE_CELLS, 0); y <= LESSER(row + HOLE_CELLS, rows - 1); y++)
            nearest = LESSER(beside[cell + (y - row) * columns], nearest);
        round[cell] = nearest;
    }
    for (int column = 0; column < columns; column++) {
        bool works = is_in_open_air;
        for (int x = GREATER(column - HOLE_CELLS, 0); x <= LESSER(column + HOLE_CELLS, columns - 1);
             x++)
            works |= is_live[x];
        for (int row = 0, cell = column; row < rows; row++, cell += columns) {
            float empty = belief->depth[cell];
            if (belief->evidence[cell] == PRESUMED) {
                double ray[3];
                ray_of_cell(&view->camera, grid, row, column, ray);
                const bool is_open =
                    is_in_open_air || ray[2] > 0 ||
                    ray[2] * ray[2] < STEEPEST_OPEN * STEEPEST_OPEN * dot(ray, ray);
                empty = round[cell] < INFINITY || (works && is_open) ? round[cell] : 0;
                if (empty >= view->trusted_range)
                    belief->depth[cell] = view->trusted_range;
                else
                    belief->evidence[cell] = UNKNOWN;
            }
            belief->empty_to[cell] = LESSER(empty, view->trusted_range);
        }
    }
}

/* `frame` is that of one view, with two pixels to a cell's side. `ahead` is the first view's pose
 * in the world's frame. Returns how many points fall into the views. */
int read_scan(View *const views[FACES_OF_A_SCAN], const Frame *frame, const Scan *scan,
              const Pose *ahead, const Pose *map_from_world, bool is_in_open_air) {
    static const Pose LEFT = {{0}, {{0, -1, 0}, {1, 0, 0}, {0, 0, 1}}};
    bool is_live[FACES_OF_A_SCAN][MAX_FACE_COLUMNS] = {0};
    Frame own = *frame;
    own.rules.least_reading = 1e-3, own.rules.too_near = INFINITY;
    const int height = own.image.height, width = own.image.width;
    for (int face = 0; face < FACES_OF_A_SCAN; face++)
        memset(views[face]->thumbnail.depth, 0, height * width * sizeof(float));
    const int binned = bin(scan, frame, views, is_live);

    Pose pose = *ahead;
    double solid_angle = 0, *centre = own.rules.body_centre;
    for (int face = 0; face < FACES_OF_A_SCAN; face++) {
        View *view = views[face];
        own.image = (Image){(char *)view->thumbnail.depth,
                            width * sizeof(float),
                            sizeof(float),
                            height,
                            width,
                            true};
        begin_view(view, &own, &pose, map_from_world);
        /* A lidar's edge is sharp, and its poses are mostly taken from its own scans. */
        view->border /= 8;
        solid_angle += read_cells(view, &own);
        pose = composed(&pose, &LEFT);
        const double left = centre[1];
        centre[1] = -centre[0], centre[0] = left;
    }
    const double reach = WIDEST_GAP_M * sqrt((binned + 1e-6) / (solid_angle + 1e-12));
    for (int face = 0; face < FACES_OF_A_SCAN; face++) {
        views[face]->trusted_range = LESSER(views[face]->trusted_range, reach);
        bound_holes(views[face], is_live[face], is_in_open_air);
        find_obstacles(views[face]);
    }
    return binned;
}
