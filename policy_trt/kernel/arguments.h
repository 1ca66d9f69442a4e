/* Python's objects as the kernel's structs, for the module files. Arrays come through the buffer
 * protocol, so one build suits every NumPy. Each one's type and size are checked. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "kernel.h"

static const char READER[] = "policy_trt.Reader", PROPOSER[] = "policy_trt.Proposer",
                  VIEW[] = "policy_trt.View", MAP[] = "policy_trt.Map",
                  SEARCH_GRID[] = "policy_trt.SearchGrid";
enum { PLAIN = PyBUF_C_CONTIGUOUS };

/* Borrows `count` items of a struct-module `format`, or any number of them if it is negative. */
static inline bool borrow(PyObject *array, Py_buffer *buffer, int flags, const char *format,
                          Py_ssize_t count) {
    if (PyObject_GetBuffer(array, buffer, flags | PyBUF_FORMAT)) return false;
    if (!strcmp(buffer->format, format) && (count < 0 || buffer->len == count * buffer->itemsize))
        return true;
    PyErr_Format(PyExc_ValueError, "the kernel needs %zd items of type '%s', not %zd of type '%s'",
                 count, format, buffer->len / buffer->itemsize, buffer->format);
    PyBuffer_Release(buffer);
    return false;
}

static inline void release(Py_buffer *buffers, int count) {
    for (int i = 0; i < count; i++) PyBuffer_Release(buffers + i);
}

/* From an array, or from a tuple of numbers or of such tuples, which is quicker to make. */
static inline bool copy_in(PyObject *array, void *values, Py_ssize_t count) {
    const Py_ssize_t parts = PyTuple_Check(array) ? PyTuple_GET_SIZE(array) : 0;
    if (parts && count % parts == 0) {
        for (Py_ssize_t i = 0; i < parts; i++) {
            PyObject *part = PyTuple_GET_ITEM(array, i);
            double *first = (double *)values + i * (count / parts);
            if (count > parts ? !copy_in(part, first, count / parts)
                              : (*first = PyFloat_AsDouble(part)) == -1 && PyErr_Occurred())
                return false;
        }
        return true;
    }
    Py_buffer buffer;
    if (!borrow(array, &buffer, PyBUF_STRIDES, "d", count)) return false;
    const bool copied = !PyBuffer_ToContiguous(values, &buffer, buffer.len, 'C');
    PyBuffer_Release(&buffer);
    return copied;
}

static inline bool copy_out(PyObject *array, const void *values, Py_ssize_t count) {
    Py_buffer buffer;
    if (!borrow(array, &buffer, PLAIN | PyBUF_WRITABLE, "d", count)) return false;
    memcpy(buffer.buf, values, buffer.len);
    PyBuffer_Release(&buffer);
    return true;
}

/* A member of a struct, which is read from the Python attribute of the same name. */
typedef struct {
    const char *name;
    enum { DOUBLES, DOUBLE, FLOAT, INT, ZONES } type;
    size_t offset, size;
    PyObject *key;
} Field;

#define MEMBER(Struct, name) ((Struct *)0)->name
#define FIELD(Struct, name)                                                                        \
    {#name,                                                                                        \
     _Generic(MEMBER(Struct, name),                                                                \
         double: DOUBLE,                                                                           \
         float: FLOAT,                                                                             \
         int: INT,                                                                                 \
         Zones: ZONES,                                                                             \
         default: DOUBLES),                                                                        \
     offsetof(Struct, name), sizeof MEMBER(Struct, name)}

/* `key` keeps the interned name, with which a lookup takes no longer than indexing a tuple. */
static inline PyObject *attribute(PyObject *object, const char *name, PyObject **key) {
    if (!*key && !(*key = PyUnicode_InternFromString(name))) return NULL;
    return PyObject_GetAttr(object, *key);
}

#define ATTRIBUTE(object, name)                                                                    \
    ({                                                                                             \
        static PyObject *key;                                                                      \
        attribute(object, name, &key);                                                             \
    })

static inline void let_go(PyObject **object) { Py_XDECREF(*object); }
/* A reference that is released when it goes out of scope. */
#define OWNED __attribute__((cleanup(let_go))) PyObject *

