/* The map as the route search reads it: columns 0.2 m apart, each with one bit for each height. */

#include <string.h>

#include "chart.h"

/* The rings end this far outside the guard's radius. The tight one is lenient, because columns
 * are too far apart to find the middle of a gap. The guard has the last word anyway. */
static const double CORE_M = 0.2, BEYOND_RADIUS_M[RINGS] = {0, -0.05, 0.1, 0.35};
/* A refused place stands for an obstacle that reaches so many layers up and down. */
enum { REFUSAL_LAYERS = 4 };

Chart *new_chart(void) { return calloc(1, sizeof(Chart)); }

void free_chart(Chart *chart) { free(chart); }

Layers layers_between(int low, int high) {
    if (high < 0 || low >= LAYERS || low > high) return 0;
    return (~(Layers)0 << GREATER(low, 0)) &
           (~(Layers)0 >> (LAYERS - 1 - LESSER(high, LAYERS - 1)));
}

static Layers thickened(Layers layers, int by) {
    for (int i = 0; layers && i < by; i++) layers |= layers << 1 | layers >> 1;
    return layers;
}

/* The seeds, and all that adjoins them above or below through `open`. */
Layers spread(Layers seeds, Layers open) {
    Layers up = seeds, down = seeds, open_up = open, open_down = open;
    for (int step = 1; step < LAYERS; step *= 2) {
        up |= open_up & up << step;
        open_up &= open_up << step;
        down |= open_down & down >> step;
        open_down &= open_down >> step;
    }
    return up | down;
}

/* A level camera never sees the top of a near wall. So what is upright is taken to go on until
 * free space was seen there, or every route would lead over it. */
static Layers with_uprights_continued(Layers solid, Layers seen_free) {
    const Layers feet = solid & (solid >> 4 | solid >> 5 | solid >> 6 | solid >> 7);
    if (!feet) return solid;
    const Layers upright = solid & thickened(feet << 3, 4);
    return solid | spread(thickened(upright, 2), ~seen_free);
}

void begin_chart(Chart *chart, const Map *map, const Errand *errand) {
    chart->map = map;
    chart->errand = errand;
    for (int axis = 0; axis < 3; axis++) {
        const int bricks = axis < 2 ? STACKS : LAYERS / BRICK_SIDE;
        chart->first_brick[axis] = lround(errand->start[axis] / BRICK_M) - bricks / 2;
        chart->corner[axis] = chart->first_brick[axis] * BRICK_M;
    }
    for (int ring = 0; ring < RINGS; ring++)
        chart->ring_m[ring] = GREATER(errand->radius + BEYOND_RADIUS_M[ring], 0.15 + 0.01 * ring);
    chart->ring_m[CORE] = LESSER(CORE_M, chart->ring_m[TIGHT]);

    /* The map is only ever turned about the vertical. */
    const double rise = errand->world_from_map.position[2], spare = VOXEL_M / 2;
    const int own = layer_of(chart, errand->start[2]);
    const int low = LESSER(layer_of(chart, errand->lowest[2] - rise + spare), own);
    const int high = GREATER(layer_of(chart, errand->highest[2] - rise - spare), own);
    const int reach = chart->ring_m[TIGHT] / VOXEL_M;
    chart->band = layers_between(low, high);
    chart->near_band = layers_between(low - reach, high + reach);
    memset(chart->is_read, 0, sizeof chart->is_read);
    memset(chart->is_drawn, 0, sizeof chart->is_drawn);
}

static const Stack *stack_at(Chart *chart, int x, int y) {
    Stack *stack = &chart->stack[x][y];
    if (chart->is_read[x][y]) return stack;
    chart->is_read[x][y] = true;
    stack->used = 0;
    const int32_t key[3] = {chart->first_brick[0] + x, chart->first_brick[1] + y,
                            chart->first_brick[2]};
    Layers seen_free[BRICK_COLUMNS];
    if (read_stack(chart->map, key, chart->errand->most_age, stack->solid, seen_free))
        for (int i = 0; i < BRICK_COLUMNS; i++) {
            stack->solid[i] =
                with_uprights_continued(stack->solid[i], seen_free[i]) & chart->near_band;
            stack->used |= (uint64_t)(stack->solid[i] != 0) << i;
        }
    return stack;
}

