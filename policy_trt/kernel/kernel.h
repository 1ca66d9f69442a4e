/* The loops over pixels and path samples. Only the module files and arguments.h know Python.
 * Units are SI. Every test of a limit is written so that NaN fails it. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

/* Every 64-bit Arm has NEON. On x86 the loader picks the widest version that runs. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORISED
#endif

/* Unlike fmin and fmax, these vectorise. */
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))

/* The least time that braking takes to reach full strength, and to fade out. */
#define BRAKE_RAMP_S 0.25
/* However slow the vehicle, this much of a path must be clear. */
#define MIN_LOOKAHEAD_M 1.5
/* Beyond the stop, clearance over this distance decides between paths. */
#define HORIZON_M 5.0
/* The body must keep this far inside known space, for the errors of the map and of the pose. */
#define ALLOWANCE_M 0.03
/* So much of a view's border, in radians, shows nothing free: the camera's pose is never exact. */
#define BORDER_RAD 0.025
/* Movers are foreseen for this long. */
#define FORESEEN_S 3.0

static inline double dot(const double a[3], const double b[3]) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static inline void cross(const double a[3], const double b[3], double product[3]) {
    for (int i = 0; i < 3; i++)
        product[i] = a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3];
}

static inline double distance(const double a[3], const double b[3]) {
    const double offset[3] = {a[0] - b[0], a[1] - b[1], a[2] - b[2]};
    return sqrt(dot(offset, offset));
}

typedef struct {
    double position[3], rotation[3][3];
} Pose;

/* path.c */

typedef struct {
    double position[3], velocity[3], acceleration[3];
} State;

enum { MAX_PIECES = 12 };

/* A quintic in its own time, which is 0 when the path's time is `begins`. */
typedef struct {
    double coefficients[3][6], begins, duration;
} Piece;

/* A path together with its brake, as Python's Trajectory is. */
typedef struct {
    double duration, brake_after, brake_time;
    double brake_ramp; /* a brake that lasts less than two of these has shorter ones */
    int pieces;
    Piece piece[MAX_PIECES];
} Path;

/* A stretch of the time since a path was started. It is empty unless `from` is before `to`. */
typedef struct {
    double from, to;
} Span;

void join(const State *start, const State *end, Piece *piece);
Piece *add_piece(Path *path, double duration);
Span time_on_piece(const Path *path, int index, Span within);
void offset_ahead(const Path *path, double far_enough, double offset[3]);

/* These are inline, so that a caller pays only for the parts that it reads, and can vectorise.
 * Loops over many samples therefore go piece by piece. */
static inline State piece_state(const Piece *piece, double path_time) {
    const double t = path_time - piece->begins;
    State state;
    for (int axis = 0; axis < 3; axis++) {
        const double *c = piece->coefficients[axis];
        state.position[axis] = c[0] + t * (c[1] + t * (c[2] + t * (c[3] + t * (c[4] + t * c[5]))));
        state.velocity[axis] =
            c[1] + t * (2 * c[2] + t * (3 * c[3] + t * (4 * c[4] + t * 5 * c[5])));
        state.acceleration[axis] = 2 * c[2] + t * (6 * c[3] + t * (12 * c[4] + t * 20 * c[5]));
    }
    return state;
}

static inline const Piece *piece_at(const Path *path, double path_time) {
    int index = path->pieces - 1;
    while (index > 0 && path_time < path->piece[index].begins) index--;
    return path->piece + index;
}

static inline State unbraked_state(const Path *path, double path_time) {
    return piece_state(piece_at(path, path_time), path_time);
}

static inline double ramp_of(const Path *path) {
    return LESSER(path->brake_ramp, path->brake_time / 2);
}

/* A path's own time, how fast that passes, and the slope of that rate. */
typedef struct {
    double time, rate, slope;
} Progress;

/* While braking, the rate of path time falls from 1 to 0. Its slope is a trapezoid, which is a
 * sum of ramps. */
static inline Progress progress_at(const Path *path, double elapsed) {
    const double since = LESSER(elapsed - path->brake_after, path->brake_time);
    const double corners[3] = {0, ramp_of(path), path->brake_time - ramp_of(path)};
    double lines = 0, squares = 0, cubes = 0;
    for (int i = 0; i < 3; i++) {
        const double past = GREATER(since - corners[i], 0), line = i ? -past : past;
        lines += line;
        squares += line * past;
        cubes += line * past * past;
    }
    const double steepness = 1 / (corners[1] * corners[2]);
    const double time =
        LESSER(elapsed, path->brake_after + path->brake_time) - steepness * cubes * (1.0 / 6);
    return (Progress){LESSER(time, path->duration), 1 - steepness * squares / 2,
                      -steepness * lines};
}

