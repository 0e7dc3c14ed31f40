/* Simplifying an integer of the index algebra, with what its loops' ranges tell. */
#ifndef TRNTUNE_LOOP_SIMPLIFY_H
#define TRNTUNE_LOOP_SIMPLIFY_H

#include "loop/linear.h"

/* The same value in every iteration, without any min, max, quotient or remainder that is decided.
 */
const linear *linear_simplify(scratch_arena *memory, const linear *x);

#endif
