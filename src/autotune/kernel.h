/* Tunes an NKI kernel over the lists in its --param flags. */
#ifndef TRNTUNE_AUTOTUNE_KERNEL_H
#define TRNTUNE_AUTOTUNE_KERNEL_H

#include "trntune/program.h"
#include "tune/job.h"

bool tune_kernel(tune_setup *setup, tune_result *result, trn_error *error);

/* The kernel with the first value of each list. */
trn_program *tune_kernel_load_baseline(const tune_setup *setup, trn_error *error);

#endif