static inline State braked_state(const Piece *piece, Progress progress) {
    const double rate = progress.rate, slope = progress.slope;
    State state = piece_state(piece, progress.time);
    for (int axis = 0; axis < 3; axis++) {
        state.acceleration[axis] *= rate * rate;
        state.acceleration[axis] += state.velocity[axis] * slope;
        state.velocity[axis] *= rate;
    }
    return state;
}

static inline State flown_state(const Path *path, double elapsed) {
    const Progress progress = progress_at(path, elapsed);
    return braked_state(piece_at(path, progress.time), progress);
}

/* limits.c */

/* The circles and polygons of a fence, as `pack_zones` in navigation/limits.py lays them out. */
typedef struct {
    const double *begin, *end;
} Zones;

/* How far a place is inside all the zones allow, on the level. Negative outside. */
double depth_in_zones(Zones zones, const double place[2]);

typedef struct {
    double speed, cruise, acceleration, speeding_up, jerk, reaction_time, lowest[3], highest[3];
    double slope[2]; /* of the height band, which is given where a path starts */
    Zones zones;
} Limits;

/* A path as a policy proposed it from `start`. Its knots are the states in which its pieces end,
 * with each position as an offset from the start. */
typedef struct {
    int pieces;
    const State *start, *knots;
    const double *durations;
} Candidate;

double brake_ramp(const Limits *limits);
double time_to_brake(const Limits *limits, double speed);
bool fit(const Limits *limits, const State *start, const Candidate *candidate, Path *path);
bool arrive(const Limits *limits, const State *start, const double goal[3], double kept_duration,
            Path *path);
bool brake_sooner(const Limits *limits, double elapsed, Path *path);

/* depth.c, inpaint.c and specks.c */

enum { MAX_SIDE = 4096 };

typedef struct {
    const char *pixels;
    ptrdiff_t row_stride, column_stride;
    int height, width;
    bool in_metres;      /* float32 metres, or else uint16 millimetres */
    const uint8_t *mask; /* 1 where a pixel shows the vehicle; NULL for none */
    /* The row and column of `pixels` that each pixel is read from; NULL without distortion. */
    const uint16_t (*source)[2];
} Image;

typedef struct {
    float min_range, trusted_range, policy_range;
    int small_hole_cells, trust_enclosed_holes;
    double body_centre[3], body_radius; /* in the camera's frame */
    float least_reading;                /* a nearer one counts as none */
    float too_near;                     /* what a pixel of minus infinity is read as */
} DepthRules;

/* The image in square cells, and the pinhole camera whose pixels they are. The last row and column
 * may be partial, so the image's own size is given too, in cells. */
typedef struct {
    int rows, columns, cell;
    double fx, fy, cx, cy, width, height;
    const uint8_t *masked;
} Grid;

/* What the depth believed for a cell rests on. */
typedef enum {
    MEASURED,
    PRESUMED, /* a hole that is most likely open sky or a blank wall */
    UNKNOWN,  /* the cell says nothing either way */
} Evidence;

enum { MAX_SPECKS = 256 };

/* A reading too small to be believed on the word of one frame. */
typedef struct {
    int cell;
    float depth;
} Speck;

typedef struct {
    float *depth;    /* of each cell's surface; 0 if unknown */
    float *empty_to; /* as far as that, or less */
    uint8_t *evidence;
    int specks;
    Speck speck[MAX_SPECKS];
    /* Room to work in, a cell each. */
    float *nearest;
    int *queue;
    bool *marked;
} Belief;

typedef struct {
    Image image;
    DepthRules rules;
    Grid grid;
} Frame;

/* Stereo's noise grows with the square of the depth. Readings this near are of one surface. */
static inline double depth_tolerance(double depth) { return 0.1 + 0.006 * depth * depth; }

/* The image's row and column behind each pixel of the network's input. */
typedef struct {
    int height, width;
    const int32_t *rows, *columns;
} Sampling;

/* A few of each cell's pixels, kept for what is worked out after the image is gone. */
typedef struct {
    int per_cell, height, width; /* the first is along one side */
    float *depth;
} Thumbnail;

