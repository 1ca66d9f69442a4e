/* The Python functions that plan a frame, and that set up what it needs once for all frames.
 *
 * A capsule here points into arrays that it keeps alive as its context. */

#include "arguments.h"
#include "frame.h"

static const char NETWORK[] = "policy_trt.Network";

/* The items of an array that the caller keeps. `found` gets how many they are, unless it is NULL.
 */
static void *items_of(PyObject *array, int flags, const char *format, Py_ssize_t count,
                      size_t *found) {
    Py_buffer buffer;
    if (!borrow(array, &buffer, PLAIN | flags, format, count)) return NULL;
    if (found) *found = buffer.len / buffer.itemsize;
    void *items = buffer.buf;
    PyBuffer_Release(&buffer);
    return items;
}

static PyObject *keeping(PyObject *capsule, PyObject *kept) {
    if (capsule) PyCapsule_SetContext(capsule, Py_NewRef(kept));
    return capsule;
}

/* Readers and their views. */

typedef struct {
    Reader reader;
    View *spare;
} PooledReader;

CONVERTER(to_rules, FIELD(DepthRules, min_range), FIELD(DepthRules, trusted_range),
          FIELD(DepthRules, policy_range), FIELD(DepthRules, small_hole_cells),
          FIELD(DepthRules, trust_enclosed_holes), FIELD(DepthRules, body_centre),
          FIELD(DepthRules, body_radius))
CONVERTER(to_grid, FIELD(Grid, cell), FIELD(Grid, fx), FIELD(Grid, fy), FIELD(Grid, cx),
          FIELD(Grid, cy))
CONVERTER(to_size, FIELD(Image, height), FIELD(Image, width))
CONVERTER(to_thresholds, FIELD(Reader, least_readings), FIELD(Reader, open_air_height))

static void drop_reader(PyObject *capsule) {
    PooledReader *pool = PyCapsule_GetPointer(capsule, READER);
    for (View *view; (view = pool->spare); free_view(view)) pool->spare = view->next_spare;
    free(pool->reader.belief.depth);
    free(pool);
    Py_XDECREF(PyCapsule_GetContext(capsule));
}

static const int32_t *indices_of(PyObject *array, int size, int *count) {
    size_t found = 0;
    const int32_t *indices = items_of(array, 0, "i", -1, &found);
    bool all = found <= MAX_SIDE;
    for (size_t i = 0; i < found; i++) all &= indices[i] >= 0 && indices[i] < size;
    if (!all) PyErr_SetString(PyExc_ValueError, "the tables sample outside the image");
    *count = found;
    return all ? indices : NULL;
}

static bool read_source(PyObject *array, Image *image) {
    const int count = image->height * image->width;
    bool all = (image->source = items_of(array, 0, "H", 2 * count, NULL));
    for (int i = 0; i < count && all; i++)
        all = (image->source[i][0] < image->height && image->source[i][1] < image->width) ||
              PyErr_Format(PyExc_ValueError, "the lens's table samples outside the image");
    return all;
}

static bool read_tables(PyObject *arguments, Reader *reader) {
    PyObject *numbers, *source, *mask, *masked_cells, *rows_read, *rows, *columns;
    Image *image = &reader->frame.image;
    Grid *grid = &reader->frame.grid;
    Sampling *sampling = &reader->sampling;
    if (!PyArg_ParseTuple(arguments, "OO&OOOOOO", &numbers, to_pose, &reader->mounting, &source,
                          &mask, &masked_cells, &rows_read, &rows, &columns) ||
        !to_size(numbers, image) || !to_rules(numbers, &reader->frame.rules) ||
        !to_grid(numbers, grid) || !to_thresholds(numbers, reader))
        return false;
    const int height = image->height, width = image->width;
    if (LESSER(LESSER(height, width), grid->cell) < 1 || GREATER(height, width) > MAX_SIDE)
        return PyErr_Format(PyExc_ValueError, "the kernel cannot read a %dx%d image", width,
                            height);
    grid->rows = (height - 1) / grid->cell + 1, grid->columns = (width - 1) / grid->cell + 1;
    grid->height = (double)height / grid->cell, grid->width = (double)width / grid->cell;
    return (source == Py_None || read_source(source, image)) &&
           (mask == Py_None || (image->mask = items_of(mask, 0, "?", height * width, NULL))) &&
           (grid->masked = items_of(masked_cells, 0, "?", grid->rows * grid->columns, NULL)) &&
           (reader->rows_read = items_of(rows_read, 0, "?", height, NULL)) &&
           (sampling->rows = indices_of(rows, height, &sampling->height)) &&
           (sampling->columns = indices_of(columns, width, &sampling->width)) &&
           (new_belief(grid, &reader->belief) || PyErr_NoMemory());
}

