/* The simulator's boxes and capsules, drawn into a depth image. */

#include "kernel.h"

/* Nothing is drawn nearer than this along the camera's axis. */
static const float NEAREST_M = 0.01f;

typedef struct {
    int left, right, top, bottom; /* the last of each is excluded */
} Window;

static void into_camera(const Pose *camera, const double vector[3], bool is_point, float seen[3]) {
    for (int to = 0; to < 3; to++) {
        double sum = 0;
        for (int from = 0; from < 3; from++)
            sum += (vector[from] - is_point * camera->position[from]) * camera->rotation[from][to];
        seen[to] = sum;
    }
}

/* The pixels from `centre - focal * high / depth` to `centre - focal * low / depth`, over all
 * depths from `near` to `far`, and one more on each side. */
static void pixel_range(double centre, double focal, int size, float low, float high, float near,
                        float far, int *first, int *end) {
    const double most = high / (high > 0 ? near : far), least = low / (low < 0 ? near : far);
    *first = fmin(fmax(floor(centre - focal * most), 0), size);
    *end = fmin(fmax(ceil(centre - focal * least) + 1, 0), size);
}

/* The pixels that can show a box in the camera's frame, whose edges lie along its axes. */
static Window window_on(const Canvas *canvas, const float centre[3], const float half[3]) {
    const float near = GREATER(centre[0] - half[0], NEAREST_M), far = centre[0] + half[0];
    Window window = {0};
    if (!(far > NEAREST_M && near < canvas->range)) return window;
    pixel_range(canvas->cx, canvas->fx, canvas->width, centre[1] - half[1], centre[1] + half[1],
                near, far, &window.left, &window.right);
    pixel_range(canvas->cy, canvas->fy, canvas->height, centre[2] - half[2], centre[2] + half[2],
                near, far, &window.top, &window.bottom);
    return window;
}

VECTORISED void draw_box(const Canvas *canvas, const Pose *camera, const Box *box) {
    float centre[3], axes[3][3], bounds[3] = {0}, low[3], high[3];
    into_camera(camera, box->centre, true, centre);
    for (int axis = 0; axis < 3; axis++) {
        into_camera(camera, box->axes[axis], false, axes[axis]);
        float along = 0;
        for (int i = 0; i < 3; i++) {
            bounds[i] += fabsf(axes[axis][i]) * box->half[axis];
            along += axes[axis][i] * centre[i];
        }
        low[axis] = along - box->half[axis];
        high[axis] = along + box->half[axis];
    }
    const Window window = window_on(canvas, centre, bounds);
    const float sign = box->blank ? -1 : 1, cx = canvas->cx, per_fx = 1 / canvas->fx;
    for (int row = window.top; row < window.bottom; row++) {
        const float up = (canvas->cy - row) / canvas->fy;
        float *restrict depth = canvas->depth + (ptrdiff_t)row * canvas->width;
        for (int column = window.left; column < window.right; column++) {
            const float left = (cx - column) * per_fx;
            float enters = NEAREST_M, leaves = INFINITY;
            for (int axis = 0; axis < 3; axis++) {
                /* The small term keeps a ray that runs along a face from dividing 0 by 0. */
                const float per =
                    1 / (axes[axis][0] + left * axes[axis][1] + up * axes[axis][2] + 1e-20f);
                const float one = low[axis] * per, other = high[axis] * per;
                enters = GREATER(enters, LESSER(one, other));
                leaves = LESSER(leaves, GREATER(one, other));
            }
            const bool hits = (enters <= leaves) & (enters < fabsf(depth[column]));
            depth[column] = hits ? sign * enters : depth[column];
        }
    }
}

/* How far along the ray, as a multiple of it, a sphere begins; infinity if it is missed. */
static inline float to_sphere(float ray_squared, float along, float centre_squared, float radius) {
    const float inside = along * along - ray_squared * (centre_squared - radius * radius);
    const float depth = (along - sqrtf(GREATER(inside, 0))) / ray_squared;
    return (inside >= 0) & (depth > 0) ? depth : INFINITY;
}

VECTORISED void draw_capsule(const Canvas *canvas, const Pose *camera, const Capsule *capsule) {
    float a[3], b[3], centre[3], bounds[3], unit[3], length = 0, a_along = 0, aa = 0, bb = 0;
    into_camera(camera, capsule->ends[0], true, a);
    into_camera(camera, capsule->ends[1], true, b);
    const float radius = capsule->radius;
    for (int i = 0; i < 3; i++) {
        centre[i] = (a[i] + b[i]) / 2;
        bounds[i] = fabsf(a[i] - b[i]) / 2 + radius;
        length += (b[i] - a[i]) * (b[i] - a[i]);
        aa += a[i] * a[i];
        bb += b[i] * b[i];
    }
    length = sqrtf(length);
    for (int i = 0; i < 3; i++) {
        unit[i] = (b[i] - a[i]) / GREATER(length, 1e-9f);
        a_along += a[i] * unit[i];
    }
    /* Seen along its own line, the shaft is a circle round `beside`. */
    float beside[3], beside_squared = 0;
    for (int i = 0; i < 3; i++) {
        beside[i] = a[i] - a_along * unit[i];
        beside_squared += beside[i] * beside[i];
    }
    const Window window = window_on(canvas, centre, bounds);
    const float cx = canvas->cx, per_fx = 1 / canvas->fx;
    const float seen_within = canvas->thinnest > 0 ? 2 * radius / canvas->thinnest : INFINITY;
    const float half_pixel = canvas->thinnest > 0 ? per_fx / 2 : 0;
    for (int row = window.top; row < window.bottom; row++) {
        const float up = (canvas->cy - row) / canvas->fy;
        float *restrict depth = canvas->depth + (ptrdiff_t)row * canvas->width;
        for (int column = window.left; column < window.right; column++) {
            const float left = (cx - column) * per_fx, ray_squared = 1 + left * left + up * up;
            const float ray_along = unit[0] + left * unit[1] + up * unit[2];
            const float across = GREATER(ray_squared - ray_along * ray_along, 1e-9f);
            const float towards = beside[0] + left * beside[1] + up * beside[2];
            /* A shaft that a stereo camera can see is drawn at least a pixel wide. */
            const float drawn = GREATER(radius, half_pixel * towards / across);
            float hit = to_sphere(across, towards, beside_squared, drawn);
            const float on_shaft = hit * ray_along - a_along;
            hit = (on_shaft >= 0) & (on_shaft <= length) ? hit : INFINITY;
            const float at_a = to_sphere(ray_squared, a[0] + left * a[1] + up * a[2], aa, radius);
            const float at_b = to_sphere(ray_squared, b[0] + left * b[1] + up * b[2], bb, radius);
            hit = LESSER(hit, LESSER(at_a, at_b));
            depth[column] =
                (hit < seen_within) & (hit < fabsf(depth[column])) ? hit : depth[column];
        }
    }
}