/* The pixels of one cell. */
typedef struct {
    int top, bottom, left, right;
} Patch;

static inline Patch patch_of(const Frame *frame, int cell) {
    const int size = frame->grid.cell;
    const int top = cell / frame->grid.columns * size, left = cell % frame->grid.columns * size;
    return (Patch){top, LESSER(top + size, frame->image.height), left,
                   LESSER(left + size, frame->image.width)};
}

void ignore_the_vehicle(DepthRules *rules);
bool has_wrong_unit(const Image *image);
bool new_thumbnail(const Frame *frame, Thumbnail *thumbnail);
void fill_thumbnail(const Frame *frame, Thumbnail *thumbnail);
float depth_at(const Frame *frame, int row, int column);
void nearest_in_cells(const Image *image, const DepthRules *rules, const Grid *grid,
                      const bool *rows_read, float *nearest);
int resample(const Frame *frame, const Belief *belief, const Sampling *sampling, float farthest,
             float *network_input);
void set_specks_aside(const Frame *frame, Belief *belief);
bool new_belief(const Grid *grid, Belief *belief);
void believe_for_the_network(const Frame *frame, const bool *rows_read, Belief *belief);

/* obstacles.c */

enum { BLOCK_POINTS = 16 };

typedef struct {
    float xyz[3][BLOCK_POINTS];
} Block;

/* Points, in blocks of neighbours. They are measured from `origin`, so that far from the frame's
 * own no digits are lost. */
typedef struct {
    double origin[3];
    float radius; /* how far from its point an obstacle may be */
    int points;
    Block *block;
    float *low[3], *high[3]; /* the box round each block */
} Obstacles;

static inline void add_obstacle(Obstacles *obstacles, const float point[3]) {
    Block *block = obstacles->block + obstacles->points / BLOCK_POINTS;
    for (int axis = 0; axis < 3; axis++)
        block->xyz[axis][obstacles->points % BLOCK_POINTS] = point[axis];
    obstacles->points++;
}

bool reserve_obstacles(Obstacles *obstacles, const double origin[3], int most_points);
void end_block(Obstacles *obstacles);
void fit_boxes(Obstacles *obstacles);
double clearance(const Obstacles *const sets[2], const double (*points)[3], int count,
                 double enough, double too_near, double culprit[3]);

/* view.c and holes.c */

/* What one frame says of the space in front of it. */
typedef struct View {
    struct View *next_spare; /* A view that is done with is kept, to be filled again. */
    DepthRules rules;
    Thumbnail thumbnail;
    Pose camera;
    Pose taken_from; /* as `camera`, which is in the map's frame, but in the world's */
    Grid grid;
    float min_range, trusted_range;
    double border;                 /* in cells */
    double turn_rate, velocity[3]; /* of the camera */
    Belief belief;
    Obstacles obstacles;
} View;

/* What a view shows, in a few figures. Headroom in navigation/headroom.py explains each. */
typedef struct {
    double open_share, walled_share, sky_share, greatest_drop, farthest, height;
} Outlook;

/* Where a point appears, in cells from the image's corner. */
typedef struct {
    double column, row, depth;
} Projection;

static inline void place(const Pose *pose, const double point[3], double placed[3]) {
    const double given[3] = {point[0], point[1], point[2]};
    for (int axis = 0; axis < 3; axis++)
        placed[axis] = pose->position[axis] + dot(pose->rotation[axis], given);
}

static inline Projection project_from(const Pose *camera, const Grid *grid, const double point[3]) {
    double own[3] = {0};
    for (int axis = 0; axis < 3; axis++)
        for (int i = 0; i < 3; i++)
            own[i] += camera->rotation[axis][i] * (point[axis] - camera->position[axis]);
    const double scale = 1 / own[0];
    return (Projection){grid->cx + 0.5 - grid->fx * own[1] * scale,
                        grid->cy + 0.5 - grid->fy * own[2] * scale, own[0]};
}

static inline Projection project(const View *view, const double point[3]) {
    return project_from(&view->camera, &view->grid, point);
}

/* Whether it lies at least `inset` cells inside the image. */
static inline bool is_in_image(const Grid *grid, Projection at, double inset) {
    return at.depth > 0 && at.column >= inset && at.column < grid->width - inset &&
           at.row >= inset && at.row < grid->height - inset;
}

