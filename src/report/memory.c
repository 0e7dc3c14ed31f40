/* How full SBUF, PSUM and HBM are, at even steps of time. */
#include "base/json_build.h"
#include "base/numeric.h"
#include "report/report.h"
#include "sim/lifetimes.h"

enum { SAMPLES = 4096 };

static size_t sample_at(const simulation *sim, uint64_t time) {
    return (size_t)MIN((double)time * SAMPLES / (double)MAX(sim->end.time, 1) + 0.5, SAMPLES);
}

static bool is_temporary(const bir_tensor *tensor) {
    return !tensor->input && !tensor->output && !tensor->contents && !tensor->is_preset;
}

/* The bytes of the live tensors, over `shares`. In HBM only temporaries come and go. */
static json_t *samples_json(const simulation *sim, const sim_lifetime *lives, bir_space space,
                            double shares) {
    double changes[SAMPLES + 1] = {0};
    for (size_t id = 0; id < sim->program->tensors.count; id++) {
        const bir_tensor *tensor = &sim->program->tensors.items[id];
        if (tensor->space != space || (space == BIR_DRAM && !is_temporary(tensor)))
            continue;
        double bytes = (double)tensor->partition_bytes * tensor->partitions;
        changes[sample_at(sim, lives[id].start)] += bytes;
        changes[sample_at(sim, lives[id].end)] -= bytes;
    }
    json_t *samples = json_array();
    double total = 0;
    for (size_t i = 0; i < SAMPLES; i++) {
        total += changes[i];
        json_append(&samples, json_integer((json_int_t)(total / shares)));
    }
    return samples;
}

json_t *report_memory(const simulation *sim) {
    sim_lifetime *lives = sim_find_lifetimes(sim);
    if (!lives)
        return NULL;
    double partitions = (double)TARGET_PARTITIONS * sim->order.cores;
    json_t *memory =
        json_pack("{so so so si}", "sbuf", samples_json(sim, lives, BIR_SBUF, partitions), "psum",
                  samples_json(sim, lives, BIR_PSUM, partitions), "hbm",
                  samples_json(sim, lives, BIR_DRAM, 1), "psum_capacity_bytes",
                  TARGET_PSUM_BANKS * TARGET_PSUM_BANK_BYTES);
    free(lives);
    return memory;
}
