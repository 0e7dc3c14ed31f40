/* The compiler as a list of passes. */
#ifndef TRNTUNE_DRIVER_PASSES_H
#define TRNTUNE_DRIVER_PASSES_H

#include "driver/compilation.h"

/* Their names in order, ending with NULL. */
extern const char *const pass_names[];

/* The first that offers plans. A partial replay starts here. */
size_t passes_first_tuned(void);

/* Runs those from `first` on that apply to the input. The first of all is "read". */
bool passes_run(compilation *job, size_t first, trn_error *error);

#endif
