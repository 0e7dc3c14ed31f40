/* Tunes an NKI kernel over the lists in its --param flags. */
#ifndef TRNTUNE_AUTOTUNE_KERNEL_H
#define TRNTUNE_AUTOTUNE_KERNEL_H

#include "autotune/judge.h"

/* Opens the judge on the first value of each list. */
bool tune_kernel(tune_setup *setup, autotune_judge *judge, tune_result *result, trn_error *error);

#endif
