/* Writes a traced kernel out again, in the current API. */
#ifndef TRNTUNE_DRIVER_REPRINT_H
#define TRNTUNE_DRIVER_REPRINT_H

#include "driver/compilation.h"

/* Traces the job's kernel again with its loops, and fills in `kernel_source`. */
bool reprint_kernel(compilation *job, trn_error *error);

#endif
