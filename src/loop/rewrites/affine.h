/* Instructions that compute data * scale + bias, and arithmetic on such scales and biases. Each is
 * a number, or a float32 for each partition. */
#ifndef TRNTUNE_LOOP_REWRITES_AFFINE_H
#define TRNTUNE_LOOP_REWRITES_AFFINE_H

#include "loop/kinds.h"

typedef struct loop_affine {
    bir_operand scale, bias;
} loop_affine;

/* Whether it is a tensor_scalar, or an activation with no function, that is such a map of floats;
 * and whether all of its scalars are numbers. */
bool loop_is_affine(const loop_tree *tree, const loop_node *node);
bool loop_has_only_numbers(const loop_node *node);

/* These put the short instructions that they need before `place`. The first takes what
 * loop_is_affine accepts, or any activation, for what that applies its function to. */
loop_affine loop_affine_of(loop_tree *tree, const loop_node *node, loop_node *place);
loop_affine loop_affine_compose(loop_tree *tree, loop_affine outer, loop_affine inner,
                                loop_node *place);

/* A copy or a tensor_scalar, which either the vector or the scalar engine can run. */
loop_operation loop_affine_operation(loop_affine map, bir_operand result, bir_operand data);

#endif
