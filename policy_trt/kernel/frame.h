/* One frame, from the raw image to the guarded plan. */
#pragma once

#include "proposer.h"

/* What reads the images of one camera. */
typedef struct {
    Frame frame; /* Its pixels are those of the image in hand. */
    Sampling sampling;
    const bool *rows_read;
    int least_readings; /* among the network's pixels, for an image that is not blank */
    double open_air_height;
    Pose mounting;
    Belief belief; /* for the network's holes */
} Reader;

typedef struct {
    float *values;
    size_t count;
} Tensor;

/* What runs a network. `launch` and `wait` return false if it has failed. */
typedef struct Engine Engine;
struct Engine {
    bool (*launch)(Engine *), (*is_busy)(Engine *), (*wait)(Engine *);
    void *context, *executable, *stream; /* of a CUDA graph */
    const char *error;                   /* its last, by name */
    void *function;                      /* of any other backend, in Python */
};

/* A policy, and the room that planning with it needs. */
typedef struct {
    const Proposer *proposer;
    Engine engine;
    /* The engine's own memory: the depth, the parts of the state, and those of the outputs. */
    Tensor depth, *parts;
    int state_parts, output_parts;
    float depth_scale;      /* what the depth is at the end of the policy's range */
    float *state, *outputs; /* those parts, joined */
    Proposal proposal;
    Candidate *ranked;
    Ruling *rulings;
    bool has_answered;
} Network;

/* As PlanRequest in flight/planner/jobs.py. */
typedef struct {
    Pose camera;
    Situation situation;
    const float *memory; /* after what was observed in the map; NULL for neither */
    bool wants_a_plan;
    bool has_its_view; /* The image was drawn, so it is no evidence, and the view is a scan's. */
    Limits limits;
    Guard *guard; /* NULL for none */
} Request;

/* As Outcome in flight/planner/local_planner.py. */
typedef enum { PLANNED, NOT_ASKED, WRONG_UNIT, BLANK, NOT_FINITE, ENGINE_FAILED } Outcome;

typedef struct {
    View *view; /* given by the caller, to be filled */
    Outlook outlook;
    int rank; /* of the chosen path, or -1 */
    Path path;
    double clock[5]; /* at the start, the launch, the network's answer, its decoding and the end */
} Result;

int show_to_the_network(Reader *reader, float *depth, float depth_scale);
Outcome plan_frame(Reader *reader, Network *network, const Request *request, Result *result);

/* graph.c */

bool begin_graph(Engine *engine);
