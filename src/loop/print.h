/* Integers of the index algebra as Python, the way a person would write them. */
#ifndef TRNTUNE_LOOP_PRINT_H
#define TRNTUNE_LOOP_PRINT_H

#include "base/buffer.h"
#include "loop/linear.h"

/* The name of an atom; or NULL to have it spelled out, an index or an unknown as "?". */
typedef const char *linear_namer(void *context, const linear_atom *atom);

void linear_print(buffer *out, const linear *x, linear_namer *namer, void *context);

#endif
