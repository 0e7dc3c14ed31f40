/* Sorts the dimensions of a scatter by how its windows move along them. */
#include "lower/accelerate/survey.h"

static int aligning_dim(graph_build *b, const survey *s, int d) {
    for (int i = 0; i < s->w.batch.rank && s->w.sizes.at[d] == 1; i++)
        if (s->w.batch.dims[i] == s->array.dims[d] && !graph_dims_contain(&s->along, i) &&
            s->w.starts[d] == graph_build_iota(b, &s->w.batch, i))
            return i;
    return -1;
}

survey survey_of(graph_build *b, const graph_node *node) {
    survey s = {
        .array = node->shape, .w = windows_of(b, node), .groups = 1, .places = 1, .width = 1};
    graph_dims order =
        windows_batch_first(node->indexing, graph_shape_of(b, node->operands[2])->rank);
    s.updates = graph_build_transpose(b, node->operands[2], &order);
    s.count = graph_shape_elements(&s.w.batch);
    for (int d = 0; d < s.array.rank; d++) {
        bool moves = s.w.starts[d] != GRAPH_NONE && s.w.sizes.at[d] < s.array.dims[d];
        int along = moves ? aligning_dim(b, &s, d) : -1;
        graph_dims_append(b, along >= 0 ? &s.aligned : moves ? &s.moving : &s.still, d);
        if (along >= 0)
            graph_dims_append(b, &s.along, along);
        s.groups *= along >= 0 ? s.array.dims[d] : 1;
        s.places *= moves && along < 0 ? s.array.dims[d] : 1;
        s.width *= s.w.sizes.at[d];
        s.may_straddle |= moves && s.w.sizes.at[d] > 1;
    }
    return s;
}

graph_id survey_places(graph_build *b, const survey *s, const graph_dims *dims) {
    graph_shape batch = graph_retyped(&s->w.batch, GRAPH_F32);
    graph_id number = graph_build_splat(b, &batch, 0), is_outside = CONVERT(PRED, number);
    for (int d = 0; d < s->array.rank; d++) {
        if (s->w.starts[d] == GRAPH_NONE)
            continue;
        graph_id start = CONVERT(F32, s->w.starts[d]);
        double most = (double)(s->array.dims[d] - s->w.sizes.at[d]);
        if (!graph_range_within(range_of(b, s->w.starts[d]), 0, most))
            is_outside =
                BINARY(OR, is_outside, BINARY(OR, COMPARE(LT, start, 0), COMPARE(GT, start, most)));
        if (graph_dims_contain(dims, d))
            number = BINARY(ADD, WITH(MULTIPLY, number, (double)s->array.dims[d]), start);
    }
    return REPLACE(number, is_outside, -1);
}

graph_id survey_by_groups(graph_build *b, const survey *s, graph_id x) {
    graph_dims others = graph_dims_others(&s->along, graph_shape_of(b, x)->rank);
    graph_dims order = graph_dims_joined(s->along, &others);
    int64_t rest = graph_shape_elements(graph_shape_of(b, x)) / s->count;
    return RESHAPE(graph_build_transpose(b, x, &order), s->groups, s->count / s->groups, rest);
}
