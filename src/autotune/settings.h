/* What the `tune` command is told. */
#ifndef TRNTUNE_AUTOTUNE_SETTINGS_H
#define TRNTUNE_AUTOTUNE_SETTINGS_H

#include "check/settings.h"
#include "driver/settings.h"
#include "tune/config.h"
#include "tune/job.h"

typedef struct autotune_settings {
    const char *space_file, *table_file, *log_file; /* what to tune, if it is no input of ours */
    tune_objective objective;
    compile_settings compile;
    check_settings check;
    bool rewrites;
    tune_config tuner; /* for the search of rewrites */
} autotune_settings;

/* Free them also after a failure. */
bool autotune_settings_read(autotune_settings *settings, const trn_options *options,
                            trn_error *error);
void autotune_settings_free(autotune_settings *settings);

#endif
