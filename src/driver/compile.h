/* The `compile` command. */
#ifndef TRNTUNE_DRIVER_COMPILE_H
#define TRNTUNE_DRIVER_COMPILE_H

#include "driver/settings.h"

/* trn_compile, once its options are read. */
char *compile_into(const char *reference, const char *folder, const compile_settings *settings,
                   trn_error *error);

#endif
