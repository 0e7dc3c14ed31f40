/* `tune --input`: a faster kernel counts only if it computes the baseline's values. */
#ifndef TRNTUNE_AUTOTUNE_CHECK_H
#define TRNTUNE_AUTOTUNE_CHECK_H

#include "driver/run.h"

/* Runs the program on the files of the option "input". */
bool tune_compute_values(const trn_program *program, const trn_options *options,
                         bir_results *results, trn_error *error);
bool tune_check_values(const trn_program *program, const trn_options *options,
                       const bir_results *expected, trn_error *error);

#endif
