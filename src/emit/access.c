/* Writes an operand. An access becomes views and a subscript where its tensor's shape allows that,
 * and otherwise an access pattern, `.ap(...)`, which can say anything. */
#include "emit/view.h"

#include <inttypes.h>
#include <string.h>

static bool is_whole(const emit_subscript *part, int64_t size) {
    return part->step == 1 && linear_is(part->start, 0) && linear_is(part->count, size);
}

static const char *subscript_text(emit_writer *w, const emit_subscript *part, int64_t size) {
    const char *start = emit_index_text(w, part->start);
    if (part->step == 0)
        return start;
    if (is_whole(part, size))
        return ":";
    if (part->step == 1 && part->start->count > 0)
        return emit_format(w, "nl.ds(%s, %s)", start, emit_index_text(w, part->count));
    const linear *end = linear_plus(&w->working, emit_last_index(w, part), 1);
    const char *range = emit_format(w, "%s:%s", start, emit_index_text(w, end));
    return part->step == 1 ? range : emit_format(w, "%s:%" PRId64, range, part->step);
}

/* ".reshape((2, 128, 64)).permute((1, 0, 2))", or as much of that as is needed. */
static const char *rearranging_text(emit_writer *w, const emit_shape *declared,
                                    const emit_view *view) {
    const emit_shape *shape = &view->shape;
    bool is_reshaped = shape->rank != declared->rank, is_permuted = false;
    for (int d = 0; d < shape->rank; d++) {
        is_reshaped |= shape->sizes[d] != declared->sizes[d];
        is_permuted |= view->order[d] != d;
    }
    const char *text = "";
    if (is_reshaped)
        text = emit_format(w, ".reshape(%s)", emit_tuple(w, shape->sizes, shape->rank));
    if (is_permuted)
        text = emit_format(w, "%s.permute(%s)", text, emit_tuple(w, view->order, shape->rank));
    return text;
}

/* "[:, k].expand_dim(1).broadcast(1, 64)", or as much of that as is needed. */
static const char *picking_text(emit_writer *w, const emit_use *use, const emit_view *view) {
    const char *list = "";
    bool all_whole = true;
    for (int i = 0; i < view->shape.rank; i++) {
        int64_t d = view->order[i];
        list = emit_join(w, list, subscript_text(w, &view->parts[d], view->shape.sizes[d]));
        all_whole = all_whole && is_whole(&view->parts[d], view->shape.sizes[d]);
    }
    const char *text = all_whole ? "" : emit_format(w, "[%s]", list);
    const bir_pattern *pattern = bir_pattern_of(w->program, use->operand);
    for (int d = 0; d < pattern->rank; d++) {
        const linear *count = emit_count_of(w, &pattern->dims[d]);
        if (view->added >> d & 1)
            text = emit_format(w, "%s.expand_dim(%d)", text, d);
        if (view->broadcast >> d & 1 && !linear_is(count, 1))
            text = emit_format(w, "%s.broadcast(%d, %s)", text, d, emit_index_text(w, count));
    }
    if (use->operand->dtype != bir_tensor_of(w->program, use->operand)->dtype)
        text = emit_format(w, "%s.view(%s)", text, emit_dtype(w, use->operand->dtype));
    return text;
}

const char *emit_view_text(emit_writer *w, const emit_shape *declared, const emit_use *use,
                           const emit_view *view) {
    return emit_format(w, "%s%s", rearranging_text(w, declared, view), picking_text(w, use, view));
}

/* The variable that holds the rearranged tensor, or NULL. */
static const char *alias_of(const emit_tensor *tensor, const char *rearranging) {
    const emit_alias *alias = tensor->aliases;
    while (alias && strcmp(alias->rearranging, rearranging) != 0)
        alias = alias->next;
    return alias ? alias->name : NULL;
}

void emit_alias_for(emit_writer *w, const bir_instr *instr, const bir_operand *operand) {
    emit_tensor *tensor = &w->tensors[operand->tensor];
    emit_view view;
    if (!tensor->name || bir_tensor_of(w->program, operand)->blocks > 1 || tensor->is_renewed ||
        !emit_find_view(w, &tensor->shape, &(emit_use){instr, operand, NULL}, &view))
        return;
    const char *rearranging = rearranging_text(w, &tensor->shape, &view);
    if (!*rearranging || alias_of(tensor, rearranging))
        return;
    emit_alias *alias = ARENA_NEW(&w->memory, emit_alias, 1);
    if (!alias) {
        emit_fail(w, "out of memory");
        return;
    }
    const char *name = emit_new_name(w, emit_format(w, "%s_view", tensor->name), 0, BIR_NONE);
    *alias = (emit_alias){rearranging, name, tensor->aliases};
    tensor->aliases = alias;
    emit_line(w, "%s = %s%s", name, tensor->name, rearranging);
}

