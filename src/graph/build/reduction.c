// Builds reductions: over whole dimensions, over windows, and to the largest few.
#include "base/numeric.h"
#include "graph/build/build.h"
#include "graph/opcodes.h"

#include <inttypes.h>

// The chips search rows of a limited length, and a vocabulary is longer.
enum { TOP_K_CHUNK = 4096 };

// Sums and products of narrow integers wrap, where the engines would saturate.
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

// A bound on `indices` that is small where they are an iota, so that it is exact in an f32 too.
static double index_bound(graph_build *b, graph_id indices) {
    const graph_node *node = graph_node_of(b, indices);
    while (node->opcode == GRAPH_BROADCAST || node->opcode == GRAPH_RESHAPE)
        node = graph_node_of(b, node->operands[0]);
    return node->opcode == GRAPH_IOTA ? (double)(node->shape.dims[0] - 1)
                                      : graph_identity(GRAPH_MINIMUM, node->shape.type);
}

graph_id graph_build_arg_extreme(graph_build *b, graph_opcode extreme, graph_id x, graph_id indices,
                                 const graph_dims *dimensions) {
    graph_id best = graph_build_reduce_in_place(b, extreme, x, dimensions);
    graph_id is_best = graph_build_compare(b, GRAPH_EQ, x, best);
    graph_id beyond = graph_build_splat_like(b, indices, index_bound(b, indices));
    return graph_build_reduce(b, GRAPH_MINIMUM, graph_build_select(b, is_best, indices, beyond),
                              dimensions);
}

// The chips compare in f32, which the complement of a small unsigned integer does not fit.
static graph_id comparable(graph_build *b, graph_id x, bool largest) {
    graph_type type = graph_shape_of(b, x)->type;
    bool is_wide_unsigned = type == GRAPH_U32 || type == GRAPH_U64;
    return type == GRAPH_PRED || (is_wide_unsigned && !largest)
               ? graph_build_convert(b, x, GRAPH_F32)
               : x;
}

// Maps the least value to the largest, and is its own inverse.
static graph_id flip_order(graph_build *b, graph_id x) {
    bool is_float = graph_type_is_float(graph_shape_of(b, x)->type);
    return graph_build_unary(b, is_float ? GRAPH_NEGATE : GRAPH_NOT, x);
}

// The best k of each chunk of a row, and then the best k of those. Equals keep their order.
static graph_top_k top_k_by_chunks(graph_build *b, graph_id x, int64_t k) {
    const graph_shape *shape = graph_shape_of(b, x);
    int64_t length = shape->dims[shape->rank - 1], rows = graph_shape_elements(shape) / length;
    int64_t chunks = ceil_div(length, TOP_K_CHUNK);
    graph_id lowest = graph_build_splat(b, &(graph_shape){.type = shape->type},
                                        graph_identity(GRAPH_MAXIMUM, shape->type));
    graph_pad padding = {{.count = 2}, {2, {0, chunks * TOP_K_CHUNK - length}}, {.count = 2}};
    x = graph_build_reshape(b, x, &(graph_shape){.rank = 2, .dims = {rows, length}});
    x = graph_build_pad(b, x, lowest, &padding);
    x = graph_build_reshape(b, x, &(graph_shape){.rank = 3, .dims = {rows, chunks, TOP_K_CHUNK}});

    graph_top_k inner = graph_build_top_k(b, x, k, true);
    graph_id chunk = graph_build_iota(b, graph_shape_of(b, inner.indices), 1);
    graph_id places = graph_build_binary(b, GRAPH_ADD, inner.indices,
                                         graph_build_with(b, GRAPH_MULTIPLY, chunk, TOP_K_CHUNK));
    graph_shape candidates = {.rank = 2, .dims = {rows, chunks * k}};
    graph_top_k top =
        graph_build_top_k(b, graph_build_reshape(b, inner.values, &candidates), k, true);
    top.indices =
        graph_build_take_along_last(b, graph_build_reshape(b, places, &candidates), top.indices);
    return top;
}

static graph_top_k add_top_k(graph_build *b, graph_id x, const graph_shape *result) {
    int last = result->rank - 1;
    if (graph_shape_of(b, x)->dims[last] > 2 * TOP_K_CHUNK && result->dims[last] <= TOP_K_CHUNK / 4)
        return top_k_by_chunks(b, x, result->dims[last]);
    x = graph_build_squeeze(b, x);
    graph_node node = {
        .opcode = GRAPH_TOP_K_VALUES, .shape = graph_squeezed(result), GRAPH_OPERANDS(x)};
    graph_id values = graph_add(b, node);
    node.opcode = GRAPH_TOP_K_INDICES;
    node.shape.type = GRAPH_S32;
    return (graph_top_k){values, graph_add(b, node)};
}

graph_top_k graph_build_top_k(graph_build *b, graph_id x, int64_t k, bool largest) {
    graph_shape result = *graph_shape_of(b, x);
    int last = result.rank - 1;
    GRAPH_REQUIRE(b, last >= 0 && k > 0 && k <= result.dims[last],
                  "cannot take the top %" PRId64 " of %s", k, graph_describe(b, x));
    graph_shape index_shape = graph_retyped(&result, GRAPH_S32);
    result.dims[last] = k;
    x = comparable(b, x, largest);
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
