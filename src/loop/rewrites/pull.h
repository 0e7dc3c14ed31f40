/* Moving producers into the loops of their consumers, for the rewrites that build on it. */
#ifndef TRNTUNE_LOOP_REWRITES_PULL_H
#define TRNTUNE_LOOP_REWRITES_PULL_H

#include "loop/tree.h"

/* For every loop in `body`, as deep as it goes. With `may_repeat`, loads and transposes of large
 * tiles also move into loops that do not step through them, and are then done in each iteration. */
void loop_pull_everywhere(loop_tree *tree, loop_node *body, bool may_repeat);

/* Whether that would repeat anything. */
bool loop_holds_staged_tile(loop_tree *tree, loop_node *body);

#endif
