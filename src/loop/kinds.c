/* Tells instructions apart by how they walk their operands. */
#include "loop/kinds.h"

#include "loop/effects.h"

bool loop_is_pure(const loop_tree *tree, const loop_node *node) {
    if (!loop_is_work(node))
        return loop_is_declaration(node) || loop_is_counted(node);
    LOOP_FOREACH_OPERAND (operand, node) {
        if (operand->kind == BIR_OTHER)
            return false;
    }
    return !effect_is_hidden(&node->instr) && !loop_attrs(tree, node)->keep_order &&
           !effect_uses_reduction(tree->program, &node->instr);
}

bool loop_is_all_pure(const loop_tree *tree, loop_node *top) {
    LOOP_FOREACH (node, top) {
        if (!loop_is_pure(tree, node))
            return false;
    }
    return true;
}

static loop_kind transfer_kind(const loop_node *node, const bir_attrs *attrs) {
    if (node->instr.in_count != 1)
        return LOOP_OTHER;
    return attrs->dma_mode == BIR_DMA_COPY        ? LOOP_TRANSFER
           : attrs->dma_mode == BIR_DMA_TRANSPOSE ? LOOP_DMA_TRANSPOSE
                                                  : LOOP_OTHER;
}

static loop_kind matmul_kind(const loop_node *node, const bir_attrs *attrs) {
    if (attrs->perf_mode != BIR_PERF_NONE || attrs->tile_size[0])
        return LOOP_OTHER;
    if (attrs->is_transpose)
        return node->instr.in_count == 1 ? LOOP_TRANSPOSE : LOOP_OTHER;
    return LOOP_MATMUL;
}

loop_kind loop_kind_of(const loop_tree *tree, const loop_node *node) {
    if (!loop_is_work(node) || node->instr.index_count || !node->instr.out_count ||
        !loop_is_pure(tree, node))
        return LOOP_OTHER;
    const bir_attrs *attrs = loop_attrs(tree, node);
    switch (node->instr.opcode) {
    case BIR_OP_LOAD:
    case BIR_OP_SAVE:
    case BIR_OP_DMA_COPY:
        return transfer_kind(node, attrs);
    case BIR_OP_MATMULT:
        return matmul_kind(node, attrs);
    case BIR_OP_TENSOR_SCALAR_PTR:
        return attrs->is_tensor_tensor_scan ? LOOP_SCAN : LOOP_ELEMENTWISE;
    case BIR_OP_ACTIVATION:
    case BIR_OP_EXPONENTIAL:
    case BIR_OP_TENSOR_TENSOR:
    case BIR_OP_TENSOR_COPY:
    case BIR_OP_RECIPROCAL:
    case BIR_OP_MEMSET:
    case BIR_OP_SELECT:
    case BIR_OP_COPY_PREDICATED:
        return LOOP_ELEMENTWISE;
    case BIR_OP_IOTA:
    case BIR_OP_TENSOR_SCALAR_AFFINE_SELECT:
        return LOOP_COUNTING;
    case BIR_OP_TENSOR_REDUCE:
        return attrs->axis < BIR_AXIS_XYZWC ? LOOP_REDUCTION : LOOP_OTHER;
    default:
        return LOOP_OTHER;
    }
}

bool loop_is_scalar(const loop_tree *tree, const loop_node *node, const bir_operand *operand) {
    if (operand->kind != BIR_ACCESS)
        return true;
    if (loop_writes(node, operand))
        return operand != node->operands;
    const bir_attrs *attrs = loop_attrs(tree, node);
    ptrdiff_t input = operand - loop_ins(node);
    switch (node->instr.opcode) {
    case BIR_OP_TENSOR_SCALAR_PTR:
        return input == 1 ||
               (input == 2 && !attrs->is_scalar_tensor_tensor && !attrs->is_tensor_tensor_scan);
    case BIR_OP_ACTIVATION:
    case BIR_OP_EXPONENTIAL:
    case BIR_OP_TENSOR_SCALAR_AFFINE_SELECT:
        return input > 0;
    case BIR_OP_MEMSET:
    case BIR_OP_IOTA:
        return true;
    case BIR_OP_SELECT:
    case BIR_OP_COPY_PREDICATED:
        return bir_pattern_of(tree->program, operand)->elements <
               bir_pattern_of(tree->program, node->operands)->elements;
    default:
        return false;
    }
}

bool loop_reads(const loop_tree *tree, const loop_node *node, const bir_operand *operand) {
    return !loop_writes(node, operand) ||
           (operand == node->operands && effect_updates_result(tree->program, &node->instr));
}

bool loop_is_tensor_scalar(const loop_tree *tree, const loop_node *node) {
    return node->instr.opcode == BIR_OP_TENSOR_SCALAR_PTR && node->instr.out_count == 1 &&
           loop_kind_of(tree, node) == LOOP_ELEMENTWISE &&
           !loop_attrs(tree, node)->is_scalar_tensor_tensor;
}

bool loop_is_product(const loop_tree *tree, const loop_node *node) {
    const bir_attrs *attrs = loop_attrs(tree, node);
    return bir_class_of(&node->instr) == BIR_IS_MATMUL && !attrs->is_transpose &&
           !attrs->is_moving_onezero && !attrs->is_stationary_onezero;
}

bool loop_may_use_psum(const loop_tree *tree, const loop_node *node, const bir_operand *operand) {
    loop_kind kind = loop_kind_of(tree, node);
    if ((kind != LOOP_ELEMENTWISE && kind != LOOP_REDUCTION && kind != LOOP_SCAN) ||
        node->instr.engine == ENGINE_POOL || loop_is_scalar(tree, node, operand) ||
        loop_attrs(tree, node)->op0 == BIR_ALU_POW || node->instr.opcode == BIR_OP_SELECT ||
        node->instr.opcode == BIR_OP_COPY_PREDICATED)
        return false;
    for (int i = 0; i < node->instr.in_count && !loop_writes(node, operand); i++) {
        const bir_operand *other = &loop_ins(node)[i];
        if (other != operand && other->kind == BIR_ACCESS &&
            (other->tensor == operand->tensor || bir_is_in(tree->program, other, BIR_PSUM)))
            return false;
    }
    return true;
}

static loop_node *made_like(loop_tree *tree, const loop_node *model, loop_operation operation) {
    bir_instr instr = {.opcode = operation.opcode,
                       .out_count = 1,
                       .in_count = operation.in_count,
                       .attrs = bir_add_attrs(tree->program, &operation.attrs),
                       .source = model->instr.source,
                       .predicate = model->instr.predicate};
    return loop_new_instr(tree, instr, operation.operands);
}

loop_node *loop_add_before(loop_tree *tree, loop_node *neighbour, loop_operation operation) {
    loop_node *node = made_like(tree, neighbour, operation);
    loop_move_before(node, neighbour);
    return node;
}

loop_node *loop_add_after(loop_tree *tree, loop_node *neighbour, loop_operation operation) {
    loop_node *node = made_like(tree, neighbour, operation);
    loop_move_after(node, neighbour);
    return node;
}

void loop_replace(loop_tree *tree, loop_node *node, loop_operation operation) {
    const loop_node *made = made_like(tree, node, operation);
    node->instr = made->instr;
    node->operands = made->operands;
}

void loop_set_attrs(loop_tree *tree, loop_node *node, bir_attrs attrs) {
    node->instr.attrs = bir_add_attrs(tree->program, &attrs);
}