static PyObject *py_new_reader(PyObject *module, PyObject *arguments) {
    PooledReader *pool = calloc(1, sizeof *pool);
    if (!pool) return PyErr_NoMemory();
    OWNED capsule = keeping(PyCapsule_New(pool, READER, drop_reader), arguments);
    return capsule && read_tables(arguments, &pool->reader) ? Py_NewRef(capsule) : NULL;
}

static void give_back_view(PyObject *capsule) {
    View *view = PyCapsule_GetPointer(capsule, VIEW);
    PyObject *reader = PyCapsule_GetContext(capsule);
    PooledReader *pool = PyCapsule_GetPointer(reader, READER);
    view->next_spare = pool->spare, pool->spare = view;
    Py_DECREF(reader);
}

/* One that is done with, or in the first second a new one. */
PyObject *spare_view(PyObject *reader, View **view) {
    PooledReader *pool = PyCapsule_GetPointer(reader, READER);
    if (!(*view = pool->spare ? pool->spare : new_view(&pool->reader.frame)))
        return PyErr_NoMemory();
    pool->spare = (*view)->next_spare;
    return keeping(PyCapsule_New(*view, VIEW, give_back_view), reader);
}

/* Points `image` at an array that the caller keeps. If it has a size, the array must match. */
static bool point_at(PyObject *pixels, Image *image) {
    Py_buffer buffer;
    if (PyObject_GetBuffer(pixels, &buffer, PyBUF_RECORDS_RO)) return false;
    /* NumPy puts a byte order in front of the format of an unaligned or foreign array. */
    const bool in_metres = !strcmp(buffer.format, "f");
    const bool fits =
        (in_metres || !strcmp(buffer.format, "H")) && buffer.ndim == 2 &&
        (!image->height || (buffer.shape[0] == image->height && buffer.shape[1] == image->width));
    if (fits)
        *image = (Image){buffer.buf,      buffer.strides[0], buffer.strides[1], buffer.shape[0],
                         buffer.shape[1], in_metres,         image->mask,       image->source};
    else
        PyErr_Format(PyExc_ValueError,
                     "the kernel needs an aligned %dx%d image of uint16 or float32", image->width,
                     image->height);
    PyBuffer_Release(&buffer);
    return fits;
}

static Reader *reader_with(PyObject *capsule, PyObject *pixels) {
    Reader *reader = PyCapsule_GetPointer(capsule, READER);
    return reader && point_at(pixels, &reader->frame.image) ? reader : NULL;
}

static PyObject *py_network_input(PyObject *module, PyObject *arguments) {
    PyObject *capsule, *pixels, *out;
    Reader *reader;
    if (!PyArg_ParseTuple(arguments, "OOO", &capsule, &pixels, &out) ||
        !(reader = reader_with(capsule, pixels)))
        return NULL;
    const int count = reader->sampling.height * reader->sampling.width;
    float *depth = items_of(out, PyBUF_WRITABLE, "f", count, NULL);
    return depth ? PyLong_FromLong(show_to_the_network(reader, depth, 1)) : NULL;
}

static PyObject *py_has_wrong_unit(PyObject *module, PyObject *pixels) {
    Image image = {0};
    return point_at(pixels, &image) ? PyBool_FromLong(has_wrong_unit(&image)) : NULL;
}

static PyObject *py_view(PyObject *module, PyObject *arguments) {
    PyObject *capsule, *pixels;
    Pose camera, map_from_world;
    Reader *reader;
    View *view;
    if (!PyArg_ParseTuple(arguments, "OOO&O&", &capsule, &pixels, to_pose, &camera, to_pose,
                          &map_from_world) ||
        !(reader = reader_with(capsule, pixels)))
        return NULL;
    PyObject *result = spare_view(capsule, &view);
    if (result)
        read_view(view, &reader->frame, &camera, &map_from_world,
                  camera.position[2] > reader->open_air_height);
    return result;
}

/* Networks. */

static bool launch_nothing(Engine *engine) { return true; }

static bool is_never_busy(Engine *engine) { return false; }

static bool call_python(Engine *engine) {
    const PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *result = PyObject_CallNoArgs(engine->function);
    Py_XDECREF(result);
    PyGILState_Release(gil);
    return result;
}

/* From a graph's handles, or from a function. */
static bool read_engine(PyObject *runs, Engine *engine) {
    unsigned long long context, executable, stream;
    *engine = (Engine){launch_nothing, is_never_busy, call_python, .function = runs};
    if (PyCallable_Check(runs)) return true;
    if (!PyArg_Parse(runs, "(KKK)", &context, &executable, &stream)) return false;
    engine->context = (void *)context, engine->executable = (void *)executable;
    engine->stream = (void *)stream;
    return begin_graph(engine) || PyErr_Format(PyExc_OSError, "the CUDA driver was not found");
}

