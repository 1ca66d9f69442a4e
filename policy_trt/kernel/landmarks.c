/* The flat faces and upright edges of a view. */

#include "landmarks.h"

/* Farther readings are too noisy to place anything by. */
static const double FARTHEST_M = 10;
/* What is upright and lower than this may be a person, who may walk. */
static const double TALLER_THAN_PEOPLE_M = 2.3;
/* A thinner thing is read only from close by, so it would be taken for its neighbour. */
static const double THINNEST_M = 0.12;
static const double LEVEL_COSINE = 0.8;

static inline float pixel(const View *view, int y, int x) {
    return view->thumbnail.depth[y * view->thumbnail.width + x];
}

static inline bool is_usable(const View *view, float depth, double farthest) {
    return depth > view->min_range && depth < LESSER(farthest, view->rules.policy_range);
}

static void place_of_pixel(const View *view, double y, double x, double depth, double point[3]) {
    const Grid *grid = &view->grid;
    const double size = view->thumbnail.per_cell;
    point[0] = depth;
    point[1] = depth * (grid->cx + 0.5 - (x + 0.5) / size) / grid->fx;
    point[2] = depth * (grid->cy + 0.5 - (y + 0.5) / size) / grid->fy;
}

/* Follows a surface up or down the image. Returns whether it goes on to the image's end. */
static bool follow(const View *view, int y, int x, float depth, int step, double end[3]) {
    const Thumbnail *small = &view->thumbnail;
    int last = y, misses = 0;
    for (y += step; y >= 0 && y < small->height && misses < 2; y += step) {
        misses++;
        for (int aside = 0; aside < 3 && misses; aside++) {
            const int column = x + (aside == 2 ? -1 : aside);
            if (column < 0 || column >= small->width) continue;
            if (fabsf(pixel(view, y, column) - depth) < 1.5 * depth_tolerance(depth))
                x = column, last = y, depth = pixel(view, y, column), misses = 0;
        }
    }
    place_of_pixel(view, last, x, depth, end);
    return misses < 2;
}

static bool is_tall(const View *view, const double up[3], int y, int x, float depth) {
    double top[3], foot[3];
    if (follow(view, y, x, depth, -2, top)) return true;
    follow(view, y, x, depth, 2, foot);
    return dot(top, up) - dot(foot, up) > TALLER_THAN_PEOPLE_M;
}

/* A plane's inverse depth is linear in the pixels, and stereo's noise in it is the same anywhere.
 */
Landmark face_of_tile(const View *view, const double up[3], int top, int left, double farthest) {
    double n = 0, x = 0, y = 0, w = 0, xx = 0, xy = 0, yy = 0, xw = 0, yw = 0, ww = 0;
    for (int row = 0; row < TILE; row++)
        for (int column = 0; column < TILE; column++) {
            const float depth = pixel(view, top + row, left + column);
            if (!is_usable(view, depth, farthest)) continue;
            const double inverse = 1 / depth;
            n++, x += column, y += row, w += inverse, ww += inverse * inverse;
            xx += column * column, xy += column * row, yy += row * row;
            xw += column * inverse, yw += row * inverse;
        }
    Landmark face = {.shape = NOTHING};
    if (n < 0.8 * TILE * TILE) return face;
    x /= n, y /= n, w /= n;
    xx -= n * x * x, xy -= n * x * y, yy -= n * y * y, xw -= n * x * w, yw -= n * y * w;
    const double determinant = xx * yy - xy * xy;
    const double across = (xw * yy - yw * xy) / determinant,
                 down = (yw * xx - xw * xy) / determinant;
    const double roughness = sqrt(fmax(ww - n * w * w - across * xw - down * yw, 0) / n);
    if (!(roughness < 0.006 + 0.004 * w)) return face;

    place_of_pixel(view, top + y, left + x, 1 / w, face.point);
    const double size = view->thumbnail.per_cell;
    double plane[3] = {0, -across * size * view->grid.fx, -down * size * view->grid.fy};
    plane[0] = w * (1 - dot(plane, face.point));
    const double away = 1 / sqrt(dot(plane, plane));
    for (int axis = 0; axis < 3; axis++) face.normal[axis] = -plane[axis] * away;
    face.noise = 0.005 + 0.002 * away / w;
    face.shape = fabs(dot(face.normal, up)) > LEVEL_COSINE ? LEVEL_FACE : STEEP_FACE;
    return face;
}

/* Whether a thing at `depth` ends at this pixel, with open space on the side of `outwards`. */
static bool ends_at(const View *view, int y, int x, int outwards, float depth) {
    const double tolerance = 2 * depth_tolerance(depth);
    bool ends = fabsf(pixel(view, y, x) - depth) < tolerance;
    for (int i = 1; i <= 3 && ends; i++)
        ends = pixel(view, y, x + i * outwards) > depth + tolerance + 0.3;
    return ends;
}

