/* Options as they are handed on: to a child process, or to a later command. */
#ifndef TRNTUNE_DRIVER_OPTIONS_H
#define TRNTUNE_DRIVER_OPTIONS_H

#include "base/json.h"
#include "base/options.h"
#include "base/words.h"

/* Appends "--name=value" for each option that `command` takes and that shapes its result. Those
 * that say where and how to print are left out, and so is `except` unless it is NULL. */
bool driver_option_flags(const trn_options *options, const char *command, const char *except,
                         words *flags);

/* The names of those that change how a compiled program is timed. Ends with NULL. */
extern const char *const driver_timing_options[];

/* Those as an object of texts; and `given` with the saved ones that it lacks. */
json_t *driver_save_timing_options(const trn_options *options);
trn_options *driver_restore_timing_options(const json_t *saved, const trn_options *given,
                                           trn_error *error);

#endif
