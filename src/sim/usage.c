/* What a program uses: engine time, FLOPs and HBM traffic. Each bound and busy time is that of the
 * core where it is highest, and a source's busy time is its part of that same core's. */
#include "base/numeric.h"
#include "cost/work.h"
#include "sim/explain_parts.h"
#include "sim/windows.h"

typedef struct core_usage {
    sim_tally total;
    uint64_t covered[COST_TIMELINES]; /* busy time is counted up to here */
    bool is_outdone[COST_TIMELINES];  /* another core is busier there */
    double spill_ns;
    double dense_flops; /* scaled to what the 16-bit rate would do in the same time */
} core_usage;

/* The vendor's events say nothing finer than their span, so there it is the time that they cover.
 * Elsewhere it is the time that an instruction holds its engine, or its part of the DMA engines. */
static double busy_ns(core_usage *core, const simulation *sim, uint32_t step) {
    const sim_event *event = &sim->events[step];
    const cost_record *cost = &sim->costs[step];
    uint64_t end = sim_event_end(event);
    if (!sim->oracle->rules.vendor) {
        if (cost->dma_engines)
            return (double)cost->issue_ns * __builtin_popcount(cost->dma_engines) /
                   TARGET_DMA_ENGINES;
        end -= cost->latency_ns - MIN(cost->issue_ns, cost->latency_ns);
    }
    uint64_t *covered = &core->covered[event->timeline];
    uint64_t from = MAX(*covered, event->start);
    *covered = MAX(*covered, end);
    return end > from ? (double)(end - from) : 0;
}

static void count_step(const simulation *sim, uint32_t step, core_usage *core, sim_tally *source) {
    const bir_program *program = sim->program;
    const cost_record *cost = &sim->costs[step];
    uint32_t weight = sim_weight(sim, step);
    double busy = weight * busy_ns(core, sim, step), flops = 0, bytes = 0;
    double pool_ns =
        cost->descriptor_unit == COST_DESCRIPTORS_POOL ? (double)weight * cost->descriptor_ns : 0;
    if (cost->traits & COST_MATMUL) {
        flops = weight * cost_flops(program, sim_instr(sim, step));
        core->dense_flops += flops / cost_matmul_speedup(program, sim_instr(sim, step));
    } else if (cost->timeline == ENGINE_DMA) {
        core->spill_ns += bir_attrs_of(program, sim_instr(sim, step))->is_spill ? busy : 0;
        uint32_t first = sim_instr_at(&sim->order, step);
        for (uint32_t i = first, end = sim_body_end(program, first); i < end; i++)
            bytes += weight * (double)cost_hbm_bytes(program, &program->instrs.items[i]);
    }
    sim_tally *tallies[] = {&core->total, source};
    for (size_t i = 0; i < COUNT_OF(tallies); i++) {
        tallies[i]->instructions += weight;
        tallies[i]->busy_ns[cost->timeline] += core->is_outdone[cost->timeline] ? 0 : busy;
        tallies[i]->busy_ns[ENGINE_POOL] += core->is_outdone[ENGINE_POOL] ? 0 : pool_ns;
        tallies[i]->flops += flops;
        tallies[i]->hbm_bytes += bytes;
    }
}

static uint64_t over_all_runs(const simulation *sim, double ns) {
    return (uint64_t)MIN(ns * (double)sim->runs, 0x1p62);
}

static void add_core(const simulation *sim, const core_usage *core, sim_explanation *why) {
    const target *chip = sim->oracle->target;
    uint64_t compute = over_all_runs(sim, core->dense_flops / target_flops_per_ns(chip));
    uint64_t memory =
        over_all_runs(sim, core->total.hbm_bytes / cost_peak_dma_bytes_per_ns(sim->oracle));
    why->compute_bound_ns = MAX(why->compute_bound_ns, compute);
    why->memory_bound_ns = MAX(why->memory_bound_ns, memory);
    why->spill_ns = MAX(why->spill_ns, over_all_runs(sim, core->spill_ns));
    why->flops += core->total.flops * (double)sim->runs;
    why->hbm_bytes += core->total.hbm_bytes * (double)sim->runs;
    for (int i = 0; i < COST_TIMELINES; i++) {
        uint64_t busy = over_all_runs(sim, core->total.busy_ns[i]);
        why->busy_ns[i] = MAX(why->busy_ns[i], busy);
    }
}

/* Leaves `cores` empty but for that. */
static void find_outdone(const simulation *sim, core_usage *cores) {
    VEC_FOREACH (segment, &sim->order.segments) {
        for (uint32_t step = segment->first; step < segment->end; step++)
            count_step(sim, step, &cores[segment->core], &(sim_tally){0});
    }
    uint32_t busiest[COST_TIMELINES] = {0};
    for (uint32_t core = 1; core < sim->order.cores; core++) {
        for (int i = 0; i < COST_TIMELINES; i++) {
            if (cores[core].total.busy_ns[i] > cores[busiest[i]].total.busy_ns[i])
                busiest[i] = core;
        }
    }
    for (uint32_t core = 0; core < sim->order.cores; core++) {
        cores[core] = (core_usage){0};
        for (int i = 0; i < COST_TIMELINES; i++)
            cores[core].is_outdone[i] = core != busiest[i];
    }
}

bool sim_count_usage(const simulation *sim, sim_tally *tallies, sim_explanation *why,
                     trn_error *error) {
    core_usage *cores = calloc(sim->order.cores, sizeof *cores);
    if (!cores)
        return error_no_memory(error);
    if (sim->order.cores > 1)
        find_outdone(sim, cores);
    VEC_FOREACH (segment, &sim->order.segments) {
        for (uint32_t step = segment->first; step < segment->end; step++) {
            count_step(sim, step, &cores[segment->core], &tallies[sim_instr(sim, step)->source]);
            why->instructions[sim->costs[step].timeline] += sim_weight(sim, step);
        }
    }
    for (uint32_t core = 0; core < sim->order.cores; core++)
        add_core(sim, &cores[core], why);
    free(cores);
    return true;
}
