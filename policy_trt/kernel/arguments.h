/* Python's objects as the kernel's structs, for module.c. Arrays come through the buffer protocol,
 * so one build suits every NumPy. Each one's type and size are checked. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "kernel.h"

static const char VIEW[] = "policy_trt.View", MAP[] = "policy_trt.Map",
                  SEARCH_GRID[] = "policy_trt.SearchGrid";
enum { PLAIN = PyBUF_C_CONTIGUOUS };

/* Borrows `count` items of a struct-module `format`, or any number of them if it is negative. */
static bool borrow(PyObject *array, Py_buffer *buffer, int flags, const char *format,
                   Py_ssize_t count) {
    if (PyObject_GetBuffer(array, buffer, flags | PyBUF_FORMAT)) return false;
    if (!strcmp(buffer->format, format) && (count < 0 || buffer->len == count * buffer->itemsize))
        return true;
    PyErr_Format(PyExc_ValueError, "the kernel needs %zd items of type '%s', not %zd of type '%s'",
                 count, format, buffer->len / buffer->itemsize, buffer->format);
    PyBuffer_Release(buffer);
    return false;
}

static void release(Py_buffer *buffers, int count) {
    for (int i = 0; i < count; i++) PyBuffer_Release(buffers + i);
}

static bool copy_in(PyObject *array, void *values, Py_ssize_t count) {
    Py_buffer buffer;
    if (!borrow(array, &buffer, PyBUF_STRIDES, "d", count)) return false;
    const bool copied = !PyBuffer_ToContiguous(values, &buffer, buffer.len, 'C');
    PyBuffer_Release(&buffer);
    return copied;
}

static bool copy_out(PyObject *array, const void *values, Py_ssize_t count) {
    Py_buffer buffer;
    if (!borrow(array, &buffer, PLAIN | PyBUF_WRITABLE, "d", count)) return false;
    memcpy(buffer.buf, values, buffer.len);
    PyBuffer_Release(&buffer);
    return true;
}

/* A member of a struct, which is read from the Python attribute of the same name. */
typedef struct {
    const char *name;
    enum { DOUBLES, DOUBLE, FLOAT, INT } type;
    size_t offset, size;
    PyObject *key;
} Field;

#define MEMBER(Struct, name) ((Struct *)0)->name
#define FIELD(Struct, name)                                                                        \
    {#name,                                                                                        \
     _Generic(MEMBER(Struct, name), double: DOUBLE, float: FLOAT, int: INT, default: DOUBLES),     \
     offsetof(Struct, name), sizeof MEMBER(Struct, name)}

/* `key` keeps the interned name, with which a lookup takes no longer than indexing a tuple. */
static PyObject *attribute(PyObject *object, const char *name, PyObject **key) {
    if (!*key && !(*key = PyUnicode_InternFromString(name))) return NULL;
    return PyObject_GetAttr(object, *key);
}

#define ATTRIBUTE(object, name)                                                                    \
    ({                                                                                             \
        static PyObject *key;                                                                      \
        attribute(object, name, &key);                                                             \
    })

static void let_go(PyObject **object) { Py_XDECREF(*object); }
/* A reference that is released when it goes out of scope. */
#define OWNED __attribute__((cleanup(let_go))) PyObject *

/* `fields` ends with one that has no name. */
static bool read_fields(PyObject *object, Field *fields, void *result) {
    for (Field *field = fields; field->name; field++) {
        OWNED value = attribute(object, field->name, &field->key);
        void *member = (char *)result + field->offset;
        if (!value) return false;
        if (field->type == DOUBLES) copy_in(value, member, field->size / sizeof(double));
        if (field->type == DOUBLE) *(double *)member = PyFloat_AsDouble(value);
        if (field->type == FLOAT) *(float *)member = PyFloat_AsDouble(value);
        if (field->type == INT) *(int *)member = PyLong_AsLong(value);
        if (PyErr_Occurred()) return false;
    }
    return true;
}

/* Converters, for "O&". */

#define CONVERTER(name, ...)                                                                       \
    static int name(PyObject *object, void *result) {                                              \
        static Field fields[] = {__VA_ARGS__, {0}};                                                \
        return read_fields(object, fields, result);                                                \
    }

