/* One run of a program that is known to be runnable, on a machine for each rank. */
#include "base/numeric.h"
#include "bir/interpret/steps.h"
#include "bir/ranks.h"

enum { MOST_THREADS = 8 }; /* one instruction has too little work for more */

static bool collect_rank(const executor *self, const bir_run *run, bir_results *results) {
    bir_results own = {0};
    bool ok =
        collect_results(self->chip.memory, &own, self->error) &&
        (!run->sample || mark_computed(run->sample, &own, self->error)) &&
        (VEC_RESERVE(results, results->count + own.count + 1) || error_no_memory(self->error));
    for (size_t i = 0; ok && i < own.count; i++)
        results->items[results->count++] = own.items[i];
    own.count = ok ? 0 : own.count;
    bir_results_free(&own);
    return ok;
}

static bool run_ranks(executor *ranks, const bir_run *run, bir_results *results) {
    /* What is left out of an input holds anything, and would hide who makes a NaN. */
    demand *wanted = run->sample ? demand_open(ranks->chip.program, ranks->watch.non_finite) : NULL;
    const need *needs = wanted ? demand_trace(wanted, run->sample) : NULL;
    bool ok = (needs || !run->sample || error_no_memory(ranks->error)) &&
              run_instructions(ranks, run, needs);
    for (uint32_t rank = 0; ok && rank < ranks->chip.rank_count; rank++)
        ok = collect_rank(&ranks[rank], run, results);
    if (wanted)
        demand_close(wanted);
    return ok;
}

bool run_once(const bir_program *program, const bir_run *run, watch watched, bir_results *results,
              trn_error *error) {
    uint32_t count = (uint32_t)bir_rank_count(program);
    size_t threads = run->threads ? run->threads : parallel_cores();
    parallel_pool *pool = parallel_open(MIN(threads, MOST_THREADS));
    executor *ranks = calloc(count, sizeof *ranks);
    machine *machines[MACHINE_MOST_RANKS];
    bir_branches others = {0}; /* the program follows rank 0's */
    bool ok = (pool && ranks) || error_no_memory(error);
    for (uint32_t rank = 0; ok && rank < count; rank++) {
        ranks[rank] = (executor){.chip = {.program = program,
                                          .memory = memory_open(program, run->seed),
                                          .pool = pool,
                                          .ranks = machines,
                                          .rank = rank,
                                          .rank_count = count},
                                 .watch = watched,
                                 .faults = &results->faults,
                                 .error = error};
        if (watched.branches && rank > 0)
            ranks[rank].watch.branches = &others;
        ranks[rank].watch.shown = rank == 0 ? watched.shown : NULL;
        machines[rank] = &ranks[rank].chip;
        ok = (ranks[rank].chip.memory || error_no_memory(error)) &&
             bind_inputs(ranks[rank].chip.memory, run->inputs + rank * run->input_count, error);
    }
    ok = ok && run_ranks(ranks, run, results);
    for (uint32_t rank = 0; ranks && rank < count; rank++) {
        VEC_FREE(&ranks[rank].scratch);
        memory_close(ranks[rank].chip.memory);
    }
    VEC_FREE(&others);
    free(ranks);
    parallel_close(pool);
    return ok;
}
