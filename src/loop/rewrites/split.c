/* Strip-mining: a loop over blocks of `factor` iterations, and a loop over each block. The last
 * block may be short. The iterations keep their order, so it is always legal. */
#include "bir/build.h"
#include "loop/bounds.h"
#include "loop/rewrites/rewrite.h"
#include "loop/substitute.h"

#include <stdio.h>

static const char *obstacle(loop_tree *tree, loop_request at) {
    const linear *trips = loop_trip_value(tree, at.node);
    if (!linear_is_modest(trips, 1))
        return "its trip count is not known";
    if (at.factor < 2 || linear_is_at_most(&tree->memory, trips, at.factor))
        return "that size would leave it whole";
    return NULL;
}

static void apply(loop_tree *tree, loop_request at) {
    scratch_arena *memory = &tree->memory;
    const bir_block old = *loop_block(tree, at.node);
    const linear *trips = loop_trip_value(tree, at.node);
    char name[128];
    snprintf(name, sizeof name, "%.100s_block", bir_string(tree->program, old.name));
    loop_node *outer = loop_new_loop(
        tree, bir_add_string(tree->program, name),
        loop_expression(tree, linear_ceil_div(memory, trips, at.factor)), at.node->instr.source);
    loop_move_before(outer, at.node);
    loop_move_into(at.node, outer);

    const linear_scope *scope = loop_scope(tree, outer);
    const linear *done = linear_times(memory, scope->index, at.factor);
    const linear *rest = linear_trips(memory, tree->program, scope, at.node->block);
    rest = linear_add(memory, rest, done, -1);
    bir_expr size =
        loop_expression(tree, linear_min(memory, rest, linear_constant(memory, at.factor)));
    loop_set_trips(tree, at.node, size);

    const linear *trip = linear_add(memory, done, loop_scope(tree, at.node)->index, 1);
    loop_substitute(tree, at.node, at.node,
                    loop_index_at(tree, &old, linear_export(tree->program, trip, true)));
}

const loop_rewrite loop_split = {.name = "split", .obstacle = obstacle, .apply = apply};
