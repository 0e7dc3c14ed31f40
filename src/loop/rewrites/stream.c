/* Undoes the author's blocking: each part of a tile is loaded or made where it is used, however
 * often that is. This seldom helps by itself, but from there the loops can be blocked anew. */
#include "loop/normal/localize.h"
#include "loop/rewrites/pull.h"
#include "loop/rewrites/rewrite.h"
#include "loop/tiles/view.h"

/* Whether the outer loop of a nest only continues where the inner one ends. */
static bool continues(loop_tree *tree, loop_node *outer, const loop_node *inner) {
    int64_t trips = loop_trips(tree, inner);
    LOOP_FOREACH_INSIDE (node, inner) {
        LOOP_FOREACH_OPERAND (operand, node) {
            loop_view view;
            int64_t rows, columns, outer_rows, outer_columns;
            if (operand->kind == BIR_IMMEDIATE || loop_is_declaration(node))
                continue;
            if (node->instr.predicate || !loop_view_of(tree, node, operand, &view) ||
                loop_view_elements(tree, &view)->count || view.dims[0].count->count ||
                !loop_view_slopes(tree, &view, inner, &rows, &columns) ||
                !loop_view_slopes(tree, &view, outer, &outer_rows, &outer_columns) ||
                outer_rows != rows * trips || outer_columns != columns * trips)
                return false;
        }
        if (loop_is_body(node) && (loop_trips(tree, node) < 0 || node->instr.predicate))
            return false;
    }
    return true;
}

static void merge_nests(loop_tree *tree, loop_node *function) {
    LOOP_FOREACH_INSIDE (node, function) {
        while (loop_is_counted(node) && loop_only_inner(node) &&
               continues(tree, node, node->first) &&
               loop_try(tree, &loop_merge, (loop_request){.node = node}))
            ;
    }
}

static const char *obstacle(loop_tree *tree, loop_request at) {
    return loop_holds_staged_tile(tree, at.node) ? NULL : "it keeps no large tile through a loop";
}

static void apply(loop_tree *tree, loop_request at) {
    loop_pull_everywhere(tree, at.node, true);
    loop_localize(tree, at.node);
    merge_nests(tree, at.node);
}

static uint32_t describe(loop_tree *tree, loop_request at, buffer *text) {
    (void)tree;
    buffer_add(text, "Load or make each part of the large tiles where it is used.");
    const loop_node *loop = at.node->first;
    while (loop->next && !loop_is_counted(loop))
        loop = loop->next;
    return loop->instr.source;
}

const loop_rewrite loop_stream = {.name = "stream",
                                  .site = LOOP_AT_FUNCTION,
                                  .obstacle = obstacle,
                                  .apply = apply,
                                  .describe = describe,
                                  .opens_the_way = true};
