/* Lets the instruction that makes a tile reduce it on the way. Where a loop makes the tile piece by
 * piece, each piece leaves a partial result, and only those are reduced afterwards. */
#include "loop/effects.h"
#include "loop/rewrites/producer.h"
#include "loop/rewrites/rewrite.h"
#include "loop/rewrites/words.h"
#include "loop/tiles/cover.h"

static bool can_reduce(const loop_tree *tree, const loop_node *node, bir_alu op) {
    const bir_attrs *attrs = loop_attrs(tree, node);
    if (loop_kind_of(tree, node) != LOOP_ELEMENTWISE || node->instr.out_count != 1 ||
        node->instr.engine == ENGINE_POOL || !loop_is_float(node->operands) ||
        !loop_is_float(loop_ins(node)))
        return false;
    if (node->instr.opcode == BIR_OP_ACTIVATION)
        return op == BIR_ALU_ADD;
    bool is_one_step = loop_is_tensor_scalar(tree, node) && node->instr.in_count == 2 &&
                       attrs->op0 >= BIR_ALU_ADD && attrs->op0 <= BIR_ALU_MIN &&
                       attrs->op0 != BIR_ALU_DIVIDE &&
                       !(attrs->reverse0 && attrs->op0 == BIR_ALU_SUBTRACT);
    return (is_one_step || node->instr.opcode == BIR_OP_TENSOR_COPY) &&
           (op == BIR_ALU_ADD || op == BIR_ALU_MAX || op == BIR_ALU_MIN);
}

/* A reduction that several instructions carry on would be spoiled by one more between them. */
static bool has_running_reduction(loop_tree *tree) {
    LOOP_FOREACH_INSIDE (node, &tree->root) {
        if (loop_is_work(node) && effect_reads_reduction(tree->program, &node->instr))
            return true;
    }
    return false;
}

typedef struct pieces {
    loop_view made, read;
    int64_t count;
} pieces;

static bool tile_the_read(loop_tree *tree, pieces *p) {
    const loop_node *body = p->read.node->parent;
    p->count = 1;
    if (p->made.node->parent == body)
        return loop_views_equal(tree, &p->made, &p->read);
    for (const loop_node *loop = p->made.node->parent; loop != body; loop = loop->parent)
        p->count *= MAX(loop_trips(tree, loop), 0);
    loop_stretch filled;
    const linear *size = p->made.dims[1].count;
    return loop_view_is_dense(&p->made) && loop_view_is_dense(&p->read) && size->count == 0 &&
           p->count > 0 && linear_is(p->read.dims[1].count, p->count * size->constant) &&
           loop_stretch_of(tree, &p->made, body, &filled) &&
           linear_equal(filled.start, p->read.column) &&
           linear_equal(filled.length, p->read.dims[1].count) &&
           linear_equal(p->made.row, p->read.row) &&
           linear_equal(p->made.dims[0].count, p->read.dims[0].count);
}

static bool find_pieces(loop_tree *tree, loop_node *node, pieces *p) {
    loop_tile tile;
    loop_view result;
    if (loop_kind_of(tree, node) != LOOP_REDUCTION || !loop_is_float(node->operands) ||
        bir_pattern_of(tree->program, node->operands)->elements != 1 ||
        !loop_view_of(tree, node, node->operands, &result) ||
        !loop_tile_at(tree, node, loop_ins(node), &tile) || !loop_tile_writer(&tile) ||
        !loop_view_of(tree, node, loop_ins(node), &p->read))
        return false;
    p->made = loop_view_joined(tree, *loop_tile_writer(&tile));
    p->read = loop_view_joined(tree, p->read);
    const loop_node *maker = loop_statement_in(node->parent, p->made.node);
    bir_alu op = loop_attrs(tree, node)->op0;
    /* The engines reduce before they round, and only a sum may differ for that. */
    return maker && loop_precedes(maker, node) && maker->instr.predicate == node->instr.predicate &&
           (op == BIR_ALU_ADD ? bir_dtypes[p->made.dtype].bytes >= 2
                              : p->made.dtype == BIR_FLOAT32) &&
           can_reduce(tree, p->made.node, op) && tile_the_read(tree, p);
}

