/* The normal form, in which a kernel is rewritten.
 *
 *   - A loop runs over range(trips), and may run twice.
 *   - A tile has one Declare, in the innermost body that it can have, just before its first use. It
 *     holds one value in its life, is no larger than its accesses need, and has no blocks and no
 *     address. So it may be far wider than a partition.
 *   - No work is dead.
 *
 * So a rewrite need not care how the author shared, placed or indexed tiles. */
#ifndef TRNTUNE_LOOP_NORMAL_NORMAL_H
#define TRNTUNE_LOOP_NORMAL_NORMAL_H

#include "loop/tree.h"

/* Why the program has no normal form, in words for its author; or NULL. */
const char *loop_enter_obstacle(loop_tree *tree);

/* Brings a traced or lowered program into the form. It then counts as a current kernel. */
void loop_enter(loop_tree *tree);

/* Brings it back after a rewrite. */
void loop_tidy(loop_tree *tree);

/* Readies it for the printer and the backend: wide tiles are cut into blocks, and an instruction
 * writes over an input that it is the last to read. */
void loop_leave(loop_tree *tree);

#endif
