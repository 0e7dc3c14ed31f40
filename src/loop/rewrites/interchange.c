/* Swaps a loop with the one around it. What else that holds gets loops of its own. */
#include "loop/rewrites/interchange.h"

#include "loop/dependence.h"
#include "loop/rewrites/rewrite.h"

static bool has_work_before(const loop_node *node) {
    return loop_skip_declarations(node->parent->first) != node;
}

const char *loop_swap_obstacle(loop_tree *tree, loop_node *inner) {
    loop_node *outer = inner->parent, *after = loop_skip_declarations(inner->next);
    if (!loop_is_counted(outer))
        return "it lies in no other loop";
    if (loop_node_varies(tree, inner, outer))
        return "the inner loop's range depends on the outer loop";
    const char *obstacle = has_work_before(inner) ? loop_distribution_obstacle(tree, inner) : NULL;
    if (obstacle || (after && (obstacle = loop_distribution_obstacle(tree, after))))
        return obstacle;
    loop_tile tile;
    for (loop_node *node = outer->first; node != inner; node = node->next) {
        if (loop_is_declaration(node) && loop_touches(inner, node->operands->tensor) &&
            !loop_tile_of(tree, node, &tile))
            return "a tile with a run-time index, or of two types, would be needed many times";
    }
    loop_relation reversed[] = {{outer, outer, LOOP_EARLIER}, {inner, inner, LOOP_LATER}};
    if (loop_may_depend(tree, inner, inner, reversed, 2))
        return "an iteration would run before one that it depends on";
    return NULL;
}

void loop_swap(loop_tree *tree, loop_node *inner, loop_layout_chooser *choose) {
    if (has_work_before(inner))
        loop_distribute_before(tree, inner, choose);
    if (loop_skip_declarations(inner->next))
        loop_distribute_before(tree, loop_skip_declarations(inner->next), choose);
    loop_node *outer = inner->parent;
    for (loop_node *node = outer->first, *next; node; node = next) {
        next = node->next;
        if (node != inner && loop_touches(inner, node->operands->tensor))
            loop_expand(tree, node, choose);
        else if (node != inner)
            loop_remove(node);
    }
    loop_move_before(inner, outer);
    loop_move_body(inner, outer);
    loop_move_into(outer, inner);
}

static const char *obstacle(loop_tree *tree, loop_request at) {
    return loop_swap_obstacle(tree, at.node);
}

static void apply(loop_tree *tree, loop_request at) {
    loop_swap(tree, at.node, NULL);
}

const loop_rewrite loop_interchange = {.name = "interchange", .obstacle = obstacle, .apply = apply};
