/* Joins a loop and the next one that has the same range. What lies between them moves aside. */
#include "loop/rewrites/fuse.h"

#include "loop/dependence.h"
#include "loop/range.h"
#include "loop/rewrites/rewrite.h"
#include "loop/rewrites/words.h"
#include "loop/substitute.h"

static bool must_follow(loop_tree *tree, loop_node *earlier, loop_node *later) {
    return !loop_is_declaration(later) && loop_may_depend(tree, earlier, later, NULL, 0);
}

/* Marks what cannot move before `first`. */
bool loop_can_meet(loop_tree *tree, loop_node *first, loop_node *second) {
    first->mark = true;
    for (loop_node *node = first->next; node != second; node = node->next) {
        node->mark = false;
        for (loop_node *earlier = first; earlier != node && !node->mark; earlier = earlier->next)
            node->mark = earlier->mark && must_follow(tree, earlier, node);
        if (node->mark && must_follow(tree, node, second))
            return false;
    }
    return true;
}

void loop_bring_together(loop_tree *tree, loop_node *first, loop_node *second) {
    loop_can_meet(tree, first, second);
    for (loop_node *last = second, *node; (node = first->next) != second;) {
        if (node->mark) {
            loop_move_after(node, last);
            last = node;
        } else {
            loop_move_before(node, first);
        }
    }
}

static bool run_alike(const loop_tree *tree, const loop_node *first, const loop_node *second) {
    if (!loop_is_counted(first) || !loop_is_counted(second))
        return false;
    const bir_block *a = loop_block(tree, first), *b = loop_block(tree, second);
    return a->lower == b->lower && a->upper == b->upper && a->step == b->step &&
           first->instr.predicate == second->instr.predicate &&
           !loop_is_read(tree->program, a->lower, LOOP_RUN_TIME) &&
           !loop_is_read(tree->program, a->upper, LOOP_RUN_TIME);
}

const char *loop_join_obstacle(loop_tree *tree, loop_node *first, loop_node *second) {
    if (!run_alike(tree, first, second))
        return "no loop of the same range follows it";
    if (!loop_can_meet(tree, first, second))
        return "the second loop needs work between them that needs all of the first";
    if (loop_may_depend(tree, first, second, &(loop_relation){first, second, LOOP_LATER}, 1))
        return "the second loop depends on later iterations of the first";
    return NULL;
}

void loop_join(loop_tree *tree, loop_node *first, loop_node *second) {
    loop_bring_together(tree, first, second);
    loop_remove(first);
    while (first->last)
        loop_move_to_front(first->last, second);
    loop_adopt(tree, second, first);
}

static loop_node *next_alike(const loop_tree *tree, const loop_node *loop) {
    loop_node *next = loop->next;
    while (next && !run_alike(tree, loop, next))
        next = next->next;
    return next;
}

static const char *obstacle(loop_tree *tree, loop_request at) {
    return loop_join_obstacle(tree, at.node, next_alike(tree, at.node));
}

static void apply(loop_tree *tree, loop_request at) {
    loop_join(tree, at.node, next_alike(tree, at.node));
}

static uint32_t describe(loop_tree *tree, loop_request at, buffer *text) {
    const loop_node *second = next_alike(tree, at.node);
    buffer_format(text, "Join %s and %s of line %u.", loop_body_words(tree, at.node),
                  loop_body_words(tree, second),
                  bir_source_at(tree->program, second->instr.source)->line);
    return at.node->instr.source;
}

const loop_rewrite loop_fuse = {
    .name = "fuse", .obstacle = obstacle, .apply = apply, .describe = describe};
