/* What to believe where the camera has no reading. docs/safety.md gives the reasoning. */

#include <string.h>

#include "kernel.h"

/* A stereo camera is blind beside a near edge, and along one side of its image. */
static const float SHADOW_CASTER_M = 2;
static const double EDGE_BAND = 0.1;
/* Shares by which two readings may differ and still be taken for one range, or for one height. */
static const float SAME_RANGE = 0.05, SAME_HEIGHT = 0.05;
/* Seen from below this, the ground tells nothing about the camera's range. */
static const float HIGH_UP_M = 1.5;

/* Along one row or column, marks the holes that are longer than `small`. */
static void mark_long_holes(const float *nearest, int count, int step, int small, bool *is_long) {
    for (int i = 0, length = 0; i <= count; i++) {
        if (i < count && nearest[i * step] == INFINITY) {
            length++;
            continue;
        }
        if (length > small)
            for (int j = i - length; j < i; j++) is_long[j * step] = true;
        length = 0;
    }
}

static float nearest_around(const float *nearest, const Grid *grid, int row, int column,
                            int rows_away, int columns_away) {
    const int bottom = LESSER(row + rows_away, grid->rows - 1);
    const int right = LESSER(column + columns_away, grid->columns - 1);
    float least = INFINITY;
    for (int y = GREATER(row - rows_away, 0); y <= bottom; y++)
        for (int x = GREATER(column - columns_away, 0); x <= right; x++)
            least = LESSER(nearest[y * grid->columns + x], least);
    return least;
}

/* Small holes and stereo shadows take a reading from nearby. Other holes become unknown. */
static void borrow_readings(const DepthRules *rules, const Grid *grid, Belief *belief) {
    const int rows = grid->rows, columns = grid->columns, small = rules->small_hole_cells;
    const int reach = (small + 1) / 2;
    const float *nearest = belief->nearest;
    bool *is_long = memset(belief->marked, 0, rows * columns);
    for (int row = 0; row < rows; row++)
        mark_long_holes(nearest + row * columns, columns, 1, small, is_long + row * columns);
    for (int column = 0; column < columns; column++)
        mark_long_holes(nearest + column, rows, columns, small, is_long + column);

    for (int row = 0, cell = 0; row < grid->rows; row++)
        for (int column = 0; column < grid->columns; column++, cell++) {
            float depth = nearest[cell];
            if (depth == INFINITY && !grid->masked[cell]) {
                if (!is_long[cell]) {
                    depth = nearest_around(nearest, grid, row, column, reach, reach);
                } else {
                    const float beside = nearest_around(nearest, grid, row, column, 0, 1);
                    if (beside < SHADOW_CASTER_M) depth = beside;
                }
            }
            belief->depth[cell] = depth == INFINITY ? 0 : depth;
            belief->evidence[cell] = depth == INFINITY ? UNKNOWN : MEASURED;
        }
}

/* Sky begins where the ground runs out of range, and a wall stands on the ground. So either way
 * the space is empty as far as the readings beneath reach. */
static void guess_from_beneath(const Grid *grid, Belief *belief) {
    for (int column = 0; column < grid->columns; column++) {
        float beneath = 0;
        for (int row = grid->rows - 1; row >= 0; row--) {
            const int cell = row * grid->columns + column;
            if (belief->evidence[cell] == MEASURED) {
                beneath = GREATER(belief->depth[cell], beneath);
            } else if (beneath > 0 && !grid->masked[cell]) {
                belief->depth[cell] = beneath;
                belief->evidence[cell] = GUESSED;
            }
        }
    }
}

/* How far a ray falls for each metre of depth. `row` and `column` are in cells. */
static double fall_of(const Grid *grid, const double up[3], double row, double column) {
    const double ray[3] = {1, (grid->cx - column) / grid->fx, (grid->cy - row) / grid->fy};
    return -dot(up, ray);
}

/* High up, only part of the view reaches the ground. Where the lowest ray would meet that same
 * ground out of range, it is no surprise that nothing is read. */