static bool read_tensor(PyObject *array, Tensor *tensor) {
    return (tensor->values = items_of(array, PyBUF_WRITABLE, "f", -1, &tensor->count));
}

/* From a tuple of arrays, which together must have `size` items. */
static bool read_parts(PyObject *arrays, size_t size, Tensor *parts) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(arrays); size -= parts[i++].count)
        if (!read_tensor(PyTuple_GET_ITEM(arrays, i), parts + i)) return false;
    return !size || PyErr_Format(PyExc_ValueError, "the engine's tensors are not the policy's");
}

static void drop_network(PyObject *capsule) {
    Network *network = PyCapsule_GetPointer(capsule, NETWORK);
    free(network->parts);
    free(network);
    Py_XDECREF(PyCapsule_GetContext(capsule));
}

/* Freeing the parts frees all of it. */
static bool make_room(Network *network) {
    const Proposer *proposer = network->proposer;
    const size_t count = proposer->candidates, knots = count * proposer->pieces;
    const size_t parts = network->state_parts + network->output_parts;
    Proposal *proposal = &network->proposal;
    network->parts =
        malloc(parts * sizeof(Tensor) + knots * (sizeof(State) + sizeof(double)) +
               count * (sizeof(double) + sizeof(Candidate) + sizeof(Ruling) + sizeof(int)) +
               (proposer->state_size + proposer->output_size) * sizeof(float));
    if (!network->parts) return PyErr_NoMemory();
    proposal->knots = (State *)(network->parts + parts);
    proposal->durations = (double *)(proposal->knots + knots);
    proposal->costs = proposal->durations + knots;
    network->ranked = (Candidate *)(proposal->costs + count);
    network->rulings = (Ruling *)(network->ranked + count);
    proposal->order = (int *)(network->rulings + count);
    network->state = (float *)(proposal->order + count);
    network->outputs = network->state + proposer->state_size;
    return true;
}

static bool read_network(PyObject *arguments, Network *network) {
    PyObject *proposing, *depth, *states, *outputs, *runs;
    if (!PyArg_ParseTuple(arguments, "OOO!O!fO", &proposing, &depth, &PyTuple_Type, &states,
                          &PyTuple_Type, &outputs, &network->depth_scale, &runs) ||
        !read_tensor(depth, &network->depth))
        return false;
    if (proposing == Py_None) return true;
    const Proposer *proposer = network->proposer = PyCapsule_GetPointer(proposing, PROPOSER);
    network->state_parts = PyTuple_GET_SIZE(states);
    network->output_parts = PyTuple_GET_SIZE(outputs);
    return proposer && read_engine(runs, &network->engine) && make_room(network) &&
           read_parts(states, proposer->state_size, network->parts) &&
           read_parts(outputs, proposer->output_size, network->parts + network->state_parts);
}

static PyObject *py_new_network(PyObject *module, PyObject *arguments) {
    Network *network = calloc(1, sizeof *network);
    if (!network) return PyErr_NoMemory();
    OWNED capsule = keeping(PyCapsule_New(network, NETWORK, drop_network), arguments);
    return capsule && read_network(arguments, network) ? Py_NewRef(capsule) : NULL;
}

/* One frame. */

/* From the estimates before and after a time, and that time. */
static bool read_camera(PyObject *bracket, const Pose *mounting, Pose *camera) {
    Estimate before, after;
    double time;
    if (!PyArg_ParseTuple(bracket, "O&O&d", to_estimate, &before, to_estimate, &after, &time))
        return false;
    *camera = camera_at(&before, &after, time, mounting);
    return true;
}

/* `request` is zeroed, and its `guard` points to room for one. */
static bool read_request(PyObject *object, const Reader *reader, const Proposer *proposer,
                         Request *request) {
    OWNED poses = ATTRIBUTE(object, "poses");
    OWNED earlier_poses = poses ? ATTRIBUTE(object, "earlier_poses") : NULL;
    OWNED start = earlier_poses ? ATTRIBUTE(object, "start") : NULL;
    OWNED aim = start ? ATTRIBUTE(object, "aim") : NULL;
    OWNED memory = aim ? ATTRIBUTE(object, "memory") : NULL;
    OWNED limits = memory ? ATTRIBUTE(object, "limits") : NULL;
    OWNED guard = limits ? ATTRIBUTE(object, "guard") : NULL;
    Situation *situation = &request->situation;
    Pose earlier;
    if (guard == Py_None) request->guard = NULL;
    request->wants_a_plan = aim != Py_None;
    if (!guard || !read_camera(poses, &reader->mounting, &request->camera) ||
        (earlier_poses != Py_None && !read_camera(earlier_poses, &reader->mounting, &earlier)) ||
        !to_matrix(start, &situation->start) || !to_limits(limits, &request->limits) ||
        (aim != Py_None && !to_vector(aim, situation->goal)) ||
        (guard != Py_None && !read_guard(guard, request->guard)))
        return false;
    if (earlier_poses == Py_None) earlier = request->camera;
    memcpy(situation->world_from_camera, request->camera.rotation, sizeof earlier.rotation);
    memcpy(situation->earlier_world_from_camera, earlier.rotation, sizeof earlier.rotation);
    memcpy(situation->body_from_camera, reader->mounting.rotation, sizeof earlier.rotation);
    situation->radius = reader->frame.rules.body_radius, situation->speed = request->limits.cruise;
    situation->max_acceleration = request->limits.acceleration;
    situation->max_jerk = request->limits.jerk;
    if (!proposer || memory == Py_None) return true;
    /* The request keeps those bytes. */
    request->memory = (const float *)PyBytes_AsString(memory);
    return request->memory &&
           (PyBytes_GET_SIZE(memory) == (proposer->observed_size + proposer->memory_size) * 4 ||
            PyErr_Format(PyExc_ValueError, "the memory is another policy's"));
}

