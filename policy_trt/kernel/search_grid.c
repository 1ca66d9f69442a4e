/* The map as the route search reads it: columns 0.2 m apart, each with one bit for each height. */

#include <string.h>

#include "search_grid.h"

/* The rings end this far outside the guard's radius. The tight one is lenient, because columns
 * are too far apart to find the middle of a gap. The guard has the last word anyway. */
static const double CORE_M = 0.2, BEYOND_RADIUS_M[RINGS] = {0, -0.05, 0.1, 0.35};
/* A refused place stands for an obstacle that reaches so many layers up and down. */
enum { REFUSAL_LAYERS = 4 };
/* A metre costs this much on the edge of a zone, and that fades over this distance. */
static const double EDGE_PRICE = 5, ROOMY_ZONE_M = 2;

SearchGrid *new_search_grid(void) { return calloc(1, sizeof(SearchGrid)); }

void free_search_grid(SearchGrid *grid) { free(grid); }

/* Brings the grid's copy up to date. It must always be given the same map. */
void copy_map(SearchGrid *grid, const Map *map) {
    MapCopy *copy = &grid->map;
    for (int index = 0; index < WIDE * WIDE * TALL; index++) {
        const Slot *slot = map->slot + index;
        if (!slot->is_used || slot->seen_in_frame < copy->frames) continue;
        copy->slot[index] = *slot;
        for (int column = 0; column < BRICK_COLUMNS; column++) {
            const Brick *brick = map->brick + index;
            uint64_t known;
            memcpy(&known, brick->known + column * BRICK_SIDE, BRICK_SIDE);
            copy->brick[index].known[column] = top_bits(known);
            copy->brick[index].solid[column] =
                slot->evidence ? weighing_at_least(brick->surface + column * BRICK_SIDE, BLANK_WALL)
                               : 0;
        }
    }
    copy->flown_m = map->flown_m, copy->frames = map->frames;
}

bool is_seen_free(const SearchGrid *grid, const double point[3]) {
    int32_t key[3];
    const int index = locate(point, key);
    if (index < 0 || !is_fresh(grid->map.flown_m, grid->map.slot + slot_of(key), key)) return false;
    const BrickBits *brick = grid->map.brick + slot_of(key);
    const int column = index / BRICK_SIDE;
    return (brick->known[column] & ~brick->solid[column]) >> index % BRICK_SIDE & 1;
}

/* The bricks from `lowest` up, doubtful ones included, if they were in view in the last `most_age`
 * frames. Without an obstacle among them, it returns false and writes nothing. */
static bool read_stack(const MapCopy *map, const int32_t lowest[3], double most_age,
                       Layers solid[BRICK_COLUMNS], Layers seen_free[BRICK_COLUMNS]) {
    const BrickBits *brick[LAYERS / BRICK_SIDE];
    bool has_evidence = false;
    for (int i = 0; i < LAYERS / BRICK_SIDE; i++) {
        const int32_t key[3] = {lowest[0], lowest[1], lowest[2] + i};
        const Slot *slot = map->slot + slot_of(key);
        const bool counts = recalls(slot, key) && map->frames - slot->seen_in_frame <= most_age;
        brick[i] = counts ? map->brick + slot_of(key) : NULL;
        has_evidence |= counts && slot->evidence;
    }
    for (int column = 0; column < BRICK_COLUMNS && has_evidence; column++) {
        Layers seen = solid[column] = 0;
        for (int i = 0; i < LAYERS / BRICK_SIDE; i++) {
            if (!brick[i]) continue;
            solid[column] |= (Layers)brick[i]->solid[column] << i * BRICK_SIDE;
            seen |= (Layers)brick[i]->known[column] << i * BRICK_SIDE;
        }
        seen_free[column] = seen & ~solid[column];
    }
    return has_evidence;
}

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

void begin_search_grid(SearchGrid *grid, const RouteRequest *request) {
    grid->request = request;
    for (int axis = 0; axis < 3; axis++) {
        const int bricks = axis < 2 ? STACKS : LAYERS / BRICK_SIDE;
        grid->first_brick[axis] = lround(request->start[axis] / BRICK_M) - bricks / 2;
        grid->corner[axis] = grid->first_brick[axis] * BRICK_M;
    }
    for (int ring = 0; ring < RINGS; ring++)
        grid->ring_m[ring] = GREATER(request->radius + BEYOND_RADIUS_M[ring], 0.15 + 0.01 * ring);
    grid->ring_m[CORE] = LESSER(CORE_M, grid->ring_m[TIGHT]);

    /* The map is only ever turned about the vertical. */
    const double rise = request->world_from_map.position[2], spare = VOXEL_M / 2;
    const int own = layer_of(grid, request->start[2]);
    const int low = LESSER(layer_of(grid, request->lowest[2] - rise + spare), own);
    const int high = GREATER(layer_of(grid, request->highest[2] - rise - spare), own);
    const int reach = grid->ring_m[TIGHT] / VOXEL_M;
    grid->band = layers_between(low, high);
    grid->near_band = layers_between(low - reach, high + reach);
    memset(grid->is_read, 0, sizeof grid->is_read);
    memset(grid->is_drawn, 0, sizeof grid->is_drawn);
}

