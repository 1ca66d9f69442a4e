/* The kernel's Python functions, which _compiled.pyi declares. */

#include "arguments.h"

static PyObject *py_are_finite(PyObject *module, PyObject *array) {
    Py_buffer buffer;
    if (!borrow(array, &buffer, PLAIN, "f", -1)) return NULL;
    bool all = true;
    for (size_t i = 0; i < buffer.len / sizeof(float); i++)
        all &= isfinite(((float *)buffer.buf)[i]) != 0;
    PyBuffer_Release(&buffer);
    return PyBool_FromLong(all);
}

/* Paths. */

static PyObject *py_join(PyObject *module, PyObject *arguments) {
    State start, end;
    Piece piece;
    PyObject *out;
    if (!PyArg_ParseTuple(arguments, "O&O&dO", to_matrix, &start, to_matrix, &end, &piece.duration,
                          &out))
        return NULL;
    join(&start, &end, &piece);
    return copy_out(out, piece.coefficients, 18) ? Py_NewRef(out) : NULL;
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
    double goal[3], kept_duration, brake_time;
    Path path;
    PyObject *out;
    if (!PyArg_ParseTuple(arguments, "O&O&O&ddO", to_limits, &limits, to_matrix, &start, to_vector,
                          goal, &kept_duration, &brake_time, &out))
        return NULL;
    if (!arrive(&limits, &start, goal, kept_duration, brake_time, &path)) Py_RETURN_NONE;
    return Py_BuildValue("Nd", from_path(&path, out), path.brake_time);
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
    PyObject *pixels, *tables, *out, *result = NULL;
    if (!PyArg_ParseTuple(arguments, "OOO", &pixels, &tables, &out)) return NULL;
    OWNED rows_read = ATTRIBUTE(tables, "rows_read");
    OWNED rows = rows_read ? ATTRIBUTE(tables, "rows") : NULL;
    OWNED columns = rows ? ATTRIBUTE(tables, "columns") : NULL;
    Py_buffer buffer[ARRAYS] = {0}, borrowed[FRAME_BUFFERS] = {0};
    Frame frame;
    if (columns && borrow_frame(pixels, tables, &frame, borrowed) &&
        borrow(rows_read, &buffer[ROWS_READ], PLAIN, "?", frame.image.height) &&
        borrow(rows, &buffer[ROWS], PLAIN, "i", -1) &&
        borrow(columns, &buffer[COLUMNS], PLAIN, "i", -1)) {
        const Sampling sampling = {buffer[ROWS].len / sizeof(int32_t),
                                   buffer[COLUMNS].len / sizeof(int32_t), buffer[ROWS].buf,
                                   buffer[COLUMNS].buf};
        if (are_indices(sampling.rows, sampling.height, frame.image.height) &&
            are_indices(sampling.columns, sampling.width, frame.image.width) &&
            borrow(out, &buffer[OUT], PLAIN | PyBUF_WRITABLE, "f",
                   sampling.height * sampling.width)) {
            int readings = -1;
            Py_BEGIN_ALLOW_THREADS
            Belief belief;
            ignore_the_vehicle(&frame.rules);
            if (new_belief(&frame.grid, &belief)) {
                believe_for_the_network(&frame, buffer[ROWS_READ].buf, &belief);
                readings = resample(&frame.image, &frame.rules, &frame.grid, &belief, &sampling,
                                    buffer[OUT].buf);
            }
            free(belief.depth);
            Py_END_ALLOW_THREADS
            result = readings < 0 ? PyErr_NoMemory() : PyLong_FromLong(readings);
        }
    }
    release(buffer, ARRAYS);
    release(borrowed, FRAME_BUFFERS);
    return result;
}

static void drop_view(PyObject *capsule) { free_view(PyCapsule_GetPointer(capsule, VIEW)); }

static PyObject *py_view(PyObject *module, PyObject *arguments) {
    PyObject *pixels, *tables, *result = NULL;
    Py_buffer borrowed[FRAME_BUFFERS] = {0};
    Frame frame;
    Pose pose;
    int is_in_open_air;
    if (PyArg_ParseTuple(arguments, "OOO&p", &pixels, &tables, to_pose, &pose, &is_in_open_air) &&
        borrow_frame(pixels, tables, &frame, borrowed)) {
        View *view;
        Py_BEGIN_ALLOW_THREADS
        view = new_view(&frame, &pose, is_in_open_air);
        Py_END_ALLOW_THREADS
        result = view ? PyCapsule_New(view, VIEW, drop_view) : PyErr_NoMemory();
    }
    release(borrowed, FRAME_BUFFERS);
    return result;
}

