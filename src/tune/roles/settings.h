/* The flags that give a tuner its role. */
#ifndef TRNTUNE_TUNE_ROLES_SETTINGS_H
#define TRNTUNE_TUNE_ROLES_SETTINGS_H

#include "base/options.h"
#include "base/path.h"

/* Text is NULL unless given, and lasts as long as the options. */
typedef struct tune_role_settings {
    bool is_child, lists_designs, searches, samples;
    const char *child_ids; /* of a child that is started by hand, with commas between */
    const char *design_path;
    int64_t seed; /* of a random design */
    const char *log_path, *compiler;
    path_buffer folder; /* for output; empty unless given */
} tune_role_settings;

bool tune_role_settings_read(tune_role_settings *settings, const trn_options *options,
                             const char *design_path, trn_error *error);

#endif
