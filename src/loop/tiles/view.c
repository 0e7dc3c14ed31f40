/* Takes accesses apart, and puts them together again. */
#include "loop/tiles/view.h"

#include "bir/build.h"
#include "loop/bounds.h"
#include "loop/simplify.h"

/* The most that a dim adds to an offset in one direction: `sign` is 1 or -1. */
static const linear *reach(scratch_arena *memory, const linear *x, loop_dim dim, int sign) {
    if (dim.step * sign <= 0)
        return x;
    return linear_add(memory, x, linear_plus(memory, dim.count, -1), dim.step);
}

/* As loop_view_group, for any offset and dims. Dims that step by whole groups count as inside one,
 * unless `may_span`. */
static bool group(scratch_arena *memory, const linear *offset, const loop_dim *dims, int count,
                  int64_t size, bool may_span, loop_grouping *out) {
    const linear *groups = &linear_zero;
    LINEAR_FOREACH (part, offset) {
        if (part->factor / size)
            groups =
                linear_add(memory, groups, linear_term(memory, 1, part->atom), part->factor / size);
    }
    const linear *within = linear_add(memory, offset, groups, -size);
    const linear *first = within, *last = within;
    out->spans_groups = false;
    for (const loop_dim *dim = dims; dim < dims + count; dim++) {
        if (may_span && dim->step && dim->step % size == 0) {
            out->spans_groups |= !linear_is(dim->count, 1);
            continue;
        }
        first = reach(memory, first, *dim, -1);
        last = reach(memory, last, *dim, 1);
    }
    if (!linear_is_modest(first, 1) || !linear_is_modest(last, 1))
        return false;
    int64_t skipped = floor_div(MIN(linear_least(memory, first), first->high), size);
    out->group = linear_plus(memory, groups, skipped);
    out->within = linear_plus(memory, within, -skipped * size);
    out->extent = MAX(linear_greatest(memory, last), last->low) - skipped * size + 1;
    return out->extent <= size;
}

bool loop_view_group(loop_tree *tree, const loop_view *view, int64_t size,
                     loop_grouping *grouping) {
    return group(&tree->memory, view->column, view->dims + 1, view->rank - 1, size, true, grouping);
}

/* `column` comes as the whole offset, and the first dim's step in elements. */
static bool find_rows(scratch_arena *memory, const bir_tensor *tile, loop_view *view) {
    int64_t pitch = loop_pitch(tile);
    loop_grouping blocks = {&linear_zero, view->column, 0, false}, rows;
    if (linear_is(view->dims[0].count, 1))
        view->dims[0].step = pitch;
    if (pitch == 0 || view->dims[0].step % pitch ||
        (tile->blocks > 1 && !group(memory, view->column, view->dims, view->rank,
                                    pitch * tile->partitions, false, &blocks)) ||
        !group(memory, blocks.within, view->dims + 1, view->rank - 1, pitch, false, &rows))
        return false;
    view->dims[0].step /= pitch;
    view->row = rows.group;
    view->column = linear_add(memory, rows.within, blocks.group, pitch);
    return view->row->low >= 0;
}

bool loop_view_of(loop_tree *tree, loop_node *node, bir_operand *operand, loop_view *view) {
    if (operand->kind != BIR_ACCESS)
        return false;
    const bir_program *program = tree->program;
    const bir_pattern *pattern = bir_pattern_of(program, operand);
    const bir_tensor *tensor = bir_tensor_of(program, operand);
    if (pattern->index_kind || pattern->rank < 1 || tensor->space == BIR_REGISTER ||
        bir_dtypes[operand->dtype].bytes != bir_dtypes[tensor->dtype].bytes)
        return false;
    scratch_arena *memory = &tree->memory;
    const linear_scope *scope = loop_scope(tree, node);
    const linear *offset = linear_import(memory, program, scope, pattern->offset_expr);
    *view = (loop_view){.node = node,
                        .operand = operand,
                        .tensor = operand->tensor,
                        .dtype = operand->dtype,
                        .row = &linear_zero,
                        .column = linear_plus(memory, offset, operand->offset),
                        .rank = MAX(pattern->rank, 2),
                        .dims = {[1] = {1, &linear_one}}};
    for (int d = 0; d < pattern->rank; d++)
        view->dims[d] = (loop_dim){pattern->dims[d].step,
                                   linear_import_count(memory, program, scope, &pattern->dims[d])};
    return tensor->space == BIR_DRAM || find_rows(memory, tensor, view);
}

