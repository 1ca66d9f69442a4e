/* The simulator's ground, trees and walls, and the flaws that a stereo camera adds to an image. */

#include "kernel.h"

/* Trees and walls are upright, so how far off one stands depends on a ray's bearing alone. A fan
 * holds that distance for bearings round the camera's heading. */
typedef struct {
    int per_quarter; /* entries in a right angle */
    float *distance;
} Fan;

/* A stand-in for the angle that needs no arc tangent: from -2 to 2 quarters, in the same order. */
static inline float quarters(float forward, float left) {
    const float share = left / (fabsf(forward) + fabsf(left) + 1e-20f);
    return forward >= 0 ? share : (left >= 0 ? 2 : -2) - share;
}

static inline int entry_of(const Fan *fan, float forward, float left) {
    return (quarters(forward, left) + 2) * fan->per_quarter + 0.5f;
}

static void ray_of(const Fan *fan, int entry, double ray[2]) {
    const double turn = (double)entry / fan->per_quarter - 2, forward = 1 - fabs(turn);
    const double left = copysign(1 - fabs(forward), turn);
    const double scale = 1 / sqrt(forward * forward + left * left);
    ray[0] = forward * scale, ray[1] = left * scale;
}

/* Runs `entry` from the bearing of `right` anticlockwise to that of `left`. */
#define FOR_ENTRIES(entry, fan, right, left)                                                       \
    for (int entry = entry_of(fan, right[0], right[1]), last = entry_of(fan, left[0], left[1]),    \
             is_done = 0;                                                                          \
         !is_done; is_done = entry == last, entry = entry < 4 * fan->per_quarter ? entry + 1 : 0)

static void add_tree(const Fan *fan, const double at[2], double radius) {
    const double away = hypot(at[0], at[1]), sine = LESSER(radius / (away + 1e-9), 1);
    const double cosine = sqrt(1 - sine * sine);
    const double right[2] = {cosine * at[0] + sine * at[1], cosine * at[1] - sine * at[0]};
    const double left[2] = {cosine * at[0] - sine * at[1], cosine * at[1] + sine * at[0]};
    FOR_ENTRIES(entry, fan, right, left) {
        double ray[2];
        ray_of(fan, entry, ray);
        const double miss = at[0] * ray[1] - at[1] * ray[0], inside = radius * radius - miss * miss;
        if (inside < 0) continue;
        const float reach = fmax(at[0] * ray[0] + at[1] * ray[1] - sqrt(inside), 0.01);
        fan->distance[entry] = LESSER(reach, fan->distance[entry]);
    }
}

static void add_wall(const Fan *fan, const double one[2], const double other[2]) {
    const bool is_anticlockwise = one[0] * other[1] > one[1] * other[0];
    const double *right = is_anticlockwise ? one : other, *left = is_anticlockwise ? other : one;
    const double along[2] = {left[0] - right[0], left[1] - right[1]};
    FOR_ENTRIES(entry, fan, right, left) {
        double ray[2];
        ray_of(fan, entry, ray);
        const double crossing = ray[0] * along[1] - ray[1] * along[0];
        const double share = (right[0] * ray[1] - right[1] * ray[0]) / crossing;
        const float reach = (right[0] * along[1] - right[1] * along[0]) / crossing;
        if (reach > 0 && share >= 0 && share <= 1)
            fan->distance[entry] = LESSER(reach, fan->distance[entry]);
    }
}

/* `level` has the camera's heading and its left as rows. */
static void from_camera(const Pose *camera, const double level[2][2], const double place[2],
                        double seen[2]) {
    for (int i = 0; i < 2; i++)
        seen[i] = level[i][0] * (place[0] - camera->position[0]) +
                  level[i][1] * (place[1] - camera->position[1]);
}

