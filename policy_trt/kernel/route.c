/* The route search: A* over the grid's columns, through free and unknown space alike.
 *
 * A way carries its height along, and changes it only for an obstacle or towards the goal's. So
 * the search passes over and under things, at the price of one in two dimensions. */

#include "search_grid.h"

/* What a metre costs when the nearest obstacle is outside each ring. */
static const float PRICE[RINGS] = {12, 4, 1.6, 1};
static const float CLIMB_PRICE = 2.5;
/* Eight directions make a way up to this much longer than a straight one. */
static const float GREED = 1.08;
/* Near the start, a way behind the camera costs more. So a choice, once made, is kept. */
static const float TURN_PRICE = 1, TURNING_M = 1.5;
/* A vehicle that is too near to something may leave within this distance of where it is. */
static const float ESCAPE_M = 0.5;
/* A step of more layers is too steep for a level camera, so it must end in space seen free. */
enum { STEEP_LAYERS = 3 };
static const int8_t STEPS[8][2] = {{1, 0}, {0, 1},  {-1, 0},  {0, -1},
                                   {1, 1}, {-1, 1}, {-1, -1}, {1, -1}};

static void queue(SearchGrid *grid, OpenNode node) {
    if (grid->open_nodes == MAX_OPEN_NODES) return;
    int at = grid->open_nodes++;
    for (; at && node.estimate < grid->open[(at - 1) / 2].estimate; at = (at - 1) / 2)
        grid->open[at] = grid->open[(at - 1) / 2];
    grid->open[at] = node;
}

static OpenNode best_open_node(SearchGrid *grid) {
    const OpenNode best = grid->open[0], last = grid->open[--grid->open_nodes];
    int at = 0;
    for (int child; (child = 2 * at + 1) < grid->open_nodes; at = child) {
        child += child + 1 < grid->open_nodes &&
                 grid->open[child + 1].estimate < grid->open[child].estimate;
        if (last.estimate <= grid->open[child].estimate) break;
        grid->open[at] = grid->open[child];
    }
    grid->open[at] = last;
    return best;
}

static inline Layers only(int layer) { return (Layers)1 << layer; }

/* `layers` is not empty. */
static inline int nearest_layer(Layers layers, int to) {
    const Layers above = layers >> to, below = layers << (LAYERS - 1 - to);
    const int up = above ? __builtin_ctzll(above) : LAYERS;
    const int down = below ? __builtin_clzll(below) : LAYERS;
    return up <= down ? to + up : to - down;
}

static inline float price_at(const Column *column, int layer) {
    for (int ring = ROOMY; ring >= CORE; ring--)
        if (column->clear[ring] & only(layer)) return GREATER(PRICE[ring], column->zone_price);
    return INFINITY;
}

/* The height nearest to `wanted`, or one a little farther that has more room. */
static inline int layer_in(const Column *column, Layers allowed, int wanted) {
    if (column->clear[ROOMY] & allowed & only(wanted)) return wanted;
    const int nearest = nearest_layer(allowed, wanted);
    for (int ring = ROOMY; ring >= SNUG; ring--) {
        const int reach = ring == ROOMY ? 4 : 2;
        const Layers better =
            column->clear[ring] & allowed & layers_between(nearest - reach, nearest + reach);
        if (better) return nearest_layer(better, nearest);
    }
    return nearest;
}

static inline float level_distance(const double a[3], const double b[3]) {
    const float east = a[0] - b[0], north = a[1] - b[1];
    return sqrtf(east * east + north * north);
}

static inline bool is_in_grid(int x, int y) {
    return x >= 0 && x < COLUMNS && y >= 0 && y < COLUMNS;
}

typedef struct {
    SearchGrid *grid;
    int goal_layer;
    Layers near_goal;
    float tolerance;
    bool goal_is_in_grid;
    Bounds met;
} Search;

