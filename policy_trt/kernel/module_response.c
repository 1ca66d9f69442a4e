/* The Python class ResponseEstimator. */

#include "arguments.h"
#include "response.h"

typedef struct {
    PyObject_HEAD Estimator estimator;
} Object;

static Estimator *estimator_of(PyObject *self) { return &((Object *)self)->estimator; }

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    double rate;
    if (!PyArg_ParseTuple(arguments, "d", &rate)) return NULL;
    if (!(rate >= 1 && rate <= MOST_RATE))
        return PyErr_Format(PyExc_ValueError, "the kernel needs a rate of 1 to %d Hz", MOST_RATE);
    PyObject *self = type->tp_alloc(type, 0);
    if (!self) return NULL;
    estimator_of(self)->most_lags = lround(REMEMBERED_S * rate);
    forget_response(estimator_of(self));
    return self;
}

static PyObject *py_forget(PyObject *self, PyObject *nothing) {
    forget_response(estimator_of(self));
    Py_RETURN_NONE;
}

/* The vehicle's offset from the trajectory, given a time, a Trajectory and a StateEstimate. */
static bool read_offset(PyObject *arguments, double *time, State *setpoint, double offset[3]) {
    PyObject *trajectory;
    Estimate vehicle;
    if (!PyArg_ParseTuple(arguments, "dOO&", time, &trajectory, to_estimate, &vehicle) ||
        !state_at(trajectory, *time, setpoint))
        return false;
    position_at(&vehicle, *time, offset);
    for (int axis = 0; axis < 3; axis++) offset[axis] -= setpoint->position[axis];
    return true;
}

static PyObject *py_add(PyObject *self, PyObject *arguments) {
    double time, offset[3];
    State setpoint;
    if (!read_offset(arguments, &time, &setpoint, offset)) return NULL;
    add_to_response(estimator_of(self), time, offset, setpoint.velocity);
    return from_vector(setpoint.velocity);
}

static PyObject *py_response(PyObject *self, PyObject *arguments) {
    double time, offset[3];
    State setpoint;
    if (!read_offset(arguments, &time, &setpoint, offset)) return NULL;
    const Response r = response_of(estimator_of(self), offset);
    return Py_BuildValue("NNNNNdd", from_vector(r.offset), from_vector(r.steady_offset),
                         from_vector(r.felt_velocity), from_vector(r.drift), from_vector(r.gusts),
                         r.lag, r.response_time);
}

static PyObject *py_has_settled(PyObject *self, PyObject *strictly) {
    return PyBool_FromLong(has_settled(estimator_of(self), strictly == Py_True));
}

static PyObject *py_is_finding_its_place(PyObject *self, PyObject *nothing) {
    return PyBool_FromLong(is_finding_its_place(estimator_of(self)));
}

static PyObject *get_number(PyObject *self, void *offset) {
    return PyFloat_FromDouble(*(double *)((char *)estimator_of(self) + (size_t)offset));
}

static PyObject *get_vector(PyObject *self, void *offset) {
    return from_vector((double *)((char *)estimator_of(self) + (size_t)offset));
}

static PyObject *get_gusts(PyObject *self, void *nothing) {
    return Py_BuildValue("dd", estimator_of(self)->gusts[0], estimator_of(self)->gusts[1]);
}

static PyMethodDef methods[] = {
    {"forget", py_forget, METH_NOARGS, NULL},
    {"add", py_add, METH_VARARGS, NULL},
    {"response", py_response, METH_VARARGS, NULL},
    {"has_settled", py_has_settled, METH_O, NULL},
    {"is_finding_its_place", py_is_finding_its_place, METH_NOARGS, NULL},
    {0},
};

#define GETTER(name, get) {#name, get, NULL, NULL, (void *)offsetof(Estimator, name)}
static PyGetSetDef figures[] = {
    GETTER(lag, get_number),   GETTER(worst_error, get_number), GETTER(offset, get_vector),
    GETTER(drift, get_vector), GETTER(gusts, get_gusts),        {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, create}, {Py_tp_methods, methods}, {Py_tp_getset, figures}, {0}};

PyType_Spec estimator_type = {"policy_trt.kernel._compiled.ResponseEstimator", sizeof(Object), 0,
                              Py_TPFLAGS_DEFAULT, slots};
