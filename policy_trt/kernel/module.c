/* The kernel as a Python module, which _compiled.pyi declares, and its functions for navigation. */

#include "arguments.h"
#include "proposer.h"
#include "response.h"
#include "scan.h"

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

static PyObject *py_state_at(PyObject *module, PyObject *arguments) {
    PyObject *trajectory;
    double time;
    State state;
    if (!PyArg_ParseTuple(arguments, "Od", &trajectory, &time) ||
        !state_at(trajectory, time, &state))
        return NULL;
    return Py_BuildValue("NNN", from_vector(state.position), from_vector(state.velocity),
                         from_vector(state.acceleration));
}

static PyObject *py_brake_times(PyObject *module, PyObject *arguments) {
    Limits limits;
    double speed;
    if (!PyArg_ParseTuple(arguments, "O&d", to_limits, &limits, &speed)) return NULL;
    return Py_BuildValue("dd", time_to_brake(&limits, speed), brake_ramp(&limits));
}

static PyObject *py_depth_in_zones(PyObject *module, PyObject *arguments) {
    Zones zones;
    double place[2];
    if (!PyArg_ParseTuple(arguments, "O&dd", to_zones, &zones, place, place + 1)) return NULL;
    return PyFloat_FromDouble(depth_in_zones(zones, place));
}

static PyObject *py_arrive(PyObject *module, PyObject *arguments) {
    Limits limits;
    State start;
    double goal[3], kept_duration;
    Path path;
    PyObject *out;
    if (!PyArg_ParseTuple(arguments, "O&O&O&dO", to_limits, &limits, to_matrix, &start, to_vector,
                          goal, &kept_duration, &out))
        return NULL;
    if (!arrive(&limits, &start, goal, kept_duration, &path)) Py_RETURN_NONE;
    return from_path(&path, out);
}

static PyObject *py_brake_sooner(PyObject *module, PyObject *arguments) {
    Limits limits;
    Path path;
    double elapsed;
    if (!PyArg_ParseTuple(arguments, "O&O&d", to_limits, &limits, to_path, &path, &elapsed))
        return NULL;
    if (!brake_sooner(&limits, elapsed, &path)) Py_RETURN_NONE;
    return PyFloat_FromDouble(path.brake_time);
}

/* Views. */

