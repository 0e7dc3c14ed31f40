/* The `compile` command. */
#ifndef TRNTUNE_DRIVER_COMPILE_H
#define TRNTUNE_DRIVER_COMPILE_H

#include "driver/settings.h"

/* trn_compile, once its options are read. */
char *compile_into(const char *reference, const char *folder, const compile_settings *settings,
                   trn_error *error);

/* Fails if the folder's kernel.py must be written, but is an input or, where a rewritten kernel is
 * the result, any file of the user's. */
bool compile_has_room_for_kernel(const char *reference, const char *folder,
                                 const compile_settings *settings, bool is_rewritten,
                                 trn_error *error);

#endif
