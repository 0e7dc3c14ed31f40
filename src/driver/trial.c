#include "driver/trial.h"

#include "check/screen.h"
#include "driver/passes.h"
#include "sim/simulate.h"

static bool simulate(void *context, bir_program *loops, double *ns, trn_error *error) {
    const trial_bench *bench = context;
    compilation job = {
        .input = "a rewritten kernel", .settings = &bench->settings, .is_trial = true};
    uint64_t latency_ns = 0;
    bool ok = compilation_adopt(&job, loops, error) && passes_run(&job, 1, error) &&
              check_screen(bench->screen, &job.problems, &job.coverage, error) &&
              sim_latency(job.bir, job.oracle, &bench->settings.sim, &latency_ns, error);
    compilation_free(&job);
    *ns = (double)latency_ns;
    return ok;
}

bool trial_bench_open(trial_bench *bench, const compile_settings *settings,
                      const cost_oracle *oracle, const trn_program *original, trn_error *error) {
    *bench = (trial_bench){*settings, .timer = {oracle, simulate, bench}};
    bench->settings.options = bench->settings.sim.log = NULL;
    bench->settings.printed_pass = bench->settings.design_file = NULL;
    return (bench->screen = check_screen_of(&original->problems, NULL, error));
}

void trial_bench_close(trial_bench *bench) {
    free(bench->screen);
}
