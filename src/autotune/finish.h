/* What a tuning run of our own compiler leaves in its folder once the search is over. */
#ifndef TRNTUNE_AUTOTUNE_FINISH_H
#define TRNTUNE_AUTOTUNE_FINISH_H

#include "driver/settings.h"
#include "trntune/program.h"
#include "tune/job.h"

/* For a graph or a kernel, and for a compile that `program` runs again from a log. */
bool tune_finish_input(const tune_setup *setup, compile_settings settings,
                       const trn_program *baseline, const tune_result *result, trn_error *error);
bool tune_finish_logged(const tune_setup *setup, const char *program, tune_result *result,
                        trn_error *error);

#endif
