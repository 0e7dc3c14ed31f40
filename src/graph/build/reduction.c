/* Builds reductions: over whole dimensions, over windows, and to the largest few. */
#include "base/numeric.h"
#include "graph/build/build.h"
#include "graph/opcodes.h"

#include <inttypes.h>

/* Sums and products of narrow integers wrap, where the engines would saturate. */
static bool needs_32_bits(graph_opcode combiner, graph_type type) {
    return (combiner == GRAPH_ADD || combiner == GRAPH_MULTIPLY) && type != GRAPH_PRED &&
           !graph_type_is_float(type) && graph_type_bytes(type) < 4;
}

graph_id graph_build_reduce(graph_build *b, graph_opcode combiner, graph_id x,
                            const graph_dims *dimensions) {
    const graph_shape *from = graph_shape_of(b, x);
    if (needs_32_bits(combiner, from->type)) {
        x = graph_build_reduce(b, combiner, graph_build_convert(b, x, GRAPH_S32), dimensions);
        return graph_build_convert(b, x, from->type);
    }
    graph_check_dims(b, dimensions, from);
    graph_dims kept = graph_dims_others(dimensions, from->rank);
    graph_dims sorted = graph_dims_others(&kept, from->rank);
    graph_shape result = {.type = from->type};
    for (int i = 0; i < kept.count; i++)
        graph_shape_append(b, &result, from->dims[kept.at[i]]);
    x = graph_build_squeeze(b, x);
    graph_node node = {.opcode = GRAPH_REDUCE,
                       .shape = graph_squeezed(&result),
                       GRAPH_OPERANDS(x),
                       .combiner = combiner,
                       .dimensions = graph_dims_squeezed(&sorted, from)};
    return graph_build_reshape(b, node.dimensions.count ? graph_add(b, node) : x, &result);
}

graph_id graph_build_reduce_in_place(graph_build *b, graph_opcode combiner, graph_id x,
                                     const graph_dims *dimensions) {
    const graph_shape *shape = graph_shape_of(b, x);
    graph_dims kept = graph_dims_others(dimensions, shape->rank);
    return graph_build_broadcast(b, graph_build_reduce(b, combiner, x, dimensions), shape, &kept);
}

graph_id graph_build_reduce_window(graph_build *b, graph_opcode combiner, graph_id x,
                                   const graph_window *window) {
    graph_shape result = *graph_shape_of(b, x);
    if (result.rank == 0)
        return x;
    if (needs_32_bits(combiner, result.type)) {
        x = graph_build_reduce_window(b, combiner, graph_build_convert(b, x, GRAPH_S32), window);
        return graph_build_convert(b, x, result.type);
    }
    for (int i = 0; i < result.rank; i++)
        result.dims[i] = graph_windowed_size(b, result.dims[i], &window[i]);
    return graph_add(b, (graph_node){.opcode = GRAPH_REDUCE_WINDOW,
                                     .shape = result,
                                     GRAPH_OPERANDS(x),
                                     .combiner = combiner,
                                     .window = window});
}

graph_id graph_build_scan(graph_build *b, graph_opcode combiner, graph_id x, graph_scan scan) {
    const graph_shape *shape = graph_shape_of(b, x);
    graph_window window[GRAPH_MAX_RANK];
    for (int d = 0; d < shape->rank; d++) {
        int64_t reach = d == scan.dimension ? shape->dims[d] - 1 : 0;
        window[d] = (graph_window){.size = reach + 1,
                                   .stride = 1,
                                   .pad_low = scan.is_reversed ? 0 : reach,
                                   .pad_high = scan.is_reversed ? reach : 0,
                                   .base_dilation = 1,
                                   .window_dilation = 1};
    }
    return graph_build_reduce_window(b, combiner, x, window);
}

graph_id graph_build_recurrence(graph_build *b, graph_id factors, graph_id terms, graph_id initial,
                                bool is_reversed) {
    graph_shape shape = *graph_shape_of(b, terms), state = shape;
    GRAPH_REQUIRE(b, shape.type == GRAPH_F32 && shape.rank > 0 && shape.dims[--state.rank] > 1,
                  "a recurrence needs rows of f32, not %s", graph_describe(b, terms));
    state.dims[state.rank] = 0;
    GRAPH_REQUIRE(b,
                  graph_same_shape(graph_shape_of(b, factors), &shape) &&
                      graph_same_shape(graph_shape_of(b, initial), &state),
                  "the operands of a recurrence over %s disagree", graph_describe(b, terms));
    graph_node node = {.opcode = GRAPH_RECURRENCE,
                       .shape = graph_squeezed(&shape),
                       GRAPH_OPERANDS(graph_build_squeeze(b, factors),
                                      graph_build_squeeze(b, terms),
                                      graph_build_squeeze(b, initial)),
                       .is_reversed = is_reversed};
    return graph_build_reshape(b, graph_add(b, node), &shape);
}

