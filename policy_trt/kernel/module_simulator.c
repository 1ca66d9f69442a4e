/* The simulator's Python functions. */

#include "arguments.h"

CONVERTER(to_stereo, FIELD(Stereo, min_range), FIELD(Stereo, max_range),
          FIELD(Stereo, noise_per_m2), FIELD(Stereo, disparity_at_1_m))

static PyObject *py_draw(PyObject *module, PyObject *arguments) {
    enum { TREES, WALLS, BOXES, CAPSULES, DEPTH, ARRAYS };
    PyObject *array[ARRAYS], *result = NULL;
    Py_buffer buffer[ARRAYS] = {0};
    Canvas canvas;
    Pose pose;
    bool is_sound = PyArg_ParseTuple(arguments, "O&O&(OOOO)ddO", to_canvas, &canvas, to_pose, &pose,
                                     &array[TREES], &array[WALLS], &array[BOXES], &array[CAPSULES],
                                     &canvas.range, &canvas.thinnest, &array[DEPTH]) &&
                    borrow(array[DEPTH], &buffer[DEPTH], PLAIN | PyBUF_WRITABLE, "f",
                           (Py_ssize_t)canvas.height * canvas.width);
    for (int i = 0; i < DEPTH; i++)
        is_sound = is_sound && borrow(array[i], buffer + i, PLAIN, "d", -1);
    if (is_sound) {
        const Scenery scenery = {buffer[TREES].len / sizeof *scenery.tree,
                                 buffer[WALLS].len / sizeof *scenery.wall, buffer[TREES].buf,
                                 buffer[WALLS].buf};
        canvas.depth = buffer[DEPTH].buf;
        result =
            draw_scenery(&canvas, &pose, &scenery) ? Py_NewRef(array[DEPTH]) : PyErr_NoMemory();
        for (size_t i = 0; i < buffer[BOXES].len / sizeof(Box); i++)
            draw_box(&canvas, &pose, (const Box *)buffer[BOXES].buf + i);
        for (size_t i = 0; i < buffer[CAPSULES].len / sizeof(Capsule); i++)
            draw_capsule(&canvas, &pose, (const Capsule *)buffer[CAPSULES].buf + i);
    }
    release(buffer, ARRAYS);
    return result;
}

CONVERTER(to_hills, FIELD(Hills, corner), FIELD(Hills, spacing), FIELD(Hills, steepest))

static PyObject *py_draw_hills(PyObject *module, PyObject *arguments) {
    enum { HEIGHTS, DEPTH, ARRAYS };
    PyObject *given, *out, *result = NULL;
    Py_buffer buffer[ARRAYS] = {0};
    Canvas canvas;
    Pose pose;
    Hills hills;
    if (!PyArg_ParseTuple(arguments, "O&O&OO", to_canvas, &canvas, to_pose, &pose, &given, &out) ||
        !to_hills(given, &hills))
        return NULL;
    OWNED heights = ATTRIBUTE(given, "heights");
    if (heights && borrow(heights, buffer + HEIGHTS, PLAIN, "d", -1) &&
        borrow(out, buffer + DEPTH, PLAIN | PyBUF_WRITABLE, "f",
               (Py_ssize_t)canvas.height * canvas.width)) {
        const Py_ssize_t *shape = buffer[HEIGHTS].shape;
        if (buffer[HEIGHTS].ndim == 2 && shape[0] > 1 && shape[1] > 1) {
            hills.size[0] = shape[0], hills.size[1] = shape[1], hills.height = buffer[HEIGHTS].buf;
            canvas.depth = buffer[DEPTH].buf;
            draw_hills(&canvas, &pose, &hills);
        }
        result = Py_NewRef(Py_None);
    }
    release(buffer, ARRAYS);
    return result;
}

static PyObject *py_measure(PyObject *module, PyObject *arguments) {
    enum { DEPTH, NOISE, PIXELS, ARRAYS };
    PyObject *array[ARRAYS], *result = NULL;
    Py_buffer buffer[ARRAYS] = {0};
    Stereo stereo;
    if (!PyArg_ParseTuple(arguments, "O&OOO", to_stereo, &stereo, &array[DEPTH], &array[NOISE],
                          &array[PIXELS]) ||
        !borrow(array[DEPTH], &buffer[DEPTH], PLAIN, "f", -1))
        return NULL;
    const Py_ssize_t count = buffer[DEPTH].len / sizeof(float);
    const int width = buffer[DEPTH].ndim == 2 ? buffer[DEPTH].shape[1] : count;
    if (borrow(array[NOISE], &buffer[NOISE], PLAIN, "f", count) &&
        borrow(array[PIXELS], &buffer[PIXELS], PLAIN | PyBUF_WRITABLE, "H", count)) {
        for (Py_ssize_t first = 0; first < count; first += width)
            measure_row(&stereo, (float *)buffer[DEPTH].buf + first,
                        (float *)buffer[NOISE].buf + first, width,
                        (uint16_t *)buffer[PIXELS].buf + first);
        result = Py_NewRef(array[PIXELS]);
    }
    release(buffer, ARRAYS);
    return result;
}

PyMethodDef simulator_functions[] = {
    {"draw", py_draw, METH_VARARGS, NULL},
    {"draw_hills", py_draw_hills, METH_VARARGS, NULL},
    {"measure", py_measure, METH_VARARGS, NULL},
    {0},
};
