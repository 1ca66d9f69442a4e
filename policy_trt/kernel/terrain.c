/* The height of the ground, with one value for each brick's footprint. */

#include "landmarks.h"
#include "map.h"

static const double STEEPEST = 0.75;
/* Two heights that differ by more are of two things, of which the lower is the ground. */
static const double SAME_GROUND_M = 0.35;
/* A sample's own slope counts for as much as samples that are spread by this variance. */
static const double SPREAD_M2 = 0.5;
enum { LEAST_SAMPLES = 5, ROUNDS = 4 };

static inline Plot *plot_at(Map *map, int x, int y) {
    return map->plot + (x & (WIDE - 1)) * WIDE + (y & (WIDE - 1));
}

static inline bool is_current(const Map *map, const Plot *plot, int x, int y) {
    return plot->range && plot->key[0] == x && plot->key[1] == y &&
           map->flown_m - plot->seen_at_m < DOUBTFUL_AFTER_M;
}

static void add_sample(Map *map, const double point[3], const double normal[3], float range) {
    int32_t key[3];
    if (locate(point, key) < 0) return;
    Plot *plot = plot_at(map, key[0], key[1]);
    const double rise = point[2] - plot->point[2];
    const bool is_known = is_current(map, plot, key[0], key[1]);
    /* A far reading is coarse, so it neither replaces a near one nor outlasts it. */
    if (is_known &&
        (range > 1.5 * plot->range || (rise > SAME_GROUND_M && range > plot->range / 1.5)))
        return;
    const double share = is_known && fabs(rise) < SAME_GROUND_M ? 0.2 : 1;
    for (int axis = 0; axis < 3; axis++)
        plot->point[axis] += share * (point[axis] - plot->point[axis]);
    for (int axis = 0; axis < 2; axis++)
        plot->slope[axis] += share * (-normal[axis] / normal[2] - plot->slope[axis]);
    plot->range += share * (range - plot->range);
    plot->key[0] = key[0], plot->key[1] = key[1], plot->seen_at_m = map->flown_m;
}

void add_terrain(Map *map, const View *view) {
    const Pose *camera = &view->camera;
    for (int top = 0; top + TILE <= view->thumbnail.height; top += TILE)
        for (int left = 0; left + TILE <= view->thumbnail.width; left += TILE) {
            /* Ground that falls away is seen only from afar. */
            const Landmark face = face_of_tile(view, camera->rotation[2], top, left, INFINITY);
            if (face.shape != LEVEL_FACE || dot(face.normal, camera->rotation[2]) < 0) continue;
            double point[3], normal[3];
            place(camera, face.point, point);
            for (int axis = 0; axis < 3; axis++)
                normal[axis] = dot(camera->rotation[axis], face.normal);
            add_sample(map, point, normal, face.point[0]);
        }
}

/* A plane through the samples, in which those that stand above it count for little. */
static Ground fitted(const Plot *sample, int count, double reach) {
    Ground ground = {0};
    for (int round = 0; round < ROUNDS; round++) {
        double n = 0, mean[3] = {0}, xx = 0, xy = 0, yy = 0, xz = 0, yz = 0, own[2] = {0};
        for (int i = 0; i < count; i++) {
            const double x = sample[i].point[0], y = sample[i].point[1], z = sample[i].point[2];
            const double above = z - ground.height - ground.slope[0] * x - ground.slope[1] * y;
            const double misfit = round ? above / (above > 0 ? 0.15 : 0.5) : 0;
            const double weight =
                1 / ((1 + misfit * misfit) * (1 + 4 * (x * x + y * y) / (reach * reach)));
            n += weight, xx += weight * x * x, xy += weight * x * y, yy += weight * y * y;
            xz += weight * x * z, yz += weight * y * z;
            for (int axis = 0; axis < 3; axis++) mean[axis] += weight * sample[i].point[axis];
            for (int axis = 0; axis < 2; axis++) own[axis] += weight * sample[i].slope[axis];
        }
        for (int axis = 0; axis < 3; axis++) mean[axis] /= n;
        /* Across samples that lie along one line, their own slopes have to tell. */
        xx += n * (SPREAD_M2 - mean[0] * mean[0]), yy += n * (SPREAD_M2 - mean[1] * mean[1]);
        xz += SPREAD_M2 * own[0], yz += SPREAD_M2 * own[1];
        xy -= n * mean[0] * mean[1], xz -= n * mean[0] * mean[2], yz -= n * mean[1] * mean[2];
        ground.slope[0] = (xz * yy - yz * xy) / (xx * yy - xy * xy);
        ground.slope[1] = (yz * xx - xz * xy) / (xx * yy - xy * xy);
        const double share = fmin(STEEPEST / (hypot(ground.slope[0], ground.slope[1]) + 1e-9), 1);
        ground.slope[0] *= share, ground.slope[1] *= share;
        ground.height = mean[2] - ground.slope[0] * mean[0] - ground.slope[1] * mean[1];
    }
    return ground;
}

/* From the nearest ground that was seen, carried on as a plane. False if none is near enough. */
bool ground_at(Map *map, const double place[3], Ground *ground) {
    enum { MOST_PLOTS = 12 };
    Plot sample[(2 * MOST_PLOTS + 1) * (2 * MOST_PLOTS + 1)];
    int32_t own[3];
    if (locate(place, own) < 0) return false;
    for (int reach = MOST_PLOTS / 4; reach <= MOST_PLOTS; reach += MOST_PLOTS / 4) {
        int count = 0;
        for (int x = own[0] - reach; x <= own[0] + reach; x++)
            for (int y = own[1] - reach; y <= own[1] + reach; y++) {
                const Plot *plot = plot_at(map, x, y);
                if (!is_current(map, plot, x, y)) continue;
                sample[count] = *plot;
                for (int axis = 0; axis < 2; axis++) sample[count].point[axis] -= place[axis];
                count++;
            }
        /* The farther a plane is carried, the more it must rest on. */
        if (count < (reach < MOST_PLOTS ? LEAST_SAMPLES * reach / 2 : LEAST_SAMPLES)) continue;
        *ground = fitted(sample, count, reach * BRICK_M);
        ground->is_near = reach == MOST_PLOTS / 4;
        return true;
    }
    return false;
}

/* The view's readings within `radius` of an upright line. Returns how many there are. */
int readings_round(const View *view, const double place[2], double radius, double (*points)[3]) {
    const Thumbnail *small = &view->thumbnail;
    int count = 0;
    for (int i = 0; i < small->height * small->width; i++) {
        const float depth = small->depth[i];
        if (!(depth < view->trusted_range)) continue;
        double *point = points[count];
        ray_of_cell(&view->camera, &view->grid, (i / small->width + 0.5) / small->per_cell - 0.5,
                    (i % small->width + 0.5) / small->per_cell - 0.5, point);
        for (int axis = 0; axis < 3; axis++)
            point[axis] = view->camera.position[axis] + depth * point[axis];
        count += pow(point[0] - place[0], 2) + pow(point[1] - place[1], 2) < radius * radius;
    }
    return count;
}