static PyObject *from_answer(const Network *network, const Result *result, PyObject *coefficients) {
    const Proposer *proposer = network->proposer;
    const float *outputs = network->outputs, *end = outputs + proposer->output_size;
    const bool has_a_path = result->rank >= 0;
    return Py_BuildValue("y#y#dy#iiN", outputs, proposer->output_size * sizeof *outputs,
                         end - proposer->memory_size, proposer->memory_size * sizeof *outputs,
                         network->proposal.yaw_rate, network->rulings,
                         proposer->candidates * sizeof(Ruling), result->rank,
                         has_a_path ? network->proposal.order[result->rank] : -1,
                         has_a_path ? from_path(&result->path, coefficients) : Py_NewRef(Py_None));
}

static PyObject *py_plan_frame(PyObject *module, PyObject *const *given, Py_ssize_t count) {
    enum { READING, RUNNING, PIXELS, REQUEST, COEFFICIENTS, GIVEN_VIEW, ARGUMENTS };
    if (count != ARGUMENTS) return PyErr_Format(PyExc_TypeError, "it takes six arguments");
    Reader *reader = reader_with(given[READING], given[PIXELS]);
    Network *network = reader ? PyCapsule_GetPointer(given[RUNNING], NETWORK) : NULL;
    Guard guard;
    Request request = {.guard = &guard};
    if (!network || !read_request(given[REQUEST], reader, network->proposer, &request)) return NULL;
    if (network->depth.count != (size_t)reader->sampling.height * reader->sampling.width)
        return PyErr_Format(PyExc_ValueError, "the reader is for another policy");
    Result result = {0};
    request.has_its_view = given[GIVEN_VIEW] != Py_None;
    OWNED view = request.has_its_view ? Py_NewRef(given[GIVEN_VIEW])
                                      : spare_view(given[READING], &result.view);
    if (!view || !to_view(view, &result.view)) return NULL;
    guard.view = result.view;

    Outcome outcome;
    Py_BEGIN_ALLOW_THREADS
    outcome = plan_frame(reader, network, &request, &result);
    Py_END_ALLOW_THREADS

    if (outcome == ENGINE_FAILED && PyErr_Occurred()) return NULL;
    if (outcome == ENGINE_FAILED)
        return PyErr_Format(PyExc_RuntimeError, "the engine failed with %s", network->engine.error);
    return Py_BuildValue("iONy#y#N", outcome, view, from_outlook(result.outlook),
                         &request.situation, sizeof(Situation), result.clock, sizeof result.clock,
                         outcome == PLANNED ? from_answer(network, &result, given[COEFFICIENTS])
                                            : Py_NewRef(Py_None));
}

static PyObject *py_camera_at(PyObject *module, PyObject *arguments) {
    PyObject *bracket, *out;
    Pose mounting, camera;
    return PyArg_ParseTuple(arguments, "OO&O", &bracket, to_pose, &mounting, &out) &&
                   read_camera(bracket, &mounting, &camera) && copy_out(out, &camera, 12)
               ? Py_NewRef(out)
               : NULL;
}

PyMethodDef frame_functions[] = {
    {"new_reader", py_new_reader, METH_VARARGS, NULL},
    {"network_input", py_network_input, METH_VARARGS, NULL},
    {"has_wrong_unit", py_has_wrong_unit, METH_O, NULL},
    {"view", py_view, METH_VARARGS, NULL},
    {"new_network", py_new_network, METH_VARARGS, NULL},
    {"plan_frame", (PyCFunction)(void (*)(void))py_plan_frame, METH_FASTCALL, NULL},
    {"camera_at", py_camera_at, METH_VARARGS, NULL},
    {0},
};
