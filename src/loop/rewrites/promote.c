/* Puts a tile in PSUM. Where two inputs in SBUF share a port, as on trn1, an instruction with one
 * of them in PSUM takes half the time. It is asked at the tile's first write. */
#include "loop/kinds.h"
#include "loop/rewrites/rewrite.h"
#include "loop/rewrites/words.h"
#include "loop/tiles/tile.h"

static bool has_two_tiles(const loop_tree *tree, const loop_node *node) {
    int tiles = 0;
    for (int i = 0; i < node->instr.in_count; i++)
        tiles += !loop_is_scalar(tree, node, &loop_ins(node)[i]);
    return tiles == 2 && loop_kind_of(tree, node) == LOOP_ELEMENTWISE;
}

static const char *obstacle(loop_tree *tree, loop_request at) {
    loop_tile tile;
    if (!tree->program->target->shared_ports)
        return "this chip reads SBUF as fast";
    if (!at.node->instr.out_count || !bir_is_in(tree->program, at.node->operands, BIR_SBUF) ||
        at.node->operands->dtype != BIR_FLOAT32 ||
        !loop_tile_at(tree, at.node, at.node->operands, &tile) ||
        tile.views->operand != at.node->operands)
        return "it does not start a float32 tile in SBUF";
    const bir_tensor *tensor = loop_tensor(tree, tile.tensor);
    if (tensor->partition_bytes > TARGET_PSUM_BANKS / 2 * TARGET_PSUM_BANK_BYTES ||
        loop_tile_grain(tree, &tile, 1) * (int64_t)sizeof(float) > TARGET_PSUM_BANK_BYTES)
        return "the tile is too wide for PSUM";
    bool helps = false;
    LOOP_FOREACH_VIEW(view, &tile) {
        if (view->dtype != BIR_FLOAT32 || !loop_may_use_psum(tree, view->node, view->operand))
            return "an instruction could not reach the tile in PSUM";
        helps |= !loop_view_writes(view) && has_two_tiles(tree, view->node);
    }
    return helps ? NULL : "nothing reads it beside another tile";
}

static void apply(loop_tree *tree, loop_request at) {
    loop_tensor(tree, at.node->operands->tensor)->space = BIR_PSUM;
}

static uint32_t describe(loop_tree *tree, loop_request at, buffer *text) {
    buffer_format(text,
                  "Put %s in PSUM: on this chip, two inputs in SBUF take twice as long to read.",
                  loop_tensor_words(tree, at.node->operands->tensor));
    return at.node->instr.source;
}

const loop_rewrite loop_promote = {.name = "promote",
                                   .site = LOOP_AT_INSTRUCTION,
                                   .obstacle = obstacle,
                                   .apply = apply,
                                   .describe = describe};
