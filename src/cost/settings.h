/* The options that choose a cost model, and what they are read into. */
#ifndef TRNTUNE_COST_SETTINGS_H
#define TRNTUNE_COST_SETTINGS_H

#include "base/options.h"

/* Zeroes are the defaults. */
typedef struct cost_settings {
    bool is_vendor;
    const char *bundle; /* a folder, or NULL */
    const trn_options *log;
} cost_settings;

extern const option_spec cost_options[];

bool cost_settings_read(cost_settings *settings, const trn_options *options, trn_error *error);

#endif
