/* A frame placed in the world: its obstacles as points, and the space that it looked through. */

#include "kernel.h"

/* Farther readings are noisy, and are measured again before they matter. */
static const float REMEMBERED_RANGE_M = 4;
/* Beyond any path, yet finite when squared. */
static const float NOWHERE = 1e12f;

enum { STRIP_CELLS = 4 };

typedef enum { REMEMBERED, PASSING, SUSPECTED, PARTS } Part;

typedef struct {
    Block *block;
    int points;
} Writer;

static inline void add_point(Writer *writer, const float point[3]) {
    Block *block = writer->block + writer->points / BLOCK_POINTS;
    for (int axis = 0; axis < 3; axis++)
        block->xyz[axis][writer->points % BLOCK_POINTS] = point[axis];
    writer->points++;
}

static inline void fit_box(View *view, int index, int axis) {
    const float *values = view->block[index].xyz[axis];
    float low = values[0], high = values[0];
    for (int i = 1; i < BLOCK_POINTS; i++) {
        low = LESSER(values[i], low);
        high = GREATER(values[i], high);
    }
    view->low[axis][index] = low;
    view->high[axis][index] = high;
}

/* Appends what was written to the view's blocks. The last point pads the last block. */
static inline void append_blocks(const Writer *writer, View *view) {
    for (int first = 0; first < writer->points; first += BLOCK_POINTS) {
        const int last = LESSER(writer->points - first, BLOCK_POINTS) - 1;
        Block *block = &view->block[view->blocks];
        *block = writer->block[first / BLOCK_POINTS];
        for (int axis = 0; axis < 3; axis++) {
            float *values = block->xyz[axis];
            for (int i = last + 1; i < BLOCK_POINTS; i++) values[i] = values[last];
            fit_box(view, view->blocks, axis);
        }
        view->blocks++;
    }
}

/* Goes down narrow strips of cells, so that each block's points lie close together. */
static inline void find_obstacles(const DepthRules *rules, const Grid *grid, Belief belief,
                                  const double rotation[3][3], Writer writers[PARTS]) {
    const float range = LESSER(rules->trusted_range, rules->policy_range);
    const double first_ray[3] = {1, grid->cx / grid->fx, grid->cy / grid->fy};
    float corner[3], across[3], down[3];
    for (int axis = 0; axis < 3; axis++) {
        corner[axis] = dot(rotation[axis], first_ray);
        across[axis] = -rotation[axis][1] / grid->fx;
        down[axis] = -rotation[axis][2] / grid->fy;
    }
    for (int left = 0; left < grid->columns; left += STRIP_CELLS)
        for (int row = 0; row < grid->rows; row++)
            for (int column = left; column < LESSER(left + STRIP_CELLS, grid->columns); column++) {
                const int cell = row * grid->columns + column;
                const Evidence evidence = belief.evidence[cell];
                const float depth = evidence == SUSPECT ? rules->min_range : belief.depth[cell];
                if (evidence == UNKNOWN || (evidence != SUSPECT && depth >= range)) continue;
                float point[3], squared = 0;
                for (int axis = 0; axis < 3; axis++) {
                    point[axis] = (corner[axis] + column * across[axis] + row * down[axis]) * depth;
                    squared += point[axis] * point[axis];
                }
                const bool lasts =
                    evidence == MEASURED && squared < REMEMBERED_RANGE_M * REMEMBERED_RANGE_M;
                add_point(&writers[evidence == SUSPECT ? SUSPECTED
                                   : lasts             ? REMEMBERED
                                                       : PASSING],
                          point);
            }
}

/* `rotation` maps the camera's vectors into the world. The result is freed with `free`, and is
 * NULL if memory ran out. */
