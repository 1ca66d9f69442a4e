/* Where the camera was between two reports of the vehicle's pose. */

#include "kernel.h"

static Pose blended(const Report *before, const Report *after, double share) {
    Pose pose;
    for (int axis = 0; axis < 3; axis++)
        pose.position[axis] =
            before->position[axis] + share * (after->position[axis] - before->position[axis]);

    /* A quaternion and its negative are the same rotation; blend along the short way. */
    const double *from = before->xyzw, *to = after->xyzw;
    const double turned = copysign(share, dot(from, to) + from[3] * to[3]);
    double q[4];
    for (int i = 0; i < 4; i++) q[i] = (1 - share) * from[i] + turned * to[i];
    const double k = 2 / (dot(q, q) + q[3] * q[3]);
    for (int a = 0; a < 3; a++) {
        const int b = (a + 1) % 3, c = (a + 2) % 3;
        pose.rotation[a][a] = 1 - k * (q[b] * q[b] + q[c] * q[c]);
        pose.rotation[a][b] = k * (q[a] * q[b] - q[c] * q[3]);
        pose.rotation[b][a] = k * (q[a] * q[b] + q[c] * q[3]);
    }
    return pose;
}

/* `share` of the way from one report to the other. `mounting` is in the body's frame. */
Pose camera_between(const Report *before, const Report *after, double share, const Pose *mounting) {
    const Pose body = blended(before, after, share);
    const double (*own)[3] = mounting->rotation;
    Pose camera;
    for (int row = 0; row < 3; row++) {
        const double *turn = body.rotation[row];
        camera.position[row] = body.position[row] + dot(turn, mounting->position);
        for (int i = 0; i < 3; i++)
            camera.rotation[row][i] =
                turn[0] * own[0][i] + turn[1] * own[1][i] + turn[2] * own[2][i];
    }
    return camera;
}
