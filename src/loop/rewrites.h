/* The table of rewrites, and making them. */
#ifndef TRNTUNE_LOOP_REWRITES_H
#define TRNTUNE_LOOP_REWRITES_H

#include "loop/rewrites/rewrite.h"

/* Ends with NULL. */
extern const loop_rewrite *const loop_rewrites[];

/* NULL if there is none of that name. */
const loop_rewrite *loop_rewrite_named(const char *name, size_t length);

/* Whether the node is of the kind that the rewrite is asked at. */
bool loop_is_site(const loop_rewrite *rewrite, const loop_node *node);

/* Why the rewrite cannot be made there, or NULL. */
const char *loop_obstacle(loop_tree *tree, const loop_rewrite *rewrite, loop_request at);

/* The requests that are worth a try at a node, and have no obstacle. */
loop_choices loop_choices_at(loop_tree *tree, const loop_rewrite *rewrite, loop_node *node);

/* After a rewrite: restores the normal form, and hoists the statements that a loop now repeats. */
void loop_settle(loop_tree *tree);

/* Makes it at each loop that has no obstacle. Inner loops come first, so that what it does to one
 * may open the way at the next. */
bool loop_rewrite_everywhere(bir_program *program, const loop_rewrite *rewrite, trn_error *error);

#endif
