/* One depth image, read twice: every pixel for the guard, and a sample for the network.
 * A depth here is in metres up to the policy's range, with infinity for no reading. */

#include <string.h>

#include "kernel.h"

/* Guessed depths past this are shown to the network as open space, not as a wall to avoid. */
static const float OPEN_BEYOND_M = 6;

enum { CACHE_LINE = 64, ROWS_AHEAD = 4 };

static inline uint16_t least_millimetres_possible(const DepthRules *rules) {
    return ceilf(1000 * rules->least_reading);
}

static inline float from_millimetres(uint16_t pixel, uint16_t least, float range) {
    return pixel >= least ? LESSER(pixel * 0.001f, range) : INFINITY;
}

static inline float from_metres(float pixel, DepthRules rules) {
    const float unread = pixel == -INFINITY ? rules.too_near : INFINITY;
    return pixel >= rules.least_reading ? LESSER(pixel, rules.policy_range) : unread;
}

/* For the network, which would steer away from its own propellers. */
void ignore_the_vehicle(DepthRules *rules) {
    rules->least_reading =
        GREATER(rules->min_range / 2, rules->body_centre[0] + rules->body_radius);
    rules->too_near = INFINITY;
}

static inline const char *address(const Image *image, int row, int column) {
    return image->pixels + row * image->row_stride + column * image->column_stride;
}

float depth_at(const Frame *frame, int row, int column) {
    const Image *image = &frame->image;
    const DepthRules *rules = &frame->rules;
    const size_t index = (size_t)row * image->width + column;
    if (image->mask && image->mask[index]) return INFINITY;
    if (image->source) row = image->source[index][0], column = image->source[index][1];
    const char *pixel = address(image, row, column);
    if (image->in_metres) return from_metres(*(const float *)pixel, *rules);
    return from_millimetres(*(const uint16_t *)pixel, least_millimetres_possible(rules),
                            rules->policy_range);
}

/* A row with adjacent pixels and the masked ones zeroed: in place if it already is so. */
#define DEFINE_PLAIN_ROW(name, Pixel)                                                              \
    static inline const Pixel *name(const Image *image, int row, Pixel *restrict copy) {           \
        const Pixel *pixels = (const Pixel *)(image->pixels + row * image->row_stride);            \
        const ptrdiff_t step = image->column_stride / (ptrdiff_t)sizeof(Pixel);                    \
        const int width = image->width;                                                            \
        if (step == 1 && !image->mask && !image->source) return pixels;                            \
        if (image->source) {                                                                       \
            const uint16_t (*source)[2] = image->source + (size_t)row * width;                     \
            for (int x = 0; x < width; x++)                                                        \
                copy[x] = *(const Pixel *)address(image, source[x][0], source[x][1]);              \
        } else if (step == -1) /* an upside-down camera, spelt out so that it vectorises */        \
            for (int x = 0; x < width; x++) copy[x] = pixels[-x];                                  \
        else                                                                                       \
            for (int x = 0; x < width; x++) copy[x] = pixels[x * step];                            \
        if (image->mask) {                                                                         \
            const uint8_t *mask = image->mask + (size_t)row * width;                               \
            for (int x = 0; x < width; x++) copy[x] = mask[x] ? 0 : copy[x];                       \
        }                                                                                          \
        return copy;                                                                               \
    }
DEFINE_PLAIN_ROW(row_of_millimetres, uint16_t)
DEFINE_PLAIN_ROW(row_of_metres, float)

/* Asks for a row before it is needed: the hardware cannot foresee rows that lie far apart. Unless
 * it is inlined, GCC drops the call as having no effect. */
__attribute__((always_inline)) static inline void fetch_row(const Image *image, int row) {
    const char *first = image->pixels + row * image->row_stride;
    const ptrdiff_t span = (image->width - 1) * image->column_stride;
    const char *low = first + LESSER(span, 0), *high = first + GREATER(span, 0);
    const bool stored_by_rows = high - low < image->width * (ptrdiff_t)sizeof(float);
    for (; stored_by_rows && low <= high; low += CACHE_LINE) __builtin_prefetch(low, 0, 2);
}

/* The rows that are read, in order. */
typedef struct {
    const Image *image;
    int count, next, fetched;
    uint16_t row[MAX_SIDE];
} Rows;

/* The next row above `bottom`, or -1. */
static inline int next_row(Rows *rows, int bottom) {
    if (rows->next == rows->count || rows->row[rows->next] >= bottom) return -1;
    while (rows->fetched < LESSER(rows->next + ROWS_AHEAD, rows->count))
        fetch_row(rows->image, rows->row[rows->fetched++]);
    return rows->row[rows->next++];
}

