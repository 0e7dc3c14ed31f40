/* From a compiled kernel or graph to file.neff, by a command that calls the vendor's compiler. */
#ifndef TRNTUNE_DRIVER_NEFF_H
#define TRNTUNE_DRIVER_NEFF_H

#include "driver/compilation.h"

/* Whether this is a tuner's child whose design is to be measured on a chip. */
bool neff_is_requested(const compile_settings *settings);

/* In the child's own folder, once kernel.py is written: adds launch.json and runs the command. */
bool neff_build(const compilation *job, trn_error *error);

#endif
