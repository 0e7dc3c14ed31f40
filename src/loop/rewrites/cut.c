/* Works through the wide instructions of a body in pieces of `factor` elements, in as few loops as
 * can be. So their tiles are small enough for PSUM, or for more buffers. A scan is carried from
 * piece to piece. */
#include "loop/kinds.h"
#include "loop/rewrites/rewrite.h"
#include "loop/rewrites/words.h"

#include <inttypes.h>

/* The variants. */
enum { KEEPS_TRANSFERS_WHOLE, CUTS_TRANSFERS };

static bool is_cut(loop_tree *tree, loop_request at, loop_node *node) {
    return loop_is_work(node) &&
           (at.variant == CUTS_TRANSFERS || loop_kind_of(tree, node) != LOOP_TRANSFER) &&
           !loop_slice.obstacle(tree, (loop_request){node, at.factor, 0});
}

static loop_node *first_cut(loop_tree *tree, loop_request at, bool is_transfer) {
    for (loop_node *node = at.node->first; node; node = node->next) {
        if ((loop_kind_of(tree, node) == LOOP_TRANSFER) == is_transfer && is_cut(tree, at, node))
            return node;
    }
    return NULL;
}

static const char *obstacle(loop_tree *tree, loop_request at) {
    return first_cut(tree, at, at.variant == CUTS_TRANSFERS) ? NULL
                                                             : "it holds nothing wider to cut";
}

static void apply(loop_tree *tree, loop_request at) {
    for (loop_node *node = at.node->first, *next; node; node = next) {
        next = node->next;
        if (is_cut(tree, at, node))
            loop_slice.apply(tree, (loop_request){node, at.factor, 0});
    }
    for (loop_node *node = at.node->first; node;) {
        loop_node *previous = node->previous;
        if (loop_is_counted(node) && loop_try(tree, &loop_fuse, (loop_request){.node = node}))
            node = previous ? previous->next : at.node->first;
        else
            node = node->next;
    }
}

static void choose(loop_tree *tree, loop_node *node, loop_choices *choices) {
    static const int64_t widths[] = {512, 1024, 2048};
    (void)tree;
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        if (i == 0)
            loop_offer(choices, (loop_request){node, widths[i], KEEPS_TRANSFERS_WHOLE});
        loop_offer(choices, (loop_request){node, widths[i], CUTS_TRANSFERS});
    }
}

static uint32_t describe(loop_tree *tree, loop_request at, buffer *text) {
    bool has_scan = false;
    for (loop_node *node = at.node->first; node; node = node->next)
        has_scan |= loop_kind_of(tree, node) == LOOP_SCAN && is_cut(tree, at, node);
    buffer_format(text, "In %s, work through the wide tiles %" PRId64 " columns at a time%s.",
                  loop_body_words(tree, at.node), at.factor,
                  has_scan ? ", and start each scan from the last value of the piece before" : "");
    return first_cut(tree, at, at.variant == CUTS_TRANSFERS)->instr.source;
}

const loop_rewrite loop_cut = {.name = "cut",
                               .site = LOOP_AT_BODY,
                               .obstacle = obstacle,
                               .apply = apply,
                               .choose = choose,
                               .describe = describe,
                               .opens_the_way = true};
