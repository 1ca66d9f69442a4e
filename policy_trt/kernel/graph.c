/* A CUDA graph as an Engine. The driver is found at run time, so the kernel builds without CUDA. */

#include <dlfcn.h>

#include "frame.h"

enum { NOT_READY = 600 };

static struct {
    int (*set_context)(void *context);
    int (*launch)(void *executable, void *stream);
    int (*query)(void *stream);
    int (*synchronise)(void *stream);
    int (*name_error)(int status, const char **name);
} cuda;

static bool succeeded(Engine *engine, int status) {
    if (status && cuda.name_error(status, &engine->error)) engine->error = "an unknown error";
    return !status;
}

static bool launch(Engine *engine) {
    return succeeded(engine, cuda.set_context(engine->context)) &&
           succeeded(engine, cuda.launch(engine->executable, engine->stream));
}

static bool is_busy(Engine *engine) { return cuda.query(engine->stream) == NOT_READY; }

static bool wait(Engine *engine) { return succeeded(engine, cuda.synchronise(engine->stream)); }

/* For an engine that has its handles. False if there is no driver. */
bool begin_graph(Engine *engine) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    engine->launch = launch, engine->is_busy = is_busy, engine->wait = wait;
    return driver && (cuda.set_context = dlsym(driver, "cuCtxSetCurrent")) &&
           (cuda.launch = dlsym(driver, "cuGraphLaunch")) &&
           (cuda.query = dlsym(driver, "cuStreamQuery")) &&
           (cuda.synchronise = dlsym(driver, "cuStreamSynchronize")) &&
           (cuda.name_error = dlsym(driver, "cuGetErrorName"));
}
