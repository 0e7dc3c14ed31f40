/* A short weighted sum for each element, as of a convolution or a pooling, takes a product of all
 * its terms and then a reduction. This makes one multiply-add for each term. It is asked at the
 * reduction. */
#include "loop/rewrites/producer.h"
#include "loop/rewrites/rewrite.h"

enum { MOST_TAPS = 32 };

/* Both views are [partitions, results, taps], and the weights are the same for each result. */
typedef struct filter {
    loop_view data, weights, result;
} filter;

static bool has_taps(const loop_view *view, const loop_view *product) {
    return view->rank == 3 && linear_equal(view->dims[1].count, product->dims[1].count) &&
           linear_equal(view->dims[2].count, product->dims[2].count);
}

static bool find_filter(loop_tree *tree, loop_node *node, filter *f) {
    const bir_attrs *attrs = loop_attrs(tree, node);
    loop_view terms;
    if (loop_kind_of(tree, node) != LOOP_REDUCTION || attrs->op0 != BIR_ALU_ADD || attrs->negate ||
        attrs->axis != BIR_AXIS_X || !loop_is_float(node->operands) ||
        !loop_view_of(tree, node, loop_ins(node), &terms) || terms.rank != 3 ||
        terms.dims[2].count->count || terms.dims[2].count->high > MOST_TAPS ||
        !loop_view_of(tree, node, node->operands, &f->result))
        return false;
    loop_node *product = loop_private_producer(tree, node, loop_ins(node));
    if (!product || product->instr.opcode != BIR_OP_TENSOR_TENSOR ||
        loop_attrs(tree, product)->op0 != BIR_ALU_MULTIPLY)
        return false;
    for (int side = 0; side < 2; side++) {
        if (loop_view_of(tree, node, &loop_ins(product)[side], &f->weights) &&
            loop_view_of(tree, node, &loop_ins(product)[!side], &f->data) &&
            has_taps(&f->weights, &terms) && has_taps(&f->data, &terms) &&
            f->weights.dims[1].step == 0 && loop_is_float(f->weights.operand) &&
            loop_is_float(f->data.operand))
            return f->result.tensor != f->data.tensor && f->result.tensor != f->weights.tensor;
    }
    return false;
}

static const char *obstacle(loop_tree *tree, loop_request at) {
    filter f;
    return find_filter(tree, at.node, &f) ? NULL : "it is no short sum with fixed weights";
}

/* A scalar operand is a float32 in SBUF. */
static loop_view weights_as_scalars(loop_tree *tree, loop_node *place, loop_view weights) {
    weights.dims[1] = weights.dims[2];
    weights.rank = 2;
    if (weights.dtype == BIR_FLOAT32 && loop_tensor(tree, weights.tensor)->space == BIR_SBUF)
        return weights;
    loop_view copy =
        loop_temporary(tree, place, &weights, "_f32", BIR_FLOAT32, weights.dims[1].count);
    bir_operand to = loop_view_operand(tree, &copy);
    loop_add_before(
        tree, place,
        (loop_operation){
            BIR_OP_TENSOR_COPY, LOOP_NO_ATTRS, 1, {to, loop_view_operand(tree, &weights)}});
    return copy;
}

static bir_operand tap_of(loop_tree *tree, loop_view view, int64_t tap) {
    view.column = linear_plus(&tree->memory, view.column, tap * view.dims[view.rank - 1].step);
    view.dims[view.rank - 1] = (loop_dim){1, &linear_one};
    view = loop_view_joined(tree, view);
    return loop_view_operand(tree, &view);
}

static void apply(loop_tree *tree, loop_request at) {
    filter f;
    if (!find_filter(tree, at.node, &f))
        return;
    loop_view weights = weights_as_scalars(tree, at.node, f.weights);
    int64_t taps = f.data.dims[2].count->constant;
    bir_operand sum = bir_immediate(0);
    for (int64_t tap = 0; tap < taps; tap++) {
        loop_view next = tap == taps - 1 ? f.result
                                         : loop_temporary(tree, at.node, &f.result, "_sum",
                                                          BIR_FLOAT32, f.data.dims[1].count);
        bir_attrs attrs = {.op0 = BIR_ALU_MULTIPLY,
                           .op1 = tap ? BIR_ALU_ADD : BIR_ALU_BYPASS,
                           .is_scalar_tensor_tensor = tap > 0};
        loop_operation step = {BIR_OP_TENSOR_SCALAR_PTR, attrs, tap ? 3 : 2, {[3] = sum}};
        step.operands[0] = sum = loop_view_operand(tree, &next);
        step.operands[1] = tap_of(tree, f.data, tap);
        step.operands[2] = tap_of(tree, weights, tap);
        loop_add_before(tree, at.node, step);
    }
    loop_remove(at.node);
    loop_note_accuracy(tree, LOOP_ROUNDS_OTHERWISE);
}

static uint32_t describe(loop_tree *tree, loop_request at, buffer *text) {
    filter f;
    if (!find_filter(tree, at.node, &f))
        return 0;
    buffer_format(text,
                  "Add up the %d weighted terms one by one, with scalar_tensor_tensor, in place of "
                  "a product and a reduction.",
                  (int)f.data.dims[2].count->constant);
    return at.node->instr.source;
}

const loop_rewrite loop_taps = {.name = "taps",
                                .site = LOOP_AT_INSTRUCTION,
                                .obstacle = obstacle,
                                .apply = apply,
                                .describe = describe};