static PyObject *py_move_view(PyObject *module, PyObject *arguments) {
    View *view;
    Pose shift;
    if (!PyArg_ParseTuple(arguments, "O&O&", to_view, &view, to_pose, &shift)) return NULL;
    move_view(view, &shift);
    Py_RETURN_NONE;
}

static PyObject *py_note_motion(PyObject *module, PyObject *arguments) {
    View *view, *previous;
    double elapsed;
    if (!PyArg_ParseTuple(arguments, "O&O&d", to_view, &view, to_view, &previous, &elapsed))
        return NULL;
    note_motion(view, previous, elapsed);
    Py_RETURN_NONE;
}

static PyObject *py_outlook(PyObject *module, PyObject *capsule) {
    View *view;
    if (!to_view(capsule, &view)) return NULL;
    const Outlook outlook = outlook_of(view);
    return Py_BuildValue("ddddd", outlook.open_share, outlook.walled_share, outlook.sky_share,
                         outlook.greatest_drop, outlook.farthest);
}

static PyObject *py_share_gone_missing(PyObject *module, PyObject *arguments) {
    View *earlier, *view;
    if (!PyArg_ParseTuple(arguments, "O&O&", to_view, &earlier, to_view, &view)) return NULL;
    return PyFloat_FromDouble(share_gone_missing(earlier, view));
}

/* The map. */

static void drop_map(PyObject *capsule) { free_map(PyCapsule_GetPointer(capsule, MAP)); }

static PyObject *py_new_map(PyObject *module, PyObject *nothing) {
    Map *map = new_map();
    return map ? PyCapsule_New(map, MAP, drop_map) : PyErr_NoMemory();
}

static PyObject *py_remember(PyObject *module, PyObject *arguments) {
    Map *map;
    View *view, *previous;
    Movers movers;
    PyObject *given_stop;
    double stop[3];
    bool had_memory;
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&O", to_map, &map, to_view, &view, to_view_or_null,
                          &previous, to_movers, &movers, &given_stop) ||
        (given_stop != Py_None && !to_vector(given_stop, stop)))
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    had_memory = remember(map, view, previous, &movers,
                          given_stop == Py_None ? view->camera.position : stop);
    Py_END_ALLOW_THREADS
    return had_memory ? Py_NewRef(Py_None) : PyErr_NoMemory();
}

static PyObject *py_occupancy(PyObject *module, PyObject *arguments) {
    Map *map;
    double point[3];
    if (!PyArg_ParseTuple(arguments, "O&O&", to_map, &map, to_vector, point)) return NULL;
    return PyLong_FromLong(occupancy(map, point));
}

static PyObject *py_vouch(PyObject *module, PyObject *arguments) {
    Map *map;
    View *except;
    double centre[3], radius;
    if (!PyArg_ParseTuple(arguments, "O&O&dO&", to_map, &map, to_vector, centre, &radius,
                          to_view_or_null, &except))
        return NULL;
    vouch(map, centre, radius, except);
    Py_RETURN_NONE;
}

static PyObject *py_remembered_obstacles(PyObject *module, PyObject *capsule) {
    Map *map;
    if (!to_map(capsule, &map)) return NULL;
    const Obstacles *set = remembered_obstacles(map);
    const Py_ssize_t size = measured_obstacles(map) / BLOCK_POINTS * sizeof(Block);
    return Py_BuildValue("(ddd)y#", set->origin[0], set->origin[1], set->origin[2],
                         size ? (const char *)set->block : "", size);
}

/* Things that move. */

