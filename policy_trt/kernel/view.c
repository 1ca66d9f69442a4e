/* A frame placed in the world: its obstacles as points, and the space that it looked through. */

#include "kernel.h"

enum { STRIP_CELLS = 4 };
/* Nearer than this, a view that ends everywhere does not look open. */
static const float OPEN_M = 4, MOSTLY_BLANK = 0.6;

static inline void offset_at(const View *view, int row, int column, float depth, float offset[3]) {
    const Grid *grid = &view->grid;
    const double ray[3] = {1, (grid->cx - column) / grid->fx, (grid->cy - row) / grid->fy};
    for (int axis = 0; axis < 3; axis++)
        offset[axis] = dot(view->camera.rotation[axis], ray) * depth;
}

/* From the camera to the middle of a cell, at `depth`. */
void offset_of_cell(const View *view, int cell, float depth, float offset[3]) {
    offset_at(view, cell / view->grid.columns, cell % view->grid.columns, depth, offset);
}

void place_of_cell(const View *view, int cell, float depth, double point[3]) {
    float offset[3];
    offset_of_cell(view, cell, depth, offset);
    for (int axis = 0; axis < 3; axis++) point[axis] = view->camera.position[axis] + offset[axis];
}

/* Goes down narrow strips of cells, so that each block's points lie close together. */
VECTORISED static void find_obstacles(View *view) {
    const Grid *grid = &view->grid;
    const Belief *belief = &view->belief;
    Obstacles *obstacles = &view->obstacles;
    int suspects = 0;
    float point[3];
    obstacles->points = 0;
    for (int left = 0; left < grid->columns; left += STRIP_CELLS)
        for (int row = 0; row < grid->rows; row++)
            for (int column = left; column < LESSER(left + STRIP_CELLS, grid->columns); column++) {
                const int cell = row * grid->columns + column;
                const float depth = belief->depth[cell];
                if (belief->evidence[cell] == SUSPECT) belief->queue[suspects++] = cell;
                if (belief->evidence[cell] == UNKNOWN || !depth || depth >= view->trusted_range)
                    continue;
                offset_at(view, row, column, depth, point);
                add_obstacle(obstacles, point);
            }
    end_block(obstacles);
    for (int i = 0; i < suspects; i++) {
        offset_of_cell(view, belief->queue[i], view->min_range, point);
        add_obstacle(obstacles, point);
    }
    end_block(obstacles);
    fit_boxes(obstacles);
}

/* NULL if memory ran out. */
View *new_view(const Frame *frame, const Pose *camera, bool is_above_everything) {
    const DepthRules *rules = &frame->rules;
    const int most_points = 2 * (frame->grid.rows * frame->grid.columns + BLOCK_POINTS);
    View *view = calloc(1, sizeof(View));
    if (!view || !new_belief(&frame->grid, &view->belief) ||
        !reserve_obstacles(&view->obstacles, camera->position, most_points)) {
        free_view(view);
        return NULL;
    }
    view->camera = *camera;
    view->grid = frame->grid;
    view->grid.masked = NULL; /* It was only borrowed. */
    view->min_range = rules->min_range;
    view->trusted_range = LESSER(rules->trusted_range, rules->policy_range);
    believe_for_the_guard(frame, camera->rotation[2], is_above_everything, &view->belief);
    find_obstacles(view);
    return view;
}

void free_view(View *view) {
    if (view) free(view->belief.depth), free(view->obstacles.block);
    free(view);
}

/* Puts the view where `shift` takes it. */
void move_view(View *view, const Pose *shift) {
    const Pose before = view->camera;
    place(shift, before.position, view->camera.position);
    for (int row = 0; row < 3; row++) {
        view->obstacles.origin[row] = view->camera.position[row];
        for (int column = 0; column < 3; column++) {
            const double axis[3] = {before.rotation[0][column], before.rotation[1][column],
                                    before.rotation[2][column]};
            view->camera.rotation[row][column] = dot(shift->rotation[row], axis);
        }
    }
    find_obstacles(view);
}

/* Something too near to measure cannot be where the map has seen free space. */
void dismiss_suspects(const Map *map, View *view) {
    bool any = false;
    for (int cell = 0; cell < view->grid.rows * view->grid.columns; cell++) {
        if (view->belief.evidence[cell] != SUSPECT) continue;
        double point[3];
        place_of_cell(view, cell, view->min_range, point);
        if (occupancy(map, point) != FREE) continue;
        view->belief.evidence[cell] = view->belief.depth[cell] ? GUESSED : UNKNOWN;
        any = true;
    }
    if (any) find_obstacles(view);
}

Projection project(const View *view, const double point[3]) {
    double own[3] = {0};
    for (int axis = 0; axis < 3; axis++)
        for (int i = 0; i < 3; i++)
            own[i] += view->camera.rotation[axis][i] * (point[axis] - view->camera.position[axis]);
    const Grid *grid = &view->grid;
    const double scale = 1 / own[0];
    return (Projection){grid->cx + 0.5 - grid->fx * own[1] * scale,
                        grid->cy + 0.5 - grid->fy * own[2] * scale, own[0]};
}

float empty_to(const View *view, int cell) {
    const Evidence evidence = view->belief.evidence[cell];
    const bool is_known = evidence == MEASURED || evidence == GUESSED;
    return is_known ? LESSER(view->belief.depth[cell], view->trusted_range) : 0;
}

bool shows_empty(const View *view, const double point[3]) {
    const Projection at = project(view, point);
    const Grid *grid = &view->grid;
    return at.depth > 0 && at.column >= 0 && at.column < grid->columns && at.row >= 0 &&
           at.row < grid->rows &&
           at.depth < empty_to(view, (int)at.row * grid->columns + (int)at.column);
}

/* The share of the view that is empty for some way. */
double open_share(const View *view) {
    const int cells = view->grid.rows * view->grid.columns;
    int open = 0;
    for (int cell = 0; cell < cells; cell++)
        open += empty_to(view, cell) >= LESSER(OPEN_M, view->trusted_range);
    return (double)open / cells;
}

/* Whether most of the view's top has no reading, though it is not above distant ground. */
bool is_among_blank_walls(const View *view) {
    int blank = 0;
    for (int cell = 0; cell < view->grid.columns; cell++)
        blank +=
            view->belief.evidence[cell] != MEASURED && empty_to(view, cell) < view->trusted_range;
    return blank > MOSTLY_BLANK * view->grid.columns;
}