static void step_on(Search *search, int from_x, int from_y) {
    SearchGrid *grid = search->grid;
    const RouteRequest *request = grid->request;
    const Column *from = &grid->column[from_x][from_y];
    const int height = from->layer, goal_layer = search->goal_layer;
    const int wanted = height + (goal_layer > height) - (goal_layer < height);
    const Layers shaft =
        from->clear[TIGHT] == grid->band ? grid->band : spread(only(height), from->clear[TIGHT]);
    for (int step = 0; step < 8; step++) {
        const int x = from_x + STEPS[step][0], y = from_y + STEPS[step][1];
        if (!is_in_grid(x, y)) continue;
        Column *column = column_at(grid, x, y);
        if (column->is_settled) continue;
        double at[3];
        place_in_grid(grid, x, y, height, at);
        const float from_start = level_distance(at, request->start);
        const float to_goal = level_distance(at, request->goal);
        Layers allowed = column->clear[TIGHT] & shaft;
        if (from_start < ESCAPE_M) allowed |= column->clear[CORE] & only(height);
        if (!allowed) continue;
        if (column->is_fenced_off || to_goal > request->farthest) {
            search->met |= column->is_fenced_off ? FENCE : DETOUR;
            continue;
        }
        const int layer = layer_in(column, allowed, wanted);
        if (abs(layer - height) > STEEP_LAYERS) {
            place_in_grid(grid, x, y, layer, at);
            if (!is_seen_free(grid, at)) continue;
        }

        float price = price_at(column, layer);
        if (from_start < TURNING_M) {
            const float ahead = (at[0] - request->start[0]) * request->facing[0] +
                                (at[1] - request->start[1]) * request->facing[1];
            price += TURN_PRICE * (1 - ahead / (from_start + 1e-3f));
        }
        const int strays = abs(layer - goal_layer) - abs(height - goal_layer);
        const float cost = from->cost + price * COLUMN_M * (step < 4 ? 1 : (float)M_SQRT2) +
                           CLIMB_PRICE * VOXEL_M * GREATER(strays, 0);
        if (cost >= column->cost) continue;
        column->cost = cost, column->came_by = step, column->layer = layer;
        queue(grid, (OpenNode){cost + GREED * to_goal, x, y});
    }
}

static bool is_at_the_goal(const Search *search, int x, int y) {
    double at[3];
    place_in_grid(search->grid, x, y, 0, at);
    return level_distance(at, search->grid->request->goal) <= search->tolerance &&
           column_at(search->grid, x, y)->clear[TIGHT] & search->near_goal;
}

static bool has_room_at_the_goal(const Search *search) {
    const double *goal = search->grid->request->goal;
    const int x = column_of(search->grid, goal, 0), y = column_of(search->grid, goal, 1);
    const int reach = search->tolerance / COLUMN_M + 1;
    for (int i = x - reach; i <= x + reach; i++)
        for (int j = y - reach; j <= y + reach; j++)
            if (is_in_grid(i, j) && is_at_the_goal(search, i, j)) return true;
    return false;
}

/* The last column of the best way. A goal beyond the grid is left for through its edge. */
static bool explore(Search *search, OpenNode *end) {
    SearchGrid *grid = search->grid;
    const double *start = grid->request->start;
    const int x = column_of(grid, start, 0), y = column_of(grid, start, 1);
    Column *first = column_at(grid, x, y);
    first->cost = 0, first->came_by = -1, first->layer = layer_of(grid, start[2]);
    grid->open_nodes = 0;
    queue(grid, (OpenNode){0, x, y});
    while (grid->open_nodes) {
        *end = best_open_node(grid);
        Column *column = &grid->column[end->x][end->y];
        if (column->is_settled) continue;
        column->is_settled = true;
        const bool is_at_the_edge = end->x % (COLUMNS - 1) == 0 || end->y % (COLUMNS - 1) == 0;
        if (search->goal_is_in_grid ? is_at_the_goal(search, end->x, end->y) : is_at_the_edge)
            return true;
        step_on(search, end->x, end->y);
    }
    return false;
}

