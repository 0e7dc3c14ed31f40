/* States that a tile which a loop loads has `factor` buffers, and so has the first claim on room.
 */
#include "bir/region.h"
#include "loop/kinds.h"
#include "loop/rewrites/rewrite.h"
#include "loop/rewrites/words.h"
#include "loop/tiles/tile.h"

#include <inttypes.h>

/* In each partition. The backend gives smaller tiles all the buffers that they can use. */
enum { LEAST_BYTES = 4 << 10 };

static const char *obstacle(loop_tree *tree, loop_request at) {
    if (loop_kind_of(tree, at.node) != LOOP_TRANSFER ||
        !bir_is_in(tree->program, at.node->operands, BIR_SBUF))
        return "it is no load";
    const bir_tensor *tile = bir_tensor_of(tree->program, at.node->operands);
    if (!loop_is_counted(at.node->parent) || tile->partition_bytes < LEAST_BYTES ||
        loop_declaration_of(at.node, at.node->operands->tensor)->parent != at.node->parent)
        return "it does not load a large tile in each iteration";
    if (at.factor < 1 || tile->buffers == at.factor ||
        tile->partition_bytes * (uint64_t)at.factor >
            bir_tile_capacity(tree->program->target, BIR_SBUF) / 2)
        return "there is no room for that many";
    return NULL;
}

static void apply(loop_tree *tree, loop_request at) {
    loop_tensor(tree, at.node->operands->tensor)->buffers = (uint16_t)at.factor;
}

static void choose(loop_tree *tree, loop_node *node, loop_choices *choices) {
    (void)tree;
    loop_offer(choices, (loop_request){node, 3, 0});
}

static uint32_t describe(loop_tree *tree, loop_request at, buffer *text) {
    buffer_format(text, "Make %" PRId64 " buffers for %s, and let the iterations take turns.",
                  at.factor, loop_tensor_words(tree, at.node->operands->tensor));
    return at.node->instr.source;
}

const loop_rewrite loop_buffers = {.name = "buffers",
                                   .site = LOOP_AT_INSTRUCTION,
                                   .obstacle = obstacle,
                                   .apply = apply,
                                   .choose = choose,
                                   .describe = describe,
                                   .is_subtle = true};
