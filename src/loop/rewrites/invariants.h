/* The work that every iteration of a loop repeats, and moving it out. */
#ifndef TRNTUNE_LOOP_REWRITES_INVARIANTS_H
#define TRNTUNE_LOOP_REWRITES_INVARIANTS_H

#include "loop/tree.h"

typedef enum loop_reach {
    LOOP_WHOLE_STATEMENTS, /* an inner loop leaves or stays as a whole, so no tile grows */
    LOOP_ANY_DEPTH
} loop_reach;

/* Sets the `mark` of each instruction in the loop: 0 if it must stay, or else the number of its
 * group, from 1. A group is the work that shares tiles. Returns the number of groups. */
uint32_t loop_mark_invariants(loop_tree *tree, loop_node *loop, loop_reach reach);

/* Moves a group, just marked, to before the loop. It takes copies of the inner loops that it
 * depends on along, and the tiles that it fills get room for all their iterations. */
void loop_move_group_out(loop_tree *tree, loop_node *loop, uint32_t group);

/* Marks and moves them all. Returns whether there were any. */
bool loop_move_invariants_out(loop_tree *tree, loop_node *loop, loop_reach reach);

/* The same, of whole statements, for every loop in `top`, from the innermost on. */
bool loop_hoist_everywhere(loop_tree *tree, loop_node *top);

#endif
