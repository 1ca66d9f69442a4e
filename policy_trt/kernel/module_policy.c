/* The Python functions that make a Proposer, and ask one outside a frame. */

#include "arguments.h"
#include "proposer.h"

CONVERTER(to_lattice, FIELD(Lattice, reach), FIELD(Lattice, full_goal),
          FIELD(Lattice, training_speed), FIELD(Lattice, training_acceleration),
          FIELD(Lattice, half_view), FIELD(Lattice, least_eligible),
          FIELD(Lattice, corridor_samples), FIELD(Lattice, as_upstream))
CONVERTER(to_contract, FIELD(Contract, command), FIELD(Contract, paths), FIELD(Contract, waypoints),
          FIELD(Contract, costs_at), FIELD(Contract, yaw_rate_at), FIELD(Contract, waypoint_period))
CONVERTER(to_situation, FIELD(Situation, start), FIELD(Situation, goal),
          FIELD(Situation, world_from_camera), FIELD(Situation, earlier_world_from_camera),
          FIELD(Situation, body_from_camera), FIELD(Situation, radius), FIELD(Situation, speed),
          FIELD(Situation, max_acceleration), FIELD(Situation, max_jerk))

static void drop_proposer(PyObject *capsule) { free(PyCapsule_GetPointer(capsule, PROPOSER)); }

/* The capsule, and how many candidates it gives of how many pieces. */
static PyObject *from_proposer(Proposer *proposer) {
    return Py_BuildValue("Nii", PyCapsule_New(proposer, PROPOSER, drop_proposer),
                         proposer->candidates, proposer->pieces);
}

static int to_proposer(PyObject *capsule, void *result) {
    return (*(Proposer **)result = PyCapsule_GetPointer(capsule, PROPOSER)) != NULL;
}

static PyObject *py_new_lattice(PyObject *module, PyObject *arguments) {
    PyObject *numbers, *cells;
    if (!PyArg_ParseTuple(arguments, "OO", &numbers, &cells)) return NULL;
    const Py_ssize_t count = PyObject_Length(cells);
    if (count < 0) return NULL;
    Lattice *lattice = malloc(sizeof(Lattice) + count * sizeof(Cell));
    if (!lattice) return PyErr_NoMemory();
    if (to_lattice(numbers, lattice) &&
        copy_in(cells, lattice->cell, count * sizeof(Cell) / sizeof(double))) {
        begin_lattice(lattice, count);
        return from_proposer(&lattice->proposer);
    }
    free(lattice);
    return NULL;
}

/* Whether all that it names lies within the tensors, and within the kernel's own arrays. */
static bool is_sound(const Contract *contract, int memory_size, int output_size) {
    bool all = contract->command >= 0 && contract->command < COMMANDS && contract->paths >= 1 &&
               contract->waypoints >= 1 && contract->waypoints <= MAX_WAYPOINTS &&
               contract->paths <= output_size / (3 * contract->waypoints) &&
               contract->costs_at <= output_size - contract->paths &&
               contract->yaw_rate_at < output_size && memory_size >= 0 && memory_size < output_size;
    for (int i = 0; i < contract->quantities; i++)
        all &= contract->quantity[i] >= 0 && contract->quantity[i] < QUANTITIES;
    if (!all) PyErr_SetString(PyExc_ValueError, "the contract does not fit its tensors");
    return all;
}

static PyObject *py_new_contract(PyObject *module, PyObject *arguments) {
    PyObject *numbers, *fit;
    const char *quantities;
    Py_ssize_t count;
    int observed_size, memory_size, output_size;
    if (!PyArg_ParseTuple(arguments, "Oy#OIii", &numbers, &quantities, &count, &fit, &observed_size,
                          &memory_size, &output_size))
        return NULL;
    Contract *contract = malloc(sizeof(Contract));
    if (!contract) return PyErr_NoMemory();
    contract->quantities = LESSER(count, QUANTITIES);
    for (int i = 0; i < contract->quantities; i++) contract->quantity[i] = quantities[i];
    if (to_contract(numbers, contract) && is_sound(contract, memory_size, output_size) &&
        copy_in(fit, contract->fit, WAYPOINT_PIECES * (contract->waypoints + 1))) {
        begin_contract(contract, observed_size, memory_size, output_size);
        return from_proposer(&contract->proposer);
    }
    free(contract);
    return NULL;
}

static PyObject *py_encode(PyObject *module, PyObject *arguments) {
    Proposer *proposer;
    Situation situation;
    PyObject *out;
    Py_buffer state;
    if (!PyArg_ParseTuple(arguments, "O&O&O", to_proposer, &proposer, to_situation, &situation,
                          &out) ||
        !borrow(out, &state, PLAIN | PyBUF_WRITABLE, "f", proposer->state_size))
        return NULL;
    proposer->encode(proposer, &situation, state.buf);
    PyBuffer_Release(&state);
    Py_RETURN_NONE;
}

static PyObject *py_decode(PyObject *module, PyObject *arguments) {
    enum { OUTPUTS, KNOTS, TIMES, COSTS, ORDER, ARRAYS };
    PyObject *array[ARRAYS], *result = NULL;
    Py_buffer buffer[ARRAYS] = {0};
    Proposer *proposer;
    Situation situation;
    if (!PyArg_ParseTuple(arguments, "O&O&OOOOO", to_proposer, &proposer, to_situation, &situation,
                          array, array + KNOTS, array + TIMES, array + COSTS, array + ORDER))
        return NULL;
    const int count = proposer->candidates, knots = count * proposer->pieces;
    const int writable = PLAIN | PyBUF_WRITABLE;
    if (borrow(array[OUTPUTS], buffer + OUTPUTS, PLAIN, "f", proposer->output_size) &&
        borrow(array[KNOTS], buffer + KNOTS, writable, "d", 9 * knots) &&
        borrow(array[TIMES], buffer + TIMES, writable, "d", knots) &&
        borrow(array[COSTS], buffer + COSTS, writable, "d", count) &&
        borrow(array[ORDER], buffer + ORDER, writable, "i", count)) {
        Proposal proposal = {buffer[KNOTS].buf, buffer[TIMES].buf, buffer[COSTS].buf,
                             buffer[ORDER].buf};
        proposer->decode(proposer, &situation, buffer[OUTPUTS].buf, &proposal);
        result = Py_BuildValue("id", proposal.accepted, proposal.yaw_rate);
    }
    release(buffer, ARRAYS);
    return result;
}

PyMethodDef policy_functions[] = {
    {"new_lattice", py_new_lattice, METH_VARARGS, NULL},
    {"new_contract", py_new_contract, METH_VARARGS, NULL},
    {"encode", py_encode, METH_VARARGS, NULL},
    {"decode", py_decode, METH_VARARGS, NULL},
    {0},
};
