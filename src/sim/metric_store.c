/* The vendor's layout is scope, group, metric, with sorted keys. A scope is a module, or a fold
 * over the modules. `metrics.nc_latency` stands beside them, for readers that look there. */
#include "sim/metric_store.h"

#include "base/json.h"
#include "base/output.h"
#include "base/path.h"
#include "sim/windows.h"

#include <inttypes.h>
#include <string.h>

/* The first ones count the instructions of each engine. */
enum { METRIC_LATENCY = ENGINE_ALL, METRIC_COUNT };

typedef struct module_metrics {
    uint64_t values[METRIC_COUNT];
} module_metrics;

static void count_segment(const simulation *sim, size_t index, module_metrics *module) {
    const sim_segment *segment = &sim->order.segments.items[index];
    module->values[METRIC_LATENCY] += sim->segment_ns[index] * sim->runs;
    for (uint32_t step = segment->first; step < segment->end; step++) {
        if (sim->events[step].timeline < ENGINE_ALL)
            module->values[sim->events[step].timeline] += sim_weight(sim, step);
    }
}

/* Each value is divided by `divisor`, unless that is 0. */
static json_t *scope_json(const module_metrics *module, size_t divisor) {
    json_t *group = json_object();
    bool ok = true;
    for (int i = 0; i < METRIC_COUNT; i++) {
        char name[64] = "PostSchedEstLatency";
        if (i != METRIC_LATENCY)
            snprintf(name, sizeof name, "Num%sInstructions", engine_names[i]);
        json_t *value = divisor ? json_real((double)module->values[i] / (double)divisor)
                                : json_integer((json_int_t)module->values[i]);
        ok &= json_object_set_new(group, name, value) == 0;
    }
    json_t *scope = ok ? json_pack("{sO}", "backend", group) : NULL;
    json_decref(group);
    return scope;
}

/* A name that is taken, or that JSON cannot hold, gives way to the function's number. */
static bool add_module(json_t *store, const char *name, size_t index,
                       const module_metrics *module) {
    if (name[0] && !json_object_get(store, name) &&
        json_object_set_new(store, name, scope_json(module, 0)) == 0)
        return true;
    char numbered[32];
    snprintf(numbered, sizeof numbered, "module.%zu", index);
    return json_object_set_new(store, numbered, scope_json(module, 0)) == 0;
}

static json_t *store_json(const simulation *sim, const module_metrics *modules) {
    const bir_program *program = sim->program;
    size_t count = program->functions.count;
    module_metrics sum = {0}, counts;
    for (int i = 0; i < METRIC_COUNT; i++) {
        counts.values[i] = count;
        for (size_t k = 0; k < count; k++)
            sum.values[i] += modules[k].values[i];
    }
    json_t *average = scope_json(&sum, count);
    /* Readers take this for the program's latency, and cores run at the same time. */
    sum.values[METRIC_LATENCY] = sim->latency_ns;
    json_t *store =
        json_pack("{so so so s{sI}}", "Sum", scope_json(&sum, 0), "Average", average, "Count",
                  scope_json(&counts, 0), "metrics", "nc_latency", (json_int_t)sim->latency_ns);
    for (size_t i = 0; store && i < count; i++) {
        if (!add_module(store, bir_string(program, program->functions.items[i].name), i,
                        &modules[i])) {
            json_decref(store);
            store = NULL;
        }
    }
    return store;
}

bool sim_write_metric_store(const simulation *sim, const char *folder, const trn_options *options,
                            trn_error *error) {
    log_message(options, TRN_LOG_INFO, "Time-aware simulation time: %" PRIu64, sim->latency_ns);
    path_buffer path;
    if (!path_join(&path, folder, "global_metric_store.json", error))
        return false;
    module_metrics *modules = calloc(sim->program->functions.count + 1, sizeof *modules);
    if (!modules)
        return error_no_memory(error);
    for (size_t i = 0; i < sim->order.segments.count; i++) {
        const bir_block *block = &sim->program->blocks.items[sim->order.segments.items[i].block];
        count_segment(sim, i, &modules[block->function]);
    }
    json_t *store = store_json(sim, modules);
    char *text = store ? json_dumps(store, JSON_INDENT(2) | JSON_SORT_KEYS) : NULL;
    bool ok =
        text ? output_write_file(path.text, text, strlen(text), error) : error_no_memory(error);
    free(text);
    json_decref(store);
    free(modules);
    return ok;
}
