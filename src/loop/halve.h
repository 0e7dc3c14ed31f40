/* Splitting the iterations that a value depends on in two: the step of a branch and bound. It
 * settles edge tiles, and shows the iterations in which an inner loop is empty. */
#ifndef TRNTUNE_LOOP_HALVE_H
#define TRNTUNE_LOOP_HALVE_H

#include "loop/linear.h"

/* A search gives up, with a safe answer, after this many. */
enum { LINEAR_MOST_HALVINGS = 512 };

/* Gives `x` over each half of the range of an index that lies inside one of its atoms, or NULL for
 * a half with no iteration. False if there is no such index: its atoms are then independent. */
bool linear_halve(scratch_arena *memory, const linear *x, const linear *halves[2]);

#endif
