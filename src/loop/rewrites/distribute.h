/* Loop distribution, for the rewrites that build on it. */
#ifndef TRNTUNE_LOOP_REWRITES_DISTRIBUTE_H
#define TRNTUNE_LOOP_REWRITES_DISTRIBUTE_H

#include "loop/tiles/tile.h"

/* How to lay out a tile that every iteration now needs a copy of. NULL: one after another. */
typedef loop_layout loop_layout_chooser(loop_tree *tree, const loop_tile *tile);

/* The first statement from `node` on that is no Declare, or NULL. */
loop_node *loop_skip_declarations(loop_node *node);

/* Why what comes before `second` in its loop cannot run for all iterations first; or NULL. */
const char *loop_distribution_obstacle(loop_tree *tree, loop_node *second);

/* Moves that part, which holds work, into a new loop before the old one, and returns the new. */
loop_node *loop_distribute_before(loop_tree *tree, loop_node *second, loop_layout_chooser *choose);

/* Expands the tile of a Declare in a loop's body, which loop_tile_of must accept. */
void loop_expand(loop_tree *tree, loop_node *declaration, loop_layout_chooser *choose);

#endif
