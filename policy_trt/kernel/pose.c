/* Where the vehicle and its camera were, between two estimates or just beyond one. */

#include "kernel.h"

static const double MAX_EXTRAPOLATION_S = 0.1;

void position_at(const Estimate *estimate, double time, double position[3]) {
    const double ahead =
        fmax(fmin(time - estimate->time, MAX_EXTRAPOLATION_S), -MAX_EXTRAPOLATION_S);
    for (int axis = 0; axis < 3; axis++)
        position[axis] = estimate->position[axis] + ahead * estimate->velocity[axis];
}

/* From a quaternion of any length. */
void set_rotation(const double q[4], Pose *pose) {
    const double k = 2 / (dot(q, q) + q[3] * q[3]);
    for (int a = 0; a < 3; a++) {
        const int b = (a + 1) % 3, c = (a + 2) % 3;
        pose->rotation[a][a] = 1 - k * (q[b] * q[b] + q[c] * q[c]);
        pose->rotation[a][b] = k * (q[a] * q[b] - q[c] * q[3]);
        pose->rotation[b][a] = k * (q[a] * q[b] + q[c] * q[3]);
    }
}

static Pose blended(const Estimate *before, const Estimate *after, double share) {
    Pose pose;
    for (int axis = 0; axis < 3; axis++)
        pose.position[axis] =
            before->position[axis] + share * (after->position[axis] - before->position[axis]);

    /* A quaternion and its negative are the same rotation; blend along the short way. */
    const double *from = before->xyzw, *to = after->xyzw;
    const double turned = copysign(share, dot(from, to) + from[3] * to[3]);
    double q[4];
    for (int i = 0; i < 4; i++) q[i] = (1 - share) * from[i] + turned * to[i];
    set_rotation(q, &pose);
    return pose;
}

Pose composed(const Pose *parent, const Pose *child) {
    const double (*own)[3] = child->rotation;
    Pose pose;
    place(parent, child->position, pose.position);
    for (int row = 0; row < 3; row++) {
        const double *turn = parent->rotation[row];
        for (int i = 0; i < 3; i++)
            pose.rotation[row][i] = turn[0] * own[0][i] + turn[1] * own[1][i] + turn[2] * own[2][i];
    }
    return pose;
}

/* Given one estimate twice, it goes by that one's velocity. `mounting` is in the body's frame. */
Pose camera_at(const Estimate *before, const Estimate *after, double time, const Pose *mounting) {
    const double span = after->time - before->time;
    Pose body = blended(before, after, span > 0 ? (time - before->time) / span : 1);
    if (!(span > 0)) position_at(after, time, body.position);
    return composed(&body, mounting);
}
