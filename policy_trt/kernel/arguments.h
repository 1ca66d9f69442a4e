/* Python's objects as the kernel's structs, for module.c. Arrays come through the buffer protocol,
 * so one build suits every NumPy. Each one's type and size are checked. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "kernel.h"

static const char VIEW[] = "policy_trt.View";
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

/* Converters, for "O&". */

static int to_vector(PyObject *array, void *vector) { return copy_in(array, vector, 3); }

static int to_matrix(PyObject *array, void *matrix) { return copy_in(array, matrix, 9); }

static int to_path(PyObject *tuple, void *result) {
    Path *path = result;
    PyObject *coefficients;
    return PyArg_Parse(tuple, "(Odddd)", &coefficients, &path->duration, &path->brake_after,
                       &path->brake_time, &path->brake_ramp) &&
           copy_in(coefficients, path->coefficients, 18);
}

static int to_pose(PyObject *array, void *pose) { return copy_in(array, pose, 12); }

static int to_report(PyObject *tuple, void *result) {
    double *at = ((Report *)result)->position, *q = ((Report *)result)->xyzw;
    return PyArg_Parse(tuple, "(ddddddd)", at, at + 1, at + 2, q, q + 1, q + 2, q + 3);
}

static int to_limits(PyObject *array, void *limits) { return copy_in(array, limits, 11); }

static int to_views(PyObject *list, void *result) {
    Views *views = result;
    if (!PyList_Check(list) || PyList_GET_SIZE(list) > MAX_VIEWS) {
        PyErr_Format(PyExc_ValueError, "the kernel needs a list of at most %d views", MAX_VIEWS);
        return false;
    }
    views->count = PyList_GET_SIZE(list);
    for (int i = 0; i < views->count; i++)
        if (!(views->view[i] = PyCapsule_GetPointer(PyList_GET_ITEM(list, i), VIEW))) return false;
    return true;
}

static int to_guard(PyObject *tuple, void *result) {
    Guard *guard = result;
    guard->clearance_at_start = -1;
    return PyArg_Parse(tuple, "(ddddO&)", &guard->radius, &guard->preferred_clearance,
                       &guard->blind_radius, &guard->reaction_time, to_views, &guard->views);
}

enum { PIXELS, MASK, MASKED_CELLS, FRAME_BUFFERS };

typedef struct {
    Image image;
    DepthRules rules;
    Grid grid;
    Py_buffer buffer[FRAME_BUFFERS];
} Frame;

/* `frame` starts zeroed, and its buffers must be released whatever the outcome. */
static bool borrow_frame(PyObject *pixels, PyObject *reader, Frame *frame) {
    DepthRules *rules = &frame->rules;
    Grid *grid = &frame->grid;
    Py_buffer *buffer = frame->buffer;
    PyObject *mask, *masked_cells;
    int height, width;
    if (!PyArg_Parse(reader, "((ii)(fffip)(idddd)OO)", &height, &width, &rules->min_range,
                     &rules->trusted_range, &rules->policy_range, &rules->small_hole_cells,
                     &rules->trust_enclosed_holes, &grid->cell, &grid->fx, &grid->fy, &grid->cx,
                     &grid->cy, &mask, &masked_cells) ||
        PyObject_GetBuffer(pixels, &buffer[PIXELS], PyBUF_RECORDS_RO))
        return false;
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
    if ((mask != Py_None && !borrow(mask, &buffer[MASK], PLAIN, "?", height * width)) ||
        !borrow(masked_cells, &buffer[MASKED_CELLS], PLAIN, "?", grid->rows * grid->columns))
        return false;
    grid->masked = buffer[MASKED_CELLS].buf;
    frame->image = (Image){image->buf, image->strides[0], image->strides[1], height,
                           width,      in_metres,         buffer[MASK].buf};
    return true;
}
