/* Has the descriptors of every DMA with a fixed address made ahead of time, which lets short
 * transfers start more often than the chip's own generators do. */
#include "loop/kinds.h"
#include "loop/rewrites/rewrite.h"

static loop_node *next_transfer(const loop_tree *tree, loop_node *node, const loop_node *function) {
    while ((node = loop_following(node, function))) {
        if (loop_kind_of(tree, node) == LOOP_TRANSFER &&
            loop_attrs(tree, node)->dge != BIR_DGE_NONE)
            break;
    }
    return node;
}

static const char *obstacle(loop_tree *tree, loop_request at) {
    return next_transfer(tree, at.node, at.node) ? NULL : "no descriptor is made on the chip";
}

static void apply(loop_tree *tree, loop_request at) {
    for (loop_node *node = at.node; (node = next_transfer(tree, node, at.node));) {
        bir_attrs attrs = *loop_attrs(tree, node);
        attrs.dge = BIR_DGE_NONE;
        loop_set_attrs(tree, node, attrs);
        node->instr.engine = ENGINE_UNASSIGNED;
    }
}

static uint32_t describe(loop_tree *tree, loop_request at, buffer *text) {
    buffer_add(text, "Give the DMAs dge_mode=nisa.dge_mode.none, so that their descriptors are "
                     "made ahead of time.");
    return next_transfer(tree, at.node, at.node)->instr.source;
}

const loop_rewrite loop_descriptors = {.name = "descriptors",
                                       .site = LOOP_AT_FUNCTION,
                                       .obstacle = obstacle,
                                       .apply = apply,
                                       .describe = describe};
