/* One frame, from the raw image to the guarded plan. Nothing here allocates. */

#include "frame.h"

#include <limits.h>
#include <string.h>
#include <time.h>

/* The clock of Python's perf_counter. It is only reported, and decides nothing. */
static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

/* Fills the network's depth input, and returns how many of its pixels have a reading. */
int show_to_the_network(Reader *reader, float *depth, float depth_scale) {
    Frame frame = reader->frame;
    ignore_the_vehicle(&frame.rules);
    believe_for_the_network(&frame, reader->rows_read, &reader->belief);
    return resample(&frame, &reader->belief, &reader->sampling, depth_scale, depth);
}

static bool launch(Network *network, const Request *request) {
    const Proposer *proposer = network->proposer;
    const int given = proposer->observed_size + proposer->memory_size;
    float *state = network->state, *memory = state + proposer->state_size - given;
    proposer->encode(proposer, &request->situation, state);
    if (request->memory)
        memcpy(memory, request->memory, given * sizeof *memory);
    else
        memset(memory, 0, given * sizeof *memory);
    for (int i = 0; i < network->state_parts; state += network->parts[i++].count)
        memcpy(network->parts[i].values, state, network->parts[i].count * sizeof *state);
    return network->engine.launch(&network->engine);
}

static bool await_outputs(Network *network) {
    if (!network->engine.wait(&network->engine)) return false;
    const Tensor *parts = network->parts + network->state_parts;
    float *outputs = network->outputs;
    for (int i = 0; i < network->output_parts; outputs += parts[i++].count)
        memcpy(outputs, parts[i].values, parts[i].count * sizeof *outputs);
    return true;
}

/* Reads every pixel for the guard. Returns why the frame is of no use to a policy, or PLANNED. */
static Outcome look(const Reader *reader, const Request *request, int readings, Result *result) {
    if (request->has_its_view) return result->outlook = outlook_of(result->view), PLANNED;
    if (has_wrong_unit(&reader->frame.image)) return WRONG_UNIT;
    const Pose *map_from_world = request->guard ? &request->guard->map_from_world : NULL;
    read_view(result->view, &reader->frame, &request->camera, map_from_world,
              request->camera.position[2] > reader->open_air_height);
    result->outlook = outlook_of(result->view);
    /* A few readings of far ground can show most of the view to be open. */
    return readings < reader->least_readings && result->outlook.open_share < 0.5 ? BLANK : PLANNED;
}

static void decode(Network *network, const Situation *situation) {
    const Proposer *proposer = network->proposer;
    Proposal *proposal = &network->proposal;
    proposer->decode(proposer, situation, network->outputs, proposal);
    for (int rank = 0; rank < proposer->candidates; rank++) {
        const int first = proposal->order[rank] * proposer->pieces;
        network->ranked[rank] = (Candidate){proposer->pieces, &situation->start,
                                            proposal->knots + first, proposal->durations + first};
        network->rulings[rank] = (Ruling){UNTRIED};
    }
}

/* Fits and guards up to `most` of the candidates. Returns the chosen one's rank, or -1. */
static int choose(Network *network, const Request *request, int most, Path *path) {
    /* Without a guard, the policy's own refusal of a path is the only check there is. */
    const int count = request->guard ? network->proposer->candidates : network->proposal.accepted;
    return best_clear(&request->limits, request->guard, network->ranked, LESSER(count, most),
                      &request->situation.start, path, network->rulings);
}

/* Tries the last answer again, and throws the result away. That brings the guard's code and data
 * into the cache, in time that would be spent waiting for the GPU. */
static void rehearse(Network *network, const Request *request, Path *path) {
    if (!network->has_answered || !network->engine.is_busy(&network->engine)) return;
    decode(network, &request->situation);
    choose(network, request, 1, path);
}

static bool are_finite(const float *values, int count) {
    bool all = true;
    for (int i = 0; i < count; i++) all &= isfinite(values[i]) != 0;
    return all;
}

Outcome plan_frame(Reader *reader, Network *network, const Request *request, Result *result) {
    const bool asks = request->wants_a_plan && network->proposer;
    result->clock[0] = seconds();
    const int readings = show_to_the_network(reader, network->depth.values, network->depth_scale);
    result->clock[1] = seconds();
    if (asks && !launch(network, request)) return ENGINE_FAILED;

    const Outcome outcome = look(reader, request, readings, result);
    if (!asks) return outcome == PLANNED ? NOT_ASKED : outcome;
    if (outcome == PLANNED) rehearse(network, request, &result->path);

    network->has_answered = false;
    if (!await_outputs(network)) return ENGINE_FAILED;
    result->clock[2] = seconds();
    if (outcome != PLANNED) return outcome;
    if (!are_finite(network->outputs, network->proposer->output_size)) return NOT_FINITE;
    network->has_answered = true;

    decode(network, &request->situation);
    result->clock[3] = seconds();
    result->rank = choose(network, request, INT_MAX, &result->path);
    result->clock[4] = seconds();
    return PLANNED;
}
