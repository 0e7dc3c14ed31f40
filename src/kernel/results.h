#ifndef TRNTUNE_KERNEL_RESULTS_H
#define TRNTUNE_KERNEL_RESULTS_H

#include "bir/program.h"

/* A result that is not filled gets a warning, or with this option an error. */
#define KERNEL_WHOLE_RESULTS "internal-whole-results"
bool kernel_fills_results(const bir_program *program, trn_error *error);
bool kernel_check_results(const bir_program *program, const trn_options *options, trn_error *error);

#endif
