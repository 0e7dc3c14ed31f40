/* A bound found by symbolic elimination: quick, safe, and mostly exact. loop/bounds.h refines it.
 */
#ifndef TRNTUNE_LOOP_ELIMINATE_H
#define TRNTUNE_LOOP_ELIMINATE_H

#include "loop/linear.h"

int64_t linear_upper_bound(scratch_arena *memory, const linear *x);

#endif