/* Adds an obstacle to the nearest ring that holds it, for each column of one stack. `east` and
 * `north` are from the stack's corner. */
static inline void add_to_rings(const Chart *chart, float east, float north, Layers solid,
                                Layers rings[PER_STACK * PER_STACK][RINGS + 1]) {
    for (int i = 0; i < PER_STACK * PER_STACK; i++) {
        const float dx = (i / PER_STACK + 0.5f) * COLUMN_M - east;
        const float dy = (i % PER_STACK + 0.5f) * COLUMN_M - north;
        int ring = 0;
        for (int j = 0; j < RINGS; j++)
            ring += dx * dx + dy * dy >= chart->ring_m[j] * chart->ring_m[j];
        rings[i][ring] |= solid;
    }
}

static bool is_inside_the_fence(const Errand *errand, const double point[3]) {
    double at[3], start[3];
    place(&errand->world_from_map, point, at);
    place(&errand->world_from_map, errand->start, start);
    for (int axis = 0; axis < 2; axis++) {
        /* A narrow fence must hold at least one row of columns. */
        const double inset = errand->highest[axis] - errand->lowest[axis] > 0.5 ? 0.05 : -0.1;
        if (!(at[axis] >= LESSER(errand->lowest[axis] + inset, start[axis]) &&
              at[axis] <= GREATER(errand->highest[axis] - inset, start[axis])))
            return false;
    }
    return true;
}

void draw_stack(Chart *chart, int x, int y) {
    const Errand *errand = chart->errand;
    const double outermost = chart->ring_m[ROOMY];
    const int reach = ceil((outermost - COLUMN_M / 2) / BRICK_M);
    Layers rings[PER_STACK * PER_STACK][RINGS + 1] = {0};
    for (int i = GREATER(x - reach, 0); i <= LESSER(x + reach, STACKS - 1); i++)
        for (int j = GREATER(y - reach, 0); j <= LESSER(y + reach, STACKS - 1); j++) {
            const Stack *stack = stack_at(chart, i, j);
            for (uint64_t left = stack->used; left; left &= left - 1) {
                const int column = __builtin_ctzll(left);
                add_to_rings(chart, (i - x) * BRICK_M + (column / BRICK_SIDE + 0.5) * VOXEL_M,
                             (j - y) * BRICK_M + (column % BRICK_SIDE + 0.5) * VOXEL_M,
                             stack->solid[column], rings);
            }
        }
    for (int i = 0; i < errand->refusals; i++) {
        const double *refused = errand->refusal[i];
        const double east = refused[0] - chart->corner[0] - x * BRICK_M;
        const double north = refused[1] - chart->corner[1] - y * BRICK_M;
        if (!(fabs(east) < outermost + BRICK_M && fabs(north) < outermost + BRICK_M)) continue;
        const int layer = layer_of(chart, refused[2]);
        add_to_rings(chart, east, north,
                     layers_between(layer - REFUSAL_LAYERS, layer + REFUSAL_LAYERS), rings);
    }

    for (int i = 0; i < PER_STACK * PER_STACK; i++) {
        const int east = x * PER_STACK + i / PER_STACK, north = y * PER_STACK + i % PER_STACK;
        Column *column = &chart->column[east][north];
        double middle[3];
        place_in_chart(chart, east, north, 0, middle);
        *column = (Column){.cost = INFINITY, .is_fenced_off = !is_inside_the_fence(errand, middle)};
        Layers solid = 0;
        for (int ring = 0; ring < RINGS; ring++) {
            solid |= rings[i][ring];
            const Layers barred = thickened(solid, chart->ring_m[ring] / VOXEL_M);
            column->clear[ring] = chart->band & ~barred;
        }
    }
    chart->is_drawn[x][y] = true;
}