/* Returns, at the left of each cell, the least of its values. Spans that double vectorise whatever
 * the cell's width. Both arrays are overwritten, and are padded by a cell. */
#define DEFINE_LEAST_IN_CELLS(name, Value)                                                         \
    static inline const Value *name(Value *values, Value *spare, int width, int cell) {            \
        memcpy(spare + width, values + width, cell * sizeof(Value));                               \
        for (int span = 1, step; span < cell; span += step) {                                      \
            step = LESSER(span, cell - span);                                                      \
            Value *from = values, *next = values + step;                                           \
            for (int x = 0; x < width; x++) spare[x] = LESSER(from[x], next[x]);                   \
            values = spare;                                                                        \
            spare = from;                                                                          \
        }                                                                                          \
        return values;                                                                             \
    }
DEFINE_LEAST_IN_CELLS(least_millimetres, uint16_t)
DEFINE_LEAST_IN_CELLS(least_metres, float)

static inline void nearest_of_metres(Rows *rows, int bottom, const DepthRules *rules,
                                     const Grid *grid, float *nearest) {
    const int width = rows->image->width, cell = LESSER(grid->cell, width);
    const DepthRules own_rules = *rules;
    float copy[2 * MAX_SIDE], least[2 * MAX_SIDE];
    for (int x = 0; x < width + cell; x++) least[x] = INFINITY;
    for (int row; (row = next_row(rows, bottom)) >= 0;) {
        const float *pixels = row_of_metres(rows->image, row, copy);
        for (int x = 0; x < width; x++)
            least[x] = LESSER(from_metres(pixels[x], own_rules), least[x]);
    }
    const float *cells = least_metres(least, copy, width, cell);
    for (int column = 0; column < grid->columns; column++) nearest[column] = cells[column * cell];
}

static inline void nearest_of_millimetres(Rows *rows, int bottom, const DepthRules *rules,
                                          const Grid *grid, float *nearest) {
    const int width = rows->image->width, cell = LESSER(grid->cell, width);
    /* Less this, a pixel with no reading wraps round to be the farthest. */
    const uint16_t possible = least_millimetres_possible(rules);
    uint16_t copy[2 * MAX_SIDE], least[2 * MAX_SIDE];
    memset(least, 0xff, (width + cell) * sizeof *least);
    for (int row; (row = next_row(rows, bottom)) >= 0;) {
        const uint16_t *pixels = row_of_millimetres(rows->image, row, copy);
        for (int x = 0; x < width; x++)
            least[x] = LESSER((uint16_t)(pixels[x] - possible), least[x]);
    }
    const uint16_t *cells = least_millimetres(least, copy, width, cell);
    for (int column = 0; column < grid->columns; column++)
        nearest[column] =
            from_millimetres(cells[column * cell] + possible, possible, rules->policy_range);
}

/* Each cell's nearest depth, so that no reading, however thin, is lost. */
VECTORISED void nearest_in_cells(const Image *image, const DepthRules *rules, const Grid *grid,
                                 const bool *rows_read, float *nearest) {
    Rows rows;
    rows.image = image;
    rows.count = rows.next = rows.fetched = 0;
    for (int row = 0; row < image->height; row++)
        if (!rows_read || rows_read[row]) rows.row[rows.count++] = row;
    for (int band = 0; band < grid->rows; band++, nearest += grid->columns)
        if (image->in_metres)
            nearest_of_metres(&rows, (band + 1) * grid->cell, rules, grid, nearest);
        else
            nearest_of_millimetres(&rows, (band + 1) * grid->cell, rules, grid, nearest);
}

/* Whether a sample of the pixels shows another unit than their type stands for. No depth camera
 * measures only beyond 150 m, or only within 50 mm. */
bool has_wrong_unit(const Image *image) {
    enum { SAMPLES = 8 };
    int readings = 0, plausible = 0;
    for (int row = 0; row < image->height; row += GREATER(image->height / SAMPLES, 1))
        for (int column = 0; column < image->width; column += GREATER(image->width / SAMPLES, 1)) {
            const char *at = address(image, row, column);
            const float value = image->in_metres ? *(const float *)at : *(const uint16_t *)at;
            if (!(value > 0 && value < INFINITY)) continue;
            readings++;
            plausible += image->in_metres ? value <= 150 : value >= 50;
            if (plausible > image->in_metres) return false;
        }
    return readings >= SAMPLES;
}

