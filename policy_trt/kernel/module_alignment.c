/* The Python functions that align two views. */

#include "arguments.h"
#include "landmarks.h"

static const char LANDMARKS[] = "policy_trt.Landmarks";

static void drop_landmarks(PyObject *capsule) { free(PyCapsule_GetPointer(capsule, LANDMARKS)); }

static int to_landmarks(PyObject *capsule, void *landmarks) {
    return (*(Landmarks **)landmarks = PyCapsule_GetPointer(capsule, LANDMARKS)) != NULL;
}

static PyObject *py_landmarks(PyObject *module, PyObject *capsule) {
    View *view;
    if (!to_view(capsule, &view)) return NULL;
    Landmarks *found = malloc(size_of_landmarks(view));
    if (!found) return PyErr_NoMemory();
    Py_BEGIN_ALLOW_THREADS
    find_landmarks(view, found);
    Py_END_ALLOW_THREADS
    return Py_BuildValue("NNN", PyCapsule_New(found, LANDMARKS, drop_landmarks),
                         from_vector(found->ground), from_vector(found->upright));
}

static PyObject *py_align(PyObject *module, PyObject *arguments) {
    Landmarks *first, *second;
    Alignment alignment;
    if (!PyArg_ParseTuple(arguments, "O&O&O&", to_landmarks, &first, to_landmarks, &second, to_pose,
                          &alignment.pose))
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    align(first, second, &alignment);
    Py_END_ALLOW_THREADS
    return PyBytes_FromStringAndSize((char *)&alignment, sizeof alignment);
}

PyMethodDef alignment_functions[] = {
    {"landmarks", py_landmarks, METH_O, NULL},
    {"align", py_align, METH_VARARGS, NULL},
    {0},
};
