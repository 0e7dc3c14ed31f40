/* Loop fusion, for the rewrites that build on it. */
#ifndef TRNTUNE_LOOP_REWRITES_FUSE_H
#define TRNTUNE_LOOP_REWRITES_FUSE_H

#include "loop/tree.h"

/* Whether what lies between two statements of a body can move before the first or after the second;
 * and moving it. */
bool loop_can_meet(loop_tree *tree, loop_node *first, loop_node *second);
void loop_bring_together(loop_tree *tree, loop_node *first, loop_node *second);

/* Why two loops of a body cannot be one; or NULL. */
const char *loop_join_obstacle(loop_tree *tree, loop_node *first, loop_node *second);

/* The second takes in the body of the first. */
void loop_join(loop_tree *tree, loop_node *first, loop_node *second);

#endif