graph_id graph_build_window_padding(graph_build *b, graph_id x, graph_id value,
                                    const graph_window *window) {
    int rank = graph_shape_of(b, x)->rank;
    graph_pad padding = {{.count = rank}, {.count = rank}, {.count = rank}};
    for (int d = 0; d < rank; d++) {
        padding.low.at[d] = window[d].pad_low;
        padding.high.at[d] = window[d].pad_high;
        padding.interior.at[d] = window[d].base_dilation - 1;
    }
    return graph_build_pad(b, x, value, &padding);
}

graph_id graph_build_window_place(graph_build *b, graph_id padded, const graph_window *window,
                                  const graph_shape *result, int64_t place) {
    graph_slice ranges = {
        {.count = result->rank}, {.count = result->rank}, {.count = result->rank}};
    for (int d = result->rank; d-- > 0; place /= window[d].size) {
        ranges.start.at[d] = place % window[d].size * window[d].window_dilation;
        ranges.limit.at[d] = ranges.start.at[d] + (result->dims[d] - 1) * window[d].stride + 1;
        ranges.stride.at[d] = window[d].stride;
    }
    return graph_build_slice(b, padded, &ranges);
}

graph_id graph_build_arg_extreme(graph_build *b, graph_opcode extreme, graph_id x, graph_id indices,
                                 const graph_dims *dimensions) {
    graph_id best = graph_build_reduce_in_place(b, extreme, x, dimensions);
    graph_id is_best = graph_build_compare(b, GRAPH_EQ, x, best);
    if (graph_type_is_float(graph_shape_of(b, x)->type))
        is_best = graph_build_binary(b, GRAPH_OR, is_best, graph_build_compare(b, GRAPH_NE, x, x));
    graph_id beyond = graph_build_splat_like(b, indices, graph_node_of(b, indices)->range.high);
    return graph_build_reduce(b, GRAPH_MINIMUM, graph_build_select(b, is_best, indices, beyond),
                              dimensions);
}

/* Maps the least value to the largest, and is its own inverse. */
static graph_id flip_order(graph_build *b, graph_id x) {
    bool is_float = graph_type_is_float(graph_shape_of(b, x)->type);
    return graph_build_unary(b, is_float ? GRAPH_NEGATE : GRAPH_NOT, x);
}

static graph_top_k add_top_k(graph_build *b, graph_id x, const graph_shape *result) {
    x = graph_build_squeeze(b, x);
    graph_node node = {
        .opcode = GRAPH_TOP_K_VALUES, .shape = graph_squeezed(result), GRAPH_OPERANDS(x)};
    graph_id values = graph_add(b, node);
    node.opcode = GRAPH_TOP_K_INDICES;
    node.shape.type = GRAPH_S32;
    return (graph_top_k){values, graph_add(b, node)};
}

static graph_top_k first_of(graph_build *b, graph_top_k top) {
    int last = graph_shape_of(b, top.values)->rank - 1;
    graph_id value = graph_build_stretch(b, top.values, last, 0, 1);
    return (graph_top_k){value, graph_build_stretch(b, top.indices, last, 0, 1)};
}

graph_top_k graph_build_top_k(graph_build *b, graph_id x, int64_t k, bool largest) {
    graph_shape result = *graph_shape_of(b, x);
    int last = result.rank - 1;
    GRAPH_REQUIRE(b, last >= 0 && k > 0 && k <= result.dims[last],
                  "cannot take the top %" PRId64 " of %s", k, graph_describe(b, x));
    graph_shape index_shape = graph_retyped(&result, GRAPH_S32);
    if (k == 1 && result.dims[last] > 1 && graph_type_is_float(result.type))
        return first_of(b, graph_build_top_k(b, x, 2, largest)); /* a maximum has another order */
    result.dims[last] = k;
    x = result.type == GRAPH_PRED ? graph_build_convert(b, x, GRAPH_U8) : x;
    graph_top_k top;
    if (k == 1) {
        graph_opcode extreme = largest ? GRAPH_MAXIMUM : GRAPH_MINIMUM;
        graph_dims along = {1, {last}};
        top.values = graph_build_reduce(b, extreme, x, &along);
        top.indices =
            graph_build_arg_extreme(b, extreme, x, graph_build_iota(b, &index_shape, last), &along);
    } else {
        graph_shape compared = graph_retyped(&result, graph_shape_of(b, x)->type);
        top = add_top_k(b, largest ? x : flip_order(b, x), &compared);
        top.values = largest ? top.values : flip_order(b, top.values);
    }
    top.values = graph_build_reshape(b, graph_build_convert(b, top.values, result.type), &result);
    top.indices = graph_build_reshape(b, top.indices, &result);
    return top;
}