/* False if memory ran out. */
bool new_thumbnail(const Frame *frame, Thumbnail *small) {
    const int cell = frame->grid.cell, per_cell = LESSER(cell, 4);
    const int height = (frame->image.height * per_cell - 1) / cell + 1;
    const int width = (frame->image.width * per_cell - 1) / cell + 1;
    *small = (Thumbnail){per_cell, height, width, malloc(sizeof(float) * height * width)};
    return small->depth;
}

VECTORISED void fill_thumbnail(const Frame *frame, Thumbnail *small) {
    const Image *image = &frame->image;
    const DepthRules rules = frame->rules;
    const int cell = frame->grid.cell, possible = least_millimetres_possible(&rules);
    const int per_cell = small->per_cell, height = small->height, width = small->width;
    int columns[MAX_SIDE];
    for (int x = 0; x < width; x++)
        columns[x] = LESSER((2 * x + 1) * cell / (2 * per_cell), image->width - 1);
    for (int y = 0; y < height; y++) {
        const int row = LESSER((2 * y + 1) * cell / (2 * per_cell), image->height - 1);
        float *restrict depth = small->depth + y * width;
        if (image->in_metres) {
            float copy[MAX_SIDE];
            const float *pixels = row_of_metres(image, row, copy);
            for (int x = 0; x < width; x++) depth[x] = pixels[columns[x]];
            for (int x = 0; x < width; x++) depth[x] = from_metres(depth[x], rules);
        } else {
            uint16_t copy[MAX_SIDE], picked[MAX_SIDE];
            const uint16_t *pixels = row_of_millimetres(image, row, copy);
            for (int x = 0; x < width; x++) picked[x] = pixels[columns[x]];
            for (int x = 0; x < width; x++)
                depth[x] = from_millimetres(picked[x], possible, rules.policy_range);
        }
    }
}

/* The network only proposes. Showing it unknown space as open keeps it near what it was trained
 * on, and the guard still refuses to go there. */
static inline float shown_for_hole(const Belief *belief, int cell, float range) {
    const float depth = belief->depth[cell];
    return depth == 0 || (belief->evidence[cell] == PRESUMED && depth > OPEN_BEYOND_M) ? range
                                                                                       : depth;
}

/* Fills the network's input, which is `farthest` at the end of its range. Returns how many of its
 * pixels have a reading. */
VECTORISED int resample(const Frame *frame, const Belief *belief, const Sampling *sampling,
                        float farthest, float *restrict network_input) {
    const Image *image = &frame->image;
    const DepthRules *rules = &frame->rules;
    const Grid *grid = &frame->grid;
    const int width = sampling->width;
    const int32_t *columns = sampling->columns;
    const DepthRules own_rules = *rules;
    const float range = rules->policy_range, scale = farthest / range;
    const int possible = least_millimetres_possible(rules);
    int cell_columns[MAX_SIDE], filled_band = -1, readings = 0;
    float fill[MAX_SIDE];
    for (int x = 0; x < width; x++) cell_columns[x] = columns[x] / grid->cell;

    for (int y = 0; y < sampling->height; y++) {
        const int row = sampling->rows[y], band = row / grid->cell;
        if (band != filled_band) {
            float shown[MAX_SIDE];
            for (int column = 0; column < grid->columns; column++)
                shown[column] = shown_for_hole(belief, band * grid->columns + column, range);
#pragma GCC unroll 8
            for (int x = 0; x < width; x++) fill[x] = shown[cell_columns[x]];
            filled_band = band;
        }

        float *restrict depth = network_input + (size_t)y * width;
        if (image->in_metres) {
            float copy[MAX_SIDE];
            const float *pixels = row_of_metres(image, row, copy);
#pragma GCC unroll 8
            for (int x = 0; x < width; x++) depth[x] = pixels[columns[x]];
            for (int x = 0; x < width; x++) {
                const float metres = from_metres(depth[x], own_rules);
                readings += metres < INFINITY;
                depth[x] = (metres < INFINITY ? metres : fill[x]) * scale;
            }
        } else {
            uint16_t copy[MAX_SIDE];
            int32_t picked[MAX_SIDE];
            const uint16_t *pixels = row_of_millimetres(image, row, copy);
#pragma GCC unroll 8
            for (int x = 0; x < width; x++) picked[x] = pixels[columns[x]];
            for (int x = 0; x < width; x++) {
                const float metres = LESSER(picked[x] * 0.001f, range), hole = fill[x];
                readings += picked[x] >= possible;
                depth[x] = (picked[x] >= possible ? metres : hole) * scale;
            }
        }
    }
    return readings;
}