/* Fills the whole canvas. False if memory ran out. */
VECTORISED bool draw_scenery(const Canvas *canvas, const Pose *camera, const Scenery *scenery) {
    Fan fan = {.per_quarter = 16 * LESSER(GREATER(canvas->fx, 1), MAX_SIDE)};
    if (!(fan.distance = malloc((4 * fan.per_quarter + 1) * sizeof(float)))) return false;
    for (int i = 0; i <= 4 * fan.per_quarter; i++) fan.distance[i] = INFINITY;
    const double facing = atan2(camera->rotation[1][0], camera->rotation[0][0]);
    const double level[2][2] = {{cos(facing), sin(facing)}, {-sin(facing), cos(facing)}};
    if (!isfinite(facing + dot(camera->position, camera->position))) scenery = &(Scenery){0};

    double one[2], other[2];
    for (int i = 0; i < scenery->trees; i++) {
        from_camera(camera, level, scenery->tree[i], one);
        const double radius = scenery->tree[i][2], sight = 2 * canvas->range + radius;
        if (one[0] * one[0] + one[1] * one[1] < sight * sight) add_tree(&fan, one, radius);
    }
    for (int i = 0; i < scenery->walls; i++) {
        from_camera(camera, level, scenery->wall[i], one);
        from_camera(camera, level, scenery->wall[i] + 2, other);
        if (isfinite(one[0] + other[0])) add_wall(&fan, one, other);
    }

    float axes[3][3];
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 2; j++)
            axes[j][i] =
                level[j][0] * camera->rotation[0][i] + level[j][1] * camera->rotation[1][i];
        axes[2][i] = camera->rotation[2][i];
    }
    const float height = GREATER(camera->position[2], 1e-3), range = canvas->range;
    const float cx = canvas->cx, per_fx = 1 / canvas->fx;
    const unsigned last = 4 * fan.per_quarter;
    for (int row = 0; row < canvas->height; row++) {
        const float above = (canvas->cy - row) / canvas->fy;
        float *restrict depth = canvas->depth + (ptrdiff_t)row * canvas->width;
        for (int column = 0; column < canvas->width; column++) {
            const float beside = (cx - column) * per_fx;
            float ray[3];
            for (int i = 0; i < 3; i++)
                ray[i] = axes[i][0] + beside * axes[i][1] + above * axes[i][2];
            const unsigned entry = entry_of(&fan, ray[0], ray[1]);
            const float spread = sqrtf(ray[0] * ray[0] + ray[1] * ray[1]) + 1e-6f;
            const float upright = fan.distance[LESSER(entry, last)] / spread;
            const float ground = height / GREATER(-ray[2], 1e-6f);
            depth[column] = LESSER(LESSER(upright, ground), range);
        }
    }
    free(fan.distance);
    return true;
}

/* A row of millimetres, which are 0 where stereo fails. `noise` is of unit variance. */
void measure_row(const Stereo *stereo, const float *depth, const float *noise, int width,
                 uint16_t *pixels) {
    /* The second lens misses what a nearer surface covers, and what is off its own image. */
    float leftmost = INFINITY;
    for (int column = width - 1; column >= 0; column--) {
        const float truth = fabsf(depth[column]);
        const float read = truth + noise[column] * stereo->noise_per_m2 * truth * truth;
        const float seen_at = column - stereo->disparity_at_1_m / GREATER(truth, 1e-3f);
        const bool is_read = (depth[column] > 0) & (read >= stereo->min_range) &
                             (truth <= stereo->max_range) & (seen_at <= leftmost) &
                             (seen_at >= -0.5f);
        leftmost = LESSER(seen_at, leftmost);
        pixels[column] = is_read ? LESSER(1000 * read, UINT16_MAX) : 0;
    }
}

/* Beyond the grid, the ground goes on as at its edge. */
static inline double height_of(const Hills *hills, double x, double y) {
    const double east =
        LESSER(GREATER((x - hills->corner[0]) / hills->spacing, 0), hills->size[0] - 1.001);
    const double north =
        LESSER(GREATER((y - hills->corner[1]) / hills->spacing, 0), hills->size[1] - 1.001);
    const int i = east, j = north;
    const double *near = hills->height + i * hills->size[1] + j, *far = near + hills->size[1];
    const double west_side = near[0] + (north - j) * (near[1] - near[0]);
    return west_side + (east - i) * (far[0] + (north - j) * (far[1] - far[0]) - west_side);
}

/* Each ray steps as far as the steepest ground could not reach it, and a little more. A ray is no
 * lower than the one beneath it, so it begins near where that one ended. */
void draw_hills(const Canvas *canvas, const Pose *camera, const Hills *hills) {
    const double *eye = camera->position;
    const bool is_upright = camera->rotation[2][2] > 0.7;
    if (!isfinite(dot(eye, eye) + camera->rotation[2][2])) return;
    for (int column = 0; column < canvas->width; column++) {
        double reached = 0;
        for (int row = canvas->height - 1; row >= 0; row--) {
            const double own[3] = {1, (canvas->cx - column) / canvas->fx,
                                   (canvas->cy - row) / canvas->fy};
            double ray[3], along = is_upright ? 0.9 * reached : 0, gap = NAN, step = 0;
            for (int axis = 0; axis < 3; axis++) ray[axis] = dot(camera->rotation[axis], own);
            float *depth = canvas->depth + (ptrdiff_t)row * canvas->width + column;
            const double closing =
                hills->steepest * sqrt(ray[0] * ray[0] + ray[1] * ray[1]) - ray[2];
            for (; along - step < fabsf(*depth) && closing > 0; along += step) {
                const double before = gap;
                gap = eye[2] + along * ray[2] -
                      height_of(hills, eye[0] + along * ray[0], eye[1] + along * ray[1]);
                if (gap <= 0) {
                    along -= step ? step * gap / (gap - before) : 0;
                    if (along < fabsf(*depth)) *depth = GREATER(along, 0.01);
                    break;
                }
                step = gap / closing + 0.05 * along + 0.02;
            }
            reached = LESSER(along, fabsf(*depth));
        }
    }
}
