/* The ways of starting a sum, made into one. */
#ifndef TRNTUNE_LOOP_NORMAL_SUMS_H
#define TRNTUNE_LOOP_NORMAL_SUMS_H

#include "loop/tree.h"

/* Where the first iteration sets a tile and the others add to it, the tile is cleared before the
 * loops, and all add. */
void loop_clear_before_sums(loop_tree *tree);

/* Where PSUM is cleared for matmuls, they start the sum by themselves. */
void loop_let_matmuls_start(loop_tree *tree);

#endif
