/* Chooses how to transpose: a DMA that transposes, by its mode or element by element, gives way to
 * the tensor engine, and that to a DMA or to the vector engine. */
#include "loop/rewrites/peephole.h"
#include "loop/rewrites/producer.h"

/* A smaller block is not worth three instructions. */
enum { LEAST_SIDE = 8 };

enum { VECTOR_SIDE = 32 };

/* A tile for the transpose of a view that has two dims. */
static loop_view turned_tile(loop_tree *tree, loop_node *place, const loop_view *view,
                             bir_space space, bir_dtype dtype) {
    loop_view like = *view;
    like.row = &linear_zero;
    like.dims[0].count = view->dims[1].count;
    loop_view made = loop_temporary(tree, place, &like, "_turned", dtype, view->dims[0].count);
    loop_tensor(tree, made.tensor)->space = space;
    return made;
}

/* Before `place`: result = the transpose of `data`. */
static void turn(loop_tree *tree, loop_node *place, const loop_view *data,
                 const loop_view *result) {
    bir_dtype dtype = tree->program->target->core == CORE_V2 ? BIR_FLOAT32 : data->dtype;
    loop_view turned = turned_tile(tree, place, data, BIR_PSUM, dtype);
    bir_operand in_psum = loop_view_operand(tree, &turned);
    bir_attrs attrs = {.is_transpose = true, .accumulation = BIR_ACCUMULATION_START};
    loop_add_before(
        tree, place,
        (loop_operation){BIR_OP_MATMULT, attrs, 1, {in_psum, loop_view_operand(tree, data)}});
    loop_add_before(
        tree, place,
        (loop_operation){
            BIR_OP_TENSOR_COPY, LOOP_NO_ATTRS, 1, {loop_view_operand(tree, result), in_psum}});
}

static bool find_ends(loop_tree *tree, loop_node *node, loop_view *to, loop_view *from) {
    if (!loop_view_of(tree, node, node->operands, to) ||
        !loop_view_of(tree, node, loop_ins(node), from))
        return false;
    *to = loop_view_joined(tree, *to);
    *from = loop_view_joined(tree, *from);
    const loop_view *ends[] = {to, from};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        bool is_on_chip = loop_tensor(tree, ends[i]->tensor)->space != BIR_DRAM;
        if (ends[i]->rank != 2 || !loop_is_float(ends[i]->operand) ||
            bir_dtypes[ends[i]->dtype].bytes < 2 || ends[i]->dims[0].count->high < LEAST_SIDE ||
            ends[i]->dims[1].count->high < LEAST_SIDE ||
            (is_on_chip && (!linear_is(ends[i]->row, 0) || ends[i]->dims[0].step != 1)))
            return false;
    }
    return true;
}

/* Moves the block in HBM as it lies, through a tile that the tensor engine turns. */
static void go_through_sbuf(loop_tree *tree, loop_node *node, const loop_view *tile,
                            const loop_view *block) {
    bool loads = loop_view_writes(tile);
    loop_view straight = turned_tile(tree, node, tile, BIR_SBUF, block->dtype);
    loop_operation transfer = {loads ? BIR_OP_LOAD : BIR_OP_SAVE, .in_count = 1};
    transfer.attrs.dge = loop_attrs(tree, node)->dge;
    transfer.operands[!loads] = loop_view_operand(tree, &straight);
    transfer.operands[loads] = loop_view_operand(tree, block);
    if (loads)
        loop_add_before(tree, node, transfer);
    turn(tree, node, loads ? &straight : tile, loads ? tile : &straight);
    if (!loads)
        loop_add_before(tree, node, transfer);
    loop_remove(node);
}

static bool replace_strided_dma(loop_tree *tree, loop_node *node, bool edits) {
    loop_view to, from;
    if (loop_kind_of(tree, node) != LOOP_TRANSFER || !find_ends(tree, node, &to, &from))
        return false;
    bool loads = loop_tensor(tree, from.tensor)->space == BIR_DRAM;
    loop_view block = loads ? from : to;
    const loop_view *tile = loads ? &to : &from;
    if (loop_tensor(tree, block.tensor)->space != BIR_DRAM ||
        loop_tensor(tree, tile->tensor)->space != BIR_SBUF || block.dims[0].step != 1 ||
        block.dims[1].step < block.dims[0].count->high ||
        !linear_equal(block.dims[0].count, tile->dims[0].count))
        return false;
    loop_request in_blocks = {node, TARGET_PARTITIONS, 0};
    if (block.dims[1].count->high > TARGET_PARTITIONS) {
        if (loop_slice.obstacle(tree, in_blocks))
            return false;
        return !edits ||
               (loop_try(tree, &loop_slice, in_blocks) && replace_strided_dma(tree, node, true));
    }
    loop_dim rows = block.dims[0];
    block.dims[0] = block.dims[1];
    block.dims[1] = rows;
    if (edits)
        go_through_sbuf(tree, node, tile, &block);
    return true;
}

static bool replace_transposing_dma(loop_tree *tree, loop_node *node, bool edits) {
    loop_view to, from;
    if (loop_kind_of(tree, node) != LOOP_DMA_TRANSPOSE || !find_ends(tree, node, &to, &from) ||
        loop_tensor(tree, to.tensor)->space != BIR_SBUF ||
        from.dims[0].count->high > TARGET_PARTITIONS ||
        !linear_equal(from.dims[1].count, to.dims[0].count))
        return false;
    if (edits && loop_tensor(tree, from.tensor)->space == BIR_DRAM) {
        go_through_sbuf(tree, node, &to, &from);
    } else if (edits) {
        turn(tree, node, &from, &to);
        loop_remove(node);
    }
    return true;
}

