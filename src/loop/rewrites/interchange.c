/* Swaps a loop with the only loop inside it. */
#include "loop/dependence.h"
#include "loop/rewrites/rewrite.h"
#include "loop/substitute.h"

static const char *obstacle(loop_tree *tree, loop_request at) {
    const loop_node *outer = at.loop, *inner = loop_only_inner(outer);
    if (!inner)
        return "its body is not a single loop";
    if (loop_node_varies(tree, inner, outer))
        return "the inner loop's range depends on it";
    loop_relation reversed[] = {{outer, outer, LOOP_EARLIER}, {inner, inner, LOOP_LATER}};
    if (loop_may_depend(tree, at.loop, at.loop, reversed, 2))
        return "an iteration would run before one that it depends on";
    return NULL;
}

static void apply(loop_tree *tree, loop_request at) {
    (void)tree;
    loop_node *outer = at.loop, *inner = outer->first;
    loop_move_before(inner, outer);
    loop_move_body(inner, outer);
    loop_move_into(outer, inner);
}

const loop_rewrite loop_interchange = {"interchange", obstacle, apply};
