/* The least and greatest values of an integer of the index algebra, over the iterations of the
 * loops that it depends on. They are tighter than its interval where its parts change together, as
 * a tile's start and size do at an edge.
 *
 * The work is bounded, whatever the trip counts. No value ever lies outside the bounds, and they
 * are reached unless that work runs out. If there is no iteration, the least is above the greatest.
 */
#ifndef TRNTUNE_LOOP_BOUNDS_H
#define TRNTUNE_LOOP_BOUNDS_H

#include "loop/linear.h"

int64_t linear_least(scratch_arena *memory, const linear *x);
int64_t linear_greatest(scratch_arena *memory, const linear *x);

/* These stop as soon as they know. */
bool linear_is_at_least(scratch_arena *memory, const linear *x, int64_t limit);
bool linear_is_at_most(scratch_arena *memory, const linear *x, int64_t limit);

#endif
