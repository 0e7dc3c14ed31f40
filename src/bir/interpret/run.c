/* One run of a program that is known to be runnable. */
#include "base/numeric.h"
#include "bir/interpret/steps.h"

enum { MOST_THREADS = 8 }; /* one instruction has too little work for more */

static bool run_sample(executor *self, const bir_run *run, bir_results *results) {
    /* What is left out of an input holds anything, and would hide who makes a NaN. */
    demand *wanted = demand_open(self->chip.program, self->watch.non_finite);
    const need *needs = wanted ? demand_trace(wanted, run->sample) : NULL;
    bool ok = (needs || error_no_memory(self->error)) && run_instructions(self, run, needs) &&
              collect_results(self->chip.memory, results, self->error) &&
              mark_computed(run->sample, results, self->error);
    demand_close(wanted);
    return ok;
}

static bool run_whole(executor *self, const bir_run *run, bir_results *results) {
    return run_instructions(self, run, NULL) &&
           collect_results(self->chip.memory, results, self->error);
}

bool run_once(const bir_program *program, const bir_run *run, watch watched, bir_results *results,
              trn_error *error) {
    size_t threads = run->threads ? run->threads : parallel_cores();
    executor self = {
        .chip = {.program = program,
                 .memory = memory_open(program, run->seed),
                 .pool = parallel_open(MIN(threads, MOST_THREADS))},
        .watch = watched,
        .faults = &results->faults,
        .error = error,
    };
    bool ok = ((self.chip.memory && self.chip.pool) || error_no_memory(error)) &&
              bind_inputs(self.chip.memory, run, error) &&
              (run->sample ? run_sample : run_whole)(&self, run, results);
    VEC_FREE(&self.scratch);
    parallel_close(self.chip.pool);
    memory_close(self.chip.memory);
    return ok;
}
