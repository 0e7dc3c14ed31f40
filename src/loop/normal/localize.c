/* Privatization and array contraction. */
#include "loop/normal/localize.h"

#include "loop/bounds.h"
#include "loop/dependence.h"
#include "loop/normal/webs.h"

/* Whether the atom keeps its value while the tile lives. */
static bool is_settled(const linear_atom *atom, const linear_scope *scope) {
    if (atom->op <= BIR_EXPR_RUNTIME)
        return atom->op == BIR_EXPR_INDEX && linear_look_up(scope, atom->loop);
    const linear *sides[] = {atom->left, atom->right};
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        LINEAR_FOREACH (part, sides[i]) {
            if (!is_settled(part->atom, scope))
                return false;
        }
    }
    return true;
}

/* Takes from each column what all have in common. */
static bool drop_common_terms(loop_tree *tree, const loop_tile *tile) {
    const linear *first = tile->views->column, *common = &linear_zero;
    const linear_scope *scope = loop_scope(tree, tile->declaration);
    LINEAR_FOREACH (part, first) {
        bool is_common = is_settled(part->atom, scope);
        LOOP_FOREACH_VIEW(view, tile)
        is_common = is_common && linear_factor(view->column, part->atom) == part->factor;
        if (is_common)
            common = linear_add(&tree->memory, common, linear_term(&tree->memory, 1, part->atom),
                                part->factor);
    }
    LOOP_FOREACH_VIEW(view, tile)
    view->column = linear_add(&tree->memory, view->column, common, -1);
    return common->count > 0;
}

/* Makes the lowest column 0, and returns how many there are then. */
static int64_t trim(loop_tree *tree, const loop_tile *tile, bool *changed) {
    int64_t low = INT64_MAX, high = INT64_MIN;
    LOOP_FOREACH_VIEW(view, tile) {
        const linear *first = loop_view_first(tree, view), *last = loop_view_last(tree, view);
        low = MIN(low, MIN(linear_least(&tree->memory, first), first->high));
        high = MAX(high, MAX(linear_greatest(&tree->memory, last), last->low));
    }
    LOOP_FOREACH_VIEW(view, tile)
    view->column = linear_plus(&tree->memory, view->column, -low);
    *changed |= low != 0;
    return MAX(high - low, 0) + 1;
}

static bool close_gap(loop_tree *tree, const loop_tile *tile, int64_t size) {
    int64_t extent = 1;
    loop_grouping grouping;
    LOOP_FOREACH_VIEW(view, tile) {
        if (!loop_view_group(tree, view, size, &grouping) || grouping.extent == size)
            return false;
        extent = MAX(extent, grouping.extent);
    }
    loop_tile_regroup(tree, tile, size, extent);
    return true;
}

/* A loop that the tile has moved into leaves a gap below the step of the next. */
static bool close_a_gap(loop_tree *tree, const loop_tile *tile) {
    LOOP_FOREACH_VIEW(view, tile) {
        LINEAR_FOREACH (part, view->column) {
            if (llabs(part->factor) > 1 && close_gap(tree, tile, llabs(part->factor)))
                return true;
        }
        for (int d = 1; d < view->rank - 1; d++) {
            if (view->dims[d].step > 1 && !linear_is(view->dims[d].count, 1) &&
                close_gap(tree, tile, view->dims[d].step))
                return true;
        }
    }
    return false;
}

static int64_t rows_needed(loop_tree *tree, const loop_tile *tile) {
    int64_t rows = 1;
    LOOP_FOREACH_VIEW(view, tile) {
        const linear *further = linear_plus(&tree->memory, view->dims[0].count, -1);
        const linear *last =
            linear_add(&tree->memory, view->row, further, MAX(view->dims[0].step, 0));
        rows = MAX(rows, linear_greatest(&tree->memory, last) + 1);
    }
    return MIN(rows, loop_tensor(tree, tile->tensor)->partitions);
}

static void shrink(loop_tree *tree, const loop_tile *tile) {
    bool changed = drop_common_terms(tree, tile);
    int64_t columns = trim(tree, tile, &changed);
    for (; close_a_gap(tree, tile); changed = true)
        columns = trim(tree, tile, &changed);
    const bir_tensor *tensor = loop_tensor(tree, tile->tensor);
    int64_t rows = rows_needed(tree, tile);
    if (changed || rows != tensor->partitions || columns != loop_pitch(tensor))
        loop_tile_store(tree, tile, rows, columns);
}

static bool is_written_twice(const loop_tile *tile) {
    int writes = 0;
    LOOP_FOREACH_VIEW(view, tile)
    writes += loop_view_writes(view);
    return writes > 1;
}

static bool iterations_keep_apart(loop_tree *tree, const loop_tile *tile, loop_node *loop) {
    int64_t rows, columns;
    bool is_still = loop_view_slopes(tree, tile->views, loop, &rows, &columns) && !rows && !columns;
    return !is_still && !loop_carries(tree, loop, tile->tensor);
}

/* Any Declare that this leaves for later lies after the place of the old one. */
static void localize_tile(loop_tree *tree, loop_node *declaration) {
    loop_tile tile;
    if (!loop_tile_of(tree, declaration, &tile))
        return;
    if (tile.count == 0) {
        loop_remove(declaration);
        return;
    }
    loop_node *first = loop_statement_in(declaration->parent, tile.views->node);
    bool is_in_one_loop =
        loop_is_counted(first) && loop_holds(first, tile.views[tile.count - 1].node);
    if (is_in_one_loop && iterations_keep_apart(tree, &tile, first))
        loop_move_to_front(declaration, first);
    else if (!((is_in_one_loop || is_written_twice(&tile)) && loop_split_webs(tree, &tile)))
        shrink(tree, &tile);
}

static void declare_late(loop_node *body) {
    for (loop_node *node = body->last, *previous; node; node = previous) {
        previous = node->previous;
        loop_node *user = loop_is_declaration(node) ? node->next : NULL;
        while (user && !loop_touches(user, node->operands->tensor))
            user = user->next;
        if (user)
            loop_move_before(node, user);
    }
}

void loop_localize(loop_tree *tree, loop_node *body) {
    for (loop_node *done = NULL, *node; (node = done ? done->next : body->first);) {
        if (loop_is_declaration(node))
            localize_tile(tree, node);
        else if (loop_is_body(node))
            loop_localize(tree, node);
        if (node->parent == body)
            done = node;
    }
    declare_late(body);
}