static PyObject *py_note_motion(PyObject *module, PyObject *arguments) {
    View *view, *previous;
    double elapsed;
    if (!PyArg_ParseTuple(arguments, "O&O&d", to_view, &view, to_view, &previous, &elapsed))
        return NULL;
    note_motion(view, previous, elapsed);
    Py_RETURN_NONE;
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
    const View *views[FACES_OF_A_SCAN], *previous;
    Movers movers;
    int source;
    PyObject *given, *given_stop;
    double stop[3];
    bool had_memory;
    if (!PyArg_ParseTuple(arguments, "O&O!iO&O&O", to_map, &map, &PyTuple_Type, &given, &source,
                          to_view_or_null, &previous, to_movers, &movers, &given_stop) ||
        (given_stop != Py_None && !to_vector(given_stop, stop)))
        return NULL;
    const Py_ssize_t count = PyTuple_GET_SIZE(given);
    if (count < 1 || count > FACES_OF_A_SCAN || source < 0 || source > 15)
        return PyErr_Format(PyExc_ValueError, "the map takes 1 to 4 views, of sources 0 to 15");
    for (int i = 0; i < count; i++)
        if (!to_view(PyTuple_GET_ITEM(given, i), views + i)) return NULL;
    Py_BEGIN_ALLOW_THREADS
    had_memory = remember(map, views, count, source, previous, &movers,
                          given_stop == Py_None ? views[0]->camera.position : stop);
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

static PyObject *py_ground_at(PyObject *module, PyObject *arguments) {
    Map *map;
    Ground ground;
    double place[3];
    if (!PyArg_ParseTuple(arguments, "O&O&", to_map, &map, to_vector, place)) return NULL;
    if (!ground_at(map, place, &ground)) Py_RETURN_NONE;
    return Py_BuildValue("dddd", ground.height, ground.slope[0], ground.slope[1],
                         (double)ground.is_near);
}

static PyObject *py_readings_round(PyObject *module, PyObject *arguments) {
    View *view;
    double place[3], radius;
    if (!PyArg_ParseTuple(arguments, "O&O&d", to_view, &view, to_vector, place, &radius))
        return NULL;
    double (*points)[3] = malloc(view->thumbnail.height * view->thumbnail.width * sizeof *points);
    if (!points) return PyErr_NoMemory();
    const int count = readings_round(view, place, radius, points);
    PyObject *result = PyBytes_FromStringAndSize((char *)points, count * sizeof *points);
    free(points);
    return result;
}

/* Things that move. */

static PyObject *py_newcomers(PyObject *module, PyObject *arguments) {
    View *view;
    PyObject *list, *result = NULL;
    double widest;
    if (!PyArg_ParseTuple(arguments, "O&dO!", to_view, &view, &widest, &PyList_Type, &list))
        return NULL;
    const int count = PyList_GET_SIZE(list);
    const View **earlier = PyMem_New(const View *, count);
    Newcomer *found = PyMem_New(Newcomer, view->grid.rows * view->grid.columns);
    bool is_sound = (earlier && found) || PyErr_NoMemory();
    for (int i = 0; i < count && is_sound; i++)
        is_sound = to_view(PyList_GET_ITEM(list, i), earlier + i);
    if (is_sound) {
        int things;
        Py_BEGIN_ALLOW_THREADS
        things = find_newcomers(view, widest, earlier, count, found);
        Py_END_ALLOW_THREADS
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

static PyObject *py_copy_map(PyObject *module, PyObject *arguments) {
    SearchGrid *grid;
    Map *map;
    if (!PyArg_ParseTuple(arguments, "O&O&", to_search_grid, &grid, to_map, &map)) return NULL;
    Py_BEGIN_ALLOW_THREADS
    copy_map(grid, map);
    Py_END_ALLOW_THREADS
    Py_RETURN_NONE;
}

static PyObject *py_find_route(PyObject *module, PyObject *arguments) {
    SearchGrid *grid;
    RouteRequest request;
    Route route;
    PyObject *refusals;
    Py_buffer buffer;
    if (!PyArg_ParseTuple(arguments, "O&O&O&O", to_search_grid, &grid, to_route_request, &request,
                          to_pose, &request.world_from_map, &refusals) ||
        !borrow(refusals, &buffer, PLAIN, "d", -1))
        return NULL;
    request.refusal = buffer.buf;
    request.refusals = buffer.len / sizeof *request.refusal;
    Py_BEGIN_ALLOW_THREADS
    find_route(grid, &request, &route);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&buffer);
    return Py_BuildValue("y#i", route.corner, route.corners * sizeof *route.corner, route.met);
}

/* The guard. */

static PyObject *py_clearance_at(PyObject *module, PyObject *arguments) {
    Guard guard;
    double point[1][3];
    if (!PyArg_ParseTuple(arguments, "O&O&", to_guard, &guard, to_vector, point)) return NULL;
    const Obstacles *const sets[2] = {&guard.view->obstacles, remembered_obstacles(guard.map)};
    place(&guard.map_from_world, *point, *point);
    return PyFloat_FromDouble(clearance(sets, point, 1, guard.preferred_clearance, 0, NULL));
}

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

static PyObject *py_position_at(PyObject *module, PyObject *arguments) {
    Estimate estimate;
    double time, position[3];
    if (!PyArg_ParseTuple(arguments, "O&d", to_estimate, &estimate, &time)) return NULL;
    position_at(&estimate, time, position);
    return from_vector(position);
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
    enum { TIMES, KNOTS, ARRAYS };
    PyObject *guarding, *proposal, *order, *out, *result = NULL;
    Py_buffer buffer[ARRAYS] = {0};
    Limits limits;
    Guard guard;
    State start, proposed_start;
    if (!PyArg_ParseTuple(arguments, "O&OOO!O&O", to_limits, &limits, &guarding, &proposal,
                          &PyList_Type, &order, to_matrix, &start, &out) ||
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
             borrow(durations, &buffer[TIMES], PLAIN, "d", -1) &&
             is_piece_count(buffer[TIMES].ndim == 2 ? buffer[TIMES].shape[1] : 0) &&
             borrow(knots, &buffer[KNOTS], PLAIN, "d", 9 * buffer[TIMES].len / sizeof(double)) &&
             rank(order, &proposed_start, &buffer[KNOTS], &buffer[TIMES], ranked)) {
        Path path;
        const int best = best_clear(&limits, guarding == Py_None ? NULL : &guard, ranked, count,
                                    &start, &path, rulings);
        result = Py_BuildValue("y#iN", rulings, count * sizeof *rulings, best,
                               best < 0 ? Py_NewRef(Py_None) : from_path(&path, out));
    }
    PyMem_Free(ranked);
    PyMem_Free(rulings);
    release(buffer, ARRAYS);
    return result;
}

static PyMethodDef functions[] = {
    {"join", py_join, METH_VARARGS, NULL},
    {"state_at", py_state_at, METH_VARARGS, NULL},
    {"brake_times", py_brake_times, METH_VARARGS, NULL},
    {"depth_in_zones", py_depth_in_zones, METH_VARARGS, NULL},
    {"arrive", py_arrive, METH_VARARGS, NULL},
    {"brake_sooner", py_brake_sooner, METH_VARARGS, NULL},
    {"note_motion", py_note_motion, METH_VARARGS, NULL},
    {"share_gone_missing", py_share_gone_missing, METH_VARARGS, NULL},
    {"new_map", py_new_map, METH_NOARGS, NULL},
    {"remember", py_remember, METH_VARARGS, NULL},
    {"occupancy", py_occupancy, METH_VARARGS, NULL},
    {"vouch", py_vouch, METH_VARARGS, NULL},
    {"remembered_obstacles", py_remembered_obstacles, METH_O, NULL},
    {"ground_at", py_ground_at, METH_VARARGS, NULL},
    {"readings_round", py_readings_round, METH_VARARGS, NULL},
    {"newcomers", py_newcomers, METH_VARARGS, NULL},
    {"looks_through", py_looks_through, METH_VARARGS, NULL},
    {"miss_distance", py_miss_distance, METH_VARARGS, NULL},
    {"new_search_grid", py_new_search_grid, METH_NOARGS, NULL},
    {"copy_map", py_copy_map, METH_VARARGS, NULL},
    {"find_route", py_find_route, METH_VARARGS, NULL},
    {"clearance_at", py_clearance_at, METH_VARARGS, NULL},
    {"judge", py_judge, METH_VARARGS, NULL},
    {"position_at", py_position_at, METH_VARARGS, NULL},
    {"offset_ahead", py_offset_ahead, METH_VARARGS, NULL},
    {"best_clear", py_best_clear, METH_VARARGS, NULL},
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
    OWNED estimator = module ? PyType_FromSpec(&estimator_type) : NULL;
    if (!(estimator && !PyModule_AddType(module, (PyTypeObject *)estimator) &&
          !PyModule_AddFunctions(module, alignment_functions) &&
          !PyModule_AddFunctions(module, frame_functions) &&
          !PyModule_AddFunctions(module, policy_functions) &&
          !PyModule_AddFunctions(module, scan_functions) &&
          !PyModule_AddFunctions(module, simulator_functions) && ADD_NUMBER(RATE_SPAN_S) &&
          ADD_NUMBER(RESPONSE_TIME_S) && ADD_NUMBER(RESTING_M_S) && ADD_NUMBER(SHORTEST_PIECE_S) &&
          ADD_NUMBER(STEADY_S) && !PyModule_AddIntMacro(module, WAYPOINT_PIECES) &&
          ADD_NUMBER(ALLOWANCE_M) && ADD_NUMBER(BORDER_RAD) && ADD_NUMBER(BRAKE_RAMP_S) &&
          ADD_NUMBER(FORESEEN_S) && ADD_NUMBER(HORIZON_M) && ADD_NUMBER(SURFACE_RANGE_M) &&
          ADD_NUMBER(VOXEL_M) && ADD_NUMBER(MOVER_RADIUS_M) &&
          !PyModule_AddIntMacro(module, MAX_PIECES) && !PyModule_AddIntMacro(module, BLOCK_POINTS)))
        Py_CLEAR(module);
    return module;
}
