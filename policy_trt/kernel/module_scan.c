/* The Python functions for lidar scans, and for what a policy is shown of the map. */

#include "arguments.h"
#include "frame.h"
#include "scan.h"

static PyObject *py_scan_views(PyObject *module, PyObject *arguments) {
    PyObject *capsule, *points, *shares, *result = NULL;
    Py_buffer buffer[2] = {0};
    Scan scan;
    Pose ahead, map_from_world;
    const Reader *reader;
    if (!PyArg_ParseTuple(arguments, "OOOO&O&O&O&", &capsule, &points, &shares, to_pose,
                          &scan.first, to_pose, &scan.last, to_pose, &ahead, to_pose,
                          &map_from_world) ||
        !(reader = PyCapsule_GetPointer(capsule, READER)) ||
        PyObject_GetBuffer(points, buffer, PyBUF_RECORDS_RO))
        return NULL;
    const Frame *frame = &reader->frame;
    const Image *image = &frame->image;
    /* NumPy puts "=" in front of the format of an unaligned array, as a Livox's points are. */
    const bool are_points = !strcmp(buffer->format + (buffer->format[0] == '='), "f") &&
                            buffer->ndim == 2 && buffer->shape[1] == 3 &&
                            (!buffer->shape[0] || buffer->strides[1] == sizeof(float));
    if (!are_points || frame->grid.cell != 2 || frame->grid.columns > MAX_FACE_COLUMNS ||
        image->height % 2 || image->width % 2)
        PyErr_SetString(PyExc_ValueError,
                        "the kernel needs rows of three floats, and a lidar's reader");
    else if (shares == Py_None || borrow(shares, buffer + 1, PLAIN, "f", buffer->shape[0]))
        result = PyTuple_New(FACES_OF_A_SCAN);
    View *views[FACES_OF_A_SCAN];
    for (int face = 0; result && face < FACES_OF_A_SCAN; face++) {
        PyObject *view = spare_view(capsule, views + face);
        PyTuple_SET_ITEM(result, face, view);
        if (!view) Py_CLEAR(result);
    }
    if (result) {
        int binned;
        scan.points = buffer->buf, scan.stride = buffer->strides[0], scan.count = buffer->shape[0];
        scan.shares = buffer[1].buf;
        Py_BEGIN_ALLOW_THREADS
        binned = read_scan(views, frame, &scan, &ahead, &map_from_world,
                           ahead.position[2] > reader->open_air_height);
        Py_END_ALLOW_THREADS
        result = Py_BuildValue("Ni", result, binned);
    }
    release(buffer, 2);
    return result;
}

static PyObject *py_draw_surroundings(PyObject *module, PyObject *arguments) {
    Canvas canvas;
    Pose camera;
    const View *views[FACES_OF_A_SCAN];
    Map *map;
    double ground;
    PyObject *out;
    Py_buffer depth;
    if (!PyArg_ParseTuple(arguments, "O&O&(O&O&O&O&)O&ddO", to_canvas, &canvas, to_pose, &camera,
                          to_view, views, to_view, views + 1, to_view, views + 2, to_view,
                          views + 3, to_map, &map, &ground, &canvas.range, &out) ||
        !borrow(out, &depth, PLAIN | PyBUF_WRITABLE, "f", (Py_ssize_t)canvas.height * canvas.width))
        return NULL;
    canvas.depth = depth.buf;
    Py_BEGIN_ALLOW_THREADS
    draw_surroundings(&canvas, &camera, views, map, ground);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&depth);
    return Py_NewRef(out);
}

static PyObject *py_cast_rays(PyObject *module, PyObject *arguments) {
    Map *map;
    double start[3], range;
    PyObject *ways, *out, *result = NULL;
    Py_buffer buffer[2] = {0};
    if (PyArg_ParseTuple(arguments, "O&O&OdO", to_map, &map, to_vector, start, &ways, &range,
                         &out) &&
        borrow(out, buffer, PLAIN | PyBUF_WRITABLE, "f", -1) &&
        borrow(ways, buffer + 1, PLAIN, "d", 3 * buffer->len / sizeof(float))) {
        for (size_t i = 0; i < buffer->len / sizeof(float); i++)
            ((float *)buffer->buf)[i] =
                cast_ray(map, start, (double *)buffer[1].buf + 3 * i, range);
        result = Py_NewRef(out);
    }
    release(buffer, 2);
    return result;
}

static PyObject *py_outlook(PyObject *module, PyObject *capsule) {
    View *view;
    return to_view(capsule, &view) ? from_outlook(outlook_of(view)) : NULL;
}

static PyObject *py_forget_source(PyObject *module, PyObject *arguments) {
    Map *map;
    int source;
    if (!PyArg_ParseTuple(arguments, "O&i", to_map, &map, &source)) return NULL;
    forget_source(map, source);
    Py_RETURN_NONE;
}

PyMethodDef scan_functions[] = {
    {"scan_views", py_scan_views, METH_VARARGS, NULL},
    {"draw_surroundings", py_draw_surroundings, METH_VARARGS, NULL},
    {"cast_rays", py_cast_rays, METH_VARARGS, NULL},
    {"outlook", py_outlook, METH_O, NULL},
    {"forget_source", py_forget_source, METH_VARARGS, NULL},
    {0},
};
