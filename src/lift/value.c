#include "lift/value.h"

#include "base/numeric.h"

static const char uneven[] = "its operands are cut into tiles in ways that do not line up";

lift_value *lift_draft(lifter *l, const lift_term *term, const int64_t *starts, int rank) {
    lift_value *draft = scratch_take(&l->working, sizeof *draft + (size_t)rank * sizeof(lift_axis));
    draft->term = term;
    draft->starts = starts;
    return draft;
}

static lift_value *draft_copy(lifter *l, const lift_value *value, int more_axes) {
    lift_value *draft = lift_draft(l, value->term, value->starts, value->rank + more_axes);
    draft->rank = value->rank;
    memcpy(draft->axes, value->axes, (size_t)value->rank * sizeof(lift_axis));
    return draft;
}

/* The order of a reduction's axes is free, so they go by their steps. */
static bool comes_before(const lift_axis *a, const lift_axis *b, int leaves) {
    if (a->group != b->group || a->group < 0)
        return a->group < b->group;
    for (int leaf = 0; leaf < leaves; leaf++)
        if (a->steps[leaf] != b->steps[leaf])
            return a->steps[leaf] > b->steps[leaf];
    return false;
}

static bool continues(const lift_axis *outer, const lift_axis *inner, int leaves) {
    bool is_even = outer->group == inner->group;
    for (int leaf = 0; is_even && leaf < leaves; leaf++)
        is_even = outer->steps[leaf] == inner->steps[leaf] * inner->count;
    return is_even;
}

const lift_value *lift_tidy(lift_value *draft) {
    lift_axis *axes = draft->axes;
    int leaves = draft->term->leaves, sorted = 0, kept = 0;
    for (int i = 0; i < draft->rank; i++) {
        lift_axis axis = axes[i];
        if (axis.count == 1)
            continue;
        int at = sorted++;
        for (; at > 0 && comes_before(&axis, &axes[at - 1], leaves); at--)
            axes[at] = axes[at - 1];
        axes[at] = axis;
    }
    for (int i = 0; i < sorted; i++) {
        lift_axis axis = axes[i];
        if (kept > 0 && continues(&axes[kept - 1], &axis, leaves))
            axis.count *= axes[--kept].count;
        axes[kept++] = axis;
    }
    draft->rank = kept;
    return draft;
}

const int64_t *lift_moved(lifter *l, const lift_term *term, const int64_t *x, const int64_t *y,
                          int64_t factor) {
    int64_t *sum = SCRATCH_NEW(&l->working, int64_t, (size_t)term->leaves);
    for (int leaf = 0; leaf < term->leaves; leaf++)
        sum[leaf] = (x ? x[leaf] : 0) + factor * y[leaf];
    return sum;
}

lift_value *lift_keep(lifter *l, const lift_value *value) {
    size_t leaves = (size_t)value->term->leaves, rank = (size_t)value->rank;
    size_t head = sizeof *value + rank * sizeof(lift_axis), row = leaves * sizeof(int64_t);
    lift_value *copy = graph_checked(&l->context, malloc(head + (rank + 1) * row));
    memcpy(copy, value, head);
    int64_t *numbers = (int64_t *)(copy->axes + rank);
    copy->starts = memcpy(numbers, value->starts, row);
    for (size_t i = 0; i < rank; i++)
        copy->axes[i].steps = memcpy(numbers + (i + 1) * leaves, value->axes[i].steps, row);
    return copy;
}

lift_span lift_span_of(const lift_value *value, int group) {
    lift_span span = {0, 0};
    while (span.first < value->rank && value->axes[span.first].group < group)
        span.first++;
    for (span.end = span.first; span.end < value->rank && value->axes[span.end].group == group;)
        span.end++;
    return span;
}

int64_t lift_size_of(const lift_value *value, int group) {
    int64_t size = 1;
    for (int i = 0; i < value->rank; i++)
        size *= value->axes[i].group == group ? value->axes[i].count : 1;
    return size;
}

const lift_value *lift_leaf(lifter *l, lift_term leaf, int64_t start, const bir_dim *dims,
                            int rank) {
    lift_value *draft =
        lift_draft(l, lift_intern(l, leaf), scratch_copy(&l->working, &start, sizeof start), rank);
    for (int d = 0; d < rank; d++)
        draft->axes[draft->rank++] =
            (lift_axis){dims[d].count, scratch_copy(&l->working, &dims[d].step, sizeof(int64_t)),
                        d ? LIFT_COLUMNS : LIFT_ROWS};
    return lift_tidy(draft);
}

