/* Times the programs that a search of rewrites comes by, in this process. */
#ifndef TRNTUNE_DRIVER_TRIAL_H
#define TRNTUNE_DRIVER_TRIAL_H

#include "driver/program.h"
#include "rewrite/timing.h"

typedef struct trial_bench {
    compile_settings settings; /* with no log */
    char *screen;              /* the rules that the original breaks, which a trial then may too */
    rewrite_timer timer;
} trial_bench;

/* It borrows the settings' lists and the oracle, and must stay where it is. Close it also after a
 * failure. */
bool trial_bench_open(trial_bench *bench, const compile_settings *settings,
                      const cost_oracle *oracle, const trn_program *original, trn_error *error);
void trial_bench_close(trial_bench *bench);

#endif
