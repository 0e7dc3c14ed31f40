/* Does once, before a loop, a group of work that each iteration repeats, however deep in inner
 * loops it lies; `factor` is the group's number. At a function, it moves each repeated statement as
 * far out as it can go. */
#include "loop/rewrites/invariants.h"
#include "loop/rewrites/rewrite.h"
#include "loop/rewrites/words.h"

static loop_node *first_repeating_loop(loop_tree *tree, loop_node *function) {
    LOOP_FOREACH_INSIDE (node, function) {
        if (loop_is_counted(node) && loop_mark_invariants(tree, node, LOOP_WHOLE_STATEMENTS))
            return node;
    }
    return NULL;
}

static const char *obstacle(loop_tree *tree, loop_request at) {
    bool has_group =
        loop_is_counted(at.node)
            ? at.factor > 0 && at.factor <= loop_mark_invariants(tree, at.node, LOOP_ANY_DEPTH)
            : first_repeating_loop(tree, at.node) != NULL;
    return has_group ? NULL : "no work is the same in every iteration";
}

static void apply(loop_tree *tree, loop_request at) {
    if (!loop_is_counted(at.node)) {
        loop_hoist_everywhere(tree, at.node);
        return;
    }
    loop_mark_invariants(tree, at.node, LOOP_ANY_DEPTH);
    loop_move_group_out(tree, at.node, (uint32_t)at.factor);
}

static void choose(loop_tree *tree, loop_node *node, loop_choices *choices) {
    uint32_t groups = loop_is_counted(node) ? loop_mark_invariants(tree, node, LOOP_ANY_DEPTH) : 1;
    for (uint32_t group = 1; group <= groups; group++)
        loop_offer(choices, (loop_request){node, group, 0});
}

/* What a group loads; or, if nothing, what it makes. */
typedef struct group_words {
    loop_names loaded, made;
    uint32_t source;
} group_words;

static void name_group(loop_tree *tree, const loop_node *loop, uint32_t group, group_words *words) {
    LOOP_FOREACH_INSIDE (node, loop) {
        if (!node->mark || (group && node->mark != group))
            continue;
        bool loads = node->instr.in_count && bir_is_in(tree->program, loop_ins(node), BIR_DRAM);
        words->source = words->source ? words->source : node->instr.source;
        loop_add_name(tree, loads ? &words->loaded : &words->made,
                      (loads ? loop_ins(node) : node->operands)->tensor);
    }
}

static uint32_t describe(loop_tree *tree, loop_request at, buffer *text) {
    group_words words = {0};
    LOOP_FOREACH (node, at.node) {
        bool is_asked = node == at.node;
        if (!loop_is_counted(node) || is_asked != loop_is_counted(at.node))
            continue;
        loop_mark_invariants(tree, node, is_asked ? LOOP_ANY_DEPTH : LOOP_WHOLE_STATEMENTS);
        name_group(tree, node, is_asked ? (uint32_t)at.factor : 0, &words);
    }
    buffer_add(text, words.loaded.count ? "Load " : "Compute ");
    loop_write_names(words.loaded.count ? &words.loaded : &words.made, text);
    if (words.loaded.count && words.made.count)
        buffer_add(text, ", and do the work on it,");
    if (loop_is_counted(at.node))
        buffer_format(text, " once before %s, and keep the tiles in SBUF.",
                      loop_body_words(tree, at.node));
    else
        buffer_add(text, " once, before the loops that repeat it.");
    return words.source;
}

const loop_rewrite loop_stage = {.name = "stage",
                                 .site = LOOP_AT_BODY,
                                 .obstacle = obstacle,
                                 .apply = apply,
                                 .choose = choose,
                                 .describe = describe};
