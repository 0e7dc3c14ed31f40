/* Makes a tile of a tensor that the kernel stores to HBM only to load it again, and pulls the loops
 * together, with a `variant` of 1, so that little of it lives at once. It is asked at the first
 * store. */
#include "bir/build.h"
#include "loop/kinds.h"
#include "loop/normal/localize.h"
#include "loop/rewrites/pull.h"
#include "loop/rewrites/rewrite.h"
#include "loop/rewrites/words.h"
#include "loop/tiles/tile.h"

/* The tensor as blocks of the rows that its transfers take at once. */
static bir_tensor as_tile(const loop_tree *tree, const loop_node *store) {
    bir_tensor tile = *bir_tensor_of(tree->program, store->operands);
    const bir_pattern *pattern = bir_pattern_of(tree->program, store->operands);
    int64_t elements = loop_pitch(&tile) * tile.partitions, pitch = MAX(pattern->dims[0].step, 1);
    tile.space = BIR_SBUF;
    tile.shared = false;
    tile.shape = 0;
    tile.partitions = (uint32_t)pattern->partitions;
    tile.partition_bytes = (uint64_t)pitch * bir_dtypes[tile.dtype].bytes;
    tile.blocks = (uint32_t)ceil_div(elements, pitch * pattern->partitions);
    return tile;
}

/* With the tensor as a tile: whether an engine could do the transfer. */
static bool can_be_copy(loop_tree *tree, loop_node *node) {
    loop_view to, from;
    return loop_kind_of(tree, node) == LOOP_TRANSFER && loop_is_float(node->operands) &&
           loop_is_float(loop_ins(node)) && bir_is_in(tree->program, node->operands, BIR_SBUF) &&
           bir_is_in(tree->program, loop_ins(node), BIR_SBUF) &&
           loop_view_of(tree, node, node->operands, &to) &&
           loop_view_of(tree, node, loop_ins(node), &from) && to.tensor != from.tensor &&
           linear_equal(to.row, from.row) && to.dims[0].step == 1 && from.dims[0].step == 1 &&
           linear_equal(to.dims[0].count, from.dims[0].count);
}

static const char *use_obstacle(loop_tree *tree, const loop_node *store, uint32_t tensor) {
    const loop_node *function = loop_statement_in(&tree->root, store);
    bool is_after_store = false;
    LOOP_FOREACH_INSIDE (node, &tree->root) {
        is_after_store |= node == store;
        if (!loop_is_work(node) || !loop_touches(node, tensor))
            continue;
        if (!is_after_store)
            return "it is not the first use of its tensor";
        if (!loop_holds(function, node))
            return "another core uses the tensor";
        if (!can_be_copy(tree, node))
            return "the tensor is loaded into other partitions than it was stored from";
    }
    return NULL;
}

static const char *obstacle(loop_tree *tree, loop_request at) {
    if (loop_kind_of(tree, at.node) != LOOP_TRANSFER ||
        !bir_is_in(tree->program, at.node->operands, BIR_DRAM))
        return "it is no store";
    bir_tensor *tensor = bir_tensor_of(tree->program, at.node->operands), in_hbm = *tensor;
    if (tensor->input || tensor->output || tensor->contents ||
        bir_pattern_of(tree->program, at.node->operands)->partitions > TARGET_PARTITIONS)
        return "its tensor is an argument or a result";
    *tensor = as_tile(tree, at.node);
    const char *found = use_obstacle(tree, at.node, at.node->operands->tensor);
    *tensor = in_hbm;
    return found;
}

static void apply(loop_tree *tree, loop_request at) {
    uint32_t tensor = at.node->operands->tensor;
    loop_node *function = loop_statement_in(&tree->root, at.node);
    *loop_tensor(tree, tensor) = as_tile(tree, at.node);
    bir_operand whole = bir_whole(tree->program, tensor);
    loop_node *declaration = loop_declaration_of(at.node, tensor);
    if (!declaration) {
        bir_instr declare = {
            .opcode = BIR_OP_DECLARE, .out_count = 1, .source = loop_tensor(tree, tensor)->source};
        declaration = loop_new_instr(tree, declare, &whole);
        loop_move_to_front(declaration, function);
    }
    *declaration->operands = whole;
    LOOP_FOREACH_INSIDE (node, function) {
        if (loop_is_work(node) && loop_touches(node, tensor))
            loop_replace(
                tree, node,
                (loop_operation){
                    BIR_OP_TENSOR_COPY, LOOP_NO_ATTRS, 1, {node->operands[0], node->operands[1]}});
    }
    loop_join_blocks(tree, declaration);
    loop_localize(tree, function);
    if (at.variant)
        loop_pull_everywhere(tree, function, false);
}

static void choose(loop_tree *tree, loop_node *node, loop_choices *choices) {
    (void)tree;
    loop_offer(choices, (loop_request){node, 0, false});
    loop_offer(choices, (loop_request){node, 0, true});
}

static uint32_t describe(loop_tree *tree, loop_request at, buffer *text) {
    buffer_format(text, "Keep %s in SBUF, and out of HBM%s.",
                  loop_tensor_words(tree, at.node->operands->tensor),
                  at.variant ? ": join the loops that make it and use it" : "");
    return at.node->instr.source;
}

const loop_rewrite loop_keep = {.name = "keep",
                                .site = LOOP_AT_INSTRUCTION,
                                .obstacle = obstacle,
                                .apply = apply,
                                .choose = choose,
                                .describe = describe,
                                .opens_the_way = true};