static PyObject *py_newcomers(PyObject *module, PyObject *arguments) {
    View *view;
    PyObject *list, *result = NULL;
    if (!PyArg_ParseTuple(arguments, "O&O!", to_view, &view, &PyList_Type, &list)) return NULL;
    const int count = PyList_GET_SIZE(list);
    const View **earlier = PyMem_New(const View *, count);
    Newcomer *found = PyMem_New(Newcomer, view->grid.rows * view->grid.columns);
    bool is_sound = (earlier && found) || PyErr_NoMemory();
    for (int i = 0; i < count && is_sound; i++)
        is_sound = to_view(PyList_GET_ITEM(list, i), earlier + i);
    if (is_sound) {
        const int things = find_newcomers(view, earlier, count, found);
        result = PyBytes_FromStringAndSize((char *)found, things * sizeof *found);
    }
    PyMem_Free(earlier);
    PyMem_Free(found);
    return result;
}

static PyObject *py_looks_through(PyObject *module, PyObject *arguments) {
    View *view;
    double point[3];
    if (!PyArg_ParseTuple(arguments, "O&O&", to_view, &view, to_vector, point)) return NULL;
    return PyBool_FromLong(was_empty(view, view, point));
}

static PyObject *py_miss_distance(PyObject *module, PyObject *arguments) {
    Guard guard;
    Path path;
    double elapsed, stops_after, where[3];
    int braked;
    if (!PyArg_ParseTuple(arguments, "O&O&dpd", to_guard, &guard, to_path, &path, &elapsed, &braked,
                          &stops_after))
        return NULL;
    return PyFloat_FromDouble(miss_distance(&guard, &path, elapsed, braked, stops_after, where));
}

/* The route. */

static void drop_search_grid(PyObject *capsule) {
    free_search_grid(PyCapsule_GetPointer(capsule, SEARCH_GRID));
}

static PyObject *py_new_search_grid(PyObject *module, PyObject *nothing) {
    SearchGrid *grid = new_search_grid();
    return grid ? PyCapsule_New(grid, SEARCH_GRID, drop_search_grid) : PyErr_NoMemory();
}

static PyObject *py_find_route(PyObject *module, PyObject *arguments) {
    SearchGrid *grid;
    Map *map;
    RouteRequest request;
    Route route;
    PyObject *refusals;
    Py_buffer buffer;
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&O", to_search_grid, &grid, to_map, &map, to_request,
                          &request, to_pose, &request.world_from_map, &refusals) ||
        !borrow(refusals, &buffer, PLAIN, "d", -1))
        return NULL;
    request.refusal = buffer.buf;
    request.refusals = buffer.len / sizeof *request.refusal;
    Py_BEGIN_ALLOW_THREADS
    find_route(grid, map, &request, &route);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&buffer);
    return Py_BuildValue("y#i", route.corner, route.corners * sizeof *route.corner, route.met);
}

/* The guard. */

static PyObject *py_judge(PyObject *module, PyObject *arguments) {
    Guard guard;
    Path path;
    double lookahead;
    if (!PyArg_ParseTuple(arguments, "O&O&d", to_guard, &guard, to_path, &path, &lookahead))
        return NULL;
    const Ruling ruling = judge(&guard, &path, lookahead, -1);
    const double *at = ruling.place;
    return Py_BuildValue("id(ddd)", ruling.verdict, ruling.room, at[0], at[1], at[2]);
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

static PyObject *py_offset_ahead(PyObject *module, PyObject *arguments) {
    Path path;
    double far_enough, offset[3];
    if (!PyArg_ParseTuple(arguments, "O&d", to_path, &path, &far_enough)) return NULL;
    offset_ahead(&path, far_enough, offset);
    return Py_BuildValue("ddd", offset[0], offset[1], offset[2]);
}

/* Selection. */

/* `order` is a list of indices into the proposal's candidates. */
static bool rank(PyObject *order, const State *start, const Py_buffer *knots,
                 const Py_buffer *durations, Candidate *ranked) {
    const Py_ssize_t pieces = durations->shape[1];
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(order); i++) {
        const Py_ssize_t index = PyLong_AsSsize_t(PyList_GET_ITEM(order, i));
        if (index < 0 || index >= durations->shape[0]) {
            PyErr_SetString(PyExc_ValueError, "the order names a candidate that is not there");
            return false;
        }
        ranked[i] = (Candidate){pieces, start, (const State *)knots->buf + index * pieces,
                                (const double *)durations->buf + index * pieces};
    }
    return true;
}

