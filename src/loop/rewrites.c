/* The table of rewrites, and what holds for all of them. */
#include "loop/rewrites.h"

#include "loop/edit.h"

const loop_rewrite *const loop_rewrites[] = {
#define REWRITE(name) &loop_##name,
#include "loop/rewrites/rewrites.def"
#undef REWRITE
    NULL};

const char *loop_obstacle(loop_tree *tree, const loop_rewrite *rewrite, loop_request at) {
    if (tree->program->edges.count > 0)
        return "the kernel orders instructions by hand";
    return loop_is_counted(at.loop) ? rewrite->obstacle(tree, at) : "it is not a counted loop";
}

static void rewrite_inside(loop_tree *tree, const loop_rewrite *rewrite, const loop_node *parent) {
    /* Backwards, since a rewrite may put statements before its loop, or take in the next one. */
    for (loop_node *node = parent->last, *previous; node; node = previous) {
        previous = node->previous;
        rewrite_inside(tree, rewrite, node);
        loop_request at = {.loop = node};
        if (!loop_obstacle(tree, rewrite, at))
            rewrite->apply(tree, at);
    }
}

static void rewrite_tree(loop_tree *tree, void *rewrite) {
    rewrite_inside(tree, *(const loop_rewrite **)rewrite, &tree->root);
}

bool loop_rewrite_everywhere(bir_program *program, const loop_rewrite *rewrite, trn_error *error) {
    bool has_loops = program->blocks.count > program->functions.count;
    return !has_loops || loop_edit(program, rewrite_tree, (void *)&rewrite, error);
}
