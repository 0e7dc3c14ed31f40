/* Times costs and the walk on one program, without reading or compiling it. bench/simulator.py runs
 * this. It prints JSON, in seconds of CPU time, the best of several rounds. */
#include "driver/program.h"
#include "sim/explain.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

enum { ROUNDS = 5 };

typedef enum job { LATENCY, PREBAKED, EXPLAINED, JOB_COUNT } job;

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static bool time_job(const bir_program *program, const cost_oracle *oracle, job what, double *best,
                     trn_error *error) {
    bool ok = true;
    for (int round = 0; ok && round < ROUNDS; round++) {
        simulation sim;
        sim_explanation why = {0};
        double start = cpu_seconds();
        ok = sim_run(&sim, program, oracle, NULL, what == LATENCY ? SIM_LATENCY : SIM_EXPLAINABLE,
                     error) &&
             (what != EXPLAINED || sim_explain(&sim, &why, error));
        sim_explanation_free(&why);
        sim_free(&sim);
        double seconds = cpu_seconds() - start;
        *best = round == 0 || seconds < *best ? seconds : *best;
    }
    return ok;
}

static bool time_model(const bir_program *program, const char *model, trn_error *error) {
    cost_settings settings = {.is_vendor = strcmp(model, "vendor") == 0};
    cost_oracle *oracle = cost_oracle_open(&settings, program->target, error);
    if (!oracle)
        return false;
    double seconds[JOB_COUNT];
    bool ok = true;
    for (job what = 0; ok && what < JOB_COUNT; what++)
        ok = time_job(program, oracle, what, &seconds[what], error);
    cost_oracle_close(oracle);
    if (ok)
        printf(", \"%s\": {\"latency\": %g, \"prebaked\": %g, \"explained\": %g}", model,
               seconds[LATENCY], seconds[PREBAKED], seconds[EXPLAINED]);
    return ok;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: bench_simulate INPUT\n", stderr);
        return TRN_BAD_USAGE;
    }
    trn_error error = {TRN_FAILED, "out of memory"};
    trn_program *program = trn_program_load(argv[1], NULL, &error);
    if (program)
        printf("{\"instructions\": %zu", program->bir->instrs.count);
    bool ok = program && time_model(program->bir, "vendor", &error) &&
              time_model(program->bir, "silicon", &error);
    trn_program_free(program);
    if (ok)
        puts("}");
    else
        fprintf(stderr, "%s\n", error.message);
    return ok ? 0 : TRN_FAILED;
}