/* Walks one operand's axes of a group from the innermost on, and may take each in parts. */
typedef struct cursor {
    lift_span left;
    int64_t taken; /* of the innermost that is left */
} cursor;

/* Cuts the operands' axes of a group so that they line up. */
static void line_up(lifter *l, lift_value *draft, const lift_value *const *operands, int group) {
    int count = draft->term->operand_count, first = draft->rank;
    cursor cursors[LIFT_MOST_OPERANDS];
    for (int i = 0; i < count; i++)
        cursors[i] = (cursor){lift_span_of(operands[i], group), 1};
    for (;;) {
        int64_t part = INT64_MAX;
        for (int i = 0; i < count; i++)
            if (cursors[i].left.end > cursors[i].left.first)
                part =
                    MIN(part, operands[i]->axes[cursors[i].left.end - 1].count / cursors[i].taken);
        if (part == INT64_MAX)
            break;
        int64_t *steps = SCRATCH_NEW(&l->working, int64_t, (size_t)draft->term->leaves);
        memmove(draft->axes + first + 1, draft->axes + first,
                (size_t)(draft->rank++ - first) * sizeof(lift_axis));
        draft->axes[first] = (lift_axis){part, steps, group};
        for (int i = 0; i < count; steps += operands[i++]->term->leaves) {
            cursor *at = &cursors[i];
            if (at->left.end == at->left.first)
                continue;
            const lift_axis *axis = &operands[i]->axes[at->left.end - 1];
            for (int leaf = 0; leaf < operands[i]->term->leaves; leaf++)
                steps[leaf] = axis->steps[leaf] * at->taken;
            at->taken *= part;
            if (axis->count % at->taken != 0)
                lift_fail(l, uneven);
            if (at->taken == axis->count)
                *at = (cursor){{at->left.first, at->left.end - 1}, 1};
        }
    }
    int64_t size = lift_size_of(draft, group);
    for (int i = 0; i < count; i++)
        if (lift_size_of(operands[i], group) != size && lift_size_of(operands[i], group) != 1)
            lift_fail(l, uneven);
}

const lift_value *lift_combine(lifter *l, lift_term term, const lift_value *const *operands,
                               int count) {
    int rank = 0;
    term.operand_count = (uint8_t)count;
    for (int i = 0; i < count; i++) {
        term.operands[i] = operands[i]->term;
        rank += operands[i]->rank;
    }
    const lift_term *whole = lift_intern(l, term);
    int64_t *starts = SCRATCH_NEW(&l->working, int64_t, (size_t)whole->leaves);
    lift_value *draft = lift_draft(l, whole, starts, rank);
    for (int group = LIFT_ASIDE; group < 0; group++)
        line_up(l, draft, operands, group);
    for (int i = 0, leaf = 0, reduction = 0; i < count; i++) {
        const lift_value *operand = operands[i];
        size_t size = (size_t)operand->term->leaves * sizeof(int64_t);
        memcpy(starts + leaf, operand->starts, size);
        for (int at = lift_span_of(operand, 0).first; at < operand->rank; at++) {
            const lift_axis *axis = &operand->axes[at];
            int64_t *steps = SCRATCH_NEW(&l->working, int64_t, (size_t)whole->leaves);
            memcpy(steps + leaf, axis->steps, size);
            draft->axes[draft->rank++] = (lift_axis){axis->count, steps, axis->group + reduction};
        }
        leaf += operand->term->leaves;
        reduction += operand->term->reductions;
    }
    return lift_tidy(draft);
}

const lift_value *lift_operand(lifter *l, const lift_value *value, int which) {
    const lift_term *term = value->term->operands[which];
    int leaf = 0, reduction = 0;
    for (int i = 0; i < which; i++) {
        leaf += value->term->operands[i]->leaves;
        reduction += value->term->operands[i]->reductions;
    }
    lift_value *draft = lift_draft(l, term, value->starts + leaf, value->rank);
    for (const lift_axis *axis = value->axes; axis < value->axes + value->rank; axis++) {
        int group = axis->group < 0 ? axis->group : axis->group - reduction;
        if (axis->group < 0 || (group >= 0 && group < term->reductions))
            draft->axes[draft->rank++] = (lift_axis){axis->count, axis->steps + leaf, group};
    }
    return lift_tidy(draft);
}