static PyObject *py_best_clear(PyObject *module, PyObject *arguments) {
    enum { DURATIONS, KNOTS, RULED, ARRAYS };
    PyObject *guarding, *proposal, *order, *out, *ruled, *result = NULL;
    Py_buffer buffer[ARRAYS] = {0};
    Limits limits;
    Guard guard;
    State start, proposed_start;
    double brake_time;
    if (!PyArg_ParseTuple(arguments, "O&OOO!O&dOO", to_limits, &limits, &guarding, &proposal,
                          &PyList_Type, &order, to_matrix, &start, &brake_time, &out, &ruled) ||
        (guarding != Py_None && !to_guard(guarding, &guard)))
        return NULL;
    OWNED from = ATTRIBUTE(proposal, "start");
    OWNED knots = from ? ATTRIBUTE(proposal, "knots") : NULL;
    OWNED durations = knots ? ATTRIBUTE(proposal, "durations") : NULL;
    const int count = PyList_GET_SIZE(order);
    Candidate *ranked = PyMem_New(Candidate, count);
    Ruling *rulings = PyMem_Calloc(count, sizeof(Ruling));
    if (!ranked || !rulings)
        PyErr_NoMemory();
    else if (durations && to_matrix(from, &proposed_start) &&
             borrow(durations, &buffer[DURATIONS], PLAIN, "d", -1) &&
             is_piece_count(buffer[DURATIONS].ndim == 2 ? buffer[DURATIONS].shape[1] : 0) &&
             borrow(knots, &buffer[KNOTS], PLAIN, "d",
                    9 * buffer[DURATIONS].len / sizeof(double)) &&
             borrow(ruled, &buffer[RULED], PLAIN | PyBUF_WRITABLE, "d", 4 * count) &&
             rank(order, &proposed_start, &buffer[KNOTS], &buffer[DURATIONS], ranked)) {
        Path path;
        const int best = best_clear(&limits, guarding == Py_None ? NULL : &guard, ranked, count,
                                    &start, brake_time, &path, rulings);
        double (*rows)[4] = buffer[RULED].buf;
        for (int i = 0; i < count; i++) {
            rows[i][0] = rulings[i].verdict;
            memcpy(rows[i] + 1, rulings[i].place, sizeof rulings->place);
        }
        result = best < 0 ? Py_NewRef(Py_None)
                          : Py_BuildValue("ONd", PyList_GET_ITEM(order, best),
                                          from_path(&path, out), path.brake_time);
    }
    PyMem_Free(ranked);
    PyMem_Free(rulings);
    release(buffer, ARRAYS);
    return result;
}

/* YOPO's lattice. */

static PyObject *py_familiar_situation(PyObject *module, PyObject *arguments) {
    TrainedRange range;
    State start;
    double goal[3], facing, situation[3][3];
    PyObject *out;
    if (!PyArg_ParseTuple(arguments, "O&O&O&dO", to_trained_range, &range, to_matrix, &start,
                          to_vector, goal, &facing, &out))
        return NULL;
    familiar_situation(&range, &start, goal, facing, situation);
    return copy_out(out, situation, 9) ? Py_NewRef(out) : NULL;
}

static PyObject *py_state_input(PyObject *module, PyObject *arguments) {
    enum { CELLS, OUT, ARRAYS };
    PyObject *array[ARRAYS], *result = NULL;
    Py_buffer buffer[ARRAYS] = {0};
    Scales scales;
    double situation[3][3], rotation[3][3];
    if (!PyArg_ParseTuple(arguments, "OO&O&O&O", &array[CELLS], to_matrix, situation, to_scales,
                          &scales, to_matrix, rotation, &array[OUT]) ||
        !borrow(array[CELLS], &buffer[CELLS], PLAIN, "d", -1))
        return NULL;
    const int cells = buffer[CELLS].len / sizeof(Cell);
    if (borrow(array[OUT], &buffer[OUT], PLAIN | PyBUF_WRITABLE, "f", 9 * cells)) {
        state_input(&scales, rotation, buffer[CELLS].buf, cells, situation, buffer[OUT].buf);
        result = Py_NewRef(array[OUT]);
    }
    release(buffer, ARRAYS);
    return result;
}

