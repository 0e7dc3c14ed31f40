/* The table of rewrites, and what holds for all of them. */
#include "loop/rewrites.h"

#include "loop/edit.h"
#include "loop/normal/normal.h"
#include "loop/rewrites/invariants.h"

const loop_rewrite *const loop_rewrites[] = {
#define REWRITE(name) &loop_##name,
#include "loop/rewrites/rewrites.def"
#undef REWRITE
    NULL};

const loop_rewrite *loop_rewrite_named(const char *name, size_t length) {
    const loop_rewrite *const *rewrite = loop_rewrites;
    while (*rewrite &&
           (strlen((*rewrite)->name) != length || strncmp((*rewrite)->name, name, length) != 0))
        rewrite++;
    return *rewrite;
}

bool loop_is_site(const loop_rewrite *rewrite, const loop_node *node) {
    bool is_function = node->parent && !node->parent->parent;
    switch (rewrite->site) {
    case LOOP_AT_LOOP:
        return loop_is_counted(node);
    case LOOP_AT_BODY:
        return loop_is_counted(node) || is_function;
    case LOOP_AT_FUNCTION:
        return is_function;
    default:
        return loop_is_work(node);
    }
}

const char *loop_obstacle(loop_tree *tree, const loop_rewrite *rewrite, loop_request at) {
    if (tree->program->edges.count > 0)
        return "the kernel orders instructions by hand";
    return loop_is_site(rewrite, at.node) ? rewrite->obstacle(tree, at)
                                          : "it is not the kind of statement that this changes";
}

loop_choices loop_choices_at(loop_tree *tree, const loop_rewrite *rewrite, loop_node *node) {
    loop_choices all = {0}, open = {0};
    if (!loop_is_site(rewrite, node))
        return open;
    if (rewrite->choose)
        rewrite->choose(tree, node, &all);
    else
        loop_offer(&all, (loop_request){.node = node});
    for (int i = 0; i < all.count; i++) {
        if (!loop_obstacle(tree, rewrite, all.items[i]))
            loop_offer(&open, all.items[i]);
    }
    return open;
}

void loop_settle(loop_tree *tree) {
    loop_tidy(tree);
    if (loop_hoist_everywhere(tree, &tree->root))
        loop_tidy(tree);
}

static void rewrite_inside(loop_tree *tree, const loop_rewrite *rewrite, const loop_node *parent) {
    /* Backwards, since a rewrite may put statements before its loop, or take in the next one. */
    for (loop_node *node = parent->last, *previous; node; node = previous) {
        previous = node->previous;
        rewrite_inside(tree, rewrite, node);
        loop_request at = {.node = node};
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
