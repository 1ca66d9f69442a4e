/* The loops over pixels and path samples. Only module.c and arguments.h know about Python.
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

static inline double dot(const double a[3], const double b[3]) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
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

typedef struct {
    double speed, cruise, acceleration, jerk, brake_ramp, reaction_time, lowest[3], highest[3];
} Limits;

/* A path as a policy proposed it from `start`. Its knots are the states in which its pieces end,
 * with each position as an offset from the start. */
typedef struct {
    int pieces;
    const State *start, *knots;
    const double *durations;
} Candidate;

bool fit(const Limits *limits, const State *start, const Candidate *candidate, double brake_time,
         Path *path);
bool arrive(const Limits *limits, const State *start, const double goal[3], double kept_duration,
            double brake_time, Path *path);
bool brake_sooner(const Limits *limits, double elapsed, double quickest, Path *path);

/* depth.c, specks.c and holes.c */

enum { MAX_SIDE = 4096 };

typedef struct {
    const char *pixels;
    ptrdiff_t row_stride, column_stride;
    int height, width;
    bool in_metres;      /* float32 metres, or else uint16 millimetres */
    const uint8_t *mask; /* 1 where a pixel shows the vehicle; NULL for none */
} Image;

typedef struct {
    float min_range, trusted_range, policy_range;
    int small_hole_cells, trust_enclosed_holes;
} DepthRules;

/* The image in square cells, and the pinhole camera whose pixels they are. */
typedef struct {
    int rows, columns, cell;
    double fx, fy, cx, cy;
    const uint8_t *masked;
} Grid;

/* What the depth believed for a cell rests on. */
typedef enum {
    MEASURED,
    GUESSED, /* may be open sky or a blank wall */
    UNKNOWN,
    SUSPECT, /* may hide something too near to measure, and is otherwise as guessed */
} Evidence;

enum { MAX_SPECKS = 256 };

/* A reading too small to be believed on the word of one frame. */
typedef struct {
    int cell;
    float depth;
} Speck;

