/* Tunes an NKI kernel over the lists in its --param flags. */
#ifndef TRNTUNE_AUTOTUNE_KERNEL_H
#define TRNTUNE_AUTOTUNE_KERNEL_H

#include "autotune/judge.h"

typedef struct kernel_tuning {
    tune_space space;
    words argv, environment; /* of children */
    json_t *call;            /* its fingerprint */
} kernel_tuning;

/* `parameters` are NAME=V1,V2,... It opens the judge on the first value of each. Close it also
 * after a failure. */
bool kernel_tuning_open(kernel_tuning *tuning, const words *parameters, tune_setup *setup,
                        autotune_judge *judge, trn_error *error);
void kernel_tuning_close(kernel_tuning *tuning);

/* The command whose children score the designs of its own space. */
tune_command kernel_tuning_command(kernel_tuning *tuning);

/* The baseline's parameters, as a JSON object. */
json_t *kernel_tuning_first_values(const kernel_tuning *tuning);

/* All of that, for the parameters in the judge's settings. */
bool tune_kernel(tune_setup *setup, autotune_judge *judge, tune_result *result, trn_error *error);

#endif
