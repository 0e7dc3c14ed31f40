/* Loop interchange, for the rewrites that build on it. */
#ifndef TRNTUNE_LOOP_REWRITES_INTERCHANGE_H
#define TRNTUNE_LOOP_REWRITES_INTERCHANGE_H

#include "loop/rewrites/distribute.h"

/* Why `inner` cannot change places with the loop around it; or NULL. */
const char *loop_swap_obstacle(loop_tree *tree, loop_node *inner);

/* Afterwards `inner` holds one loop and nothing else. */
void loop_swap(loop_tree *tree, loop_node *inner, loop_layout_chooser *choose);

#endif