static void guess_where_the_ground_is_out_of_range(const Frame *frame, const double up[3],
                                                   bool is_above_everything, Belief *belief) {
    const Grid *grid = &frame->grid;
    float height = 0, range = 0;
    int far_below = 0;
    for (int row = 0, cell = 0; row < grid->rows; row++)
        for (int column = 0; column < grid->columns; column++, cell++) {
            if (belief->evidence[cell] != MEASURED) continue;
            const float below = belief->depth[cell] * fall_of(grid, up, row, column);
            height = GREATER(below, height);
            range = GREATER(belief->depth[cell], range);
            far_below += below > HIGH_UP_M;
        }
    /* A covered lens gives a few stray readings too. */
    if (far_below < grid->columns / 3) height = 0;
    if (is_above_everything) range = frame->rules.trusted_range;

    for (int column = 0; column < grid->columns; column++) {
        const double lowest = range * fall_of(grid, up, grid->rows - 1, column);
        if (!is_above_everything && !(height > 0 && height > 0.9 * lowest)) continue;
        for (int cell = column; cell < grid->rows * grid->columns; cell += grid->columns)
            if (belief->evidence[cell] == UNKNOWN && !grid->masked[cell]) {
                belief->depth[cell] = range;
                belief->evidence[cell] = GUESSED;
            }
    }
}

/* The first reading straight below a cell in the world, however the camera leans. */
static float reading_below(const Grid *grid, const double up[3], const Belief *belief, int row,
                           int column) {
    const float across = up[1] * grid->fx + (column - grid->cx) * up[0];
    const float down = up[2] * grid->fy + (row - grid->cy) * up[0];
    if (!(down > fabsf(across) / 2)) return INFINITY;
    const float slope = across / down;
    for (float x = column + 0.5f + slope; ++row < grid->rows && x >= 0 && x < grid->columns;
         x += slope)
        if (belief->evidence[row * grid->columns + (int)x] == MEASURED)
            return belief->depth[row * grid->columns + (int)x];
    return INFINITY;
}

/* What is measured may be only the lower edge of something blank, such as a door, so the hole above
 * it is empty no farther. A strip one cell wide is left out: it is a leaning trunk's ragged side.
 */
static void continue_edges_upwards(const Grid *grid, const double up[3], Belief *belief) {
    float *below = belief->nearest;
    for (int row = 0, first = 0; row < grid->rows; row++, first += grid->columns) {
        for (int x = 0; x < grid->columns; x++)
            below[x] = belief->evidence[first + x] == GUESSED
                           ? reading_below(grid, up, belief, row, x)
                           : 0;
        for (int x = 0; x < grid->columns; x++) {
            if (!below[x]) continue;
            const float left = below[GREATER(x - 1, 0)];
            const float right = below[LESSER(x + 1, grid->columns - 1)];
            const float farthest = GREATER(below[x], GREATER(left, right));
            belief->depth[first + x] = LESSER(farthest, belief->depth[first + x]);
        }
    }
}

typedef struct {
    float depth, below_camera;
} Rim;

/* The reading in `cell` that borders a hole above it, or else one below it. */
static Rim rim_in(const Frame *frame, const double up[3], int cell, bool hole_is_above) {
    const Patch patch = patch_of(frame, cell);
    const Grid *grid = &frame->grid;
    for (int i = 0; i < patch.bottom - patch.top; i++) {
        const int row = hole_is_above ? patch.top + i : patch.bottom - 1 - i;
        float depth = INFINITY;
        for (int x = patch.left; x < patch.right; x++)
            depth = fminf(depth_at(frame, row, x), depth);
        const double in_cells = (row + 0.5) / grid->cell - 0.5;
        if (depth < INFINITY)
            return (Rim){depth, depth * fall_of(grid, up, in_cells, cell % grid->columns)};
    }
    return (Rim){NAN, NAN};
}

/* Whether the hole between two cells of a column is a patch of the ground, or the distance that
 * the ground runs out into. */
static bool ground_explains(const Frame *frame, const double up[3], const Belief *belief, int over,
                            int under) {
    const int columns = frame->grid.columns, nearer = under + columns;
    const Rim top = rim_in(frame, up, over, false), bottom = rim_in(frame, up, under, true);
    if (fabsf(top.below_camera - bottom.below_camera) < SAME_HEIGHT * bottom.below_camera &&
        top.depth > bottom.depth * (1 + SAME_RANGE))
        return true;
    const bool recedes = nearer < frame->grid.rows * columns &&
                         belief->depth[nearer] < bottom.depth * (1 - 2 * SAME_RANGE);
    return recedes && bottom.depth > top.depth * (1 - SAME_RANGE);
}