static const char *obstacle(loop_tree *tree, loop_request at) {
    pieces p;
    if (!find_pieces(tree, at.node, &p))
        return "it reduces nothing that one instruction could reduce as it makes it";
    return has_running_reduction(tree) ? "the kernel keeps a running reduction of its own" : NULL;
}

static void add_result(loop_tree *tree, loop_node *node, bir_alu op, bir_operand reduced) {
    if (node->instr.opcode == BIR_OP_TENSOR_COPY)
        loop_replace(tree, node,
                     (loop_operation){BIR_OP_TENSOR_SCALAR_PTR,
                                      {.op0 = BIR_ALU_MULTIPLY},
                                      2,
                                      {node->operands[0], node->operands[1], bir_immediate(1)}});
    bir_attrs attrs = *loop_attrs(tree, node);
    attrs.reduce_op = op;
    attrs.reverse0 = false;
    loop_set_attrs(tree, node, attrs);
    bir_operand *operands = SCRATCH_NEW(&tree->memory, bir_operand, node->instr.in_count + 2U);
    operands[0] = node->operands[0];
    operands[1] = reduced;
    memcpy(operands + 2, loop_ins(node), node->instr.in_count * sizeof *operands);
    node->operands = operands;
    node->instr.out_count = 2;
    node->instr.engine = ENGINE_UNASSIGNED;
}

static void apply(loop_tree *tree, loop_request at) {
    scratch_arena *memory = &tree->memory;
    loop_node *node = at.node;
    pieces p;
    if (!find_pieces(tree, node, &p))
        return;
    bir_attrs attrs = *loop_attrs(tree, node);
    loop_view partial = loop_temporary(tree, loop_statement_in(node->parent, p.made.node), &p.read,
                                       "_reduced", BIR_FLOAT32, linear_constant(memory, p.count));
    bir_operand all = loop_view_operand(tree, &partial);
    if (p.count > 1)
        partial.column =
            linear_floor_div(memory, linear_add(memory, p.made.column, p.read.column, -1),
                             p.made.dims[1].count->constant);
    partial.dims[1].count = &linear_one;
    add_result(tree, p.made.node, attrs.op0, loop_view_operand(tree, &partial));

    attrs.axis = BIR_AXIS_X;
    loop_operation rest = {BIR_OP_TENSOR_REDUCE, attrs, 1, {node->operands[0], all}};
    if (p.count == 1 && !attrs.negate)
        rest = (loop_operation){BIR_OP_TENSOR_COPY, LOOP_NO_ATTRS, 1, {node->operands[0], all}};
    loop_replace(tree, node, rest);
    loop_try(tree, &loop_forward, (loop_request){node->parent, 0, 1});
    loop_note_accuracy(tree, attrs.op0 == BIR_ALU_ADD ? LOOP_ROUNDS_OTHERWISE : LOOP_EXACT);
}

static uint32_t describe(loop_tree *tree, loop_request at, buffer *text) {
    pieces p;
    if (!find_pieces(tree, at.node, &p))
        return 0;
    buffer_format(text, "Let the instruction that makes %s reduce it too, with %s.",
                  loop_tensor_words(tree, p.made.tensor),
                  p.made.node->instr.opcode == BIR_OP_ACTIVATION ? "reduce_res="
                                                                 : "tensor_scalar_reduce");
    return at.node->instr.source;
}

const loop_rewrite loop_reduction = {.name = "reduction",
                                     .site = LOOP_AT_INSTRUCTION,
                                     .obstacle = obstacle,
                                     .apply = apply,
                                     .describe = describe,
                                     .joins = true};
