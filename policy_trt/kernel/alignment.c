/* The camera's motion between two views, by point-to-plane ICP on their landmarks. */

#include <string.h>

#include "landmarks.h"

enum { ROUNDS = 10 };
/* The guess may be off by this much. The allowance for that halves with each round. */
static const double FIRST_SLACK_M = 0.25;
/* Each step is damped as if it were expected to be this long, and to turn this far. */
static const double STEP_M = 0.3, STEP_RAD = 0.1;

static const Pose UNMOVED = {{0}, {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};

static Landmark moved(const Pose *pose, const Landmark *landmark) {
    Landmark placed = *landmark;
    place(pose, landmark->point, placed.point);
    for (int axis = 0; axis < 3; axis++)
        placed.normal[axis] = dot(pose->rotation[axis], landmark->normal);
    return placed;
}

static double gap(const Landmark *from, const Landmark *to) {
    return dot(from->normal, to->point) - dot(from->normal, from->point);
}

static const Landmark *same_face(const Landmarks *first, const Landmark *sought, Projection at) {
    const Landmark *face = first->landmark + (int)at.row * first->tiles.columns + (int)at.column;
    return face->shape && dot(face->normal, sought->normal) > 0.9 ? face : NULL;
}

static const Landmark *same_edge(const Landmarks *first, const Landmark *sought) {
    const Landmark *nearest = NULL;
    const double range = sqrt(dot(sought->point, sought->point));
    double least = 1;
    for (int i = first->tiles.rows * first->tiles.columns; i < first->count; i++) {
        const Landmark *edge = first->landmark + i;
        if (edge->shape != sought->shape) continue;
        const double aside = gap(edge, sought) / (4 * FIRST_SLACK_M);
        const double above = (dot(first->up, sought->point) - dot(first->up, edge->point)) /
                             (2 * FIRST_SLACK_M + 0.1 * range);
        const double beyond = (range - sqrt(dot(edge->point, edge->point))) /
                              (2 * FIRST_SLACK_M + 2 * depth_tolerance(range));
        const double apart = aside * aside + above * above + beyond * beyond;
        if (apart < least) least = apart, nearest = edge;
    }
    return nearest;
}

/* How the gap along `normal` changes as the second camera is shifted and turned. */
static void slopes_of(const double normal[3], const double arm[3], double slopes[6]) {
    memcpy(slopes, normal, 3 * sizeof *slopes);
    cross(arm, normal, slopes + 3);
}

/* The noise in a plain's normals would seem to tell how far the camera slid along it. That noise
 * differs between the views, so it cancels wherever one's normal is multiplied by the other's. */
static void gather(const Landmarks *first, const Landmarks *second, double slack, Alignment *found,
                   double pull[6]) {
    *found = (Alignment){found->pose};
    int edges_in_row[second->tiles.rows + 1], edges_abreast = 0, steep_faces = 0;
    memset(edges_in_row, 0, sizeof edges_in_row);
    for (int i = 0; i < second->count; i++) {
        if (!second->landmark[i].shape) continue;
        const Landmark own = moved(&found->pose, second->landmark + i);
        const Projection at = project_from(&UNMOVED, &first->tiles, own.point);
        const bool is_an_edge = own.shape >= LEFT_EDGE, is_upright = own.shape != LEVEL_FACE;
        if (!is_in_image(&first->tiles, at, 0)) continue;
        const double aside = fabs(at.column / first->tiles.columns - 0.5);
        found->upright_in_view += is_upright && !(is_an_edge && aside > 0.5 - UNRELIABLE_SIDE);
        const Landmark *match = is_an_edge ? same_edge(first, &own) : same_face(first, &own, at);
        if (!match) continue;
        double arm[3], theirs[6], ours[6];
        for (int axis = 0; axis < 3; axis++)
            arm[axis] = own.point[axis] - found->pose.position[axis];
        /* An edge's depth is noisy, which shows as far as its two rays part. */
        const double ranging = is_an_edge * 0.003 * sqrt(dot(arm, arm)) * dot(match->normal, arm);
        const double error = gap(match, &own), variance = match->noise * match->noise +
                                                          own.noise * own.noise +
                                                          ranging * ranging + slack * slack;
        const double doubt = 1 + error * error / (4 * variance);
        const double weight = 1 / (variance * doubt * doubt);
        found->matches += doubt < 2, found->upright_matches += is_upright && doubt < 2;
        const int row = project_from(&UNMOVED, &second->tiles, second->landmark[i].point).row;
        edges_in_row[row] += is_an_edge && doubt < 2;
        edges_abreast = GREATER(edges_abreast, edges_in_row[row]);
        steep_faces += own.shape == STEEP_FACE && doubt < 2;
        found->things = edges_abreast / 2.0 + steep_faces / (double)first->tiles.rows;
        slopes_of(match->normal, arm, theirs);
        slopes_of(is_an_edge ? match->normal : own.normal, arm, ours);
        for (int a = 0; a < 6; a++) {
            pull[a] -= weight * error * ours[a];
            for (int b = 0; b < 6; b++) {
                found->information[a][b] += weight * theirs[a] * theirs[b];
                found->shared[a][b] += weight * (theirs[a] * ours[b] + ours[a] * theirs[b]) / 2;
            }
        }
    }
}

/* In place, for a positive definite matrix. */
static void solve(double matrix[6][6], double vector[6]) {
    for (int pivot = 0; pivot < 6; pivot++)
        for (int row = 0; row < 6; row++) {
            if (row == pivot) continue;
            const double factor = matrix[row][pivot] / matrix[pivot][pivot];
            for (int i = 0; i < 6; i++) matrix[row][i] -= factor * matrix[pivot][i];
            vector[row] -= factor * vector[pivot];
        }
    for (int row = 0; row < 6; row++) vector[row] /= matrix[row][row];
}

/* `alignment->pose` is the guess to start from. */
void align(const Landmarks *first, const Landmarks *second, Alignment *alignment) {
    for (int round = 0; round < ROUNDS; round++) {
        double step[6] = {0}, damped[6][6];
        gather(first, second, FIRST_SLACK_M / (1 << round), alignment, step);
        memcpy(damped, alignment->information, sizeof damped);
        for (int i = 0; i < 6; i++) damped[i][i] += pow(i < 3 ? STEP_M : STEP_RAD, -2);
        solve(damped, step);
        Pose turn = {{0}}, own = alignment->pose;
        set_rotation((double[]){step[3] / 2, step[4] / 2, step[5] / 2, 1}, &turn);
        alignment->pose = composed(&turn, &own);
        for (int axis = 0; axis < 3; axis++)
            alignment->pose.position[axis] = own.position[axis] + step[axis];
    }
}
