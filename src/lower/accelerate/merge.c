/* Merges by a masked reduction, or by a product with a matrix of ones and zeros. */
#include "lower/accelerate/merge.h"

enum { FEWEST_MULTIPLIED = 8 };

bool merge_multiplies(graph_opcode combiner, graph_type type, int64_t count, int64_t width) {
    return combiner == GRAPH_ADD && graph_type_is_float(type) && graph_type_bytes(type) > 1 &&
           count >= FEWEST_MULTIPLIED && width >= FEWEST_MULTIPLIED;
}

static graph_id sums(graph_build *b, graph_id matches, graph_id terms) {
    graph_dot dot = {*DIMS(0), *DIMS(0), *DIMS(2), *DIMS(1)};
    matches = graph_build_convert(b, matches, type_of(b, terms));
    return graph_build_dot(b, matches, terms, &dot, GRAPH_F32);
}

/* An infinity of that sign where a matching update fails the test, and else 0. */
static graph_id overflows(graph_build *b, graph_id matches, graph_id passes, double sign) {
    graph_id marks = WITH(MULTIPLY, WITH(SUBTRACT, CONVERT(BF16, passes), 1), -0x1p100);
    return WITH(MULTIPLY, sums(b, matches, marks), sign * 0x1p100);
}

/* Zero times an infinity or a NaN would spoil the sums that it is not in, so those are counted
 * apart. A NaN counts as both infinities, whose sum is one. */
static graph_id by_products(graph_build *b, graph_id matches, graph_id updates) {
    graph_id is_below = COMPARE(LT, updates, INFINITY), is_above = COMPARE(GT, updates, -INFINITY);
    graph_id finite =
        SELECT(BINARY(AND, is_below, is_above), updates, graph_build_splat_like(b, updates, 0));
    graph_id total = BINARY(ADD, sums(b, matches, finite), overflows(b, matches, is_below, 1));
    total = BINARY(ADD, total, overflows(b, matches, is_above, -1));
    return graph_build_convert(b, total, type_of(b, updates));
}

/* Equal updates need only be counted, as in a histogram or the gradient of a mean loss. */
static graph_id by_counting(graph_build *b, graph_id matches, double value,
                            const graph_shape *given) {
    graph_type type = graph_type_is_float(given->type) ? GRAPH_F32 : given->type;
    graph_id counts = REDUCE(ADD, graph_build_convert(b, matches, type), 2);
    graph_id totals = graph_build_convert(b, WITH(MULTIPLY, counts, value), given->type);
    const int64_t *dims = graph_shape_of(b, matches)->dims;
    return BROADCAST(totals, SHAPE(PRED, dims[0], dims[1], given->dims[2]), 0, 1);
}

graph_id merge_matching(graph_build *b, graph_opcode combiner, graph_id matches, graph_id updates) {
    graph_shape pairs = *graph_shape_of(b, matches), given = *graph_shape_of(b, updates);
    double value;
    if (combiner == GRAPH_ADD && graph_splat(&b->graph, updates, &value) && isfinite(value))
        return by_counting(b, matches, value, &given);
    if (merge_multiplies(combiner, given.type, given.dims[1], given.dims[2]))
        return by_products(b, matches, updates);
    const graph_shape *all =
        SHAPE(PRED, pairs.dims[0], pairs.dims[1], given.dims[2], pairs.dims[2]);
    graph_id terms = BROADCAST(updates, all, 0, 3, 2);
    graph_id identity = graph_build_splat_like(b, terms, graph_identity(combiner, given.type));
    return graph_build_reduce(b, combiner,
                              SELECT(BROADCAST(matches, all, 0, 1, 3), terms, identity), DIMS(3));
}
