#include "loop/rewrites/producer.h"

bool loop_is_written_between(const loop_node *from, const loop_node *to, uint32_t tensor) {
    for (const loop_node *node = from->next; node != to; node = node->next) {
        if (loop_overwrites(node, tensor))
            return true;
    }
    return false;
}

bool loop_inputs_last(loop_tree *tree, loop_node *node, loop_node *later) {
    for (int i = 0; i < node->instr.in_count; i++) {
        bir_operand *input = &loop_ins(node)[i];
        if (input->kind != BIR_ACCESS)
            continue;
        if (loop_overwrites(node, input->tensor) ||
            loop_is_written_between(node, later, input->tensor) ||
            (loop_overwrites(later, input->tensor) &&
             !(loop_is_work(later) &&
               loop_operands_equal(tree, node, input, later, later->operands))))
            return false;
    }
    return true;
}

static loop_node *find(loop_tree *tree, loop_node *user, bir_operand *operand, bool is_private) {
    loop_tile tile;
    const loop_view *made =
        loop_tile_at(tree, user, operand, &tile) ? loop_tile_writer(&tile) : NULL;
    if (!made || made->node->parent != user->parent || !loop_precedes(made->node, user) ||
        made->node->instr.out_count != 1 || loop_kind_of(tree, made->node) == LOOP_OTHER ||
        made->node->instr.predicate != user->instr.predicate ||
        loop_reads(tree, made->node, made->operand) ||
        !loop_operands_equal(tree, made->node, made->operand, user, operand) ||
        !loop_inputs_last(tree, made->node, user))
        return NULL;
    return !is_private || tile.count == 2 ? made->node : NULL;
}

loop_node *loop_producer(loop_tree *tree, loop_node *user, bir_operand *operand) {
    return find(tree, user, operand, false);
}

loop_node *loop_private_producer(loop_tree *tree, loop_node *user, bir_operand *operand) {
    return find(tree, user, operand, true);
}

bool loop_can_read_together(const loop_tree *tree, const bir_operand *operands, int count) {
    int in_psum = 0;
    for (int i = 0; i < count; i++)
        in_psum += bir_is_in(tree->program, &operands[i], BIR_PSUM);
    return in_psum <= 1;
}
