/* From normal form to what a person would write. */
#include "loop/kinds.h"
#include "loop/normal/normal.h"
#include "loop/tiles/tile.h"

/* In each partition. Blocks are freed one by one, which a smaller tile has no need of. */
enum { LEAST_CUT_BYTES = 16 << 10, LEAST_BLOCK_BYTES = 1 << 10, LEAST_REUSED_BYTES = 2 << 10 };

static bool is_whole(loop_tree *tree, const loop_view *view) {
    loop_view joined = loop_view_joined(tree, *view);
    return linear_is(view->column, 0) && loop_view_is_dense(&joined) &&
           joined.dims[1].count->high == loop_pitch(loop_tensor(tree, view->tensor));
}

static bool can_take_over(loop_tree *tree, const loop_tile *input, const loop_tile *result) {
    const bir_tensor *old = loop_tensor(tree, input->tensor);
    const bir_tensor *fresh = loop_tensor(tree, result->tensor);
    loop_view last = input->views[input->count - 1];
    last.tensor = result->tensor;
    LOOP_FOREACH_VIEW(view, input) {
        if (view->node == last.node &&
            !loop_views_equal(tree, view, &input->views[input->count - 1]))
            return false;
    }
    return input->tensor != result->tensor && last.node == result->views->node &&
           input->declaration->parent == last.node->parent && old->space == BIR_SBUF &&
           fresh->space == BIR_SBUF && old->dtype == fresh->dtype &&
           old->partition_bytes == fresh->partition_bytes && old->partitions == fresh->partitions &&
           old->partition_bytes >= LEAST_REUSED_BYTES && !fresh->buffers &&
           is_whole(tree, result->views) && loop_views_equal(tree, &last, result->views);
}

/* Fewer tiles leave room for more buffers of each. */
static void write_in_place(loop_tree *tree, loop_node *node) {
    loop_tile result, input;
    if (loop_kind_of(tree, node) != LOOP_ELEMENTWISE || loop_reads(tree, node, node->operands) ||
        bir_tensor_of(tree->program, node->operands)->partition_bytes < LEAST_REUSED_BYTES ||
        !loop_tile_at(tree, node, node->operands, &result) ||
        result.declaration->parent != node->parent || result.views->operand != node->operands)
        return;
    for (int i = 0; i < node->instr.in_count; i++) {
        if (!loop_tile_at(tree, node, &loop_ins(node)[i], &input) ||
            !can_take_over(tree, &input, &result))
            continue;
        LOOP_FOREACH_VIEW(view, &result)
        view->operand->tensor = input.tensor;
        loop_remove(result.declaration);
        return;
    }
}

static void cut_into_blocks(loop_tree *tree, loop_node *declaration) {
    loop_tile tile;
    bir_tensor *tensor = loop_tensor(tree, declaration->operands->tensor);
    bool is_psum = tensor->space == BIR_PSUM;
    if ((!is_psum && tensor->partition_bytes < LEAST_CUT_BYTES) ||
        !loop_tile_of(tree, declaration, &tile))
        return;
    int64_t least = is_psum ? 1 : LEAST_BLOCK_BYTES / bir_dtypes[tensor->dtype].bytes;
    int64_t width = loop_pitch(tensor), grain = loop_tile_grain(tree, &tile, least);
    if (grain == width)
        return;
    tensor->blocks = (uint32_t)(width / grain);
    loop_tile_store(tree, &tile, tensor->partitions, grain);
}

void loop_leave(loop_tree *tree) {
    LOOP_FOREACH_INSIDE (node, &tree->root)
        write_in_place(tree, node);
    LOOP_FOREACH_INSIDE (node, &tree->root) {
        if (loop_is_declaration(node) && !bir_is_in(tree->program, node->operands, BIR_DRAM)) {
            cut_into_blocks(tree, node);
            /* As in the printed text, each Declare is a place of its own. */
            loop_tensor(tree, node->operands->tensor)->site = ++tree->program->site_count;
        }
    }
}
