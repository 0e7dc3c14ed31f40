/* Making a loop into a dim of an access, for the rewrites that do in one instruction what took a
 * trip each. */
#ifndef TRNTUNE_LOOP_REWRITES_ACCESS_H
#define TRNTUNE_LOOP_REWRITES_ACCESS_H

#include "loop/tree.h"

/* The dim that stands for the loop, whose trips are fixed, in an operand of `node`. False if the
 * access does not move evenly, changes its size, or has all the dims that an engine can walk. */
bool loop_as_dim(loop_tree *tree, const loop_node *loop, const loop_node *node,
                 const bir_operand *operand, bir_dim *dim);

/* The elements from the first to the last that an access touches within a partition. */
double loop_free_span(const bir_pattern *pattern);

/* Whether, with that dim, an access on chip keeps to the same partitions of one tile. */
bool loop_dim_stays_in_partition(const bir_program *program, const bir_operand *operand,
                                 bir_dim dim);

/* Makes it the outermost free dim, in a tile whose partitions become `growth` times as long. */
void loop_add_dim(bir_program *program, bir_operand *operand, bir_dim dim, int64_t growth);

#endif
