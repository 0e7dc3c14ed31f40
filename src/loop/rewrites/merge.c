/* Makes one loop of a loop and the only loop inside it. The iterations keep their order. */
#include "loop/rewrites/rewrite.h"
#include "loop/substitute.h"

static const char *obstacle(loop_tree *tree, loop_request at) {
    const loop_node *inner = loop_only_inner(at.node);
    if (!inner)
        return "its body is not a single loop";
    int64_t rows = loop_trips(tree, at.node), columns = loop_trips(tree, inner);
    bool are_fixed = rows > 0 && columns > 0 && rows <= INT64_MAX / columns;
    return are_fixed ? NULL : "a trip count is not fixed";
}

static void apply(loop_tree *tree, loop_request at) {
    bir_program *program = tree->program;
    loop_node *outer = at.node, *inner = outer->first;
    const bir_block rows = *loop_block(tree, outer), columns = *loop_block(tree, inner);
    int64_t width = loop_trips(tree, inner);
    loop_set_trips(tree, outer, bir_expr_const(program, loop_trips(tree, outer) * width));

    bir_expr trip = bir_expr_index(program, outer->block);
    loop_substitute(tree, outer, outer,
                    loop_index_at(tree, &rows, bir_expr_with(program, BIR_EXPR_DIV, trip, width)));
    loop_remove(inner);
    loop_move_body(inner, outer);
    loop_substitute(
        tree, outer, inner,
        loop_index_at(tree, &columns, bir_expr_with(program, BIR_EXPR_MOD, trip, width)));
}

const loop_rewrite loop_merge = {.name = "merge", .obstacle = obstacle, .apply = apply};
