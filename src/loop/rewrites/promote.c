/* Puts a tile in PSUM. Where two inputs in SBUF share a port, as on trn1, an instruction with one
 * of them in PSUM takes half the time. It is asked at the tile's first write. With a `variant` of 1
 * it is asked at such an instruction, whose last input the scalar engine then copies there. */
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

static bool find_input(loop_tree *tree, loop_node *node, loop_view *input) {
    if (node->instr.opcode != BIR_OP_TENSOR_TENSOR || !has_two_tiles(tree, node) ||
        !bir_is_in(tree->program, loop_ins(node), BIR_SBUF) ||
        !bir_is_in(tree->program, &loop_ins(node)[1], BIR_SBUF) ||
        !loop_view_of(tree, node, &loop_ins(node)[1], input))
        return false;
    return input->rank == 2 && input->dtype == BIR_FLOAT32 && node->instr.engine != ENGINE_POOL &&
           input->dims[1].count->high * (int64_t)sizeof(float) <= TARGET_PSUM_BANK_BYTES;
}

static void copy_input(loop_tree *tree, loop_node *node, const loop_view *input) {
    loop_view copy = loop_temporary(tree, node, input, "_psum", BIR_FLOAT32, input->dims[1].count);
    loop_tensor(tree, copy.tensor)->space = BIR_PSUM;
    loop_operation copying = {BIR_OP_ACTIVATION,
                              {.func = BIR_FUNC_COPY},
                              1,
                              {loop_view_operand(tree, &copy), *input->operand}};
    loop_add_before(tree, node, copying);
    *input->operand = copying.operands[0];
}

static const char *obstacle(loop_tree *tree, loop_request at) {
    loop_tile tile;
    loop_view input;
    if (!tree->program->target->shared_ports)
        return "this chip reads SBUF as fast";
    if (at.variant == 1)
        return find_input(tree, at.node, &input)
                   ? NULL
                   : "it does not read two short float32 tiles in SBUF";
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
    loop_view input;
    if (at.variant != 1)
        loop_tensor(tree, at.node->operands->tensor)->space = BIR_PSUM;
    else if (find_input(tree, at.node, &input))
        copy_input(tree, at.node, &input);
}

static void choose(loop_tree *tree, loop_node *node, loop_choices *choices) {
    (void)tree;
    loop_offer(choices, (loop_request){node, 0, 0});
    loop_offer(choices, (loop_request){node, 0, 1});
}

static uint32_t describe(loop_tree *tree, loop_request at, buffer *text) {
    buffer_format(text,
                  "%s %s in PSUM: on this chip, two inputs in SBUF take twice as long to read.",
                  at.variant == 1 ? "Have the scalar engine put a copy of" : "Put",
                  loop_tensor_words(tree, at.node->operands[at.variant == 1 ? 2 : 0].tensor));
    return at.node->instr.source;
}

const loop_rewrite loop_promote = {.name = "promote",
                                   .site = LOOP_AT_INSTRUCTION,
                                   .obstacle = obstacle,
                                   .apply = apply,
                                   .choose = choose,
                                   .describe = describe};
