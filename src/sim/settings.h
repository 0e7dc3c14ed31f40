/* The options of timing, and what they are read into. */
#ifndef TRNTUNE_SIM_SETTINGS_H
#define TRNTUNE_SIM_SETTINGS_H

#include "base/options.h"

/* Zeroes are the defaults. */
typedef struct sim_settings {
    int64_t further_runs; /* of the program in one inference */
    bool shares_by_chip, reflows;
    bool has_trip_count; /* for loops whose bounds are known only on the chip */
    int64_t trip_count;
    const trn_options *log;
} sim_settings;

extern const option_spec sim_options[];

bool sim_settings_read(sim_settings *settings, const trn_options *options, trn_error *error);

#endif
