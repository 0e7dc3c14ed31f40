/* Does `factor` iterations of a loop at once. Their tiles lie side by side, so that one instruction
 * or DMA does the work of many, and what they share is done once. */
#include "loop/kinds.h"
#include "loop/rewrites/invariants.h"
#include "loop/rewrites/jam.h"
#include "loop/rewrites/words.h"

/* In each partition: what fills a PSUM bank, and what hides the start of any instruction. */
enum { BANK_ELEMENTS = 512, AMPLE_ELEMENTS = 4096 };

static loop_layout side_by_side(loop_tree *tree, const loop_tile *tile) {
    (void)tree;
    (void)tile;
    return LOOP_INTERLEAVED;
}

static void apply(loop_tree *tree, loop_request at) {
    loop_jam(tree, at, &(loop_jamming){LOOP_ALL_THE_WAY, side_by_side, NULL});
}

/* The fewest elements that a statement's instructions stream, at their widest operands. */
static int64_t shortest_instruction(const loop_tree *tree, const loop_node *loop, bool *is_flat) {
    int64_t shortest = INT64_MAX, longest = 1;
    *is_flat = true;
    LOOP_FOREACH_INSIDE (node, loop) {
        *is_flat &= !loop_is_body(node);
        if (loop_kind_of(tree, node) == LOOP_OTHER)
            continue;
        int64_t elements = 1;
        LOOP_FOREACH_OPERAND (operand, node)
            elements = MAX(elements, bir_pattern_of(tree->program, operand)->elements);
        shortest = MIN(shortest, elements);
        longest = MAX(longest, elements);
    }
    return *is_flat ? longest : shortest;
}

static void choose(loop_tree *tree, loop_node *node, loop_choices *choices) {
    bool is_flat;
    int64_t elements = shortest_instruction(tree, node, &is_flat);
    if (elements >= AMPLE_ELEMENTS && !is_flat)
        return;
    int64_t sizes[] = {2, 4, 8, BANK_ELEMENTS / elements, AMPLE_ELEMENTS / elements};
    for (size_t i = 0; i < (is_flat ? COUNT_OF(sizes) : 3); i++) {
        if (sizes[i] > 1)
            loop_offer(choices, (loop_request){node, loop_fitting_factor(tree, node, sizes[i]), 0});
    }
}

static uint32_t describe(loop_tree *tree, loop_request at, buffer *text) {
    loop_names shared = {0};
    loop_mark_invariants(tree, at.node, LOOP_ANY_DEPTH);
    LOOP_FOREACH_INSIDE (node, at.node) {
        if (node->mark && node->instr.in_count &&
            bir_is_in(tree->program, loop_ins(node), BIR_DRAM))
            loop_add_name(tree, &shared, loop_ins(node)->tensor);
    }
    buffer_add(text, "Do ");
    loop_write_iterations(tree, at, text);
    buffer_add(text, " at once, in wider tiles: fewer and longer instructions and DMAs");
    buffer_add(text, shared.count ? ", which share the loads of " : "");
    loop_write_names(&shared, text);
    buffer_add(text, ".");
    return at.node->instr.source;
}

const loop_rewrite loop_widen = {.name = "widen",
                                 .obstacle = loop_jam_obstacle,
                                 .apply = apply,
                                 .choose = choose,
                                 .describe = describe};