/* An edge is averaged over a tile's rows, in most of which it must be found. */
static Landmark edge_at(const View *view, const double up[3], int y, int x, int outwards) {
    const float depth = pixel(view, y, x);
    const int size = view->thumbnail.per_cell, beside = x + 3 * outwards;
    Landmark edge = {.shape = NOTHING};
    if (!is_usable(view, depth, FARTHEST_M) || !ends_at(view, y, x, outwards, depth) ||
        view->belief.evidence[y / size * view->grid.columns + beside / size] == UNKNOWN)
        return edge;
    const int within = x - outwards * (int)(THINNEST_M * size * view->grid.fx / depth);
    if (within < 0 || within >= view->thumbnail.width ||
        !(fabsf(pixel(view, y, within) - depth) < 2 * depth_tolerance(depth) + THINNEST_M))
        return edge;
    double n = 0, rows = 0, columns = 0, depths = 0;
    for (int row = y - TILE / 2; row < y + TILE / 2; row++)
        for (int column = x - 1; column <= x + 1; column++)
            if (ends_at(view, row, column, outwards, depth))
                n++, rows += row, columns += column, depths += pixel(view, row, column);
    if (n < TILE - 2 || !is_tall(view, up, y, x, depth)) return edge;
    place_of_pixel(view, rows / n, columns / n + outwards / 2.0, depths / n, edge.point);
    /* The edges of one trunk share their error, so each is given more than its own. */
    edge.noise = 0.01 + 0.6 * depth / (size * view->grid.fx);
    edge.shape = outwards < 0 ? LEFT_EDGE : RIGHT_EDGE;
    return edge;
}

/* The piece of the same edge in the row of tiles above, if there is one. */
static const Landmark *edge_above(const Landmark *first, const Landmark *edge, const Grid *tiles) {
    const double *own = edge->point;
    for (const Landmark *other = edge - 1; other >= first; other--) {
        const double *at = other->point;
        const double above = tiles->fy * (at[2] / at[0] - own[2] / own[0]);
        const double aside = tiles->fx * (at[1] / at[0] - own[1] / own[0]);
        if (above > 1.5) break;
        if (above > 0.5 && other->shape == edge->shape && fabs(aside) < 0.5 &&
            fabs(at[0] - own[0]) < 2 * depth_tolerance(own[0]) + own[0] / tiles->fy)
            return other;
    }
    return NULL;
}

static void normalise(double vector[3]) {
    const double length = sqrt(dot(vector, vector));
    for (int axis = 0; axis < 3; axis++) vector[axis] /= length;
}

/* Their own direction is trusted before the mounting's, which is what they are to check. */
static void orient_edges(Landmarks *found) {
    Landmark *first = found->landmark + found->tiles.rows * found->tiles.columns;
    const Landmark *end = found->landmark + found->count;
    for (const Landmark *edge = first; edge < end; edge++) {
        const Landmark *above = edge_above(first, edge, &found->tiles);
        for (int axis = 0; axis < 3 && above; axis++)
            found->upright[axis] += above->point[axis] - edge->point[axis];
    }
    for (int axis = 0; axis < 3; axis++) found->up[axis] += found->upright[axis];
    normalise(found->up);
    for (Landmark *edge = first; edge < end; edge++)
        cross(found->up, edge->point, edge->normal), normalise(edge->normal);
}

static int count_tiles(const View *view) {
    return view->thumbnail.height / TILE * (view->thumbnail.width / TILE);
}

size_t size_of_landmarks(const View *view) {
    return sizeof(Landmarks) + 2 * count_tiles(view) * sizeof(Landmark);
}

void find_landmarks(const View *view, Landmarks *found) {
    const Thumbnail *small = &view->thumbnail;
    const Grid *cells = &view->grid;
    const double scale = (double)small->per_cell / TILE;
    const int rows = small->height / TILE, columns = small->width / TILE;
    *found = (Landmarks){.tiles = {rows, columns, 0, cells->fx * scale, cells->fy * scale,
                                   (cells->cx + 0.5) * scale - 0.5, (cells->cy + 0.5) * scale - 0.5,
                                   columns, rows}};
    for (int axis = 0; axis < 3; axis++) found->up[axis] = view->taken_from.rotation[2][axis];
    for (int tile = 0; tile < rows * columns; tile++) {
        const int top = tile / columns * TILE, left = tile % columns * TILE;
        Landmark face = face_of_tile(view, found->up, top, left, FARTHEST_M);
        if (face.shape == STEEP_FACE &&
            !is_tall(view, found->up, top + TILE / 2, left + TILE / 2, face.point[0]))
            face.shape = NOTHING;
        found->landmark[found->count++] = face;
        const bool is_ground = face.shape == LEVEL_FACE && dot(face.normal, found->up) > 0;
        for (int axis = 0; axis < 3 && is_ground; axis++) found->ground[axis] += face.normal[axis];
    }
    const int inset = GREATER(UNRELIABLE_SIDE * small->width, 4);
    for (int y = TILE / 2; y < rows * TILE; y += TILE)
        for (int x = inset; x < small->width - inset; x++)
            for (int outwards = -1; outwards <= 1; outwards += 2) {
                const Landmark edge = edge_at(view, found->up, y, x, outwards);
                if (edge.shape && found->count < 2 * rows * columns)
                    found->landmark[found->count++] = edge;
            }
    orient_edges(found);
}
