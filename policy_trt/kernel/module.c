/* The kernel's Python functions, which _compiled.pyi declares. */

#include "arguments.h"

/* Paths. */

static PyObject *py_join(PyObject *module, PyObject *arguments) {
    State start, end;
    Path path = {0};
    PyObject *out;
    if (!PyArg_ParseTuple(arguments, "O&O&dO", to_matrix, &start, to_matrix, &end, &path.duration,
                          &out))
        return NULL;
    join(&start, &end, &path);
    return copy_out(out, path.coefficients, 18) ? Py_NewRef(out) : NULL;
}

static PyObject *py_flown_state(PyObject *module, PyObject *arguments) {
    Path path;
    double elapsed;
    PyObject *out;
    if (!PyArg_ParseTuple(arguments, "O&dO", to_path, &path, &elapsed, &out)) return NULL;
    const State state = flown_state(&path, elapsed);
    return copy_out(out, &state, 9) ? Py_NewRef(out) : NULL;
}

static PyObject *py_arrive(PyObject *module, PyObject *arguments) {
    Limits limits;
    State start;
    double goal[3];
    Path path;
    PyObject *out;
    if (!PyArg_ParseTuple(arguments, "O&O&O&ddO", to_limits, &limits, to_matrix, &start, to_vector,
                          goal, &path.duration, &path.brake_time, &out))
        return NULL;
    if (!arrive(&limits, &start, goal, &path)) Py_RETURN_NONE;
    if (!copy_out(out, path.coefficients, 18)) return NULL;
    return Py_BuildValue("dd", path.duration, path.brake_time);
}

static PyObject *py_brake_sooner(PyObject *module, PyObject *arguments) {
    Limits limits;
    Path path;
    double elapsed, quickest;
    if (!PyArg_ParseTuple(arguments, "O&O&dd", to_limits, &limits, to_path, &path, &elapsed,
                          &quickest))
        return NULL;
    if (!brake_sooner(&limits, elapsed, quickest, &path)) Py_RETURN_NONE;
    return PyFloat_FromDouble(path.brake_time);
}

/* Depth images. */

static bool are_indices(const int32_t *indices, Py_ssize_t count, int size) {
    bool all = count <= MAX_SIDE;
    for (Py_ssize_t i = 0; i < count; i++) all &= indices[i] >= 0 && indices[i] < size;
    if (!all) PyErr_SetString(PyExc_ValueError, "the tables sample outside the image");
    return all;
}

static PyObject *py_network_input(PyObject *module, PyObject *arguments) {
    enum { ROWS_READ, ROWS, COLUMNS, OUT, ARRAYS };
    PyObject *pixels, *reader, *array[ARRAYS], *result = NULL;
    Py_buffer buffer[ARRAYS] = {0};
    Frame frame = {0};
    if (PyArg_ParseTuple(arguments, "OO(OOO)O", &pixels, &reader, &array[ROWS_READ], &array[ROWS],
                         &array[COLUMNS], &array[OUT]) &&
        borrow_frame(pixels, reader, &frame) &&
        borrow(array[ROWS_READ], &buffer[ROWS_READ], PLAIN, "?", frame.image.height) &&
        borrow(array[ROWS], &buffer[ROWS], PLAIN, "i", -1) &&
        borrow(array[COLUMNS], &buffer[COLUMNS], PLAIN, "i", -1)) {
        const Sampling sampling = {buffer[ROWS].len / sizeof(int32_t),
                                   buffer[COLUMNS].len / sizeof(int32_t), buffer[ROWS].buf,
                                   buffer[COLUMNS].buf};
        if (are_indices(sampling.rows, sampling.height, frame.image.height) &&
            are_indices(sampling.columns, sampling.width, frame.image.width) &&
            borrow(array[OUT], &buffer[OUT], PLAIN | PyBUF_WRITABLE, "f",
                   sampling.height * sampling.width)) {
            int readings = -1;
            Py_BEGIN_ALLOW_THREADS
            const Belief belief =
                new_belief(&frame.image, &frame.rules, &frame.grid, buffer[ROWS_READ].buf);
            if (belief.depth)
                readings = resample(&frame.image, &frame.rules, &frame.grid, belief, &sampling,
                                    buffer[OUT].buf);
            free(belief.depth);
            Py_END_ALLOW_THREADS
            result = readings < 0 ? PyErr_NoMemory() : PyLong_FromLong(readings);
        }
    }
    release(buffer, ARRAYS);
    release(frame.buffer, FRAME_BUFFERS);
    return result;
}

static void free_view(PyObject *capsule) { free(PyCapsule_GetPointer(capsule, VIEW)); }