/* A run-time index counts steps along one dimension of the tensor, for a vector the first. Returns
 * the dimension, and makes `view` one that has it. */
static int indexed_view(emit_writer *w, const emit_use *use, const char **view) {
    const emit_shape *shape = &w->tensors[use->operand->tensor].shape;
    const bir_tensor *stored = bir_tensor_of(w->program, use->operand);
    const bir_pattern *pattern = bir_pattern_of(w->program, use->operand);
    int64_t bytes = pattern->index_step * bir_dtypes[use->operand->dtype].bytes;
    int64_t size = bir_dtypes[emit_narrowed(stored->dtype)].bytes;
    int64_t step = use->operand->dtype == stored->dtype ? pattern->index_step
                   : bytes % size                       ? 0
                                                        : bytes / size;
    int64_t elements = 1;
    for (int d = shape->rank; d-- > 0; elements *= shape->sizes[d])
        if (elements == step && (d == 0 || pattern->index_kind == BIR_INDEX_SCALAR))
            return d;
    int kept = stored->space != BIR_DRAM; /* a tile keeps its partitions */
    elements /= kept ? shape->sizes[0] : 1;
    if (step <= 0 || elements % step != 0 || (kept && pattern->index_kind != BIR_INDEX_SCALAR)) {
        emit_fail(w, "a run-time index moves through '%s' by no whole rows", *view);
        return 0;
    }
    const int64_t sizes[] = {shape->sizes[0], elements / step, step};
    *view = emit_format(w, "%s.reshape(%s)", *view, emit_tuple(w, sizes + !kept, 2 + kept));
    return kept;
}

static const char *as_pattern(emit_writer *w, const char *view, const emit_use *use) {
    const bir_pattern *pattern = bir_pattern_of(w->program, use->operand);
    bool by_rows = pattern->index_kind == BIR_INDEX_VECTOR;
    if (by_rows && pattern->dims[0].step != 0 && pattern->dims[0].count > 1)
        emit_fail(w, "rows of '%s' have both a step and a run-time index", view);
    const char *pairs = "";
    for (int d = 0; d < pattern->rank; d++) {
        const linear *count = emit_count_of(w, &pattern->dims[d]);
        int64_t step = by_rows && d == 0 ? pattern->index_step : pattern->dims[d].step;
        pairs = emit_join(w, pairs,
                          emit_format(w, "[%" PRId64 ", %s]", step, emit_index_text(w, count)));
    }
    const char *arguments = emit_format(w, "[%s]", pairs);
    const linear *offset = emit_offset_of(w, use, NULL);
    if (!linear_is(offset, 0))
        arguments = emit_format(w, "%s, offset=%s", arguments, emit_index_text(w, offset));
    if (pattern->index_kind != BIR_INDEX_NONE) {
        const bir_operand *index = &bir_indices(w->program, use->instr)[pattern->index_slot];
        arguments = emit_format(w, "%s, %s_offset=%s, indirect_dim=%d", arguments,
                                by_rows ? "vector" : "scalar", emit_operand(w, use->instr, index),
                                indexed_view(w, use, &view));
    }
    if (use->operand->dtype != bir_tensor_of(w->program, use->operand)->dtype)
        arguments = emit_format(w, "%s, dtype=%s", arguments, emit_dtype(w, use->operand->dtype));
    return emit_format(w, "%s.ap(%s)", view, arguments);
}

const char *emit_operand(emit_writer *w, const bir_instr *instr, const bir_operand *operand) {
    if (operand->kind == BIR_IMMEDIATE)
        return emit_number(w, operand->value, operand->dtype);
    if (operand->kind == BIR_EXPRESSION)
        return emit_expression_text(w, operand->expr);
    const emit_tensor *tensor = &w->tensors[operand->tensor];
    if (operand->kind != BIR_ACCESS || !tensor->name) {
        emit_fail(w, "an operand is not known, or is a tile that is not declared yet");
        return "";
    }
    emit_use use = {instr, operand, NULL};
    const linear *block = NULL;
    emit_offset_of(w, &use, &block);
    const char *name =
        block ? emit_format(w, "%s[%s]", tensor->name, emit_index_text(w, block)) : tensor->name;
    if (bir_is_in(w->program, operand, BIR_REGISTER))
        return name;
    emit_view view;
    if (!emit_find_view(w, &tensor->shape, &use, &view))
        return as_pattern(w, name, &use);
    const char *alias = alias_of(tensor, rearranging_text(w, &tensor->shape, &view));
    if (alias)
        return emit_format(w, "%s%s", alias, picking_text(w, &use, &view));
    return emit_format(w, "%s%s", name, emit_view_text(w, &tensor->shape, &use, &view));
}
