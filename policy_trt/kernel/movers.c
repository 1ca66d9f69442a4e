/* Things that move: finding them in a view, and how near a point comes to them. */

#include "kernel.h"

/* A frame's stamp may be off by this much, which misplaces all of it while the camera moves. */
static const double STAMP_ERROR_S = 0.06;
/* Thinner things come into sight bit by bit as the camera nears them, which looks like motion. */
static const double THINNEST_M = 0.08;
/* A mover's course is taken to be this uncertain. */
static const double DOUBT_M_S = 0.15;
/* What lies where it was this long ago may have been part of it. */
static const double WAKE_S = 0.6;
/* One that has just set off may soon go this fast. */
static const double WALKING_M_S = 1.4;

static inline double level_distance(const double a[3], const double b[3]) {
    return sqrt((a[0] - b[0]) * (a[0] - b[0]) + (a[1] - b[1]) * (a[1] - b[1]));
}

/* Whether the part of a cell that is within `reach` of `at` has a reading of `depth` or less. */
static bool reads_within(const Thumbnail *small, int row, int column, Projection at, double reach,
                         float depth) {
    const int size = small->per_cell;
    const int top = size * GREATER(at.row - reach, row);
    const int left = size * GREATER(at.column - reach, column);
    const double bottom = LESSER(size * LESSER(at.row + reach, row + 1), small->height);
    const double right = LESSER(size * LESSER(at.column + reach, column + 1), small->width);
    for (int y = top; y < bottom; y++)
        for (int x = left; x < right; x++)
            if (small->depth[y * small->width + x] <= depth) return true;
    return false;
}

/* Whether `earlier` looked through a point of `view`, by more than the errors of both explain. It
 * goes by pixels, since a walker a few metres off takes half a second to leave a cell. */
bool was_empty(const View *earlier, const View *view, const double point[3]) {
    const Projection at = project(earlier, point);
    const Grid *grid = &earlier->grid;
    if (!is_in_image(grid, at, 0)) return false;
    const double slide = VOXEL_M + STAMP_ERROR_S * distance(earlier->velocity, view->velocity);
    const float beyond = at.depth + slide + depth_tolerance(at.depth);
    const int own_cell = (int)at.row * grid->columns + (int)at.column;
    if (earlier->belief.evidence[own_cell] != MEASURED && earlier->belief.depth[own_cell] <= beyond)
        return false;
    const float own = reading_at(earlier, at.row, at.column);
    if (own <= beyond) return false;
    /* An angle takes up more cells towards the image's sides. */
    const double aside = (at.column - grid->cx) / grid->fx;
    const double blur =
        grid->fx * (1 + aside * aside) * STAMP_ERROR_S * (earlier->turn_rate + view->turn_rate);
    if (!is_in_image(grid, at, blur)) return false;

    const double reach = blur + grid->fx * GREATER(slide / at.depth, BORDER_RAD);
    const Patch round = cells_round(grid, at, GREATER(reach, 1));
    bool is_vouched_for = own < INFINITY;
    /* From the bottom up, since what is nearer is most often the ground. */
    for (int row = round.bottom - 1; row >= round.top; row--)
        for (int column = round.left; column < round.right; column++) {
            const int cell = row * grid->columns + column;
            const float depth = earlier->belief.depth[cell];
            if (earlier->belief.evidence[cell] == PRESUMED) is_vouched_for |= depth > beyond;
            if (earlier->belief.evidence[cell] == MEASURED && depth <= beyond &&
                reads_within(&earlier->thumbnail, row, column, at, reach, beyond))
                return false;
        }
    return is_vouched_for;
}

/* Whether the surface at a point fills a small square that has a corner there. */
static bool is_thick(const View *view, const double point[3]) {
    const Projection at = project(view, point);
    const double side =
        GREATER(THINNEST_M * view->grid.fx / at.depth, 1.0 / view->thumbnail.per_cell);
    bool shows[3][3];
    for (int y = 0; y < 3; y++)
        for (int x = 0; x < 3; x++) {
            const float depth =
                reading_at(view, at.row + (y - 1) * side, at.column + (x - 1) * side);
            shows[y][x] = fabs(depth - at.depth) < 2 * depth_tolerance(at.depth);
        }
    for (int y = 0; y < 3; y += 2)
        for (int x = 0; x < 3; x += 2)
            if (shows[1][1] && shows[y][1] && shows[1][x] && shows[y][x]) return true;
    return false;
}

/* Only a thing's leading edge is new as it sets off, and the middle of that moves at half its
 * speed. So the rest of it is added, from above its feet, which the ground cannot be told from.
 * Returns how many cells that is. */
static int centre_on_the_whole(const View *view, Newcomer *thing) {
    const double top = thing->position[2] + thing->half_height + VOXEL_M;
    const double lowest = thing->position[2] - thing->half_height / 3 - VOXEL_M;
    double east = 0, north = 0, point[3];
    int cells = 0;
    for (int cell = 0; cell < view->grid.rows * view->grid.columns; cell++) {
        if (view->belief.evidence[cell] != MEASURED) continue;
        place_of_cell(view, cell, view->belief.depth[cell], point);
        if (point[2] < lowest || point[2] > top ||
            level_distance(point, thing->position) > 1.5 * MOVER_RADIUS_M)
            continue;
        const int column = cell % view->grid.columns;
        if (column == 0 || column == view->grid.columns - 1) thing->is_cut_off = true;
        place_of_surface(view, cell, point);
        east += point[0], north += point[1], cells++;
    }
    if (cells) thing->position[0] = east / cells, thing->position[1] = north / cells;
    return cells;
}

