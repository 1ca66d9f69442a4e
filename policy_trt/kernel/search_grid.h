/* What search_grid.c draws for route.c. A column is drawn when the search first asks for it. */
#pragma once

#include "map.h"

enum { STACKS = 64, PER_STACK = 4, COLUMNS = STACKS * PER_STACK };
static const float COLUMN_M = 0.2;

/* Ever wider distances from the obstacles. */
typedef enum { CORE, TIGHT, SNUG, ROOMY, RINGS } Ring;

/* The voxels above one brick's footprint. */
typedef struct {
    uint64_t used; /* a bit for each column that holds anything */
    Layers solid[BRICK_COLUMNS];
} Stack;

typedef struct {
    Layers clear[RINGS]; /* the heights at which each ring holds no obstacle */
    float zone_price;    /* what a metre costs at least, for being near to the edge of a zone */
    bool is_fenced_off;
    /* The search's best way to here. */
    bool is_settled;
    int8_t came_by, layer;
    float cost;
} Column;

typedef struct {
    float estimate;
    uint8_t x, y;
} OpenNode;

/* A column may be queued again for each neighbour, though few are at any one time. */
enum { MAX_OPEN_NODES = COLUMNS * COLUMNS };

/* A brick with one bit for each voxel, and one byte for each column of them. */
typedef struct {
    uint8_t solid[BRICK_COLUMNS], known[BRICK_COLUMNS];
} BrickBits;

/* The search reads this, so that the map can take in frames meanwhile. */
typedef struct {
    double flown_m;
    uint32_t frames;
    Slot slot[WIDE * WIDE * TALL];
    BrickBits brick[WIDE * WIDE * TALL];
} MapCopy;

struct SearchGrid {
    MapCopy map;
    const RouteRequest *request;
    int32_t first_brick[3];
    double corner[3];
    float ring_m[RINGS];
    Layers band, near_band;
    bool is_read[STACKS][STACKS], is_drawn[STACKS][STACKS];
    Stack stack[STACKS][STACKS];
    Column column[COLUMNS][COLUMNS];
    /* Room for the search to work in. */
    int open_nodes;
    OpenNode open[MAX_OPEN_NODES];
    uint8_t trail[COLUMNS * COLUMNS][2];
};

Layers layers_between(int low, int high);
Layers spread(Layers seeds, Layers open);
bool is_seen_free(const SearchGrid *grid, const double point[3]);
void begin_search_grid(SearchGrid *grid, const RouteRequest *request);
void draw_stack(SearchGrid *grid, int x, int y);

static inline Column *column_at(SearchGrid *grid, int x, int y) {
    if (!grid->is_drawn[x / PER_STACK][y / PER_STACK])
        draw_stack(grid, x / PER_STACK, y / PER_STACK);
    return &grid->column[x][y];
}

/* It may lie outside the grid, but not so far that it would overflow. */
static inline int layer_of(const SearchGrid *grid, double z) {
    return floor(fmin(fmax((z - grid->corner[2]) / VOXEL_M, -1e4), 1e4));
}

static inline int column_of(const SearchGrid *grid, const double point[3], int axis) {
    return floor(fmin(fmax((point[axis] - grid->corner[axis]) / COLUMN_M, -1e4), 1e4));
}

static inline void place_in_grid(const SearchGrid *grid, int x, int y, int layer, double point[3]) {
    point[0] = grid->corner[0] + (x + 0.5) * COLUMN_M;
    point[1] = grid->corner[1] + (y + 0.5) * COLUMN_M;
    point[2] = grid->corner[2] + (layer + 0.5) * VOXEL_M;
}
