/* Keeps what chips measure during a tuning run, in the form that `fit` takes. */
#ifndef TRNTUNE_AUTOTUNE_MEASUREMENTS_H
#define TRNTUNE_AUTOTUNE_MEASUREMENTS_H

#include "tune/job.h"

/* A tune_setup's `keep_measurement`. A child that is not our compiler leaves nothing to keep. */
bool tune_keep_measurement(const tune_setup *setup, const char *child_folder, double latency_ns,
                           trn_error *error);

#endif