static PyObject *py_end_states(PyObject *module, PyObject *arguments) {
    enum { CELLS, OUTPUTS, OUT, ARRAYS };
    PyObject *array[ARRAYS], *result = NULL;
    Py_buffer buffer[ARRAYS] = {0};
    Scales scales;
    double rotation[3][3];
    if (!PyArg_ParseTuple(arguments, "OOO&O&O", &array[CELLS], &array[OUTPUTS], to_scales, &scales,
                          to_matrix, rotation, &array[OUT]) ||
        !borrow(array[CELLS], &buffer[CELLS], PLAIN, "d", -1))
        return NULL;
    const int cells = buffer[CELLS].len / sizeof(Cell);
    if (borrow(array[OUTPUTS], &buffer[OUTPUTS], PLAIN, "f", 9 * cells) &&
        borrow(array[OUT], &buffer[OUT], PLAIN | PyBUF_WRITABLE, "d", 9 * cells)) {
        const Cell *cell = buffer[CELLS].buf;
        const float *outputs = buffer[OUTPUTS].buf;
        State *ends = buffer[OUT].buf;
        for (int i = 0; i < cells; i++)
            ends[i] = end_state(&scales, rotation, cell + i, outputs + i, cells);
        result = Py_NewRef(array[OUT]);
    }
    release(buffer, ARRAYS);
    return result;
}

/* The simulator. */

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

static PyMethodDef functions[] = {
    {"are_finite", py_are_finite, METH_O, NULL},
    {"join", py_join, METH_VARARGS, NULL},
    {"flown_state", py_flown_state, METH_VARARGS, NULL},
    {"arrive", py_arrive, METH_VARARGS, NULL},
    {"brake_sooner", py_brake_sooner, METH_VARARGS, NULL},
    {"network_input", py_network_input, METH_VARARGS, NULL},
    {"view", py_view, METH_VARARGS, NULL},
    {"move_view", py_move_view, METH_VARARGS, NULL},
    {"note_motion", py_note_motion, METH_VARARGS, NULL},
    {"outlook", py_outlook, METH_O, NULL},
    {"share_gone_missing", py_share_gone_missing, METH_VARARGS, NULL},
    {"new_map", py_new_map, METH_NOARGS, NULL},
    {"remember", py_remember, METH_VARARGS, NULL},
    {"occupancy", py_occupancy, METH_VARARGS, NULL},
    {"vouch", py_vouch, METH_VARARGS, NULL},
    {"remembered_obstacles", py_remembered_obstacles, METH_O, NULL},
    {"newcomers", py_newcomers, METH_VARARGS, NULL},
    {"looks_through", py_looks_through, METH_VARARGS, NULL},
    {"miss_distance", py_miss_distance, METH_VARARGS, NULL},
    {"new_search_grid", py_new_search_grid, METH_NOARGS, NULL},
    {"find_route", py_find_route, METH_VARARGS, NULL},
    {"judge", py_judge, METH_VARARGS, NULL},
    {"camera_between", py_camera_between, METH_VARARGS, NULL},
    {"familiar_situation", py_familiar_situation, METH_VARARGS, NULL},
    {"offset_ahead", py_offset_ahead, METH_VARARGS, NULL},
    {"state_input", py_state_input, METH_VARARGS, NULL},
    {"end_states", py_end_states, METH_VARARGS, NULL},
    {"best_clear", py_best_clear, METH_VARARGS, NULL},
    {"draw", py_draw, METH_VARARGS, NULL},
    {"measure", py_measure, METH_VARARGS, NULL},
    {0},
};

static bool add_number(PyObject *module, const char *name, double value) {
    OWNED number = PyFloat_FromDouble(value);
    return !PyModule_AddObjectRef(module, name, number);
}

#define ADD_NUMBER(name) add_number(module, #name, name)

PyMODINIT_FUNC PyInit__compiled(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_compiled",
                                     .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    if (module &&
        !(ADD_NUMBER(ALLOWANCE_M) && ADD_NUMBER(BORDER_RAD) && ADD_NUMBER(BRAKE_RAMP_S) &&
          ADD_NUMBER(FORESEEN_S) && ADD_NUMBER(HORIZON_M) && ADD_NUMBER(SURFACE_RANGE_M) &&
          ADD_NUMBER(VOXEL_M) && !PyModule_AddIntMacro(module, MAX_PIECES) &&
          !PyModule_AddIntMacro(module, BLOCK_POINTS)))
        Py_CLEAR(module);
    return module;
}
