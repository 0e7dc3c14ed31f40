/* Equations in the index algebra. */
#ifndef TRNTUNE_LOOP_SOLVE_H
#define TRNTUNE_LOOP_SOLVE_H

#include "loop/linear.h"

/* False only if `x` is 0 in no iteration. The work is bounded, and the answer is exact unless that
 * runs out. */
bool linear_may_be_zero(scratch_arena *memory, const linear *x);

#endif
