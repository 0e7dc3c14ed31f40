#include "loop/rewrites/affine.h"

#include "loop/tiles/tile.h"

static bool is_plain_scalar(loop_tree *tree, const loop_node *node, bir_operand *operand) {
    loop_view view;
    return operand->kind == BIR_IMMEDIATE ||
           (operand->dtype == BIR_FLOAT32 && bir_is_in(tree->program, operand, BIR_SBUF) &&
            loop_view_of(tree, (loop_node *)node, operand, &view));
}

static bool is_affine_step(bir_alu op) {
    return op == BIR_ALU_ADD || op == BIR_ALU_SUBTRACT || op == BIR_ALU_MULTIPLY;
}

bool loop_is_affine(const loop_tree *tree, const loop_node *node) {
    const bir_attrs *attrs = loop_attrs(tree, node);
    if (loop_kind_of(tree, node) != LOOP_ELEMENTWISE || node->instr.out_count != 1 ||
        !loop_is_float(node->operands) || !loop_is_float(loop_ins(node)))
        return false;
    for (int i = 1; i < node->instr.in_count; i++) {
        if (!is_plain_scalar((loop_tree *)tree, node, &loop_ins(node)[i]))
            return false;
    }
    if (node->instr.opcode == BIR_OP_ACTIVATION)
        return attrs->func == BIR_FUNC_IDENTITY || attrs->func == BIR_FUNC_COPY;
    return loop_is_tensor_scalar(tree, node) && is_affine_step(attrs->op0) &&
           (node->instr.in_count < 3 || is_affine_step(attrs->op1));
}

bool loop_has_only_numbers(const loop_node *node) {
    for (int i = 1; i < node->instr.in_count; i++) {
        if (loop_ins(node)[i].kind != BIR_IMMEDIATE)
            return false;
    }
    return true;
}

/* `op` is add or multiply. */
static bir_operand combine(loop_tree *tree, bir_alu op, bir_operand x, bir_operand y,
                           loop_node *place) {
    if (x.kind == BIR_IMMEDIATE && y.kind == BIR_IMMEDIATE)
        return bir_immediate((float)(op == BIR_ALU_ADD ? x.value + y.value : x.value * y.value));
    if (x.kind == BIR_IMMEDIATE)
        return combine(tree, op, y, x, place);
    if (loop_is_number(&y, op == BIR_ALU_MULTIPLY))
        return x;
    if (op == BIR_ALU_MULTIPLY && loop_is_number(&y, 0))
        return y;
    loop_view like;
    loop_view_of(tree, place, &x, &like);
    loop_view made = loop_temporary(tree, place, &like, "_folded", BIR_FLOAT32, &linear_one);
    bir_operand result = loop_view_operand(tree, &made);
    loop_add_before(tree, place,
                    (loop_operation){BIR_OP_TENSOR_SCALAR_PTR, {.op0 = op}, 2, {result, x, y}});
    return result;
}

loop_affine loop_affine_compose(loop_tree *tree, loop_affine outer, loop_affine inner,
                                loop_node *place) {
    bir_operand scale = combine(tree, BIR_ALU_MULTIPLY, inner.scale, outer.scale, place);
    bir_operand bias = combine(tree, BIR_ALU_MULTIPLY, inner.bias, outer.scale, place);
    return (loop_affine){scale, combine(tree, BIR_ALU_ADD, bias, outer.bias, place)};
}

static loop_affine step_of(loop_tree *tree, bir_alu op, bool is_reversed, bir_operand scalar,
                           loop_node *place) {
    if (op == BIR_ALU_MULTIPLY)
        return (loop_affine){scalar, bir_immediate(0)};
    if (op == BIR_ALU_SUBTRACT && !is_reversed)
        scalar = combine(tree, BIR_ALU_MULTIPLY, scalar, bir_immediate(-1), place);
    return (loop_affine){bir_immediate(op == BIR_ALU_SUBTRACT && is_reversed ? -1 : 1), scalar};
}

loop_affine loop_affine_of(loop_tree *tree, const loop_node *node, loop_node *place) {
    const bir_attrs *attrs = loop_attrs(tree, node);
    const bir_operand *ins = loop_ins(node);
    int count = node->instr.in_count;
    if (node->instr.opcode == BIR_OP_ACTIVATION)
        return (loop_affine){count > 2 ? ins[2] : bir_immediate(1),
                             count > 1 ? ins[1] : bir_immediate(0)};
    loop_affine first = step_of(tree, attrs->op0, attrs->reverse0, ins[1], place);
    if (count < 3)
        return first;
    return loop_affine_compose(tree, step_of(tree, attrs->op1, attrs->reverse1, ins[2], place),
                               first, place);
}

loop_operation loop_affine_operation(loop_affine map, bir_operand result, bir_operand data) {
    bool scales = !loop_is_number(&map.scale, 1), shifts = !loop_is_number(&map.bias, 0);
    if (!scales && !shifts)
        return (loop_operation){BIR_OP_TENSOR_COPY, LOOP_NO_ATTRS, 1, {result, data}};
    bir_attrs attrs = {.op0 = scales ? BIR_ALU_MULTIPLY : BIR_ALU_ADD,
                       .op1 = scales && shifts ? BIR_ALU_ADD : BIR_ALU_BYPASS};
    return (loop_operation){BIR_OP_TENSOR_SCALAR_PTR,
                            attrs,
                            (uint16_t)(1 + scales + shifts),
                            {result, data, scales ? map.scale : map.bias, map.bias}};
}