static const Stack *stack_at(SearchGrid *grid, int x, int y) {
    Stack *stack = &grid->stack[x][y];
    if (grid->is_read[x][y]) return stack;
    grid->is_read[x][y] = true;
    stack->used = 0;
    const int32_t key[3] = {grid->first_brick[0] + x, grid->first_brick[1] + y,
                            grid->first_brick[2]};
    Layers seen_free[BRICK_COLUMNS];
    if (read_stack(&grid->map, key, grid->request->most_age, stack->solid, seen_free))
        for (int i = 0; i < BRICK_COLUMNS; i++) {
            stack->solid[i] =
                with_uprights_continued(stack->solid[i], seen_free[i]) & grid->near_band;
            stack->used |= (uint64_t)(stack->solid[i] != 0) << i;
        }
    return stack;
}

/* Adds an obstacle to the nearest ring that holds it, for each column of one stack. `east` and
 * `north` are from the stack's corner. */
static inline void add_to_rings(const SearchGrid *grid, float east, float north, Layers solid,
                                Layers rings[PER_STACK * PER_STACK][RINGS + 1]) {
    for (int i = 0; i < PER_STACK * PER_STACK; i++) {
        const float dx = (i / PER_STACK + 0.5f) * COLUMN_M - east;
        const float dy = (i % PER_STACK + 0.5f) * COLUMN_M - north;
        int ring = 0;
        for (int j = 0; j < RINGS; j++)
            ring += dx * dx + dy * dy >= grid->ring_m[j] * grid->ring_m[j];
        rings[i][ring] |= solid;
    }
}

/* `at` and `start` are in the world's frame. */
static bool is_inside_the_box(const RouteRequest *request, const double at[3],
                              const double start[3]) {
    for (int axis = 0; axis < 2; axis++) {
        /* A narrow fence must hold at least one row of columns. */
        const double inset = request->highest[axis] - request->lowest[axis] > 0.5 ? 0.05 : -0.1;
        if (!(at[axis] >= LESSER(request->lowest[axis] + inset, start[axis]) &&
              at[axis] <= GREATER(request->highest[axis] - inset, start[axis])))
            return false;
    }
    return true;
}

/* A column with no obstacle in it yet. A zone is kept clear of as an obstacle is, because the
 * policy cannot see it and would be left with no path beside it. */
static Column fenced_column(const RouteRequest *request, const double middle[3]) {
    double at[3], start[3];
    place(&request->world_from_map, middle, at);
    place(&request->world_from_map, request->start, start);
    const double depth = depth_in_zones(request->zones, at);
    const bool is_shut_out = depth < 0 && depth < depth_in_zones(request->zones, start);
    return (Column){
        .cost = INFINITY,
        .zone_price = is_shut_out ? INFINITY : EDGE_PRICE * (1 - GREATER(depth, 0) / ROOMY_ZONE_M),
        .is_fenced_off = is_shut_out || !is_inside_the_box(request, at, start),
    };
}

void draw_stack(SearchGrid *grid, int x, int y) {
    const RouteRequest *request = grid->request;
    const double outermost = grid->ring_m[ROOMY];
    const int reach = ceil((outermost - COLUMN_M / 2) / BRICK_M);
    Layers rings[PER_STACK * PER_STACK][RINGS + 1] = {0};
    for (int i = GREATER(x - reach, 0); i <= LESSER(x + reach, STACKS - 1); i++)
        for (int j = GREATER(y - reach, 0); j <= LESSER(y + reach, STACKS - 1); j++) {
            const Stack *stack = stack_at(grid, i, j);
            for (uint64_t left = stack->used; left; left &= left - 1) {
                const int column = __builtin_ctzll(left);
                add_to_rings(grid, (i - x) * BRICK_M + (column / BRICK_SIDE + 0.5) * VOXEL_M,
                             (j - y) * BRICK_M + (column % BRICK_SIDE + 0.5) * VOXEL_M,
                             stack->solid[column], rings);
            }
        }
    for (int i = 0; i < request->refusals; i++) {
        const double *refused = request->refusal[i];
        const double east = refused[0] - grid->corner[0] - x * BRICK_M;
        const double north = refused[1] - grid->corner[1] - y * BRICK_M;
        if (!(fabs(east) < outermost + BRICK_M && fabs(north) < outermost + BRICK_M)) continue;
        const int layer = layer_of(grid, refused[2]);
        add_to_rings(grid, east, north,
                     layers_between(layer - REFUSAL_LAYERS, layer + REFUSAL_LAYERS), rings);
    }

    for (int i = 0; i < PER_STACK * PER_STACK; i++) {
        const int east = x * PER_STACK + i / PER_STACK, north = y * PER_STACK + i % PER_STACK;
        Column *column = &grid->column[east][north];
        double middle[3];
        place_in_grid(grid, east, north, 0, middle);
        *column = fenced_column(request, middle);
        Layers solid = 0;
        for (int ring = 0; ring < RINGS; ring++) {
            solid |= rings[i][ring];
            const Layers barred = thickened(solid, grid->ring_m[ring] / VOXEL_M);
            column->clear[ring] = grid->band & ~barred;
        }
    }
    grid->is_drawn[x][y] = true;
}
