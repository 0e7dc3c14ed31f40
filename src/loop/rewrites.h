/* The table of rewrites, and making them. */
#ifndef TRNTUNE_LOOP_REWRITES_H
#define TRNTUNE_LOOP_REWRITES_H

#include "loop/rewrites/rewrite.h"

/* Ends with NULL. */
extern const loop_rewrite *const loop_rewrites[];

/* Why the rewrite cannot be made there, or NULL. */
const char *loop_obstacle(loop_tree *tree, const loop_rewrite *rewrite, loop_request at);

/* Makes it at each loop that has no obstacle. Inner loops come first, so that what it does to one
 * may open the way at the next. */
bool loop_rewrite_everywhere(bir_program *program, const loop_rewrite *rewrite, trn_error *error);

#endif