static PyObject *py_view(PyObject *module, PyObject *arguments) {
    PyObject *pixels, *reader, *result = NULL;
    Frame frame = {0};
    double position[3], rotation[3][3];
    if (PyArg_ParseTuple(arguments, "OOO&O&", &pixels, &reader, to_vector, position, to_matrix,
                         rotation) &&
        borrow_frame(pixels, reader, &frame)) {
        View *view = NULL;
        Py_BEGIN_ALLOW_THREADS
        const Belief belief = new_belief(&frame.image, &frame.rules, &frame.grid, NULL);
        if (belief.depth) view = new_view(&frame.rules, &frame.grid, belief, position, rotation);
        free(belief.depth);
        Py_END_ALLOW_THREADS
        result = view ? PyCapsule_New(view, VIEW, free_view) : PyErr_NoMemory();
    }
    release(frame.buffer, FRAME_BUFFERS);
    return result;
}

static PyObject *py_move_view(PyObject *module, PyObject *arguments) {
    PyObject *capsule;
    Pose shift;
    if (!PyArg_ParseTuple(arguments, "OO&O&", &capsule, to_vector, shift.position, to_matrix,
                          shift.rotation))
        return NULL;
    View *view = PyCapsule_GetPointer(capsule, VIEW);
    if (!view) return NULL;
    move_view(view, &shift);
    Py_RETURN_NONE;
}

/* The guard. */

static PyObject *py_dismiss_suspects(PyObject *module, PyObject *list) {
    Views views;
    if (!to_views(list, &views)) return NULL;
    if (views.count) dismiss_suspects(&views);
    Py_RETURN_NONE;
}

static PyObject *py_judge(PyObject *module, PyObject *arguments) {
    Guard guard;
    Path path;
    double lookahead, room = -1, horizon_point[3];
    if (!PyArg_ParseTuple(arguments, "O&O&d", to_guard, &guard, to_path, &path, &lookahead))
        return NULL;
    if (!judge(&guard, &path, lookahead, &room, horizon_point)) Py_RETURN_NONE;
    return PyFloat_FromDouble(room);
}

/* The course. */

static PyObject *py_camera_between(PyObject *module, PyObject *arguments) {
    Report before, after;
    Pose mounting;
    double share;
    PyObject *out;
    if (!PyArg_ParseTuple(arguments, "O&O&dO&O", to_report, &before, to_report, &after, &share,
                          to_pose, &mounting, &out))
        return NULL;
    const Pose camera = camera_between(&before, &after, share, &mounting);
    return copy_out(out, &camera, 12) ? Py_NewRef(out) : NULL;
}

static PyObject *py_familiar_situation(PyObject *module, PyObject *arguments) {
    TrainedRange range;
    State start;
    double goal[3], facing, v[3][3];
    if (!PyArg_ParseTuple(arguments, "(ddddd)O&O&d", &range.speed, &range.acceleration,
                          &range.reach, &range.half_width, &range.half_height, to_matrix, &start,
                          to_vector, goal, &facing))
        return NULL;
    familiar_situation(&range, &start, goal, facing, v);
    return Py_BuildValue("(ddd)(ddd)(ddd)", v[0][0], v[0][1], v[0][2], v[1][0], v[1][1], v[1][2],
                         v[2][0], v[2][1], v[2][2]);
}

static PyObject *py_level_offset_ahead(PyObject *module, PyObject *arguments) {
    Path path;
    double far_enough, offset[2];
    if (!PyArg_ParseTuple(arguments, "O&d", to_path, &path, &far_enough)) return NULL;
    level_offset_ahead(&path, far_enough, offset);
    return Py_BuildValue("dd", offset[0], offset[1]);
}

/* Selection. */

static PyObject *py_state_input(PyObject *module, PyObject *arguments) {
    enum { CELLS, OUT, ARRAYS };
    PyObject *array[ARRAYS], *result = NULL;
    Py_buffer buffer[ARRAYS] = {0};
    Decoding decoding;
    double v[3][3];
    if (!PyArg_ParseTuple(arguments, "O((ddd)(ddd)(ddd))dddO&O", &array[CELLS], v[0], v[0] + 1,
                          v[0] + 2, v[1], v[1] + 1, v[1] + 2, v[2], v[2] + 1, v[2] + 2,
                          &decoding.reach, &decoding.speed, &decoding.acceleration, to_matrix,
                          decoding.rotation, &array[OUT]) ||
        !borrow(array[CELLS], &buffer[CELLS], PLAIN, "d", -1))
        return NULL;
    const int cells = buffer[CELLS].len / sizeof(Cell);
    if (borrow(array[OUT], &buffer[OUT], PLAIN | PyBUF_WRITABLE, "f", 9 * cells)) {
        state_input(&decoding, buffer[CELLS].buf, cells, v, buffer[OUT].buf);
        result = Py_NewRef(array[OUT]);
    }
    release(buffer, ARRAYS);
    return result;
}