/* The cells within `reach` of a projection, as far as the image has them. */
static inline Patch cells_round(const Grid *grid, Projection at, double reach) {
    return (Patch){GREATER(at.row - reach, 0), LESSER(at.row + reach + 1, grid->rows),
                   GREATER(at.column - reach, 0), LESSER(at.column + reach + 1, grid->columns)};
}

/* The depth of the kept pixel that is nearest to a place, which is given in cells. */
static inline float reading_at(const View *view, double row, double column) {
    const Thumbnail *small = &view->thumbnail;
    const int y = LESSER(GREATER(row * small->per_cell, 0), small->height - 1);
    const int x = LESSER(GREATER(column * small->per_cell, 0), small->width - 1);
    return small->depth[y * small->width + x];
}

static inline float empty_to(const View *view, int cell) { return view->belief.empty_to[cell]; }

/* Nearer than the least range a thing gives no reading, so no view shows that space. */
static inline bool shows_empty(const View *view, const double point[3]) {
    const Projection at = project(view, point);
    return at.depth > view->min_range + ALLOWANCE_M && is_in_image(&view->grid, at, view->border) &&
           at.depth < empty_to(view, (int)at.row * view->grid.columns + (int)at.column);
}

/* Through a cell's middle, in the frame of `camera`'s parent, and as long as a depth of 1. */
static inline void ray_of_cell(const Pose *camera, const Grid *grid, double row, double column,
                               double ray[3]) {
    const double own[3] = {1, (grid->cx - column) / grid->fx, (grid->cy - row) / grid->fy};
    for (int axis = 0; axis < 3; axis++) ray[axis] = dot(camera->rotation[axis], own);
}

View *new_view(const Frame *frame);
void free_view(View *view);
void begin_view(View *view, const Frame *frame, const Pose *camera, const Pose *map_from_world);
void find_obstacles(View *view);
void read_view(View *view, const Frame *frame, const Pose *camera, const Pose *map_from_world,
               bool is_in_open_air);
void note_motion(View *view, const View *previous, double elapsed);
void place_of_cell(const View *view, int cell, float depth, double point[3]);
void place_of_surface(const View *view, int cell, double point[3]);
Outlook outlook_of(const View *view);
double share_gone_missing(const View *earlier, const View *view);
void presume_holes(View *view, bool is_in_open_air);

/* movers.c */

static const double MOVER_RADIUS_M = 0.35;

/* An upright cylinder. `left` is the place where it was first noticed. */
typedef struct {
    double position[3], velocity[3], half_height, left[3];
} Mover;

typedef struct {
    int count;
    const Mover *mover;
} Movers;

/* As Sighting in navigation/moving_obstacles.py. */
typedef struct {
    double position[3], half_height, cells, noise, is_a_patch, is_cut_off;
} Newcomer;

int find_newcomers(const View *view, double widest, const View *const *earlier, int count,
                   Newcomer *found);
bool was_empty(const View *earlier, const View *view, const double point[3]);
bool is_part_of_a_mover(const Movers *movers, const double point[3]);
bool was_left_by_a_mover(const Movers *movers, const double point[3]);
double gap_to_movers(const Movers *movers, const double point[3], double ahead, double stops_after);

/* map.c and fusion.c */

enum { BRICK_SIDE = 8, BRICK_COLUMNS = BRICK_SIDE * BRICK_SIDE, LAYERS = 64 };
static const double VOXEL_M = 0.1, BRICK_M = 0.8;
/* Farther readings are noisy, and are measured again before they matter. */
static const double SURFACE_RANGE_M = 4;

/* One bit for each voxel of a column, from the lowest up. */
typedef uint64_t Layers;

typedef struct Map Map;
typedef enum { UNSEEN, FREE, OCCUPIED } Occupancy;
/* Whether a point is in known free space, and if so, whether by a voxel or more. */
typedef enum { NOT_AT_ALL, BARELY, WELL } Known;

Map *new_map(void);
void free_map(Map *map);
bool remember(Map *map, const View *const *views, int count, int source, const View *previous,
              const Movers *movers, const double stop[3]);
void forget_source(Map *map, int source);
void vouch(Map *map, const double centre[3], double radius, const View *except);
Known known_free(const Map *map, const double point[3], double margin);
Occupancy occupancy(const Map *map, const double point[3]);
const Obstacles *remembered_obstacles(const Map *map);
int measured_obstacles(const Map *map);

/* terrain.c */

typedef struct {
    double height, slope[2];
    bool is_near; /* Otherwise it is carried on from farther than 2.5 m. */
} Ground;