VECTORISED View *new_view(const DepthRules *rules, const Grid *grid, Belief belief,
                          const double position[3], const double rotation[3][3]) {
    const int cells = grid->rows * grid->columns, most_blocks = cells / BLOCK_POINTS + PARTS;
    View *view = malloc(sizeof(View) + most_blocks * sizeof(Block) +
                        (cells + 6 * most_blocks) * sizeof(float));
    Block *scratch = malloc(PARTS * most_blocks * sizeof(Block));
    if (!view || !scratch) {
        free(view);
        free(scratch);
        return NULL;
    }
    *view = (View){.rows = grid->rows, .columns = grid->columns};
    view->free_to = (float *)(view->block + most_blocks);
    const float trusted_range = rules->trusted_range;
    for (int cell = 0; cell < cells; cell++)
        view->free_to[cell] = LESSER(belief.depth[cell], trusted_range);
    for (int axis = 0; axis < 3; axis++) {
        /* To (column, row, 1) times the depth, measured from the image's corner. */
        const double forward = rotation[axis][0], left = rotation[axis][1], up = rotation[axis][2];
        view->projection[0][axis] = (grid->cx + 0.5) * forward - grid->fx * left;
        view->projection[1][axis] = (grid->cy + 0.5) * forward - grid->fy * up;
        view->projection[2][axis] = forward;
        view->position[axis] = position[axis];
        view->low[axis] = view->free_to + cells + 2 * axis * most_blocks;
        view->high[axis] = view->low[axis] + most_blocks;
    }

    Writer writers[PARTS];
    for (int part = 0; part < PARTS; part++)
        writers[part] = (Writer){scratch + part * most_blocks, 0};
    find_obstacles(rules, grid, belief, rotation, writers);
    append_blocks(&writers[REMEMBERED], view);
    view->remembered = view->blocks;
    append_blocks(&writers[PASSING], view);
    view->known = view->blocks;
    append_blocks(&writers[SUSPECTED], view);
    free(scratch);
    return view;
}

static void rotate(const double rotation[3][3], double vector[3]) {
    const double before[3] = {vector[0], vector[1], vector[2]};
    for (int axis = 0; axis < 3; axis++) vector[axis] = dot(rotation[axis], before);
}

/* Puts the view's obstacles and empty space where `shift` takes them. */
void move_view(View *view, const Pose *shift) {
    rotate(shift->rotation, view->position);
    for (int axis = 0; axis < 3; axis++) {
        view->position[axis] += shift->position[axis];
        rotate(shift->rotation, view->projection[axis]);
    }
    for (int index = 0; index < view->blocks; index++) {
        float (*xyz)[BLOCK_POINTS] = view->block[index].xyz;
        for (int i = 0; i < BLOCK_POINTS; i++) {
            double point[3] = {xyz[0][i], xyz[1][i], xyz[2][i]};
            rotate(shift->rotation, point);
            for (int axis = 0; axis < 3; axis++) xyz[axis][i] = point[axis];
        }
        for (int axis = 0; axis < 3; axis++) fit_box(view, index, axis);
    }
}

static bool shows_empty(const View *view, const double point[3]) {
    double offset[3];
    for (int axis = 0; axis < 3; axis++) offset[axis] = point[axis] - view->position[axis];
    const double depth = dot(view->projection[2], offset);
    const double column = dot(view->projection[0], offset) / depth;
    const double row = dot(view->projection[1], offset) / depth;
    return depth > 0 && column >= 0 && column < view->columns && row >= 0 && row < view->rows &&
           depth < view->free_to[(int)row * view->columns + (int)column];
}

/* Whether any view looked through `point`. */
bool seen_empty(const Views *views, const double point[3]) {
    for (int i = 0; i < views->count; i++)
        if (shows_empty(views->view[i], point)) return true;
    return false;
}

/* Removes the newest view's suspected obstacles from places that were seen to be empty. */
void dismiss_suspects(const Views *views) {
    View *newest = views->view[0];
    for (Block *block = newest->block + newest->known; block < newest->block + newest->blocks;
         block++)
        for (int i = 0; i < BLOCK_POINTS; i++) {
            double point[3];
            for (int axis = 0; axis < 3; axis++)
                point[axis] = newest->position[axis] + block->xyz[axis][i];
            if (seen_empty(views, point)) block->xyz[0][i] = NOWHERE;
        }
}