const lift_value *lift_swap(lifter *l, const lift_value *value, int from, int to) {
    lift_value *draft = draft_copy(l, value, 0);
    for (lift_axis *axis = draft->axes; axis < draft->axes + draft->rank; axis++)
        axis->group = axis->group == from ? to : axis->group == to ? from : axis->group;
    return lift_tidy(draft);
}

const lift_value *lift_reshape(lifter *l, const lift_value *value, int64_t rows) {
    if (lift_size_of(value, LIFT_ROWS) == rows)
        return value;
    lift_value *draft = draft_copy(l, value, 1);
    lift_span old = lift_span_of(value, LIFT_ROWS);
    for (int i = old.first; i < old.end; i++)
        draft->axes[i].group = LIFT_COLUMNS;
    lift_tidy(draft);
    for (lift_axis *axis = draft->axes + old.first; rows > 1; axis++) {
        if (axis == draft->axes + draft->rank || axis->group >= 0 ||
            MAX(rows, axis->count) % MIN(rows, axis->count) != 0)
            lift_fail(l, uneven);
        if (axis->count > rows) {
            memmove(axis + 1, axis, (size_t)(draft->axes + draft->rank++ - axis) * sizeof *axis);
            axis[1].count /= rows;
            axis->count = rows;
            axis->steps = lift_moved(l, value->term, NULL, axis->steps, axis[1].count);
        }
        axis->group = LIFT_ROWS;
        rows /= axis->count;
    }
    return lift_tidy(draft);
}

/* Adds the axes for one dim of a pattern, the innermost first. `reach` has how far along each of
 * the value's axes the pattern goes so far; it must never carry into the next. */
static bool view_dim(lifter *l, const lift_value *value, lift_span span, bir_dim dim,
                     int64_t *reach, lift_value *draft) {
    int64_t unit = 1;
    for (int i = span.end; i-- > span.first && dim.count > 1; unit *= value->axes[i].count) {
        const lift_axis *axis = &value->axes[i];
        if (dim.step >= unit * axis->count)
            continue;
        if (dim.step % unit != 0 || (dim.step < 0 && span.end - span.first > 1))
            return false;
        int64_t stride = dim.step / unit, count = dim.count;
        if (reach[i] + (count - 1) * stride >= axis->count) {
            count = axis->count / stride;
            if (axis->count % stride != 0 || dim.count % count != 0 || reach[i] >= stride)
                return false;
        }
        reach[i] += (count - 1) * MAX(stride, 0);
        draft->axes[draft->rank++] =
            (lift_axis){count, lift_moved(l, value->term, NULL, axis->steps, stride), axis->group};
        dim.count /= count;
        dim.step *= count;
    }
    return dim.count == 1;
}

const lift_value *lift_view(lifter *l, const lift_value *value, int group, int64_t offset,
                            const bir_dim *dims, int rank) {
    if (rank == 1 && offset == 0 && dims->step == 1 && dims->count == lift_size_of(value, group))
        return value;
    lift_span span = lift_span_of(value, group);
    lift_value *draft = lift_draft(l, value->term, value->starts, (rank + 1) * (value->rank + 1));
    int64_t *reach = SCRATCH_NEW(&l->working, int64_t, (size_t)value->rank);
    for (int i = span.end; i-- > span.first; offset /= value->axes[i].count) {
        reach[i] = offset % value->axes[i].count;
        if (reach[i])
            draft->starts =
                lift_moved(l, value->term, draft->starts, value->axes[i].steps, reach[i]);
    }
    for (int d = rank; d-- > 0;) {
        if (dims[d].step == 0)
            draft->axes[draft->rank++] = (lift_axis){
                dims[d].count, lift_moved(l, value->term, NULL, value->starts, 0), group};
        else if (!view_dim(l, value, span, dims[d], reach, draft))
            return NULL;
    }
    for (int low = 0, high = draft->rank - 1; low < high; low++, high--) {
        lift_axis inner = draft->axes[low];
        draft->axes[low] = draft->axes[high];
        draft->axes[high] = inner;
    }
    for (int i = 0; i < value->rank; i++)
        if (value->axes[i].group != group)
            draft->axes[draft->rank++] = value->axes[i];
    return lift_tidy(draft);
}
