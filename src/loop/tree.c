/* Walks the tree and changes its shape. */
#include "loop/tree.h"

#include "loop/range.h"

loop_node *loop_following(const loop_node *node, const loop_node *top) {
    if (node->first)
        return node->first;
    while (node != top && !node->next)
        node = node->parent;
    return node == top ? NULL : node->next;
}

bool loop_holds(const loop_node *top, const loop_node *node) {
    while (node && node != top)
        node = node->parent;
    return node != NULL;
}

loop_node *loop_statement_in(const loop_node *body, const loop_node *node) {
    while (node && node->parent != body)
        node = node->parent;
    return (loop_node *)node;
}

loop_node *loop_common_body(const loop_node *a, const loop_node *b) {
    loop_node *body = a->parent;
    while (!loop_statement_in(body, b))
        body = body->parent;
    return body;
}

bool loop_precedes(const loop_node *a, const loop_node *b) {
    for (a = a->next; a; a = a->next) {
        if (a == b)
            return true;
    }
    return false;
}

static bool names(const loop_node *top, uint32_t tensor, bool as_result) {
    for (const loop_node *node = top; node; node = loop_following(node, top)) {
        uint32_t count = as_result ? node->instr.out_count : bir_operand_count(&node->instr);
        for (uint32_t i = 0; i < count && !loop_is_declaration(node); i++) {
            if (node->operands[i].kind == BIR_ACCESS && node->operands[i].tensor == tensor)
                return true;
        }
    }
    return false;
}

bool loop_touches(const loop_node *top, uint32_t tensor) {
    return names(top, tensor, false);
}

bool loop_overwrites(const loop_node *top, uint32_t tensor) {
    return names(top, tensor, true);
}

int64_t loop_trips(const loop_tree *tree, const loop_node *loop) {
    return loop_fixed_trips(tree->program, loop_block(tree, loop));
}

loop_node *loop_new_instr(loop_tree *tree, bir_instr instr, const bir_operand *operands) {
    loop_node *node = SCRATCH_NEW(&tree->memory, loop_node, 1);
    *node = (loop_node){.block = BIR_NONE, .origin = BIR_NONE, .instr = instr};
    node->operands = SCRATCH_NEW(&tree->memory, bir_operand, bir_operand_count(&instr));
    if (operands)
        memcpy(node->operands, operands, bir_operand_count(&instr) * sizeof *operands);
    return node;
}

loop_node *loop_new_loop(loop_tree *tree, uint32_t name, bir_expr trips, uint32_t source) {
    loop_node *loop =
        loop_new_instr(tree, (bir_instr){.opcode = BIR_OP_LOOP, .source = source}, NULL);
    loop->block = (uint32_t)tree->program->blocks.count;
    if (!VEC_PUSH(&tree->program->blocks, (bir_block){.name = name, .upper = trips, .step = 1}))
        guard_no_memory(tree->memory.guard);
    return loop;
}

loop_node *loop_new_twin(loop_tree *tree, const loop_node *loop) {
    loop_node *twin = loop_new_loop(tree, 0, 0, loop->instr.source);
    twin->instr.predicate = loop->instr.predicate;
    *loop_block(tree, twin) = *loop_block(tree, loop);
    return twin;
}

void loop_set_trips(loop_tree *tree, const loop_node *loop, bir_expr trips) {
    bir_block *body = loop_block(tree, loop);
    body->lower = 0;
    body->upper = trips;
    body->step = 1;
}

void loop_remove(loop_node *node) {
    if (!node->parent)
        return;
    *(node->previous ? &node->previous->next : &node->parent->first) = node->next;
    *(node->next ? &node->next->previous : &node->parent->last) = node->previous;
    node->parent = node->previous = node->next = NULL;
}

static void place(loop_node *node, loop_node *parent, loop_node *next) {
    loop_remove(node);
    node->parent = parent;
    node->next = next;
    node->previous = next ? next->previous : parent->last;
    *(node->previous ? &node->previous->next : &parent->first) = node;
    *(next ? &next->previous : &parent->last) = node;
}

void loop_move_before(loop_node *node, loop_node *neighbour) {
    place(node, neighbour->parent, neighbour);
}

void loop_move_after(loop_node *node, loop_node *neighbour) {
    if (neighbour->next != node)
        place(node, neighbour->parent, neighbour->next);
}

void loop_move_to_front(loop_node *node, loop_node *parent) {
    if (parent->first != node)
        place(node, parent, parent->first);
}

void loop_move_into(loop_node *node, loop_node *parent) {
    place(node, parent, NULL);
}

void loop_move_body(loop_node *from, loop_node *to) {
    while (from->first)
        loop_move_into(from->first, to);
}

size_t loop_number_tensors(loop_tree *tree, loop_node *top) {
    if (!VEC_RESIZE(&tree->tensor_numbers, tree->program->tensors.count + 1))
        guard_no_memory(tree->memory.guard);
    uint32_t *numbers = tree->tensor_numbers.items, count = 0;
    LOOP_FOREACH (node, top) {
        LOOP_FOREACH_OPERAND (operand, node) {
            if (operand->kind == BIR_ACCESS)
                numbers[operand->tensor] = BIR_NONE;
        }
    }
    LOOP_FOREACH (node, top) {
        LOOP_FOREACH_OPERAND (operand, node) {
            if (operand->kind == BIR_ACCESS && numbers[operand->tensor] == BIR_NONE)
                numbers[operand->tensor] = count++;
        }
    }
    return count;
}