/* From bytes, which never move, and which the caller's arguments keep alive. */
static inline int to_zones(PyObject *bytes, void *result) {
    char *begin;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(bytes, &begin, &size)) return false;
    *(Zones *)result = (Zones){(const double *)begin, (const double *)(begin + size)};
    return true;
}

/* `fields` ends with one that has no name. */
static inline bool read_fields(PyObject *object, Field *fields, void *result) {
    for (Field *field = fields; field->name; field++) {
        OWNED value = attribute(object, field->name, &field->key);
        void *member = (char *)result + field->offset;
        if (!value) return false;
        if (field->type == DOUBLES) copy_in(value, member, field->size / sizeof(double));
        if (field->type == DOUBLE) *(double *)member = PyFloat_AsDouble(value);
        if (field->type == FLOAT) *(float *)member = PyFloat_AsDouble(value);
        if (field->type == INT) *(int *)member = PyLong_AsLong(value);
        if (field->type == ZONES) to_zones(value, member);
        if (PyErr_Occurred()) return false;
    }
    return true;
}

/* Converters, for "O&". */

#define CONVERTER(name, ...)                                                                       \
    static inline int name(PyObject *object, void *result) {                                       \
        static Field fields[] = {__VA_ARGS__, {0}};                                                \
        return read_fields(object, fields, result);                                                \
    }

CONVERTER(to_pose, FIELD(Pose, position), FIELD(Pose, rotation))
CONVERTER(to_brake, FIELD(Path, brake_after), FIELD(Path, brake_time), FIELD(Path, brake_ramp))
CONVERTER(to_limits, FIELD(Limits, speed), FIELD(Limits, cruise), FIELD(Limits, acceleration),
          FIELD(Limits, speeding_up), FIELD(Limits, jerk), FIELD(Limits, reaction_time),
          FIELD(Limits, lowest), FIELD(Limits, highest), FIELD(Limits, slope), FIELD(Limits, zones))
CONVERTER(to_canvas, FIELD(Canvas, height), FIELD(Canvas, width), FIELD(Canvas, fx),
          FIELD(Canvas, fy), FIELD(Canvas, cx), FIELD(Canvas, cy))
CONVERTER(to_margins, FIELD(Guard, radius), FIELD(Guard, preferred_clearance),
          FIELD(Guard, body_radius))
CONVERTER(to_route_request, FIELD(RouteRequest, start), FIELD(RouteRequest, facing),
          FIELD(RouteRequest, goal), FIELD(RouteRequest, tolerance), FIELD(RouteRequest, radius),
          FIELD(RouteRequest, farthest), FIELD(RouteRequest, most_age), FIELD(RouteRequest, lowest),
          FIELD(RouteRequest, highest), FIELD(RouteRequest, zones))

static inline PyObject *from_vector(const double vector[3]) {
    PyObject *tuple = PyTuple_New(3);
    for (int axis = 0; tuple && axis < 3; axis++) {
        PyObject *value = PyFloat_FromDouble(vector[axis]);
        PyTuple_SET_ITEM(tuple, axis, value);
        if (!value) Py_CLEAR(tuple);
    }
    return tuple;
}

static inline int to_vector(PyObject *array, void *vector) { return copy_in(array, vector, 3); }

static inline int to_matrix(PyObject *array, void *matrix) { return copy_in(array, matrix, 9); }

static inline bool is_piece_count(Py_ssize_t pieces) {
    if (pieces >= 1 && pieces <= MAX_PIECES) return true;
    PyErr_Format(PyExc_ValueError, "the kernel needs a path of 1 to %d pieces", MAX_PIECES);
    return false;
}

