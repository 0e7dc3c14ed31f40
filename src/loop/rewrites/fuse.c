/* Joins a loop and the next one, if they have the same range. */
#include "loop/dependence.h"
#include "loop/range.h"
#include "loop/rewrites/rewrite.h"
#include "loop/substitute.h"

static bool run_alike(const loop_tree *tree, const loop_node *first, const loop_node *second) {
    const bir_block *a = loop_block(tree, first), *b = loop_block(tree, second);
    return a->lower == b->lower && a->upper == b->upper && a->step == b->step &&
           first->instr.predicate == second->instr.predicate &&
           !loop_is_read(tree->program, a->lower, LOOP_RUN_TIME) &&
           !loop_is_read(tree->program, a->upper, LOOP_RUN_TIME);
}

static const char *obstacle(loop_tree *tree, loop_request at) {
    loop_node *first = at.loop, *second = first->next;
    if (!loop_is_counted(second) || !run_alike(tree, first, second))
        return "no loop of the same range follows it";
    if (loop_may_depend(tree, first, second, &(loop_relation){first, second, LOOP_LATER}, 1))
        return "the second loop depends on later iterations of the first";
    return NULL;
}

static void apply(loop_tree *tree, loop_request at) {
    loop_node *first = at.loop, *second = first->next;
    loop_remove(second);
    loop_move_body(second, first);
    loop_substitute(tree, first, second, bir_expr_index(tree->program, first->block));
}

const loop_rewrite loop_fuse = {"fuse", obstacle, apply};
