/* Makes a loop of one instruction, with `factor` elements of each partition in an iteration. A scan
 * hands its last value to the next. */
#include "bir/build.h"
#include "loop/bounds.h"
#include "loop/kinds.h"
#include "loop/rewrites/rewrite.h"
#include "loop/tiles/tile.h"

/* The elements of one step of its outermost free dim; 0 if that is not fixed. */
static int64_t inner_elements(const loop_view *view) {
    int64_t elements = 1;
    for (int d = 2; d < view->rank; d++)
        elements *= view->dims[d].count->count ? 0 : view->dims[d].count->constant;
    return elements;
}

static loop_view joined_view(loop_tree *tree, loop_node *node, bir_operand *operand) {
    loop_view view;
    loop_view_of(tree, node, operand, &view);
    return loop_view_joined(tree, view);
}

static bool can_slice(loop_tree *tree, loop_node *node, bir_operand *operand, int64_t width) {
    loop_view view;
    if (operand->kind != BIR_ACCESS)
        return true;
    if (!loop_view_of(tree, node, operand, &view))
        return false;
    loop_view result = joined_view(tree, node, node->operands);
    if (view.tensor == result.tensor && !loop_views_equal(tree, &view, &result))
        return false;
    if (loop_is_scalar(tree, node, operand))
        return true;
    view = loop_view_joined(tree, view);
    return inner_elements(&view) && width % inner_elements(&view) == 0 &&
           linear_equal(loop_view_elements(tree, &view), loop_view_elements(tree, &result));
}

static const char *obstacle(loop_tree *tree, loop_request at) {
    loop_node *node = at.node;
    loop_kind kind = loop_kind_of(tree, node);
    if ((kind != LOOP_ELEMENTWISE && kind != LOOP_TRANSFER && kind != LOOP_SCAN) ||
        node->instr.out_count != 1)
        return "its elements depend on one another";
    if (at.factor < 1 || bir_pattern_of(tree->program, node->operands)->elements <= at.factor)
        return "that size would leave it whole";
    if (kind == LOOP_SCAN && node->operands->dtype != BIR_FLOAT32)
        return "the scan's state is wider than its result";
    LOOP_FOREACH_OPERAND (operand, node) {
        if (!can_slice(tree, node, operand, at.factor))
            return "an operand cannot be cut at that size";
    }
    return kind == LOOP_SCAN && joined_view(tree, node, node->operands).rank > 2
               ? "the scan's result is not in a row"
               : NULL;
}

/* The scan is not in its loop yet. */
static loop_view start_carry(loop_tree *tree, loop_node *scan) {
    loop_view result = joined_view(tree, scan, scan->operands);
    loop_view carry = loop_temporary(tree, scan, &result, "_carry", BIR_FLOAT32, &linear_one);
    bir_operand *initial = &loop_ins(scan)[1], state = loop_view_operand(tree, &carry);
    bir_opcode opcode = initial->kind == BIR_ACCESS ? BIR_OP_TENSOR_COPY : BIR_OP_MEMSET;
    loop_add_before(tree, scan, (loop_operation){opcode, LOOP_NO_ATTRS, 1, {state, *initial}});
    *initial = state;
    return carry;
}

static void pass_carry_on(loop_tree *tree, loop_node *scan, const loop_view *carry) {
    loop_view last = joined_view(tree, scan, scan->operands);
    last.column = linear_add(&tree->memory, last.column,
                             linear_plus(&tree->memory, last.dims[1].count, -1), last.dims[1].step);
    last.dims[1] = (loop_dim){1, &linear_one};
    bir_operand state = loop_view_operand(tree, carry);
    loop_add_after(
        tree, scan,
        (loop_operation){
            BIR_OP_TENSOR_COPY, LOOP_NO_ATTRS, 1, {state, loop_view_operand(tree, &last)}});
}

static void apply(loop_tree *tree, loop_request at) {
    scratch_arena *memory = &tree->memory;
    loop_node *node = at.node;
    bool is_scan = loop_kind_of(tree, node) == LOOP_SCAN;
    loop_view carry = is_scan ? start_carry(tree, node) : (loop_view){0};
    loop_view result = joined_view(tree, node, node->operands);
    const linear *trips = linear_ceil_div(memory, loop_view_elements(tree, &result), at.factor);
    loop_node *loop = loop_new_loop(tree, bir_add_string(tree->program, "piece"),
                                    loop_expression(tree, trips), node->instr.source);
    loop_move_before(loop, node);
    loop_move_into(node, loop);
    const linear *index = loop_scope(tree, loop)->index;
    loop_view *views = SCRATCH_NEW(memory, loop_view, bir_operand_count(&node->instr)),
              *end = views;
    LOOP_FOREACH_OPERAND (operand, node) {
        if (!loop_is_scalar(tree, node, operand))
            *end++ = joined_view(tree, node, operand);
    }
    for (loop_view *view = views; view < end; view++) {
        loop_dim *dim = &view->dims[1];
        int64_t steps = at.factor / MAX(inner_elements(view), 1);
        view->column = linear_add(memory, view->column, index, steps * dim->step);
        dim->count = linear_min(memory, linear_constant(memory, steps),
                                linear_add(memory, dim->count, index, -steps));
        loop_view_store(tree, view);
    }
    if (is_scan)
        pass_carry_on(tree, node, &carry);
}

const loop_rewrite loop_slice = {
    .name = "slice", .site = LOOP_AT_INSTRUCTION, .obstacle = obstacle, .apply = apply};
