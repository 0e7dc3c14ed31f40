/* Computing a program's values from .npy files. */
#ifndef TRNTUNE_DRIVER_RUN_H
#define TRNTUNE_DRIVER_RUN_H

#include "bir/interpret.h"
#include "driver/program.h"

/* On success the caller frees `results`. */
bool run_program_outputs(const trn_program *program, const char *const *inputs, size_t input_count,
                         const trn_options *options, bir_results *results, trn_error *error);

#endif
