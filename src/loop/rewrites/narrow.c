/* Multiplies float32 matrices in bfloat16, which the tensor engine does four times as fast. With a
 * `factor` of 3, each input is the sum of a high and a low bfloat16, and three of their four
 * products are added. Both parts are made where the input is, so once however often it is used. */
#include "loop/kinds.h"
#include "loop/normal/localize.h"
#include "loop/rewrites/rewrite.h"
#include "loop/tiles/tile.h"

static bool is_narrowed(loop_tree *tree, loop_node *node) {
    loop_tile tile;
    if (loop_kind_of(tree, node) != LOOP_MATMUL || !loop_is_product(tree, node))
        return false;
    for (bir_operand *input = loop_ins(node); input < loop_ins(node) + 2; input++) {
        if (input->dtype != BIR_FLOAT32 || !loop_tile_at(tree, node, input, &tile))
            return false;
        LOOP_FOREACH_VIEW(view, &tile) {
            if (loop_view_writes(view) &&
                (view->dtype != BIR_FLOAT32 || view->dims[0].step != 1 || view->rank > 4 ||
                 view->row->multiple %
                     target_partition_alignment((uint32_t)view->dims[0].count->high)))
                return false;
        }
    }
    return true;
}

static loop_node *next_matmul(loop_tree *tree, loop_node *node, const loop_node *function) {
    while ((node = loop_following(node, function)) && !is_narrowed(tree, node))
        ;
    return node;
}

static const char *obstacle(loop_tree *tree, loop_request at) {
    if (at.factor != 1 && at.factor != 3)
        return "it takes one product or three";
    return next_matmul(tree, at.node, at.node) ? NULL : "it multiplies no float32 matrices";
}

/* The high and the low part of a tile; 0 until they are made. */
typedef struct parts {
    uint32_t tensors[2];
} parts;

static bir_operand in_part(bir_operand operand, uint32_t tensor) {
    operand.tensor = tensor;
    operand.dtype = BIR_BFLOAT16;
    return operand;
}

static parts make_parts(loop_tree *tree, const loop_tile *tile, bool has_low) {
    parts made = {0};
    for (int low = 0; low <= has_low; low++) {
        const bir_tensor *whole = loop_tensor(tree, tile->tensor);
        const char *suffix = !has_low ? "_bf16" : low ? "_low" : "_high";
        loop_tile_form form = {tile->tensor,      suffix,           BIR_SBUF, BIR_BFLOAT16,
                               whole->partitions, loop_pitch(whole)};
        made.tensors[low] = loop_declare_before(tree, tile->declaration, form);
    }
    LOOP_FOREACH_VIEW(view, tile) {
        if (!loop_view_writes(view))
            continue;
        bir_operand exact = *view->operand, high = in_part(exact, made.tensors[0]);
        loop_node *rounding =
            loop_add_after(tree, view->node,
                           (loop_operation){BIR_OP_TENSOR_COPY, LOOP_NO_ATTRS, 1, {high, exact}});
        if (has_low)
            loop_add_after(tree, rounding,
                           (loop_operation){BIR_OP_TENSOR_TENSOR,
                                            {.op0 = BIR_ALU_SUBTRACT},
                                            2,
                                            {in_part(exact, made.tensors[1]), exact, high}});
    }
    return made;
}

static void narrow(loop_tree *tree, loop_node *node, parts *known, bool has_low) {
    bir_operand result = node->operands[0], moving = node->operands[1],
                stationary = node->operands[2];
    for (bir_operand *input = loop_ins(node); input < loop_ins(node) + 2; input++) {
        loop_tile tile;
        if (!known[input->tensor].tensors[0] && loop_tile_at(tree, node, input, &tile))
            known[input->tensor] = make_parts(tree, &tile, has_low);
    }
    bir_attrs attrs = *loop_attrs(tree, node);
    if (attrs.accumulation)
        attrs.accumulation = BIR_ACCUMULATION_ADD;
    for (int product = has_low ? 2 : 0; product >= 0; product--) {
        loop_operation matmul = {
            BIR_OP_MATMULT,
            attrs,
            2,
            {result, in_part(moving, known[moving.tensor].tensors[product == 1]),
             in_part(stationary, known[stationary.tensor].tensors[product == 2])}};
        if (product)
            loop_add_after(tree, node, matmul);
        else
            memcpy(node->operands, matmul.operands, 3 * sizeof *node->operands);
    }
}

static void apply(loop_tree *tree, loop_request at) {
    parts *known = SCRATCH_NEW(&tree->memory, parts, tree->program->tensors.count);
    for (loop_node *node = at.node; (node = next_matmul(tree, node, at.node));)
        narrow(tree, node, known, at.factor == 3);
    loop_localize(tree, at.node);
    loop_note_accuracy(tree, LOOP_NARROWER);
}

static void choose(loop_tree *tree, loop_node *node, loop_choices *choices) {
    (void)tree;
    loop_offer(choices, (loop_request){node, 1, 0});
    loop_offer(choices, (loop_request){node, 3, 0});
}

static uint32_t describe(loop_tree *tree, loop_request at, buffer *text) {
    buffer_add(text,
               at.factor == 1
                   ? "Round the inputs of the float32 matmuls to bfloat16."
                   : "Split the inputs of the float32 matmuls into a high and a low bfloat16, "
                     "and add three products of those.");
    return next_matmul(tree, at.node, at.node)->instr.source;
}

const loop_rewrite loop_narrow = {.name = "narrow",
                                  .site = LOOP_AT_FUNCTION,
                                  .obstacle = obstacle,
                                  .apply = apply,
                                  .choose = choose,
                                  .describe = describe};
