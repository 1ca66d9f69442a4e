/* A fence of circles and polygons. A circle is a polygon of one corner that is grown by its radius.
 */
#include "kernel.h"

/* Negative inside the polygon. */
static double distance_from_polygon(const double (*corner)[2], int corners, const double place[2]) {
    double least = INFINITY;
    bool is_inside = false;
    for (int i = 0, before = corners - 1; i < corners; before = i++) {
        const double ex = corner[before][0] - corner[i][0], ey = corner[before][1] - corner[i][1];
        const double px = place[0] - corner[i][0], py = place[1] - corner[i][1];
        const double along = (px * ex + py * ey) / GREATER(ex * ex + ey * ey, 1e-12);
        const double share = LESSER(GREATER(along, 0), 1);
        const double dx = px - share * ex, dy = py - share * ey;
        least = LESSER(least, dx * dx + dy * dy);
        if ((corner[i][1] > place[1]) != (corner[before][1] > place[1]) && px < ex * py / ey)
            is_inside = !is_inside;
    }
    return is_inside ? -sqrt(least) : sqrt(least);
}

double depth_in_zones(Zones zones, const double place[2]) {
    double least = INFINITY;
    for (const double *zone = zones.begin; zone < zones.end; zone += 3 + 2 * (int)zone[2]) {
        const double side = zone[0], growth = zone[1];
        const double depth = side * (growth - distance_from_polygon((const double (*)[2])(zone + 3),
                                                                    zone[2], place));
        least = LESSER(least, depth);
    }
    return least;
}
