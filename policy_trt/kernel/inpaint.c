/* Filling the holes in the image that the network is shown. The guard has its own, in holes.c. */

#include <string.h>

#include "kernel.h"

/* A stereo camera is blind beside an edge that is nearer than this. */
static const float SHADOW_CASTER_M = 2;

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
                belief->evidence[cell] = PRESUMED;
            }
        }
    }
}

/* False if memory ran out. Freeing `depth` frees the whole belief. */
bool new_belief(const Grid *grid, Belief *belief) {
    const size_t cells = (size_t)grid->rows * grid->columns;
    belief->depth = malloc(cells * (3 * sizeof(float) + sizeof(int) + sizeof(bool) + 1));
    if (!belief->depth) return false;
    belief->empty_to = belief->depth + cells;
    belief->nearest = belief->empty_to + cells;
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
