/* Which instruction of the same body made an operand, for the rewrites that join instructions. */
#ifndef TRNTUNE_LOOP_REWRITES_PRODUCER_H
#define TRNTUNE_LOOP_REWRITES_PRODUCER_H

#include "loop/kinds.h"
#include "loop/tiles/tile.h"

/* Whether a statement after `from`, and before `to` in the same body, writes the tensor. */
bool loop_is_written_between(const loop_node *from, const loop_node *to, uint32_t tensor);

/* Whether `later` could read the inputs of `node` in its place. */
bool loop_inputs_last(loop_tree *tree, loop_node *node, loop_node *later);

/* The one instruction that writes the operand's tile, if it is earlier in the same body, runs
 * whenever `user` does, writes just what that reads, and its own inputs last until then. */
loop_node *loop_producer(loop_tree *tree, loop_node *user, bir_operand *operand);

/* The same, if nothing else reads the tile. */
loop_node *loop_private_producer(loop_tree *tree, loop_node *user, bir_operand *operand);

/* Whether at most one of the operands lies in PSUM, as the engines need. */
bool loop_can_read_together(const loop_tree *tree, const bir_operand *operands, int count);

#endif
