/* Makes two loops of one: the first `factor` statements that are no Declare, and the rest. A tile
 * that passes from one to the other gets room for every iteration. */
#include "loop/rewrites/distribute.h"

#include "loop/dependence.h"
#include "loop/kinds.h"
#include "loop/rewrites/rewrite.h"

loop_node *loop_skip_declarations(loop_node *node) {
    while (node && loop_is_declaration(node))
        node = node->next;
    return node;
}

static bool is_touched(const loop_node *first, const loop_node *end, uint32_t tensor) {
    for (const loop_node *node = first; node != end; node = node->next) {
        if (loop_touches(node, tensor))
            return true;
    }
    return false;
}

static const char *crossing_obstacle(loop_tree *tree, loop_node *loop, const loop_node *node,
                                     uint32_t tensor) {
    loop_node *declaration = loop_declaration_of(node, tensor);
    loop_tile tile;
    if (declaration && declaration->parent == loop)
        return loop_tile_of(tree, declaration, &tile)
                   ? NULL
                   : "a tile with a run-time index, or of two types, would be needed many times";
    return loop_overwrites(loop, tensor) && loop_carries(tree, loop, tensor)
               ? "each iteration needs what the one before it left"
               : NULL;
}

const char *loop_distribution_obstacle(loop_tree *tree, loop_node *second) {
    loop_node *loop = second->parent;
    if (!loop_is_all_pure(tree, loop))
        return "it holds instructions that must keep their order";
    bool *is_seen = SCRATCH_NEW(&tree->memory, bool, tree->program->tensors.count);
    for (loop_node *node = loop->first; node != second; node = loop_following(node, loop)) {
        LOOP_FOREACH_OPERAND (operand, node) {
            if (operand->kind != BIR_ACCESS || !loop_is_work(node) || is_seen[operand->tensor])
                continue;
            is_seen[operand->tensor] = true;
            const char *obstacle = is_touched(second, NULL, operand->tensor)
                                       ? crossing_obstacle(tree, loop, node, operand->tensor)
                                       : NULL;
            if (obstacle)
                return obstacle;
        }
    }
    return NULL;
}

void loop_expand(loop_tree *tree, loop_node *declaration, loop_layout_chooser *choose) {
    loop_tile tile;
    loop_tile_of(tree, declaration, &tile);
    loop_tile_expand(tree, &tile, choose ? choose(tree, &tile) : LOOP_ONE_AFTER_ANOTHER);
}

loop_node *loop_distribute_before(loop_tree *tree, loop_node *second, loop_layout_chooser *choose) {
    loop_node *loop = second->parent, *first = loop_new_twin(tree, loop);
    for (loop_node *node = loop->first, *next; node != second; node = next) {
        next = node->next;
        if (loop_is_declaration(node) && is_touched(next, second, node->operands->tensor) &&
            is_touched(second, NULL, node->operands->tensor))
            loop_expand(tree, node, choose);
    }
    loop_move_before(first, loop);
    for (loop_node *node = loop->first, *next; node != second; node = next) {
        next = node->next;
        if (!loop_is_declaration(node) || is_touched(next, second, node->operands->tensor))
            loop_move_into(node, first);
    }
    loop_adopt(tree, first, loop);
    return first;
}

static loop_node *second_part(loop_request at) {
    loop_node *node = loop_skip_declarations(at.node->first);
    for (int64_t skipped = 0; node && skipped < at.factor; skipped++)
        node = loop_skip_declarations(node->next);
    return at.factor > 0 ? node : NULL;
}

static const char *obstacle(loop_tree *tree, loop_request at) {
    loop_node *second = second_part(at);
    return second ? loop_distribution_obstacle(tree, second) : "one part would be empty";
}

static void apply(loop_tree *tree, loop_request at) {
    loop_distribute_before(tree, second_part(at), NULL);
}

const loop_rewrite loop_distribute = {.name = "distribute", .obstacle = obstacle, .apply = apply};
