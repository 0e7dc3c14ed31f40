/* Gives each tile the shortest life and the least room that its values allow. */
#ifndef TRNTUNE_LOOP_NORMAL_LOCALIZE_H
#define TRNTUNE_LOOP_NORMAL_LOCALIZE_H

#include "loop/tree.h"

/* For the tiles that are declared anywhere in `body`. It keeps every loop and instruction. */
void loop_localize(loop_tree *tree, loop_node *body);

#endif