/* What a straight line costs beyond its length. */
static float surcharge(SearchGrid *grid, const double from[3], const double to[3]) {
    const double length = distance(from, to);
    const int samples = LESSER(length / (COLUMN_M / 2) + 1, 4 * COLUMNS);
    float total = 0;
    for (int i = 0; i < samples; i++) {
        const double share = (i + 0.5) / samples;
        double at[3];
        for (int axis = 0; axis < 3; axis++)
            at[axis] = from[axis] + share * (to[axis] - from[axis]);
        const int x = column_of(grid, at, 0), y = column_of(grid, at, 1);
        const int layer = layer_of(grid, at[2]);
        if (is_in_grid(x, y) && layers_between(layer, layer) & grid->band)
            total += price_at(column_at(grid, x, y), layer) - 1;
    }
    return total * length / samples;
}

/* The way has `steps` of them, from the true start to the true goal. */
static void place_of_step(const Search *search, int step, int steps, double point[3]) {
    const SearchGrid *grid = search->grid;
    if (step > 0 && step < steps) {
        const uint8_t *at = grid->trail[steps - 1 - step];
        place_in_grid(grid, at[0], at[1], grid->column[at[0]][at[1]].layer, point);
    } else {
        const double *end = step ? grid->request->goal : grid->request->start;
        for (int axis = 0; axis < 3; axis++) point[axis] = end[axis];
    }
}

/* Replaces runs of steps by straight lines that come no nearer to obstacles. */
static void straighten(const Search *search, OpenNode end, Route *route) {
    enum { TRIES_PAST_A_FAILURE = 6 };
    SearchGrid *grid = search->grid;
    int steps = 0;
    for (int x = end.x, y = end.y, step = 0; step >= 0; steps++) {
        grid->trail[steps][0] = x, grid->trail[steps][1] = y;
        if ((step = grid->column[x][y].came_by) >= 0) x -= STEPS[step][0], y -= STEPS[step][1];
    }
    place_of_step(search, 0, steps, route->corner[0]);
    route->corners = 1;
    for (int reached = 0; reached < steps; route->corners++) {
        const double *from = route->corner[route->corners - 1];
        double before[3] = {from[0], from[1], from[2]}, at[3];
        float stepwise = 0;
        if (route->corners == MAX_CORNERS - 1) reached = steps - 1;
        for (int step = ++reached; step <= LESSER(reached + TRIES_PAST_A_FAILURE, steps); step++) {
            place_of_step(search, step, steps, at);
            stepwise += LESSER(surcharge(grid, before, at), PRICE[CORE]);
            if (surcharge(grid, from, at) <= stepwise + 0.05f) reached = step;
            for (int axis = 0; axis < 3; axis++) before[axis] = at[axis];
        }
        place_of_step(search, reached, steps, route->corner[route->corners]);
    }
}

void find_route(SearchGrid *grid, const RouteRequest *request, Route *route) {
    route->corners = 0;
    route->met = DETOUR;
    if (!(sqrt(dot(request->start, request->start) + dot(request->goal, request->goal)) < 1e8))
        return;
    begin_search_grid(grid, request);
    const int layer = layer_of(grid, request->goal[2]);
    Search search = {
        .grid = grid,
        .goal_layer = nearest_layer(grid->band, LESSER(GREATER(layer, 0), LAYERS - 1)),
        .tolerance = GREATER(request->tolerance, 0.75f * COLUMN_M),
        .goal_is_in_grid =
            is_in_grid(column_of(grid, request->goal, 0), column_of(grid, request->goal, 1)),
    };
    search.near_goal = layer >= 0 && layer < LAYERS
                           ? layers_between(search.goal_layer - 1, search.goal_layer + 1)
                           : grid->band;
    if (search.goal_is_in_grid && !has_room_at_the_goal(&search)) {
        route->met = CROWDED_GOAL;
        return;
    }
    OpenNode end;
    if (explore(&search, &end)) straighten(&search, end, route);
    route->met = search.met;
}