CONVERTER(to_pose, FIELD(Pose, position), FIELD(Pose, rotation))
CONVERTER(to_brake, FIELD(Path, brake_after), FIELD(Path, brake_time), FIELD(Path, brake_ramp))
CONVERTER(to_limits, FIELD(Limits, speed), FIELD(Limits, cruise), FIELD(Limits, acceleration),
          FIELD(Limits, jerk), FIELD(Limits, brake_ramp), FIELD(Limits, reaction_time),
          FIELD(Limits, lowest), FIELD(Limits, highest))
CONVERTER(to_margins, FIELD(Guard, radius), FIELD(Guard, preferred_clearance),
          FIELD(Guard, body_radius))
CONVERTER(to_response, FIELD(Response, offset), FIELD(Response, steady_offset),
          FIELD(Response, felt_velocity), FIELD(Response, drift), FIELD(Response, gusts),
          FIELD(Response, lag), FIELD(Response, response_time))
CONVERTER(to_request, FIELD(RouteRequest, start), FIELD(RouteRequest, facing),
          FIELD(RouteRequest, goal), FIELD(RouteRequest, tolerance), FIELD(RouteRequest, radius),
          FIELD(RouteRequest, farthest), FIELD(RouteRequest, most_age), FIELD(RouteRequest, lowest),
          FIELD(RouteRequest, highest))
CONVERTER(to_rules, FIELD(DepthRules, min_range), FIELD(DepthRules, trusted_range),
          FIELD(DepthRules, policy_range), FIELD(DepthRules, small_hole_cells),
          FIELD(DepthRules, trust_enclosed_holes), FIELD(DepthRules, body_centre),
          FIELD(DepthRules, body_radius))
CONVERTER(to_grid, FIELD(Grid, cell), FIELD(Grid, fx), FIELD(Grid, fy), FIELD(Grid, cx),
          FIELD(Grid, cy))
CONVERTER(to_size, FIELD(Image, height), FIELD(Image, width))
CONVERTER(to_canvas, FIELD(Canvas, height), FIELD(Canvas, width), FIELD(Canvas, fx),
          FIELD(Canvas, fy), FIELD(Canvas, cx), FIELD(Canvas, cy))
CONVERTER(to_stereo, FIELD(Stereo, min_range), FIELD(Stereo, max_range),
          FIELD(Stereo, noise_per_m2), FIELD(Stereo, disparity_at_1_m))
CONVERTER(to_scales, FIELD(Scales, reach), FIELD(Scales, full_goal), FIELD(Scales, speed),
          FIELD(Scales, acceleration))
CONVERTER(to_trained_range, FIELD(TrainedRange, speed), FIELD(TrainedRange, acceleration),
          FIELD(TrainedRange, reach), FIELD(TrainedRange, half_width),
          FIELD(TrainedRange, half_height))

static int to_vector(PyObject *array, void *vector) { return copy_in(array, vector, 3); }

static int to_matrix(PyObject *array, void *matrix) { return copy_in(array, matrix, 9); }

static bool is_piece_count(Py_ssize_t pieces) {
    if (pieces >= 1 && pieces <= MAX_PIECES) return true;
    PyErr_Format(PyExc_ValueError, "the kernel needs a path of 1 to %d pieces", MAX_PIECES);
    return false;
}

/* From a Trajectory. */
static int to_path(PyObject *trajectory, void *result) {
    Path *path = result;
    OWNED pieces = ATTRIBUTE(trajectory, "path");
    OWNED durations = pieces ? ATTRIBUTE(pieces, "durations") : NULL;
    OWNED array = durations ? ATTRIBUTE(pieces, "coefficients") : NULL;
    double coefficients[MAX_PIECES][3][6];
    if (!array || !is_piece_count(PyTuple_Size(durations)) ||
        !copy_in(array, coefficients, 18 * PyTuple_GET_SIZE(durations)))
        return false;
    path->pieces = 0;
    for (int i = 0; i < PyTuple_GET_SIZE(durations); i++) {
        Piece *piece = add_piece(path, PyFloat_AsDouble(PyTuple_GET_ITEM(durations, i)));
        memcpy(piece->coefficients, coefficients[i], sizeof *coefficients);
    }
    return !PyErr_Occurred() && to_brake(trajectory, path);
}

/* Writes the coefficients to `out`, and returns the durations. */
static PyObject *from_path(const Path *path, PyObject *out) {
    double coefficients[MAX_PIECES][3][6];
    OWNED durations = PyTuple_New(path->pieces);
    for (int i = 0; durations && i < path->pieces; i++) {
        memcpy(coefficients[i], path->piece[i].coefficients, sizeof *coefficients);
        PyTuple_SET_ITEM(durations, i, PyFloat_FromDouble(path->piece[i].duration));
    }
    if (PyErr_Occurred() || !copy_out(out, coefficients, 18 * path->pieces)) return NULL;
    return Py_NewRef(durations);
}

