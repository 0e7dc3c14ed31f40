/* Loop blocking: `factor` iterations of a loop move `variant` levels in, and the work that they
 * share there is done once for all. With all the iterations, that reorders the loops. */
#include "loop/rewrites/invariants.h"
#include "loop/rewrites/jam.h"
#include "loop/rewrites/words.h"

enum { MOST_DEPTH = 3 };

/* How many loops lie between the loop and the deepest work that it repeats. */
static int repeating_depth(loop_tree *tree, loop_node *loop) {
    int deepest = 0;
    if (!loop_mark_invariants(tree, loop, LOOP_ANY_DEPTH))
        return 0;
    LOOP_FOREACH_INSIDE (node, loop) {
        int depth = 0;
        for (const loop_node *at = node->parent; node->mark && at != loop; at = at->parent)
            depth++;
        deepest = MAX(deepest, depth);
    }
    return deepest;
}

static const char *obstacle(loop_tree *tree, loop_request at) {
    if (at.variant < 1 || at.variant > repeating_depth(tree, at.node))
        return "no inner loop that deep holds work that its iterations share";
    return loop_jam_obstacle(tree, at);
}

static void apply(loop_tree *tree, loop_request at) {
    loop_jam(tree, at, &(loop_jamming){.depth = at.variant});
}

static void choose(loop_tree *tree, loop_node *node, loop_choices *choices) {
    static const int64_t sizes[] = {2, 4, 8, 16, INT32_MAX};
    int deepest = repeating_depth(tree, node);
    for (int depth = 1; depth <= MIN(deepest, MOST_DEPTH); depth++) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            loop_offer(choices,
                       (loop_request){node, loop_fitting_factor(tree, node, sizes[i]), depth});
    }
}

static uint32_t describe(loop_tree *tree, loop_request at, buffer *text) {
    loop_names loaded = {0}, made = {0};
    const loop_node *host = NULL;
    loop_mark_invariants(tree, at.node, LOOP_ANY_DEPTH);
    LOOP_FOREACH_INSIDE (node, at.node) {
        if (!node->mark)
            continue;
        bool loads = node->instr.in_count && bir_is_in(tree->program, loop_ins(node), BIR_DRAM);
        loop_add_name(tree, loads ? &loaded : &made,
                      (loads ? loop_ins(node) : node->operands)->tensor);
        const loop_node *inner = at.node;
        for (int depth = 0; depth < at.variant && inner != node->parent; depth++)
            inner = loop_statement_in(inner, node);
        host = host && host != at.node ? host : inner;
    }
    buffer_add(text, "Move ");
    loop_write_iterations(tree, at, text);
    buffer_format(text, " inside %s, so that they share %s", loop_body_words(tree, host),
                  loaded.count ? "the loads of " : "the work on ");
    loop_write_names(loaded.count ? &loaded : &made, text);
    buffer_add(text, ".");
    return at.node->instr.source;
}

const loop_rewrite loop_reorder = {.name = "reorder",
                                   .obstacle = obstacle,
                                   .apply = apply,
                                   .choose = choose,
                                   .describe = describe};
