/* Strip-mining: a loop over blocks of `factor` iterations, and a loop over each block. The last
 * block may be short. The iterations keep their order, so it is always legal. */
#include "bir/build.h"
#include "loop/bounds.h"
#include "loop/rewrites/rewrite.h"
#include "loop/simplify.h"
#include "loop/substitute.h"

#include <stdio.h>

static const linear *trips_of(loop_tree *tree, const loop_node *loop) {
    return linear_trips(&tree->memory, tree->program, loop_scope(tree, loop->parent), loop->block);
}

static const char *obstacle(loop_tree *tree, loop_request at) {
    const linear *trips = trips_of(tree, at.loop);
    if (!linear_is_modest(trips, 1))
        return "its trip count is not known";
    if (at.factor < 2 || linear_is_at_most(&tree->memory, trips, at.factor))
        return "that size would leave it whole";
    return NULL;
}

static bir_expr simplified(loop_tree *tree, const linear *x) {
    return linear_export(tree->program, linear_simplify(&tree->memory, x), true);
}

static void apply(loop_tree *tree, loop_request at) {
    scratch_arena *memory = &tree->memory;
    const bir_block old = *loop_block(tree, at.loop);
    const linear *trips = trips_of(tree, at.loop);
    char name[128];
    snprintf(name, sizeof name, "%.100s_block", bir_string(tree->program, old.name));
    loop_node *outer = loop_new_loop(tree, bir_add_string(tree->program, name),
                                     simplified(tree, linear_ceil_div(memory, trips, at.factor)),
                                     at.loop->instr.source);
    loop_move_before(outer, at.loop);
    loop_move_into(at.loop, outer);

    const linear_scope *scope = loop_scope(tree, outer);
    const linear *done = linear_times(memory, scope->index, at.factor);
    const linear *rest = linear_trips(memory, tree->program, scope, at.loop->block);
    rest = linear_add(memory, rest, done, -1);
    bir_expr size = simplified(tree, linear_min(memory, rest, linear_constant(memory, at.factor)));
    loop_set_trips(tree, at.loop, size);

    const linear *trip = linear_add(memory, done, loop_scope(tree, at.loop)->index, 1);
    loop_substitute(tree, at.loop, at.loop,
                    loop_index_at(tree, &old, linear_export(tree->program, trip, true)));
}

const loop_rewrite loop_split = {"split", obstacle, apply};
