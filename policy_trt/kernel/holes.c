/* What to believe where the camera has no reading. docs/safety.md states these rules. */

#include "kernel.h"

/* A stereo camera is blind beside a near edge, and along one side of its image. */
static const float SHADOW_CASTER_M = 2;
static const double EDGE_BAND = 0.1;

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
static void borrow_readings(const float *nearest, const bool *is_long, const DepthRules *rules,
                            const Grid *grid, Belief belief) {
    const int reach = (rules->small_hole_cells + 1) / 2;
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
            belief.depth[cell] = depth == INFINITY ? 0 : depth;
            belief.evidence[cell] = depth == INFINITY ? UNKNOWN : MEASURED;
        }
}

/* Marks as guessed the unknown cells that are joined to the top of the image, corners included,
 * or all of them if enclosed holes are trusted. */
static void mark_open_holes(const DepthRules *rules, const Grid *grid, Belief belief, int *stack) {
    const int columns = grid->columns;
    const int seeds = rules->trust_enclosed_holes ? grid->rows * columns : columns;
    int waiting = 0;
    for (int cell = 0; cell < seeds; cell++)
        if (belief.evidence[cell] == UNKNOWN && !grid->masked[cell]) {
            belief.evidence[cell] = GUESSED;
            stack[waiting++] = cell;
        }
    while (waiting) {
        const int from = stack[--waiting], row = from / columns, column = from % columns;
        for (int y = GREATER(row - 1, 0); y <= LESSER(row + 1, grid->rows - 1); y++)
            for (int x = GREATER(column - 1, 0); x <= LESSER(column + 1, columns - 1); x++) {
                const int cell = y * columns + x;
                if (belief.evidence[cell] == UNKNOWN && !grid->masked[cell]) {
                    belief.evidence[cell] = GUESSED;
                    stack[waiting++] = cell;
                }
            }
    }
}

/* Sky begins where the ground runs out of range, and a wall stands on the ground. So either way
 * the space is empty as far as the readings beneath reach. */
static void guess_from_beneath(const Grid *grid, Belief belief) {
    const int band = (int)nearbyint(EDGE_BAND * grid->columns);
    for (int column = 0; column < grid->columns; column++) {
        const bool on_edge = column < band || column >= grid->columns - band;
        float beneath = 0;
        for (int row = grid->rows - 1; row >= 0; row--) {
            const int cell = row * grid->columns + column;
            if (belief.evidence[cell] == MEASURED)
                beneath = GREATER(belief.depth[cell], beneath);
            else if (belief.evidence[cell] == GUESSED && beneath > 0)
                belief.depth[cell] = beneath;
            else
                belief.evidence[cell] = on_edge || grid->masked[cell] ? UNKNOWN : SUSPECT;
        }
    }
}

/* From the rows to be read, or from all if that is NULL. The result's `depth` is NULL if memory ran
 * out. Freeing it frees the whole belief. */
Belief new_belief(const Image *image, const DepthRules *rules, const Grid *grid,
                  const bool *rows_read) {
    const int rows = grid->rows, columns = grid->columns, small = rules->small_hole_cells;
    const size_t cells = (size_t)rows * columns;
    float *depth = calloc(cells, 2 * sizeof(float) + sizeof(int) + sizeof(bool) + sizeof(uint8_t));
    if (!depth) return (Belief){0};
    float *nearest = depth + cells;
    int *stack = (int *)(nearest + cells);
    bool *is_long = (bool *)(stack + cells);
    const Belief belief = {depth, (uint8_t *)(is_long + cells)};

    nearest_in_cells(image, rules, grid, rows_read, nearest);
    for (int row = 0; row < rows; row++)
        mark_long_holes(nearest + row * columns, columns, 1, small, is_long + row * columns);
    for (int column = 0; column < columns; column++)
        mark_long_holes(nearest + column, rows, columns, small, is_long + column);
    borrow_readings(nearest, is_long, rules, grid, belief);
    mark_open_holes(rules, grid, belief, stack);
    guess_from_beneath(grid, belief);
    return belief;
}