/* From a Trajectory. */
static inline int to_path(PyObject *trajectory, void *result) {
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

/* Writes the coefficients to `out`, and returns the durations and the three times of the brake. */
static inline PyObject *from_path(const Path *path, PyObject *out) {
    double coefficients[MAX_PIECES][3][6];
    OWNED durations = PyTuple_New(path->pieces);
    for (int i = 0; durations && i < path->pieces; i++) {
        memcpy(coefficients[i], path->piece[i].coefficients, sizeof *coefficients);
        PyTuple_SET_ITEM(durations, i, PyFloat_FromDouble(path->piece[i].duration));
    }
    if (PyErr_Occurred() || !copy_out(out, coefficients, 18 * path->pieces)) return NULL;
    const double after = path->duration > path->brake_after ? path->brake_after : INFINITY;
    return Py_BuildValue("Oddd", durations, after, path->brake_time, path->brake_ramp);
}

/* From the first `count` items of a tuple, of which each has so many numbers as `sizes` says. */
static inline bool copy_items(PyObject *tuple, const int *sizes, int count, double *values) {
    for (int i = 0; i < count; values += sizes[i++]) {
        PyObject *item = PyTuple_GetItem(tuple, i);
        if (!item) return false;
        if (sizes[i] > 1 ? !copy_in(item, values, sizes[i])
                         : (*values = PyFloat_AsDouble(item)) == -1 && PyErr_Occurred())
            return false;
    }
    return true;
}

static inline int to_estimate(PyObject *tuple, void *result) {
    return copy_items(tuple, (int[]){1, 3, 4, 3}, 4, result);
}

/* The state of a Trajectory at a time of the flight. */
static inline bool state_at(PyObject *trajectory, double time, State *state) {
    OWNED begins = ATTRIBUTE(trajectory, "start_time");
    OWNED ends = begins ? ATTRIBUTE(trajectory, "rest_time") : NULL;
    Path path;
    if (!ends || !to_path(trajectory, &path)) return false;
    *state = flown_state(&path, time - PyFloat_AsDouble(begins));
    if (time >= PyFloat_AsDouble(ends))
        for (int axis = 0; axis < 3; axis++) state->velocity[axis] = state->acceleration[axis] = 0;
    return !PyErr_Occurred();
}

static inline int to_view(PyObject *capsule, void *result) {
    return (*(View **)result = PyCapsule_GetPointer(capsule, VIEW)) != NULL;
}

static inline int to_view_or_null(PyObject *capsule, void *result) {
    *(View **)result = NULL;
    return capsule == Py_None || to_view(capsule, result);
}

static inline int to_map(PyObject *capsule, void *result) {
    return (*(Map **)result = PyCapsule_GetPointer(capsule, MAP)) != NULL;
}

static inline int to_search_grid(PyObject *capsule, void *result) {
    return (*(SearchGrid **)result = PyCapsule_GetPointer(capsule, SEARCH_GRID)) != NULL;
}

/* From bytes, which the caller's own reference keeps in place. */
static inline int to_movers(PyObject *bytes, void *result) {
    const char *rows = PyBytes_AsString(bytes);
    if (rows) *(Movers *)result = (Movers){PyBytes_GET_SIZE(bytes) / sizeof(Mover), (Mover *)rows};
    return rows != NULL;
}

/* Its view is NULL for the guard that plan_frame is given. */
static inline bool read_guard(PyObject *object, Guard *guard) {
    guard->has_footholds = false;
    OWNED view = ATTRIBUTE(object, "view");
    OWNED map = view ? ATTRIBUTE(object, "voxels") : NULL;
    OWNED pose = map ? ATTRIBUTE(object, "map_from_world") : NULL;
    OWNED movers = pose ? ATTRIBUTE(object, "movers") : NULL;
    OWNED response = movers ? ATTRIBUTE(object, "response") : NULL;
    return response &&
           copy_items(response, (int[]){3, 3, 3, 3, 3, 1, 1}, 7, (double *)&guard->response) &&
           to_movers(movers, &guard->movers) && to_view_or_null(view, &guard->view) &&
           to_map(map, &guard->map) && to_pose(pose, &guard->map_from_world) &&
           to_margins(object, guard);
}

static inline int to_guard(PyObject *object, void *result) {
    if (!read_guard(object, result)) return false;
    if (!((Guard *)result)->view) PyErr_SetString(PyExc_ValueError, "the guard has no view yet");
    return ((Guard *)result)->view != NULL;
}

static inline PyObject *from_outlook(Outlook seen) {
    return Py_BuildValue("dddddd", seen.open_share, seen.walled_share, seen.sky_share,
                         seen.greatest_drop, seen.farthest, seen.height);
}

PyObject *spare_view(PyObject *reader, View **view);

extern PyMethodDef alignment_functions[], frame_functions[], policy_functions[], scan_functions[],
    simulator_functions[];
extern PyType_Spec estimator_type;
