/* Things that move: finding them in a view, and how near a path comes to them. */

#include "kernel.h"

/* A reading must lie this far inside space seen empty: a fixed part, and stereo's noise. */
static const double INSIDE_M = 0.2, INSIDE_PER_M2 = 0.006;
/* Readings this near to each other on the level are of one thing. */
static const double ONE_THING_M = 0.7, WHOLE_M = 0.6;
/* A wire that has only just become visible is flatter than this, and dust has fewer cells. */
static const double LEAST_HEIGHT_M = 0.3, SAME_SURFACE_M = 0.1;
enum { LEAST_CELLS = 4 };

/* A mover is taken to be this wide, and its course to be this uncertain. */
static const double MOVER_RADIUS_M = 0.35, DOUBT_M_S = 0.15, FORESEEN_S = 3, HEADROOM_M = 0.2;
static const double WALKING_M_S = 1.4;
enum { FORESEEN_SAMPLES = 40 };

/* The cells round the point must agree, so that a small error of pose finds nothing. */
static bool was_empty(const View *earlier, const double point[3]) {
    const Projection at = project(earlier, point);
    const Grid *grid = &earlier->grid;
    if (!(at.depth > 0 && at.column >= 1 && at.column < grid->columns - 1 && at.row >= 1 &&
          at.row < grid->rows - 1))
        return false;
    const float beyond = at.depth + INSIDE_M + INSIDE_PER_M2 * at.depth * at.depth;
    for (int row = at.row - 1; row <= (int)at.row + 1; row++)
        for (int column = at.column - 1; column <= (int)at.column + 1; column++)
            if (!(earlier->belief.depth[row * grid->columns + column] > beyond)) return false;
    return true;
}

/* A branch becomes visible bit by bit as the camera nears it, which looks like motion. But unlike a
 * walker, it is not solid from top to bottom. */
static bool is_upright(const View *view, int cell) {
    const Grid *grid = &view->grid;
    const float depth = view->belief.depth[cell];
    const int row = cell / grid->columns, reach = LEAST_HEIGHT_M / 2 * grid->fy / depth + 1;
    for (int y = GREATER(row - reach, 0); y <= LESSER(row + reach, grid->rows - 1); y++) {
        const int other = cell + (y - row) * grid->columns;
        if (view->belief.evidence[other] != MEASURED ||
            fabsf(view->belief.depth[other] - depth) >
                SAME_SURFACE_M + INSIDE_PER_M2 * depth * depth)
            return false;
    }
    return true;
}

/* Only a thing's leading edge is new as it sets off, and the middle of that moves at half its
 * speed. So the rest of it is added, from above its feet, which the ground cannot be told from. */
static void centre_on_the_whole(const View *view, Newcomer *thing) {
    const double lowest = thing->bottom + (thing->top - thing->bottom) / 3;
    double east = 0, north = 0, point[3];
    int cells = 0;
    for (int cell = 0; cell < view->grid.rows * view->grid.columns; cell++) {
        if (view->belief.evidence[cell] != MEASURED) continue;
        place_of_cell(view, cell, view->belief.depth[cell], point);
        const double dx = point[0] - thing->x, dy = point[1] - thing->y;
        if (dx * dx + dy * dy > WHOLE_M * WHOLE_M || point[2] < lowest || point[2] > thing->top)
            continue;
        east += dx, north += dy, cells++;
    }
    if (cells) thing->x += east / cells, thing->y += north / cells;
}

/* The things that stand where one of the `earlier` views looked through. Returns how many. */
int find_newcomers(const View *view, const View *const *earlier, int count,
                   Newcomer found[MAX_NEWCOMERS]) {
    int things = 0, cells[MAX_NEWCOMERS];
    for (int cell = 0; cell < view->grid.rows * view->grid.columns; cell++) {
        const float depth = view->belief.depth[cell];
        if (view->belief.evidence[cell] != MEASURED || depth >= view->trusted_range ||
            !is_upright(view, cell))
            continue;
        double point[3];
        place_of_cell(view, cell, depth, point);
        bool is_new = false;
        for (int i = 0; i < count && !is_new; i++) is_new = was_empty(earlier[i], point);
        if (!is_new) continue;

        int i = 0;
        while (i < things && hypot(point[0] - found[i].x, point[1] - found[i].y) > ONE_THING_M) i++;
        if (i == MAX_NEWCOMERS) continue;
        if (i == things) found[things] = (Newcomer){0, 0, point[2], point[2]}, cells[things++] = 0;
        cells[i]++;
        found[i].x += (point[0] - found[i].x) / cells[i];
        found[i].y += (point[1] - found[i].y) / cells[i];
        found[i].bottom = LESSER(point[2], found[i].bottom);
        found[i].top = GREATER(point[2], found[i].top);
    }
    int kept = 0;
    for (int i = 0; i < things; i++)
        if (cells[i] >= LEAST_CELLS && found[i].top - found[i].bottom >= LEAST_HEIGHT_M)
            found[kept++] = found[i];
    for (int i = 0; i < kept; i++) centre_on_the_whole(view, found + i);
    return kept;
}

bool is_part_of_a_mover(const Movers *movers, const double point[3]) {
    for (const Mover *mover = movers->mover; mover < movers->mover + movers->count; mover++)
        if (hypot(point[0] - mover->x, point[1] - mover->y) < 1.5 * MOVER_RADIUS_M) return true;
    return false;
}

/* The distance to the stretch of its course on which a mover may be after so long. One that has
 * just set off will go faster, so passing in front of it needs more room than behind. */
static double to_course(const Mover *mover, const double at[3], double ahead) {
    const double speed = hypot(mover->east, mover->north) + 1e-9;
    const double east = at[0] - mover->x, north = at[1] - mover->y;
    const double along = (east * mover->east + north * mover->north) / speed;
    const double across = (east * mover->north - north * mover->east) / speed;
    const double least = 0.9 * speed * ahead, most = GREATER(1.1 * speed, WALKING_M_S) * ahead;
    return hypot(across, along - LESSER(GREATER(along, least), most));
}

/* The least distance to any mover in the next seconds, from `elapsed` on. A path that is not
 * `braked` is taken to be followed by others like it. `where` gets the vehicle's place then. */
double miss_distance(const Guard *guard, const Path *path, double elapsed, bool braked,
                     double where[3]) {
    double least = INFINITY;
    const Movers *movers = &guard->movers;
    for (int i = 1; i <= FORESEEN_SAMPLES && movers->count; i++) {
        const double ahead = FORESEEN_S * i / FORESEEN_SAMPLES;
        State state = braked ? flown_state(path, elapsed + ahead)
                             : unbraked_state(path, LESSER(elapsed + ahead, path->duration));
        double *at = state.position;
        for (int axis = 0; axis < 3; axis++) at[axis] += guard->vehicle_offset[axis];
        place(&guard->map_from_world, at, at);
        for (const Mover *mover = movers->mover; mover < movers->mover + movers->count; mover++) {
            const double level = to_course(mover, at, ahead) - MOVER_RADIUS_M - DOUBT_M_S * ahead;
            const double over = at[2] - mover->top - HEADROOM_M;
            const double miss = over > 0 ? hypot(GREATER(level, 0), over) : level;
            if (miss >= least) continue;
            least = miss;
            for (int axis = 0; axis < 3; axis++) where[axis] = at[axis];
        }
    }
    return least;
}