static void add_to(Newcomer *thing, const double point[3]) {
    const double top = GREATER(thing->position[2] + thing->half_height, point[2]);
    const double bottom = LESSER(thing->position[2] - thing->half_height, point[2]);
    thing->cells++;
    for (int axis = 0; axis < 2; axis++)
        thing->position[axis] += (point[axis] - thing->position[axis]) / thing->cells;
    thing->position[2] = (top + bottom) / 2, thing->half_height = (top - bottom) / 2;
}

/* The things that are where one of the `earlier` views looked through. `found` has room for one in
 * each cell. Returns how many there are, less those that lie farther aside than `widest` times
 * their depth. */
int find_newcomers(const View *view, double widest, const View *const *earlier, int count,
                   Newcomer *found) {
    int things = 0, kept = 0;
    for (int cell = 0; cell < view->grid.rows * view->grid.columns; cell++) {
        const float depth = view->belief.depth[cell];
        if (view->belief.evidence[cell] != MEASURED || depth >= view->trusted_range) continue;
        double point[3];
        place_of_surface(view, cell, point);
        bool is_new = false;
        for (int i = 0; i < count && !is_new; i++) is_new = was_empty(earlier[i], view, point);
        if (!is_new || !is_thick(view, point)) continue;

        int i = 0;
        while (i < things && level_distance(point, found[i].position) > 2 * MOVER_RADIUS_M) i++;
        if (i == things) found[things++] = (Newcomer){{point[0], point[1], point[2]}};
        add_to(found + i, point);
    }
    for (Newcomer *thing = found; thing < found + things; thing++) {
        const int whole = centre_on_the_whole(view, thing);
        thing->is_a_patch = thing->cells < 3 || 2 * thing->cells < whole;
        const Projection at = project(view, thing->position);
        thing->noise = depth_tolerance(at.depth);
        if (!(fabs(at.column - view->grid.cx - 0.5) > widest * view->grid.fx))
            found[kept++] = *thing;
    }
    return kept;
}

static bool is_within(const Mover *mover, const double middle[3], double reach,
                      const double point[3]) {
    return level_distance(point, middle) < reach &&
           fabs(point[2] - middle[2]) < mover->half_height + MOVER_RADIUS_M;
}

bool is_part_of_a_mover(const Movers *movers, const double point[3]) {
    for (const Mover *mover = movers->mover; mover < movers->mover + movers->count; mover++)
        if (is_within(mover, mover->position, 1.5 * MOVER_RADIUS_M, point)) return true;
    return false;
}

/* The map took a mover in before it was seen to go, or a part of it that was missed from close by.
 * Against the sky no ray would say that either has gone. */
bool was_left_by_a_mover(const Movers *movers, const double point[3]) {
    for (const Mover *mover = movers->mover; mover < movers->mover + movers->count; mover++) {
        double wake[3];
        for (int axis = 0; axis < 3; axis++)
            wake[axis] = mover->position[axis] - WAKE_S * mover->velocity[axis];
        if (is_within(mover, mover->left, 2 * MOVER_RADIUS_M, point) ||
            is_within(mover, wake, 1.5 * MOVER_RADIUS_M, point))
            return true;
    }
    return false;
}

/* From a point to the nearest mover, `ahead` seconds from now. With a finite `stops_after`, each is
 * taken to keep its course exactly until then, and to stand still afterwards. Otherwise it may be
 * anywhere on a stretch of that course, which leaves more room in front of it than behind. */
double gap_to_movers(const Movers *movers, const double point[3], double ahead,
                     double stops_after) {
    const double time = LESSER(ahead, stops_after), doubt = stops_after < INFINITY ? 0 : 1;
    double least = INFINITY;
    for (const Mover *mover = movers->mover; mover < movers->mover + movers->count; mover++) {
        const double *velocity = mover->velocity, speed = sqrt(dot(velocity, velocity)) + 1e-9;
        double offset[3];
        for (int axis = 0; axis < 3; axis++) offset[axis] = point[axis] - mover->position[axis];
        const double slowest = (1 - 0.1 * doubt) * speed;
        const double fastest = doubt ? GREATER(1.1 * speed, WALKING_M_S) : speed;
        const double along = dot(offset, velocity) / speed;
        const double gone = LESSER(GREATER(along, slowest * time), fastest * time);
        for (int axis = 0; axis < 3; axis++) offset[axis] -= gone / speed * velocity[axis];
        const double over = GREATER(fabs(offset[2]) - mover->half_height, 0);
        const double gap = sqrt(offset[0] * offset[0] + offset[1] * offset[1] + over * over);
        least = LESSER(gap - MOVER_RADIUS_M - doubt * DOUBT_M_S * time, least);
    }
    return least;
}
