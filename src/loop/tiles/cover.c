/* An access and the loops around it fill a stretch if, from the shortest step on, each step is no
 * longer than what the shorter ones have filled. */
#include "loop/tiles/cover.h"

#include "loop/bounds.h"

enum { MOST_STEPS = 24 };

static int compare_steps(const void *left, const void *right) {
    const loop_dim *a = left, *b = right;
    return (a->step > b->step) - (a->step < b->step);
}

static bool keeps_its_size(loop_tree *tree, const loop_dim *dims, int count,
                           const loop_node *loop) {
    int64_t slope;
    for (int d = 0; d < count; d++) {
        if (!linear_slope(dims[d].count, loop_index_of(tree, loop), &slope) || slope)
            return false;
    }
    return true;
}

bool loop_stretch_of(loop_tree *tree, const loop_view *view, const loop_node *body,
                     loop_stretch *stretch) {
    scratch_arena *memory = &tree->memory;
    loop_dim steps[MOST_STEPS];
    int count = view->rank - 1;
    memcpy(steps, view->dims + 1, (size_t)count * sizeof *steps);
    *stretch = (loop_stretch){view->column, &linear_one};
    for (const loop_node *node = view->node; node->parent != body; node = node->parent) {
        const loop_node *loop = node->parent;
        int64_t rows, columns;
        if (node->instr.predicate || count == MOST_STEPS || !loop_is_counted(loop) ||
            !loop_view_slopes(tree, view, loop, &rows, &columns) || rows ||
            !keeps_its_size(tree, view->dims, 1, loop) || !keeps_its_size(tree, steps, count, loop))
            return false;
        steps[count++] = (loop_dim){columns, loop_trip_value(tree, loop)};
        stretch->start =
            linear_add(memory, stretch->start, loop_scope(tree, loop)->index, -columns);
    }
    qsort(steps, (size_t)count, sizeof *steps, compare_steps);
    for (const loop_dim *dim = steps; dim < steps + count; dim++) {
        bool is_outermost = dim == steps + count - 1;
        if (dim->step < 0 || (!(is_outermost && linear_is(stretch->length, dim->step)) &&
                              !linear_is_at_least(memory, dim->count, 1)))
            return false;
        if (!linear_is(dim->count, 1) && !linear_is_at_least(memory, stretch->length, dim->step))
            return false;
        stretch->length =
            linear_add(memory, stretch->length, linear_plus(memory, dim->count, -1), dim->step);
    }
    return true;
}

static bool is_at_most(scratch_arena *memory, const linear *x, const linear *y) {
    return linear_is_at_most(memory, linear_add(memory, x, y, -1), 0);
}

static bool covers_rows(scratch_arena *memory, const loop_view *write, const loop_view *read) {
    return write->dims[0].step == 1 && read->dims[0].step == 1 &&
           is_at_most(memory, write->row, read->row) &&
           is_at_most(memory, linear_add(memory, read->row, read->dims[0].count, 1),
                      linear_add(memory, write->row, write->dims[0].count, 1));
}

bool loop_covers(loop_tree *tree, const loop_view *write, const loop_view *read) {
    const loop_node *body = loop_common_body(write->node, read->node);
    const loop_node *first = loop_statement_in(body, write->node);
    const loop_node *second = loop_statement_in(body, read->node);
    if (!loop_precedes(first, second) ||
        (first->instr.predicate && first->instr.predicate != second->instr.predicate))
        return false;
    if (first == write->node && loop_views_equal(tree, write, read))
        return true;
    scratch_arena *memory = &tree->memory;
    loop_stretch filled;
    return loop_stretch_of(tree, write, body, &filled) && covers_rows(memory, write, read) &&
           is_at_most(memory, filled.start, loop_view_first(tree, read)) &&
           is_at_most(memory, linear_plus(memory, loop_view_last(tree, read), 1),
                      linear_add(memory, filled.start, filled.length, 1));
}
