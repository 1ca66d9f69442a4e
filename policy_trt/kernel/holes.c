/* What the guard presumes where the camera has no reading.
 *
 * A hole stands on its foot, the first reading straight below it in the world, and is presumed
 * empty as far as that foot. The sky stands on the farthest ground, a blank wall on the end of the
 * floor, and a blank door on its measured edge. A hole with no foot says nothing, unless the ground
 * beneath it would be out of range. Nor does a large hole with a surface behind it, which may be
 * a dark thing at any distance. */

#include <string.h>

#include "kernel.h"

/* Where a walk along a vertical of the world ends: on a measured cell, or at the image's border. */
typedef struct {
    int row, column, steps;
    bool is_measured;
} Rim;

/* `way` is 1 for down, and -1 for up. */
static Rim walk(const View *view, int row, int column, int way) {
    const Grid *grid = &view->grid;
    const double *up = view->camera.rotation[2];
    const float across = up[1] * grid->fx + (column - grid->cx) * up[0];
    const float down = up[2] * grid->fy + (row - grid->cy) * up[0];
    Rim rim = {row, column};
    if (!(down > fabsf(across) / 2)) return rim;
    const float slope = way * across / down;
    for (float x = column + 0.5f + slope;
         (row += way) >= 0 && row < grid->rows && x >= 0 && x < grid->columns; x += slope) {
        rim = (Rim){row, x, rim.steps + 1};
        rim.is_measured = view->belief.evidence[row * grid->columns + rim.column] == MEASURED;
        if (rim.is_measured) break;
    }
    return rim;
}

/* A cell's ray, for each metre of depth. */
typedef struct {
    float level, fall;
} Slant;

static inline Slant slant_of(const View *view, double row, int column) {
    double ray[3];
    ray_of_cell(&view->camera, &view->grid, row, column, ray);
    return (Slant){sqrtf(ray[0] * ray[0] + ray[1] * ray[1]) + 1e-6f, -ray[2]};
}

/* Whether the foot and the reading under it lie on one surface that is steeper than a hillside. */
static bool is_upright(const View *view, Rim foot) {
    const int columns = view->grid.columns, cell = foot.row * columns + foot.column;
    if (foot.row + 1 == view->grid.rows || view->belief.evidence[cell + columns] != MEASURED)
        return false;
    const float depth = view->belief.depth[cell], under = view->belief.depth[cell + columns];
    const Slant own = slant_of(view, foot.row, foot.column);
    const Slant next = slant_of(view, foot.row + 1, foot.column);
    return depth * own.level - under * next.level < fabsf(under * next.fall - depth * own.fall);
}

/* Whether the reading above a hole is farther than its foot, and is not more of the same ground. */
static bool stands_before_something(const View *view, Rim foot, Rim head) {
    const Grid *grid = &view->grid;
    float depth[2], drop[2];
    for (int i = 0; i < 2; i++) {
        /* A cell's nearest reading may lie far from the hole, so the pixel that borders it is used.
         */
        const Rim rim = i ? head : foot;
        const double step = (i ? -1.0 : 1.0) / view->thumbnail.per_cell;
        double row = rim.row + i + step / 2;
        for (int left = view->thumbnail.per_cell;
             left && reading_at(view, row, rim.column + 0.5) == INFINITY; left--)
            row += step;
        depth[i] = reading_at(view, row, rim.column + 0.5);
        if (depth[i] == INFINITY)
            depth[i] = view->belief.depth[rim.row * grid->columns + rim.column];
        drop[i] = depth[i] * slant_of(view, row - 0.5, rim.column).fall;
    }
    return depth[1] > depth[0] + 2 * depth_tolerance(depth[0]) &&
           drop[1] < drop[0] - depth_tolerance(depth[0]);
}

/* High up, all that is read is a strip of far ground, and no ray that is less steep than its far
 * edge can meet it in range. Returns how steep that is. A covered lens gives a few stray readings,
 * so it takes a good part of a row; and among near things, a hole may as well be one of them. */
static float steepest_past_the_ground(const View *view) {
    const Grid *grid = &view->grid;
    float greatest_drop = 0, farthest = 0;
    int far = 0, near = 0;
    for (int cell = 0; cell < grid->rows * grid->columns; cell++) {
        const float depth = view->belief.depth[cell];
        near += depth && depth < view->trusted_range;
        if (depth < view->trusted_range) continue;
        const float fall = slant_of(view, cell / grid->columns, cell % grid->columns).fall;
        greatest_drop = GREATER(fall * depth, greatest_drop), farthest = GREATER(depth, farthest);
        far += fall > 0;
    }
    const bool is_high = far >= grid->columns / 4 && near < grid->columns / 4;
    /* A column that is as steep as one that reads, and reads nothing, has a wall in it. */
    return is_high ? greatest_drop / farthest - 0.5 / grid->fy : -INFINITY;
}

