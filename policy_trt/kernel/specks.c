/* Lone small readings, which dust and false stereo matches give far more often than obstacles do.
 * They are left out of their frame, and count only once the map has met them again. */

#include <string.h>

#include "kernel.h"

/* Neighbouring readings belong together if neither is this many times as far as the other. */
static const float TOGETHER = 1.25;
/* A speck is no wider than a voxel or these cells, and no larger than these pixels or this area. */
enum { WIDEST_CELLS = 3, FEW_PIXELS = 4, MOST_CELLS = 64 };
static const float LARGEST_M2 = 0.002;

/* Puts the cells that hang together with `first` into the queue, and returns how many they are. */
static int gather(const Grid *grid, int first, Belief *belief, bool *is_narrow) {
    const int columns = grid->columns, top = first / columns;
    int count = 0, bottom = top, left = columns, right = 0;
    belief->marked[belief->queue[count++] = first] = true;
    for (int next = 0; next < count; next++) {
        const int from = belief->queue[next], row = from / columns, column = from % columns;
        const float least = belief->nearest[from] / TOGETHER;
        const float most = belief->nearest[from] * TOGETHER;
        bottom = GREATER(row, bottom), left = LESSER(column, left), right = GREATER(column, right);
        for (int y = GREATER(row - 1, 0); y <= LESSER(row + 1, grid->rows - 1); y++)
            for (int x = GREATER(column - 1, 0); x <= LESSER(column + 1, columns - 1); x++) {
                const int cell = y * columns + x;
                const float depth = belief->nearest[cell];
                if (!belief->marked[cell] && depth > least && depth < most)
                    belief->marked[belief->queue[count++] = cell] = true;
            }
    }
    const float widest = GREATER(VOXEL_M * grid->fx / belief->nearest[first], WIDEST_CELLS);
    *is_narrow = count <= MOST_CELLS && GREATER(bottom - top, right - left) + 1 <= widest;
    return count;
}

/* Whether the queue's cells hold only a speck. If so, `behind` is each one's nearest without it. */
static bool is_speck(const Frame *frame, const Belief *belief, int count, float *behind) {
    const Grid *grid = &frame->grid;
    const float pixel_m2_at_1_m = 1 / (grid->fx * grid->fy * grid->cell * grid->cell);
    int pixels = 0;
    for (int i = 0; i < count; i++) {
        const float nearest = belief->nearest[belief->queue[i]];
        const float most = GREATER(LARGEST_M2 / (pixel_m2_at_1_m * nearest * nearest), FEW_PIXELS);
        const Patch patch = patch_of(frame, belief->queue[i]);
        behind[i] = INFINITY;
        for (int row = patch.top; row < patch.bottom; row++)
            for (int column = patch.left; column < patch.right; column++) {
                const float depth = depth_at(frame, row, column);
                if (depth >= nearest * TOGETHER)
                    behind[i] = LESSER(depth, behind[i]);
                else if (++pixels > most)
                    return false;
            }
    }
    return true;
}

static void set_nearest_specks_aside(const Frame *frame, Belief *belief) {
    const int cells = frame->grid.rows * frame->grid.columns;
    memset(belief->marked, 0, cells);
    for (int first = 0; first < cells; first++) {
        if (belief->marked[first] || !(belief->nearest[first] < frame->rules.trusted_range))
            continue;
        bool is_narrow;
        float behind[MOST_CELLS];
        const int count = gather(&frame->grid, first, belief, &is_narrow);
        if (!is_narrow || belief->specks + count > MAX_SPECKS ||
            !is_speck(frame, belief, count, behind))
            continue;
        for (int i = 0; i < count; i++) {
            const int cell = belief->queue[i];
            belief->speck[belief->specks++] = (Speck){cell, belief->nearest[cell]};
            belief->nearest[cell] = behind[i];
        }
    }
}

void set_specks_aside(const Frame *frame, Belief *belief) {
    set_nearest_specks_aside(frame, belief);
    /* One speck may have hidden another. */
    if (belief->specks) set_nearest_specks_aside(frame, belief);
}