static bir_dim exported(loop_tree *tree, loop_dim dim) {
    const linear *count = linear_simplify(&tree->memory, dim.count);
    if (count->count == 0)
        return (bir_dim){.step = dim.step, .count = MAX(count->constant, 0)};
    return (bir_dim){.step = dim.step,
                     .count = MAX(linear_greatest(&tree->memory, count), 1),
                     .count_expr = linear_export(tree->program, count, true)};
}

bir_operand loop_view_operand(loop_tree *tree, const loop_view *view) {
    bir_program *program = tree->program;
    const bir_tensor *tensor = &program->tensors.items[view->tensor];
    int64_t pitch = tensor->space == BIR_DRAM ? 1 : loop_pitch(tensor);
    const linear *offset = linear_add(&tree->memory, view->column, view->row, pitch);
    loop_grouping blocks;
    if (tensor->blocks > 1 && loop_view_group(tree, view, pitch, &blocks))
        offset = linear_add(&tree->memory, offset, blocks.group, pitch * (tensor->partitions - 1));
    bir_dim dims[BIR_MAX_RANK] = {0};
    for (int d = 0; d < view->rank; d++)
        dims[d] = exported(tree, view->dims[d]);
    dims[0].step *= pitch;
    bir_pattern extras = {.offset_expr = linear_export(program, offset, false)};
    bir_operand operand = bir_access(program, view->tensor, offset->constant,
                                     bir_add_pattern(program, dims, (size_t)view->rank, &extras));
    operand.dtype = view->dtype;
    return operand;
}

void loop_view_store(loop_tree *tree, const loop_view *view) {
    *view->operand = loop_view_operand(tree, view);
}

loop_view loop_view_joined(loop_tree *tree, loop_view view) {
    int rank = 1;
    for (int d = 1; d < view.rank; d++) {
        loop_dim dim = view.dims[d], *outer = &view.dims[rank - 1];
        if (linear_is(dim.count, 1))
            continue;
        if (rank > 1 && dim.count->count == 0 && outer->step == dim.step * dim.count->constant)
            *outer = (loop_dim){dim.step,
                                linear_times(&tree->memory, outer->count, dim.count->constant)};
        else
            view.dims[rank++] = dim;
    }
    if (rank == 1)
        view.dims[rank++] = (loop_dim){1, &linear_one};
    view.rank = rank;
    return view;
}

bool loop_views_equal(loop_tree *tree, const loop_view *a, const loop_view *b) {
    if (a->tensor != b->tensor || a->dtype != b->dtype || !linear_equal(a->row, b->row) ||
        !linear_equal(a->column, b->column))
        return false;
    loop_view x = loop_view_joined(tree, *a), y = loop_view_joined(tree, *b);
    bool equal = x.rank == y.rank;
    for (int d = 0; equal && d < x.rank; d++)
        equal = x.dims[d].step == y.dims[d].step && linear_equal(x.dims[d].count, y.dims[d].count);
    return equal;
}

bool loop_operands_equal(loop_tree *tree, loop_node *a, bir_operand *x, loop_node *b,
                         bir_operand *y) {
    if (x->kind != y->kind || x->kind == BIR_OTHER)
        return false;
    if (x->kind != BIR_ACCESS)
        return x->kind == BIR_IMMEDIATE ? x->value == y->value : x->expr == y->expr;
    loop_view one, other;
    return x->tensor == y->tensor && loop_view_of(tree, a, x, &one) &&
           loop_view_of(tree, b, y, &other) && loop_views_equal(tree, &one, &other);
}

const linear *loop_view_elements(loop_tree *tree, const loop_view *view) {
    const linear *elements = &linear_one;
    for (int d = 1; d < view->rank; d++)
        elements = linear_apply(&tree->memory, BIR_EXPR_MUL, elements, view->dims[d].count);
    return elements;
}

static const linear *end_of(loop_tree *tree, const loop_view *view, int sign) {
    const linear *column = view->column;
    for (int d = 1; d < view->rank; d++)
        column = reach(&tree->memory, column, view->dims[d], sign);
    return column;
}

const linear *loop_view_first(loop_tree *tree, const loop_view *view) {
    return end_of(tree, view, -1);
}

const linear *loop_view_last(loop_tree *tree, const loop_view *view) {
    return end_of(tree, view, 1);
}

bool loop_view_slopes(loop_tree *tree, const loop_view *view, const loop_node *loop, int64_t *rows,
                      int64_t *columns) {
    const linear_atom *index = loop_index_of(tree, loop);
    return linear_slope(view->row, index, rows) && linear_slope(view->column, index, columns);
}