/* A hole that opens to the top of the image is sky or a wall, and the ground explains others. Any
 * that is left may be something too near to measure. */
static void suspect_the_rest(const Frame *frame, const double up[3], Belief *belief) {
    const Grid *grid = &frame->grid;
    const int columns = grid->columns, cells = grid->rows * columns;
    bool *explained = memset(belief->marked, 0, cells);
    const uint8_t *evidence = belief->evidence;
    int waiting = 0;
    /* From the top down, so that each hole is first met at its top. */
    for (int top = 0; top < cells; top++) {
        if (evidence[top] != GUESSED || explained[top]) continue;
        if (top >= columns && !frame->rules.trust_enclosed_holes && !grid->masked[top - columns]) {
            int under = top;
            while (under < cells && evidence[under] != MEASURED) under += columns;
            if (evidence[top - columns] != MEASURED ||
                (under < cells && !ground_explains(frame, up, belief, top - columns, under)))
                continue;
        }
        explained[belief->queue[waiting++] = top] = true;
        while (waiting) {
            const int from = belief->queue[--waiting], row = from / columns, x0 = from % columns;
            for (int y = GREATER(row - 1, 0); y <= LESSER(row + 1, grid->rows - 1); y++)
                for (int x = GREATER(x0 - 1, 0); x <= LESSER(x0 + 1, columns - 1); x++)
                    if (evidence[y * columns + x] == GUESSED && !explained[y * columns + x])
                        explained[belief->queue[waiting++] = y * columns + x] = true;
        }
    }

    const int band = (int)nearbyint(EDGE_BAND * columns);
    for (int row = 0, cell = 0; row < grid->rows; row++)
        for (int column = 0; column < columns; column++, cell++) {
            if (evidence[cell] == MEASURED || explained[cell]) continue;
            const bool is_blind = column < band || column >= columns - band || grid->masked[cell];
            belief->evidence[cell] = is_blind ? UNKNOWN : SUSPECT;
            /* A blank patch may belong to what is above it just as well. */
            if (row && belief->depth[cell - columns] > 0)
                belief->depth[cell] = LESSER(belief->depth[cell - columns], belief->depth[cell]);
        }
}

/* False if memory ran out. Freeing `depth` frees the whole belief. */
bool new_belief(const Grid *grid, Belief *belief) {
    const size_t cells = (size_t)grid->rows * grid->columns;
    belief->depth = malloc(cells * (2 * sizeof(float) + sizeof(int) + sizeof(bool) + 1));
    if (!belief->depth) return false;
    belief->nearest = belief->depth + cells;
    belief->queue = (int *)(belief->nearest + cells);
    belief->marked = (bool *)(belief->queue + cells);
    belief->evidence = (uint8_t *)(belief->marked + cells);
    belief->specks = 0;
    return true;
}

/* The network waits for this, and only proposes, so it gets a quick guess from `rows_read`. */
void believe_for_the_network(const Frame *frame, const bool *rows_read, Belief *belief) {
    nearest_in_cells(&frame->image, &frame->rules, &frame->grid, rows_read, belief->nearest);
    borrow_readings(&frame->rules, &frame->grid, belief);
    guess_from_beneath(&frame->grid, belief);
}

/* `up` is the world's, in the camera's frame. */
void believe_for_the_guard(const Frame *frame, const double up[3], bool is_above_everything,
                           Belief *belief) {
    nearest_in_cells(&frame->image, &frame->rules, &frame->grid, NULL, belief->nearest);
    set_specks_aside(frame, belief);
    borrow_readings(&frame->rules, &frame->grid, belief);
    guess_from_beneath(&frame->grid, belief);
    guess_where_the_ground_is_out_of_range(frame, up, is_above_everything, belief);
    continue_edges_upwards(&frame->grid, up, belief);
    suspect_the_rest(frame, up, belief);
}
