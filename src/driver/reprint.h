/* Writes a traced kernel out again, in the current API. */
#ifndef TRNTUNE_DRIVER_REPRINT_H
#define TRNTUNE_DRIVER_REPRINT_H

#include "driver/compilation.h"

typedef bool reprint_rewriter(const compilation *job, bir_program *loops, trn_error *error);

/* Traces the job's kernel again with its loops, rewrites them, and fills in `kernel_source`. */
bool reprint_kernel(compilation *job, reprint_rewriter *rewrite, trn_error *error);

#endif