static PyObject *py_end_states(PyObject *module, PyObject *arguments) {
    enum { CELLS, OUTPUTS, OUT, ARRAYS };
    PyObject *array[ARRAYS], *result = NULL;
    Py_buffer buffer[ARRAYS] = {0};
    Decoding decoding;
    if (!PyArg_ParseTuple(arguments, "OOdddO&O", &array[CELLS], &array[OUTPUTS], &decoding.reach,
                          &decoding.speed, &decoding.acceleration, to_matrix, decoding.rotation,
                          &array[OUT]) ||
        !borrow(array[CELLS], &buffer[CELLS], PLAIN, "d", -1))
        return NULL;
    const int cells = buffer[CELLS].len / sizeof(Cell);
    if (borrow(array[OUTPUTS], &buffer[OUTPUTS], PLAIN, "f", 9 * cells) &&
        borrow(array[OUT], &buffer[OUT], PLAIN | PyBUF_WRITABLE, "d", 9 * cells)) {
        const Cell *cell = buffer[CELLS].buf;
        const float *outputs = buffer[OUTPUTS].buf;
        State *ends = buffer[OUT].buf;
        for (int i = 0; i < cells; i++)
            ends[i] = end_state(&decoding, cell + i, outputs + i, cells);
        result = Py_NewRef(array[OUT]);
    }
    release(buffer, ARRAYS);
    return result;
}

static PyObject *py_best_clear(PyObject *module, PyObject *arguments) {
    enum { SCORES, ENDS, ARRAYS };
    PyObject *array[ARRAYS], *guarding, *out, *result = NULL;
    Py_buffer buffer[ARRAYS] = {0};
    Limits limits;
    Guard guard;
    State start;
    Demand demand;
    Path path;
    if (!PyArg_ParseTuple(arguments, "O&OOOO&dd(dO&d)O", to_limits, &limits, &guarding,
                          &array[SCORES], &array[ENDS], to_matrix, &start, &path.duration,
                          &path.brake_time, &demand.lookahead, to_vector, demand.goal,
                          &demand.within, &out) ||
        (guarding != Py_None && !to_guard(guarding, &guard)) ||
        !borrow(array[SCORES], &buffer[SCORES], PLAIN, "f", -1))
        return NULL;
    const int cells = buffer[SCORES].len / sizeof(float);
    if (borrow(array[ENDS], &buffer[ENDS], PLAIN, "d", 9 * cells)) {
        const Proposal proposal = {cells, buffer[ENDS].buf, buffer[SCORES].buf};
        const int cell = best_clear(&limits, guarding == Py_None ? NULL : &guard, &proposal, &start,
                                    &demand, &path);
        if (cell < 0)
            result = Py_NewRef(Py_None);
        else if (copy_out(out, path.coefficients, 18))
            result = Py_BuildValue("idd", cell, path.duration, path.brake_time);
    }
    release(buffer, ARRAYS);
    return result;
}

static PyMethodDef functions[] = {
    {"join", py_join, METH_VARARGS, NULL},
    {"flown_state", py_flown_state, METH_VARARGS, NULL},
    {"arrive", py_arrive, METH_VARARGS, NULL},
    {"brake_sooner", py_brake_sooner, METH_VARARGS, NULL},
    {"network_input", py_network_input, METH_VARARGS, NULL},
    {"view", py_view, METH_VARARGS, NULL},
    {"move_view", py_move_view, METH_VARARGS, NULL},
    {"dismiss_suspects", py_dismiss_suspects, METH_O, NULL},
    {"judge", py_judge, METH_VARARGS, NULL},
    {"camera_between", py_camera_between, METH_VARARGS, NULL},
    {"familiar_situation", py_familiar_situation, METH_VARARGS, NULL},
    {"level_offset_ahead", py_level_offset_ahead, METH_VARARGS, NULL},
    {"state_input", py_state_input, METH_VARARGS, NULL},
    {"end_states", py_end_states, METH_VARARGS, NULL},
    {"best_clear", py_best_clear, METH_VARARGS, NULL},
    {0},
};

static bool add_number(PyObject *module, const char *name, double value) {
    PyObject *number = PyFloat_FromDouble(value);
    const bool added = !PyModule_AddObjectRef(module, name, number);
    Py_XDECREF(number);
    return added;
}

PyMODINIT_FUNC PyInit__compiled(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_compiled",
                                     .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    if (module && !(add_number(module, "BRAKE_RAMP_S", BRAKE_RAMP_S) &&
                    add_number(module, "MIN_LOOKAHEAD_M", MIN_LOOKAHEAD_M) &&
                    add_number(module, "HORIZON_M", HORIZON_M)))
        Py_CLEAR(module);
    return module;
}
