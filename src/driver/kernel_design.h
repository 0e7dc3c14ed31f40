/* A kernel's design: values for its keyword arguments, which hold for one call on one chip. */
#ifndef TRNTUNE_DRIVER_KERNEL_DESIGN_H
#define TRNTUNE_DRIVER_KERNEL_DESIGN_H

#include "base/json.h"
#include "driver/settings.h"

/* Of the kernel's file, its function, its arguments and the chip. */
bool kernel_fingerprint_call(const char *reference, const compile_settings *settings,
                             uint64_t *hash, trn_error *error);

/* A copy of `given` in which `parameters`, a JSON object, replace those of the same names. Free it
 * also after a failure. */
bool kernel_with_parameters(const kernel_settings *given, json_t *parameters, kernel_settings *call,
                            trn_error *error);

/* The same, with the parameters in the design file, if there is one. */
bool kernel_design_apply(const char *reference, const compile_settings *settings,
                         kernel_settings *call, trn_error *error);

#endif