static int to_report(PyObject *tuple, void *result) {
    double *at = ((Report *)result)->position, *q = ((Report *)result)->xyzw;
    return PyArg_Parse(tuple, "(ddddddd)", at, at + 1, at + 2, q, q + 1, q + 2, q + 3);
}

static int to_view(PyObject *capsule, void *result) {
    return (*(View **)result = PyCapsule_GetPointer(capsule, VIEW)) != NULL;
}

static int to_view_or_null(PyObject *capsule, void *result) {
    *(View **)result = NULL;
    return capsule == Py_None || to_view(capsule, result);
}

static int to_map(PyObject *capsule, void *result) {
    return (*(Map **)result = PyCapsule_GetPointer(capsule, MAP)) != NULL;
}

static int to_search_grid(PyObject *capsule, void *result) {
    return (*(SearchGrid **)result = PyCapsule_GetPointer(capsule, SEARCH_GRID)) != NULL;
}

/* From bytes, which the caller's own reference keeps in place. */
static int to_movers(PyObject *bytes, void *result) {
    const char *rows = PyBytes_AsString(bytes);
    if (rows) *(Movers *)result = (Movers){PyBytes_GET_SIZE(bytes) / sizeof(Mover), (Mover *)rows};
    return rows != NULL;
}

static int to_guard(PyObject *object, void *result) {
    Guard *guard = result;
    guard->has_footholds = false;
    OWNED around = ATTRIBUTE(object, "surroundings");
    OWNED view = around ? ATTRIBUTE(around, "view") : NULL;
    OWNED map = view ? ATTRIBUTE(around, "map") : NULL;
    OWNED pose = map ? ATTRIBUTE(around, "map_from_world") : NULL;
    OWNED movers = pose ? ATTRIBUTE(object, "movers") : NULL;
    OWNED response = movers ? ATTRIBUTE(object, "response") : NULL;
    return response && to_response(response, &guard->response) &&
           to_movers(movers, &guard->movers) && to_view(view, &guard->view) &&
           to_map(map, &guard->map) && to_pose(pose, &guard->map_from_world) &&
           to_margins(object, guard);
}

enum { PIXELS, MASK, MASKED_CELLS, FRAME_BUFFERS };

/* `buffer` starts zeroed, and must be released whatever the outcome. */
static bool borrow_frame(PyObject *pixels, PyObject *tables, Frame *frame,
                         Py_buffer buffer[FRAME_BUFFERS]) {
    Grid *grid = &frame->grid;
    OWNED mask = ATTRIBUTE(tables, "mask");
    OWNED masked_cells = mask ? ATTRIBUTE(tables, "masked_cells") : NULL;
    if (!masked_cells || !to_size(tables, &frame->image) || !to_rules(tables, &frame->rules) ||
        !to_grid(tables, grid) || PyObject_GetBuffer(pixels, &buffer[PIXELS], PyBUF_RECORDS_RO))
        return false;
    const int height = frame->image.height, width = frame->image.width;
    /* NumPy puts a byte order in front of the format of an unaligned or foreign array. */
    const Py_buffer *image = &buffer[PIXELS];
    const bool in_metres = !strcmp(image->format, "f");
    if (!(in_metres || !strcmp(image->format, "H")) || image->ndim != 2 ||
        image->shape[0] != height || image->shape[1] != width ||
        GREATER(height, width) > MAX_SIDE || grid->cell < 1) {
        PyErr_Format(PyExc_ValueError,
                     "the kernel needs an aligned %dx%d image of uint16 or float32", width, height);
        return false;
    }
    grid->rows = (height - 1) / grid->cell + 1;
    grid->columns = (width - 1) / grid->cell + 1;
    grid->height = (double)height / grid->cell;
    grid->width = (double)width / grid->cell;
    if ((mask != Py_None && !borrow(mask, &buffer[MASK], PLAIN, "?", height * width)) ||
        !borrow(masked_cells, &buffer[MASKED_CELLS], PLAIN, "?", grid->rows * grid->columns))
        return false;
    grid->masked = buffer[MASKED_CELLS].buf;
    frame->image = (Image){image->buf, image->strides[0], image->strides[1], height,
                           width,      in_metres,         buffer[MASK].buf};
    return true;
}