/* It is asked at the copy out of PSUM. */
static bool use_a_dma(loop_tree *tree, loop_node *node, bool edits) {
    const loop_node *transpose =
        node->instr.opcode == BIR_OP_TENSOR_COPY && tree->program->target->dma_transpose
            ? loop_private_producer(tree, node, loop_ins(node))
            : NULL;
    loop_view to, from;
    if (!transpose || loop_kind_of(tree, transpose) != LOOP_TRANSPOSE ||
        !find_ends(tree, node, &to, &from) || loop_ins(transpose)->dtype != to.dtype ||
        bir_dtypes[to.dtype].bytes != 2 ||
        bir_pattern_of(tree->program, loop_ins(transpose))->rank != 2 ||
        loop_tensor(tree, to.tensor)->space != BIR_SBUF || to.tensor == loop_ins(transpose)->tensor)
        return false;
    if (edits)
        loop_replace(tree, node,
                     (loop_operation){BIR_OP_DMA_COPY,
                                      {.dma_mode = BIR_DMA_TRANSPOSE},
                                      1,
                                      {loop_view_operand(tree, &to), *loop_ins(transpose)}});
    return true;
}

/* A new loop before `place`, over the blocks that the vector engine takes of a side. */
static loop_node *loop_over_blocks(loop_tree *tree, loop_node *place, const char *name,
                                   const linear *side) {
    loop_node *loop = loop_new_loop(tree, bir_add_string(tree->program, name),
                                    bir_expr_const(tree->program, side->constant / VECTOR_SIDE),
                                    place->instr.source);
    loop->instr.predicate = place->instr.predicate;
    loop_move_before(loop, place);
    loop_move_into(place, loop);
    return loop;
}

static bir_operand block_of(loop_tree *tree, loop_view view, const linear *row,
                            const linear *column) {
    view.row = linear_add(&tree->memory, view.row, row, VECTOR_SIDE);
    view.column = linear_add(&tree->memory, view.column, column, VECTOR_SIDE * view.dims[1].step);
    view.dims[0].count = view.dims[1].count = linear_constant(&tree->memory, VECTOR_SIDE);
    return loop_view_operand(tree, &view);
}

static bool is_whole_blocks(const linear *side) {
    return side->count == 0 && side->constant % VECTOR_SIDE == 0;
}

/* It is asked at the copy out of PSUM too. */
static bool use_the_vector_engine(loop_tree *tree, loop_node *node, bool edits) {
    loop_node *transpose = node->instr.opcode == BIR_OP_TENSOR_COPY
                               ? loop_private_producer(tree, node, loop_ins(node))
                               : NULL;
    loop_view to, turned, data;
    if (!transpose || loop_kind_of(tree, transpose) != LOOP_TRANSPOSE ||
        !find_ends(tree, node, &to, &turned) || !find_ends(tree, transpose, &turned, &data) ||
        data.dtype != to.dtype || data.tensor == to.tensor || !is_whole_blocks(to.dims[0].count) ||
        !is_whole_blocks(to.dims[1].count))
        return false;
    if (!edits)
        return true;
    loop_node *rows = loop_over_blocks(tree, node, "row", to.dims[0].count);
    loop_node *columns = loop_over_blocks(tree, node, "column", to.dims[1].count);
    const linear *row = loop_scope(tree, rows)->index, *column = loop_scope(tree, columns)->index;
    loop_replace(
        tree, node,
        (loop_operation){BIR_OP_STREAM_TRANSPOSE,
                         LOOP_NO_ATTRS,
                         1,
                         {block_of(tree, to, row, column), block_of(tree, data, column, row)}});
    return true;
}

static const loop_rule rules[] = {
    {replace_strided_dma,
     "This DMA moves one element at a time: move whole rows, and transpose with nc_transpose"},
    {replace_transposing_dma, "Transpose with nc_transpose, and not by DMA"},
    {use_a_dma, "Transpose with dma_transpose, and not on the tensor engine"},
    {use_the_vector_engine, "Transpose on the vector engine, 32 by 32, to free the tensor engine"},
};

static const loop_rule *rule_at(loop_tree *tree, loop_node *node) {
    for (size_t i = 0; i < COUNT_OF(rules) && loop_kind_of(tree, node) != LOOP_OTHER; i++) {
        if (rules[i].match(tree, node, false))
            return &rules[i];
    }
    return NULL;
}

static const char *obstacle(loop_tree *tree, loop_request at) {
    return rule_at(tree, at.node) ? NULL : "it is no transpose that could be done another way";
}

static void apply(loop_tree *tree, loop_request at) {
    rule_at(tree, at.node)->match(tree, at.node, true);
}

static uint32_t describe(loop_tree *tree, loop_request at, buffer *text) {
    buffer_format(text, "%s.", rule_at(tree, at.node)->advice);
    return at.node->instr.source;
}

const loop_rewrite loop_transpose = {.name = "transpose",
                                     .site = LOOP_AT_INSTRUCTION,
                                     .obstacle = obstacle,
                                     .apply = apply,
                                     .describe = describe};
