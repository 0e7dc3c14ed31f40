/* Unroll and jam: some iterations of a loop go through its body together. The loop over them sinks
 * through the inner loops, sheds on the way the work that they share, and may end up as a dim of
 * the instructions. */
#ifndef TRNTUNE_LOOP_REWRITES_JAM_H
#define TRNTUNE_LOOP_REWRITES_JAM_H

#include "loop/rewrites/distribute.h"
#include "loop/rewrites/rewrite.h"

typedef struct loop_jamming {
    /* How many levels it sinks, and then only into loops where it sheds work; or LOOP_ALL_THE_WAY.
     */
    int depth;
    loop_layout_chooser *layout;
    /* May be NULL. Gets a loop of one instruction that could not be absorbed, to mend that. */
    void (*mend)(loop_tree *tree, loop_node *loop);
} loop_jamming;

enum { LOOP_ALL_THE_WAY = -1 };

/* Why `factor` iterations cannot go together at all; or NULL. */
const char *loop_jam_obstacle(loop_tree *tree, loop_request at);

/* Each step is taken only where it is legal, so it may stop short. */
void loop_jam(loop_tree *tree, loop_request at, const loop_jamming *how);

/* The loop's trips at their most. */
int64_t loop_most_trips(loop_tree *tree, const loop_node *loop);

/* A number of iterations near `wanted`: one that divides the loop's, if there is one nearby. */
int64_t loop_fitting_factor(loop_tree *tree, const loop_node *loop, int64_t wanted);

/* "4 iterations of", or "all iterations of". */
void loop_write_iterations(loop_tree *tree, loop_request at, buffer *text);

#endif
