/* Lidar scans, and what is drawn or cast from them and from the map. */
#pragma once

#include "kernel.h"

enum { FACES_OF_A_SCAN = 4, MAX_FACE_COLUMNS = 64 };

typedef struct {
    const char *points; /* each begins with x, y and z as floats */
    ptrdiff_t stride, count;
    /* How far through the scan each point was measured, from 0 to 1; NULL if all at once. */
    const float *shares;
    Pose first, last; /* of the points' frame at 0 and at 1, in the first view's frame */
} Scan;

int read_scan(View *const views[FACES_OF_A_SCAN], const Frame *frame, const Scan *scan,
              const Pose *ahead, const Pose *map_from_world, bool is_in_open_air);

/* casting.c */

void draw_surroundings(const Canvas *canvas, const Pose *camera,
                       const View *const views[FACES_OF_A_SCAN], const Map *map, double ground);
double cast_ray(const Map *map, const double start[3], const double way[3], double range);
