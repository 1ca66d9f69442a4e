/* One depth image, read twice: every pixel for the guard, and a sample for the network.
 * A depth here is in metres up to the policy's range, with infinity for no reading. */

#include <string.h>

#include "kernel.h"

/* Guessed depths past this are shown to the network as open space, not as a wall to avoid. */
static const float OPEN_BEYOND_M = 6;

static inline float from_millimetres(uint16_t pixel, float range) {
    return pixel ? LESSER(pixel * 0.001f, range) : INFINITY;
}

static inline float from_metres(float pixel, float min_range, float range) {
    const float depth = pixel == -INFINITY ? min_range : pixel;
    return depth > 0 ? LESSER(depth, range) : INFINITY;
}

/* A row with adjacent pixels and the masked ones zeroed: in place if it already is so. */
#define DEFINE_PLAIN_ROW(name, Pixel)                                                              \
    static inline const Pixel *name(const Image *image, int row, Pixel *restrict copy) {           \
        const Pixel *pixels = (const Pixel *)(image->pixels + row * image->row_stride);            \
        const ptrdiff_t step = image->column_stride / (ptrdiff_t)sizeof(Pixel);                    \
        const int width = image->width;                                                            \
        if (step == 1 && !image->mask) return pixels;                                              \
        if (step == -1) /* an upside-down camera, spelt out so that it vectorises */               \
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

/* The nearest depth in each column of the rows from `top` up to `bottom`. */
static inline void nearest_in_band(const Image *image, const DepthRules *rules,
                                   const bool *rows_read, int top, int bottom,
                                   float *restrict nearest) {
    const int width = image->width;
    const float min_range = rules->min_range, range = rules->policy_range;
    if (image->in_metres) {
        float copy[MAX_SIDE];
        for (int x = 0; x < width; x++) nearest[x] = INFINITY;
        for (int row = top; row < bottom; row++) {
            if (rows_read && !rows_read[row]) continue;
            const float *pixels = row_of_metres(image, row, copy);
            for (int x = 0; x < width; x++)
                nearest[x] = LESSER(from_metres(pixels[x], min_range, range), nearest[x]);
        }
        return;
    }
    /* Less one, a pixel with no reading wraps round to be the farthest. */
    uint16_t copy[MAX_SIDE], least[MAX_SIDE];
    memset(least, 0xff, width * sizeof *least);
    for (int row = top; row < bottom; row++) {
        if (rows_read && !rows_read[row]) continue;
        const uint16_t *pixels = row_of_millimetres(image, row, copy);
        for (int x = 0; x < width; x++) least[x] = LESSER((uint16_t)(pixels[x] - 1), least[x]);
    }
    for (int x = 0; x < width; x++) nearest[x] = from_millimetres(least[x] + 1, range);
}

/* Each cell's nearest depth, so that no reading, however thin, is lost. */
VECTORISED void nearest_in_cells(const Image *image, const DepthRules *rules, const Grid *grid,
                                 const bool *rows_read, float *nearest) {
    const int cell = grid->cell;
    for (int row = 0; row < grid->rows; row++) {
        /* Positive floats sort as their bits do, and the least of integers vectorises. */
        union {
            float depth[MAX_SIDE];
            int32_t bits[MAX_SIDE];
        } band;
        nearest_in_band(image, rules, rows_read, row * cell,
                        LESSER((row + 1) * cell, image->height), band.depth);
        for (int column = 0; column < grid->columns; column++) {
            const int left = column * cell, right = LESSER(left + cell, image->width);
            int32_t least = INT32_MAX;
            for (int x = left; x < right; x++) least = LESSER(band.bits[x], least);
            memcpy(nearest++, &least, sizeof least);
        }
    }
}

/* The network only proposes. Showing it unknown space as open keeps it near what it was trained
 * on, and the guard still refuses to go there. */
static inline float shown_for_hole(Belief belief, int cell, float range) {
    const float depth = belief.depth[cell];
    return depth == 0 || (belief.evidence[cell] == GUESSED && depth > OPEN_BEYOND_M) ? range
                                                                                     : depth;
}

/* Fills the network's input, and returns how many of its pixels have a reading. */
VECTORISED int resample(const Image *image, const DepthRules *rules, const Grid *grid,
                        Belief belief, const Sampling *sampling, float *restrict network_input) {
    const int width = sampling->width;
    const int32_t *columns = sampling->columns;
    const float min_range = rules->min_range, range = rules->policy_range, scale = 1 / range;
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
            for (int x = 0; x < width; x++) depth[x] = from_metres(depth[x], min_range, range);
        } else {
            uint16_t copy[MAX_SIDE], picked[MAX_SIDE];
            const uint16_t *pixels = row_of_millimetres(image, row, copy);
#pragma GCC unroll 8
            for (int x = 0; x < width; x++) picked[x] = pixels[columns[x]];
            for (int x = 0; x < width; x++) depth[x] = from_millimetres(picked[x], range);
        }
        for (int x = 0; x < width; x++) {
            const bool has_reading = depth[x] < INFINITY;
            readings += has_reading;
            depth[x] = (has_reading ? depth[x] : fill[x]) * scale;
        }
    }
    return readings;
}