static float presumed_depth(const View *view, int row, int column, float steepest) {
    const DepthRules *rules = &view->rules;
    const Rim foot = walk(view, row, column, 1);
    if (!foot.is_measured)
        return slant_of(view, foot.row, foot.column).fall <= steepest ? view->trusted_range : 0;
    const Rim head = walk(view, row, column, -1);
    const bool is_small = foot.steps + head.steps - head.is_measured <= rules->small_hole_cells;
    if (!head.is_measured) {
        /* A narrow strip along the top is more likely a dead border than the sky. */
        if (is_small && is_upright(view, foot)) return 0;
    } else if (!is_small && !rules->trust_enclosed_holes) {
        if (is_upright(view, foot) || stands_before_something(view, foot, head)) return 0;
    }
    const float depth = view->belief.depth[foot.row * view->grid.columns + foot.column];
    if (depth >= view->trusted_range) return view->trusted_range;
    return depth * slant_of(view, foot.row, foot.column).level / slant_of(view, row, column).level;
}

/* The least depth presumed within so many cells to one `side`, as far as the hole goes on. */
static inline float nearest_beside(const View *view, const float *presumed, int cell, int side,
                                   int reach) {
    const int columns = view->grid.columns, column = cell % columns;
    float nearest = INFINITY;
    for (int i = 1; i <= LESSER(reach, side < 0 ? column : columns - 1 - column); i++) {
        if (view->belief.evidence[cell + side * i] != PRESUMED) break;
        if (presumed[cell + side * i]) nearest = LESSER(presumed[cell + side * i], nearest);
    }
    return nearest;
}

/* The edge of a blank wall may lie anywhere in the cell beside it, which then shows what is behind.
 * So no cell is empty past a hole to its side. One whose foot is below the view may be at any
 * depth. */
static void keep_off_edges(View *view) {
    const Belief *belief = &view->belief;
    const int columns = view->grid.columns, rows = view->grid.rows;
    const uint8_t *bottom_row = belief->evidence + (rows - 1) * columns;
    for (int row = 0; row < rows; row++)
        for (int column = 0, cell = row * columns; column < columns; column++, cell++) {
            float empty = LESSER(belief->depth[cell], view->trusted_range);
            for (int x = GREATER(column - 1, 0); x <= LESSER(column + 1, columns - 1); x++) {
                const int beside = cell - column + x;
                const bool is_a_wall =
                    belief->evidence[beside] == PRESUMED ||
                    (belief->evidence[beside] == UNKNOWN && bottom_row[x] == UNKNOWN);
                empty = is_a_wall ? LESSER(belief->depth[beside], empty) : empty;
            }
            belief->empty_to[cell] = empty;
        }
}

/* Gives each PRESUMED cell its depth, or makes it UNKNOWN, and says how far each cell is empty. */
void presume_holes(View *view, bool is_in_open_air) {
    const Grid *grid = &view->grid;
    Belief *belief = &view->belief;
    const int columns = grid->columns, cells = grid->rows * columns;
    const float steepest = is_in_open_air ? INFINITY : steepest_past_the_ground(view);
    float *presumed = belief->nearest;
    for (int column = 0; column < columns; column++) {
        /* A column that should show the ground, and has no reading at all, is dead. */
        bool is_live = slant_of(view, grid->rows - 1, column).fall <= steepest;
        for (int cell = column; cell < cells; cell += columns)
            is_live |= belief->evidence[cell] == MEASURED;
        for (int row = 0, cell = column; cell < cells; row++, cell += columns) {
            if (!is_live) belief->evidence[cell] = UNKNOWN;
            const bool is_hole = belief->evidence[cell] == PRESUMED;
            presumed[cell] = is_hole ? presumed_depth(view, row, column, steepest) : 0;
        }
    }
    /* A strip one cell wide is the ragged side of a leaning trunk, and stands on nothing. */
    for (int cell = 0; cell < cells; cell++) {
        if (belief->evidence[cell] != PRESUMED) continue;
        const float beside = LESSER(nearest_beside(view, presumed, cell, -1, 1),
                                    nearest_beside(view, presumed, cell, 1, 1));
        const bool is_a_strip = beside < INFINITY && beside > 2 * presumed[cell];
        belief->depth[cell] = is_a_strip ? beside : presumed[cell];
    }
    /* A narrow gap in a blank wall is a small hole in its foot. */
    memcpy(presumed, belief->depth, cells * sizeof *presumed);
    const int narrow = view->rules.small_hole_cells + 1;
    for (int cell = 0; cell < cells; cell++) {
        if (belief->evidence[cell] != PRESUMED || !presumed[cell]) continue;
        const float sides = GREATER(nearest_beside(view, presumed, cell, -1, narrow),
                                    nearest_beside(view, presumed, cell, 1, narrow));
        belief->depth[cell] = LESSER(sides, presumed[cell]);
    }
    for (int cell = 0; cell < cells; cell++)
        if (!belief->depth[cell]) belief->evidence[cell] = UNKNOWN;
    keep_off_edges(view);
}
