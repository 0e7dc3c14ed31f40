/* Renaming: a tile that holds several values in turn becomes a tile for each. */
#ifndef TRNTUNE_LOOP_NORMAL_WEBS_H
#define TRNTUNE_LOOP_NORMAL_WEBS_H

#include "loop/tiles/tile.h"

/* Each is declared in the innermost body through which its value flows, after the place of the old
 * Declare. Returns false if that changes nothing; else the old Declare is gone. */
bool loop_split_webs(loop_tree *tree, const loop_tile *tile);

#endif
