/* `y` either carries on along an axis of `x`, or is all of `x` once more, which makes a new axis.
 */
#include "lift/join.h"

static bool have_same_steps(const lift_axis *a, const lift_axis *b, int leaves) {
    return a->group == b->group &&
           memcmp(a->steps, b->steps, (size_t)leaves * sizeof(int64_t)) == 0;
}

/* How long `y` is along axis `along` of `x`, if they agree in all others; else 0. `along` may be
 * -1, for none. */
static int64_t length_along(const lift_value *x, const lift_value *y, int along) {
    int leaves = x->term->leaves, at = 0;
    int64_t length = 1;
    bool has_axis = x->rank == y->rank;
    if (!has_axis && (along < 0 || x->rank != y->rank + 1))
        return 0;
    for (int i = 0; i < x->rank; i++) {
        if (i == along && !has_axis)
            continue;
        const lift_axis *other = &y->axes[at++];
        if (!have_same_steps(&x->axes[i], other, leaves) ||
            (i != along && other->count != x->axes[i].count))
            return 0;
        length = i == along ? other->count : length;
    }
    return length;
}

static bool lies_at(const lift_value *x, const lift_value *y, const lift_axis *axis,
                    int64_t distance) {
    for (int leaf = 0; leaf < x->term->leaves; leaf++)
        if (y->starts[leaf] != x->starts[leaf] + distance * axis->steps[leaf])
            return false;
    return true;
}

static lift_value *with_room(lifter *l, const lift_value *model, const int64_t *starts) {
    lift_value *draft = lift_draft(l, model->term, starts, model->rank + 1);
    draft->rank = model->rank;
    memcpy(draft->axes, model->axes, (size_t)model->rank * sizeof(lift_axis));
    return draft;
}

/* `other` lies after `x` along one of the axes of `x`; or with `is_before`, before it. */
static const lift_value *lengthened(lifter *l, const lift_value *x, const lift_value *other,
                                    int group, bool is_before) {
    lift_span span = lift_span_of(x, group);
    if (group < 0 && span.end > span.first) /* their order counts */
        span.end = span.first + 1;
    for (int along = span.first; along < span.end; along++) {
        const lift_axis *axis = &x->axes[along];
        if (!is_before && !lies_at(x, other, axis, axis->count))
            continue;
        int64_t length = length_along(x, other, along);
        if (length == 0 || (is_before && !lies_at(x, other, axis, -length)))
            continue;
        lift_value *draft = with_room(l, x, is_before ? other->starts : x->starts);
        draft->axes[along].count += length;
        return lift_tidy(draft);
    }
    return NULL;
}

static const lift_value *doubled(lifter *l, const lift_value *x, const lift_value *y, int group) {
    const int64_t *steps = lift_moved(l, x->term, y->starts, x->starts, -1);
    int leaf = 0;
    while (leaf < x->term->leaves && steps[leaf] == 0)
        leaf++;
    if (group >= 0 && leaf == x->term->leaves)
        return NULL;
    if (group >= 0 && steps[leaf] < 0)
        return doubled(l, y, x, group);
    lift_value *draft = lift_draft(l, x->term, x->starts, x->rank + 1);
    draft->rank = x->rank + 1;
    draft->axes[0] = (lift_axis){2, steps, group};
    memcpy(draft->axes + 1, x->axes, (size_t)x->rank * sizeof(lift_axis));
    return lift_tidy(draft);
}

const lift_value *lift_join(lifter *l, const lift_value *x, const lift_value *y, int group) {
    if (x->term != y->term)
        return NULL;
    const lift_value *joined = lengthened(l, x, y, group, false);
    joined = joined ? joined : lengthened(l, y, x, group, true);
    if (group >= 0) {
        joined = joined ? joined : lengthened(l, y, x, group, false);
        joined = joined ? joined : lengthened(l, x, y, group, true);
    }
    return joined || !length_along(x, y, -1) ? joined : doubled(l, x, y, group);
}