typedef struct {
    float *depth; /* to which each cell is taken to be empty; 0 if unknown */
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

/* The image's row and column behind each pixel of the network's input. */
typedef struct {
    int height, width;
    const int32_t *rows, *columns;
} Sampling;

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

float depth_at(const Frame *frame, int row, int column);
void nearest_in_cells(const Image *image, const DepthRules *rules, const Grid *grid,
                      const bool *rows_read, float *nearest);
int resample(const Image *image, const DepthRules *rules, const Grid *grid, const Belief *belief,
             const Sampling *sampling, float *network_input);
void set_specks_aside(const Frame *frame, Belief *belief);
bool new_belief(const Grid *grid, Belief *belief);
void believe_for_the_network(const Frame *frame, const bool *rows_read, Belief *belief);
void believe_for_the_guard(const Frame *frame, const double up[3], bool is_above_everything,
                           Belief *belief);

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

enum { MAX_EXCUSES = 4 };

/* The obstacles that a path starts too near to, each by its nearest point. */
typedef struct {
    double start[3], radius;
    int count;
    double place[MAX_EXCUSES][3], clearance[MAX_EXCUSES];
} Excuses;

static inline void add_obstacle(Obstacles *obstacles, const float point[3]) {
    Block *block = obstacles->block + obstacles->points / BLOCK_POINTS;
    for (int axis = 0; axis < 3; axis++)
        block->xyz[axis][obstacles->points % BLOCK_POINTS] = point[axis];
    obstacles->points++;
}

bool reserve_obstacles(Obstacles *obstacles, const double origin[3], int most_points);
void end_block(Obstacles *obstacles);
void fit_boxes(Obstacles *obstacles);
void find_excuses(const Obstacles *const sets[2], Excuses *excuses);
double clearance(const Obstacles *const sets[2], const Excuses *excuses, const double (*points)[3],
                 int count, double enough, double too_near, double culprit[3]);

/* view.c */

/* What one frame says of the space in front of it. */
typedef struct {
    Pose camera;
    Grid grid;
    float min_range, trusted_range;
    Belief belief;
    Obstacles obstacles;
} View;

/* Where a point appears, in cells from the image's corner. */
typedef struct {
    double column, row, depth;
} Projection;

static inline void place(const Pose *pose, const double point[3], double placed[3]) {
    const double given[3] = {point[0], point[1], point[2]};
    for (int axis = 0; axis < 3; axis++)
        placed[axis] = pose->position[axis] + dot(pose->rotation[axis], given);
}

View *new_view(const Frame *frame, const Pose *camera, bool is_above_everything);
void free_view(View *view);
void move_view(View *view, const Pose *shift);
void offset_of_cell(const View *view, int cell, float depth, float offset[3]);
void place_of_cell(const View *view, int cell, float depth, double point[3]);
Projection project(const View *view, const double point[3]);
float empty_to(const View *view, int cell);
bool shows_empty(const View *view, const double point[3]);
double open_share(const View *view);
bool is_among_blank_walls(const View *view);

/* movers.c, but for miss_distance below */

enum { MAX_NEWCOMERS = 16, MAX_MOVERS = 8, MAX_EARLIER_VIEWS = 8 };

typedef struct {
    double x, y, bottom, top;
} Newcomer;

/* It stands on the ground. `east` and `north` are its velocity. */
typedef struct {
    double x, y, east, north, top;
} Mover;

typedef struct {
    int count;
    Mover mover[MAX_MOVERS];
} Movers;

int find_newcomers(const View *view, const View *const *earlier, int count,
                   Newcomer found[MAX_NEWCOMERS]);
bool is_part_of_a_mover(const Movers *movers, const double point[3]);

/* map.c */

enum { BRICK_SIDE = 8, BRICK_COLUMNS = BRICK_SIDE * BRICK_SIDE, LAYERS = 64 };
static const double VOXEL_M = 0.1, BRICK_M = 0.8;

/* One bit for each voxel of a column, from the lowest up. */
typedef uint64_t Layers;

typedef struct Map Map;
typedef enum { UNSEEN, FREE, OCCUPIED } Occupancy;

Map *new_map(void);
void free_map(Map *map);
bool remember(Map *map, const View *view, const Movers *movers);
Occupancy occupancy(const Map *map, const double point[3]);
const Obstacles *remembered_obstacles(const Map *map);
bool read_stack(const Map *map, const int32_t lowest[3], double most_age,
                Layers solid[BRICK_COLUMNS], Layers seen_free[BRICK_COLUMNS]);
void dismiss_suspects(const Map *map, View *view);

/* chart.c and route.c */

typedef struct Chart Chart;
enum { MAX_CORNERS = 64 };

/* What a route is sought for, in the map's frame. Only the fence and height band are the world's.
 */
typedef struct {
    double start[3], facing[2], goal[3], tolerance, radius;
    double farthest; /* from the goal */
    double most_age; /* in frames, of what the map holds */
    double lowest[3], highest[3];
    Pose world_from_map;
    int refusals;
    const double (*refusal)[3];
} Errand;

/* What a search came up against, besides obstacles. */
typedef enum { FENCE = 1, DETOUR = 2, CROWDED_GOAL = 4 } Bounds;

typedef struct {
    int corners; /* 0 if there is no way */
    double corner[MAX_CORNERS][3];
    Bounds met;
} Route;

Chart *new_chart(void);
void free_chart(Chart *chart);
void find_route(Chart *chart, const Map *map, const Errand *errand, Route *route);

/* guard.c */

/* A line that the vehicle may take along a path. */
typedef struct {
    double offset[3], blind_radius;
    double clearance_at_start; /* the paths judged must share their start */
    Excuses excuses;
} Lane;

typedef struct {
    double radius, preferred_clearance, body_radius, blind_radius;
    double vehicle_offset[3], steady_offset[3]; /* from its setpoint */
    Movers movers;
    Pose map_from_world;
    const View *view; /* in the map's frame */
    const Map *map;
    int lanes; /* 0 until the first path is judged */
    Lane lane[2];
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
                     double where[3]);

/* pose.c */

typedef struct {
    double position[3], xyzw[4];
} Report;

Pose camera_between(const Report *before, const Report *after, double share, const Pose *mounting);

/* selection.c */

int best_clear(const Limits *limits, Guard *guard, const Candidate *ranked, int count,
               const State *start, double brake_time, Path *best, Ruling *rulings);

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
void draw_box(const Canvas *canvas, const Pose *camera, const Box *box);
void draw_capsule(const Canvas *canvas, const Pose *camera, const Capsule *capsule);

/* lattice.c, for YOPO alone */

typedef struct {
    double anchor[2], half_steering[2], camera_from_cell[3][3];
} Cell;

/* What the network's numbers are shares of. A goal nearer than `full_goal` reads as shorter. */
typedef struct {
    double reach, full_goal, speed, acceleration;
} Scales;

/* The angles are half the network's field of view. */
typedef struct {
    double speed, acceleration, reach, half_width, half_height;
} TrainedRange;

void familiar_situation(const TrainedRange *range, const State *start, const double goal[3],
                        double facing, double situation[3][3]);
void state_input(const Scales *scales, const double rotation[3][3], const Cell *cell, int cells,
                 const double situation[3][3], float *input);
State end_state(const Scales *scales, const double rotation[3][3], const Cell *cell,
                const float *outputs, int cells);
