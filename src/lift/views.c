#include "lift/views.h"

#include "base/numeric.h"
#include "graph/build/shorthand.h"

static int64_t step_of(const lift_viewer *v, int64_t axis, int leaf) {
    return v->value->axes[axis].steps[leaf];
}

graph_shape lift_shape_of(const lift_viewer *v, const graph_dims *axes, graph_type type) {
    graph_shape shape = {.type = type};
    for (int d = 0; d < axes->count; d++)
        graph_shape_append(v->b, &shape, v->value->axes[axes->at[d]].count);
    return shape;
}

graph_id lift_align(const lift_viewer *v, lift_array array, const graph_dims *axes) {
    graph_dims places = {.count = array.axes.count};
    for (int d = 0; d < places.count; d++)
        while (places.at[d] < axes->count && axes->at[places.at[d]] != array.axes.at[d])
            places.at[d]++;
    graph_shape shape = lift_shape_of(v, axes, GRAPH_PRED);
    return graph_build_broadcast(v->b, array.node, &shape, &places);
}

graph_dims lift_axes_of(const lift_viewer *v, int leaf) {
    graph_dims axes = {0};
    for (int axis = 0; axis < v->value->rank; axis++) {
        int64_t length = llabs(step_of(v, axis, leaf));
        if (length == 0 || v->value->axes[axis].count == 1)
            continue;
        graph_dims_append(v->b, &axes, axis);
        for (int d = axes.count - 1; d > 0 && llabs(step_of(v, axes.at[d - 1], leaf)) < length;
             d--) {
            axes.at[d] = axes.at[d - 1];
            axes.at[d - 1] = axis;
        }
    }
    return axes;
}

bool lift_is_nested(const lift_viewer *v, int leaf) {
    graph_dims axes = lift_axes_of(v, leaf);
    int64_t span = 1;
    for (int d = axes.count; d-- > 0;) {
        int64_t length = llabs(step_of(v, axes.at[d], leaf));
        if (length < span)
            return false;
        span += length * (v->value->axes[axes.at[d]].count - 1);
    }
    return true;
}

/* Makes of the last dimension `count` rows, `length` apart, from the one that holds `*start`. */
static graph_id take_rows(graph_build *b, graph_id x, int64_t *start, int64_t length, int64_t count,
                          int64_t span) {
    graph_shape shape = *graph_shape_of(b, x);
    int last = shape.rank - 1;
    int64_t size = shape.dims[last], inner = *start % length;
    if (size % length != 0 || inner + span > length) {
        inner = inner + span > length ? 0 : inner;
        int64_t first = *start - inner;
        x = graph_build_stretch(b, x, last, first, MIN(count * length, size - first));
        x = graph_build_extend(b, x, last, size = count * length, 0);
        *start = inner;
    }
    shape.dims[last] = size / length;
    graph_shape_append(b, &shape, length);
    x = graph_build_stretch(b, graph_build_reshape(b, x, &shape), last, *start / length, count);
    *start = inner;
    return x;
}

lift_array lift_load(const lift_viewer *v, int leaf, graph_id tensor) {
    graph_build *b = v->b;
    graph_dims axes = lift_axes_of(v, leaf), reversed = {0};
    int64_t start = v->value->starts[leaf], span = 1;
    if (!lift_is_nested(v, leaf))
        lift_fail(v->l, "it slides a window over a tensor");
    for (int d = 0; d < axes.count; d++) {
        int64_t reach = step_of(v, axes.at[d], leaf) * (v->value->axes[axes.at[d]].count - 1);
        span += llabs(reach);
        start += MIN(reach, 0);
        if (reach < 0)
            graph_dims_append(b, &reversed, d);
    }
    graph_id x = RESHAPE(tensor, graph_shape_elements(graph_shape_of(b, tensor)));
    for (int d = 0; d < axes.count; d++) {
        int64_t length = llabs(step_of(v, axes.at[d], leaf));
        int64_t count = v->value->axes[axes.at[d]].count;
        span -= length * (count - 1);
        x = take_rows(b, x, &start, length, count, span);
    }
    x = graph_build_stretch(b, x, axes.count, start, 1);
    graph_shape shape = lift_shape_of(v, &axes, GRAPH_PRED);
    return (lift_array){graph_build_reverse(b, graph_build_reshape(b, x, &shape), &reversed), axes};
}

lift_array lift_positions(const lift_viewer *v, int leaf) {
    graph_build *b = v->b;
    graph_dims axes = lift_axes_of(v, leaf);
    graph_shape shape = lift_shape_of(v, &axes, GRAPH_S32);
    graph_id sum = graph_build_splat(b, &shape, (double)v->value->starts[leaf]);
    for (int d = 0; d < axes.count; d++) {
        double step = (double)step_of(v, axes.at[d], leaf);
        sum = BINARY(ADD, sum, WITH(MULTIPLY, graph_build_iota(b, &shape, d), step));
    }
    return (lift_array){sum, axes};
}