bool ground_at(Map *map, const double place[3], Ground *ground);
int readings_round(const View *view, const double place[2], double radius, double (*points)[3]);

/* search_grid.c and route.c */

typedef struct SearchGrid SearchGrid;
enum { MAX_CORNERS = 64 };

/* What a route is sought for, in the map's frame. Only the fence and height band are the world's.
 */
typedef struct {
    double start[3], facing[2], goal[3], tolerance, radius;
    double farthest; /* from the goal */
    double most_age; /* in frames, of what the map holds */
    double lowest[3], highest[3];
    Zones zones;
    Pose world_from_map;
    int refusals;
    const double (*refusal)[3];
} RouteRequest;

/* What a search came up against, besides obstacles. */
typedef enum { FENCE = 1, DETOUR = 2, CROWDED_GOAL = 4 } Bounds;

typedef struct {
    int corners; /* 0 if there is no way */
    double corner[MAX_CORNERS][3];
    Bounds met;
} Route;

SearchGrid *new_search_grid(void);
void free_search_grid(SearchGrid *grid);
void copy_map(SearchGrid *grid, const Map *map);
void find_route(SearchGrid *grid, const RouteRequest *request, Route *route);

/* guard.c */

/* How the vehicle follows its setpoints. Response in navigation/guard.py explains each. */
typedef struct {
    double offset[3], steady_offset[3], felt_velocity[3], drift[3], gusts[3], lag, response_time;
} Response;

/* What a vehicle has to spare where its paths begin. The paths judged must share their start. */
typedef struct {
    double clearance;
    bool has_its_allowance;
} Foothold;

typedef struct {
    double radius, preferred_clearance, body_radius;
    Response response;
    Movers movers;
    Pose map_from_world;
    const View *view; /* in the map's frame */
    const Map *map;
    bool has_footholds;
    Foothold foothold[3]; /* one for each lane */
} Guard;

/* As Verdict in navigation/guard.py. */
typedef enum { UNTRIED, CLEAR, OVER_A_LIMIT, TOO_SHORT, TOO_NEAR, NOT_SEEN, CROSSED } Verdict;

/* `place` is where a refused path fails, in the map's frame. */
typedef struct {
    Verdict verdict;
    double room, place[3];
} Ruling;

Ruling judge(Guard *guard, const Path *path, double lookahead, double to_beat);
double miss_distance(const Guard *guard, const Path *path, double elapsed, bool braked,
                     double stops_after, double where[3]);

/* pose.c */

/* As StateEstimate in flight/monitors/odometry.py. */
typedef struct {
    double time, position[3], xyzw[4], velocity[3];
} Estimate;

void position_at(const Estimate *estimate, double time, double position[3]);
void set_rotation(const double xyzw[4], Pose *pose);
Pose composed(const Pose *parent, const Pose *child);
Pose camera_at(const Estimate *before, const Estimate *after, double time, const Pose *mounting);

/* selection.c */

int best_clear(const Limits *limits, Guard *guard, const Candidate *ranked, int count,
               const State *start, Path *best, Ruling *rulings);

/* render.c and scenery.c, for the simulator alone */

/* A depth image in which a surface without texture is negative. */
typedef struct {
    int height, width;
    double fx, fy, cx, cy, range;
    double
        thinnest; /* the least angle that a capsule must fill to be seen; 0 for an exact camera */
    float *depth;
} Canvas;

typedef struct {
    double centre[3], half[3], axes[3][3], blank;
} Box;

typedef struct {
    double ends[2][3], radius;
} Capsule;

/* What is endlessly tall: trees as x, y and radius, and walls as their two ends. */
typedef struct {
    int trees, walls;
    const double (*tree)[3], (*wall)[4];
} Scenery;

typedef struct {
    float min_range, max_range, noise_per_m2, disparity_at_1_m;
} Stereo;

bool draw_scenery(const Canvas *canvas, const Pose *camera, const Scenery *scenery);
void measure_row(const Stereo *stereo, const float *depth, const float *noise, int width,
                 uint16_t *pixels);
/* Hills, as their heights at the corners of a square grid that is [x][y]. */
typedef struct {
    double corner[2], spacing, steepest;
    int size[2];
    const double *height;
} Hills;

void draw_hills(const Canvas *canvas, const Pose *camera, const Hills *hills);
void draw_box(const Canvas *canvas, const Pose *camera, const Box *box);
void draw_capsule(const Canvas *canvas, const Pose *camera, const Capsule *capsule);
