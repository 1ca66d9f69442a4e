/* What a view shows that can be found again from another place, and the motion between two such. */
#pragma once

#include "kernel.h"

/* The side of a tile, in the thumbnail's pixels. */
enum { TILE = 8 };

/* Stereo reads nothing at one side of its image, and that border would pass for an edge. */
#define UNRELIABLE_SIDE 0.12

typedef enum { NOTHING, LEVEL_FACE, STEEP_FACE, LEFT_EDGE, RIGHT_EDGE } Shape;

/* A point on a plane, in the camera's frame. The plane of an upright edge holds the ray to it. */
typedef struct {
    double point[3], normal[3], noise;
    Shape shape;
} Landmark;

/* A face for each tile, row by row, and then the edges. */
typedef struct {
    Grid tiles;
    double up[3];
    double ground[3];  /* the sum of the normals of the faces underfoot */
    double upright[3]; /* the sum of the edges, each from its foot to its top */
    int count;
    Landmark landmark[];
} Landmarks;

/* The second camera in the first one's frame. An information matrix is of a shift along that
 * frame's axes, and then a turn about them. `shared` has only what both views agree on. */
typedef struct {
    Pose pose;
    double information[6][6], shared[6][6];
    double matches, upright_matches, upright_in_view;
    double things; /* roughly how many separate upright things were found again */
} Alignment;

Landmark face_of_tile(const View *view, const double up[3], int top, int left, double farthest);
size_t size_of_landmarks(const View *view);
void find_landmarks(const View *view, Landmarks *found);
void align(const Landmarks *first, const Landmarks *second, Alignment *alignment);
