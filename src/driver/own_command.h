/* The command line by which a tuner's children run our compiler. */
#ifndef TRNTUNE_DRIVER_OWN_COMMAND_H
#define TRNTUNE_DRIVER_OWN_COMMAND_H

#include "driver/settings.h"
#include "tune/job.h"

/* For `compile --autotune`: tells a tuner in the main role how to run its children. */
bool own_command_lend(trn_tuner *tuner, const char *input, const compile_settings *settings,
                      trn_error *error);

/* The program that children run: the option "compiler", else `given`, else our command. */
bool own_command_find_program(const compile_settings *settings, const char *given,
                              path_buffer *program, trn_error *error);

/* Appends that program, then the words after "compile". */
bool own_command_make(const char *given, const char *input, const compile_settings *settings,
                      words *command, trn_error *error);

#endif
