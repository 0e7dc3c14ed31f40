/* Says an instruction in the words of another engine, or so that the backend may choose. GpSimd is
 * offered only what AWS has published its rate for. */
#include "loop/rewrites/affine.h"
#include "loop/rewrites/peephole.h"
#include "loop/rewrites/producer.h"

/* The scalar engine's reciprocal is valid from the inverse of this to this. */
#define RECIPROCAL_LIMIT 0x1p42

static bool let_the_backend_choose(loop_tree *tree, loop_node *node, bool edits) {
    const bir_attrs *attrs = loop_attrs(tree, node);
    bool is_copy = node->instr.opcode == BIR_OP_TENSOR_COPY;
    if (!is_copy && !loop_is_affine(tree, node))
        return false;
    bool suits_both =
        is_copy ||
        (node->instr.opcode != BIR_OP_ACTIVATION &&
         (node->instr.in_count == 2 ? attrs->op0 != BIR_ALU_SUBTRACT
                                    : attrs->op0 == BIR_ALU_MULTIPLY && attrs->op1 == BIR_ALU_ADD));
    if (suits_both && edits)
        node->instr.engine = ENGINE_UNASSIGNED;
    if (suits_both)
        return edits || node->instr.engine != ENGINE_UNASSIGNED;
    if (edits) {
        loop_affine map = loop_affine_of(tree, node, node);
        loop_replace(tree, node, loop_affine_operation(map, node->operands[0], node->operands[1]));
        loop_note_accuracy(tree, LOOP_ROUNDS_OTHERWISE);
    }
    return true;
}

static bool is_on_floats(const loop_node *node) {
    return node->instr.out_count == 1 && loop_is_float(node->operands) &&
           loop_is_float(loop_ins(node));
}

static bool rectify_on_scalar(loop_tree *tree, loop_node *node, bool edits) {
    if (!loop_is_tensor_scalar(tree, node) || node->instr.in_count != 2 || !is_on_floats(node) ||
        loop_attrs(tree, node)->op0 != BIR_ALU_MAX || !loop_is_number(&node->operands[2], 0))
        return false;
    if (edits)
        loop_replace(tree, node,
                     (loop_operation){BIR_OP_ACTIVATION,
                                      {.func = BIR_FUNC_RELU},
                                      1,
                                      {node->operands[0], node->operands[1]}});
    return true;
}

static bool is_bare_activation(const loop_tree *tree, const loop_node *node, bir_func func) {
    return node->instr.opcode == BIR_OP_ACTIVATION && loop_attrs(tree, node)->func == func &&
           is_on_floats(node) &&
           (node->instr.in_count < 2 || loop_is_number(&node->operands[2], 0)) &&
           (node->instr.in_count < 3 || loop_is_number(&node->operands[3], 1));
}

static bool activate_on_vector(loop_tree *tree, loop_node *node, bool edits) {
    bool rectifies = is_bare_activation(tree, node, BIR_FUNC_RELU);
    if (!rectifies && !(is_bare_activation(tree, node, BIR_FUNC_SQUARE) &&
                        bir_is_in(tree->program, loop_ins(node), BIR_SBUF)))
        return false;
    bir_operand result = node->operands[0], data = node->operands[1];
    if (edits)
        loop_replace(tree, node,
                     (loop_operation){rectifies ? BIR_OP_TENSOR_SCALAR_PTR : BIR_OP_TENSOR_TENSOR,
                                      {.op0 = rectifies ? BIR_ALU_MAX : BIR_ALU_MULTIPLY},
                                      2,
                                      {result, data, rectifies ? bir_immediate(0) : data}});
    return true;
}

/* Only of sqrt(x) + epsilon, which is known not to be too small, and is cut off where its
 * reciprocal is all but 0. */
static bool invert_on_scalar(loop_tree *tree, loop_node *node, bool edits) {
    loop_node *sum = node->instr.opcode == BIR_OP_RECIPROCAL
                         ? loop_private_producer(tree, node, loop_ins(node))
                         : NULL;
    if (!sum || !loop_is_tensor_scalar(tree, sum) || sum->instr.in_count != 2 ||
        sum->operands->dtype != BIR_FLOAT32 || loop_attrs(tree, sum)->op0 != BIR_ALU_ADD ||
        sum->operands[2].kind != BIR_IMMEDIATE || sum->operands[2].value < 1 / RECIPROCAL_LIMIT)
        return false;
    const loop_node *root = loop_producer(tree, sum, loop_ins(sum));
    if (!root || root->instr.opcode != BIR_OP_ACTIVATION ||
        loop_attrs(tree, root)->func != BIR_FUNC_SQRT)
        return false;
    if (!edits)
        return true;
    loop_replace(tree, sum,
                 (loop_operation){BIR_OP_TENSOR_SCALAR_PTR,
                                  {.op0 = BIR_ALU_ADD, .op1 = BIR_ALU_MIN},
                                  3,
                                  {sum->operands[0], sum->operands[1], sum->operands[2],
                                   bir_immediate(RECIPROCAL_LIMIT)}});
    loop_replace(tree, node,
                 (loop_operation){BIR_OP_ACTIVATION,
                                  {.func = BIR_FUNC_RECIPROCAL},
                                  1,
                                  {node->operands[0], node->operands[1]}});
    loop_note_accuracy(tree, LOOP_ROUNDS_OTHERWISE);
    return true;
}

static bool fill_on_gpsimd(loop_tree *tree, loop_node *node, bool edits) {
    if (node->instr.opcode != BIR_OP_MEMSET || node->instr.engine == ENGINE_POOL ||
        !bir_is_in(tree->program, node->operands, BIR_SBUF) ||
        bir_pattern_of(tree->program, node->operands)->elements < TARGET_PARTITIONS)
        return false;
    if (edits)
        node->instr.engine = ENGINE_POOL;
    return true;
}

static const loop_rule rules[] = {
    {let_the_backend_choose, "Write this as a copy or a tensor_scalar that either engine can run"},
    {rectify_on_scalar, "Compute this maximum as relu, on the scalar engine"},
    {activate_on_vector, "Compute this function on the vector engine"},
    {invert_on_scalar, "Compute this reciprocal on the scalar engine"},
    {fill_on_gpsimd, "Fill this tile with GpSimd"},
};

static const loop_rule *rule_at(loop_tree *tree, loop_node *node) {
    for (size_t i = 0; i < COUNT_OF(rules) && loop_kind_of(tree, node) == LOOP_ELEMENTWISE; i++) {
        if (bir_pattern_of(tree->program, node->operands)->elements > 1 &&
            rules[i].match(tree, node, false))
            return &rules[i];
    }
    return NULL;
}

static const char *obstacle(loop_tree *tree, loop_request at) {
    return rule_at(tree, at.node) ? NULL : "no other engine can do it";
}

static void apply(loop_tree *tree, loop_request at) {
    rule_at(tree, at.node)->match(tree, at.node, true);
}

static uint32_t describe(loop_tree *tree, loop_request at, buffer *text) {
    buffer_format(text, "%s.", rule_at(tree, at.node)->advice);
    return at.node->instr.source;
}

const loop_rewrite loop_engine = {.name = "engine",
                                  .site = LOOP_AT_INSTRUCTION,
                                  .obstacle = obstacle,
                                  .apply = apply,
                                  .describe = describe};
