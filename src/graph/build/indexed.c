/* Builds the nodes that take positions from a tensor: dynamic slices, gather and scatter. */
#include "base/numeric.h"
#include "graph/build/build.h"
#include "graph/opcodes.h"

#include <string.h>

static bool is_integer(graph_build *b, graph_id id) {
    return graph_opcode_accepts(GRAPH_SHIFT_LEFT, graph_shape_of(b, id)->type);
}

static void check_window(graph_build *b, const graph_shape *window, graph_id x) {
    const graph_shape *shape = graph_shape_of(b, x);
    bool fits = window->rank == shape->rank && window->type == shape->type;
    for (int i = 0; fits && i < shape->rank; i++)
        fits = window->dims[i] > 0 && window->dims[i] <= shape->dims[i];
    GRAPH_REQUIRE(b, fits, "a window of %s does not fit in %s",
                  graph_describe_shape(b->context, window), graph_describe(b, x));
}

static graph_shape window_shape(graph_type type, const graph_dims *sizes) {
    graph_shape shape = {.type = type, .rank = sizes->count};
    memcpy(shape.dims, sizes->at, sizeof shape.dims);
    return shape;
}

/* Copies the starts to `operands`, with those that are known clamped. Returns whether all are
 * known, and then `slice` is the window. */
static bool settle_starts(graph_build *b, graph_id x, const graph_shape *window,
                          const graph_id *starts, uint32_t count, graph_id *operands,
                          graph_slice *slice) {
    const graph_shape *shape = graph_shape_of(b, x);
    int rank = shape->rank;
    check_window(b, window, x);
    GRAPH_REQUIRE(b, count == (uint32_t)rank, "%s needs %d start indices, but has %u",
                  graph_describe(b, x), rank, count);
    *slice = (graph_slice){{.count = rank}, {.count = rank}, {.count = rank}};
    bool all_known = true;
    for (int i = 0; i < rank; i++) {
        GRAPH_REQUIRE(b, is_integer(b, starts[i]) && graph_shape_of(b, starts[i])->rank == 0,
                      "a start index must be an integer scalar, not %s",
                      graph_describe(b, starts[i]));
        double start = 0, last = (double)(shape->dims[i] - window->dims[i]);
        bool known = last == 0 || graph_splat(&b->graph, starts[i], &start);
        start = MAX(0, MIN(start, last));
        operands[i] = known ? graph_build_splat_like(b, starts[i], start) : starts[i];
        slice->start.at[i] = (int64_t)start;
        slice->limit.at[i] = (int64_t)start + window->dims[i];
        slice->stride.at[i] = 1;
        all_known = all_known && known;
    }
    return all_known;
}

graph_id graph_build_dynamic_slice(graph_build *b, graph_id x, const graph_id *starts,
                                   uint32_t count, const graph_dims *sizes) {
    graph_shape result = window_shape(graph_shape_of(b, x)->type, sizes);
    graph_id operands[1 + GRAPH_MAX_RANK] = {x};
    graph_slice slice;
    if (settle_starts(b, x, &result, starts, count, operands + 1, &slice))
        return graph_build_slice(b, x, &slice);
    return graph_add(b, (graph_node){.opcode = GRAPH_DYNAMIC_SLICE,
                                     .shape = result,
                                     .operands = operands,
                                     .operand_count = 1 + count});
}

graph_id graph_build_dynamic_update_slice(graph_build *b, graph_id x, graph_id update,
                                          const graph_id *starts, uint32_t count) {
    graph_id operands[2 + GRAPH_MAX_RANK] = {x, update};
    graph_slice slice;
    settle_starts(b, x, graph_shape_of(b, update), starts, count, operands + 2, &slice);
    if (graph_same_dims(graph_shape_of(b, x), graph_shape_of(b, update)))
        return update;
    return graph_add(b, (graph_node){.opcode = GRAPH_DYNAMIC_UPDATE_SLICE,
                                     .shape = *graph_shape_of(b, x),
                                     .operands = operands,
                                     .operand_count = 2 + count});
}

/* Puts the index vector last, and turns each batching dimension into one more index, an iota. */
static graph_id plain_indices(graph_build *b, graph_id x, graph_id indices,
                              graph_general_indexing *how) {
    GRAPH_REQUIRE(b, is_integer(b, indices), "indices must be integers, not %s",
                  graph_describe(b, indices));
    graph_shape shape = *graph_shape_of(b, indices);
    graph_check_dims(b, &how->indices_batch, &shape);
    if (how->index_vector_dimension == shape.rank)
        graph_shape_append(b, &shape, 1);
    graph_check_dimension(b, how->index_vector_dimension, &shape);
    int vector = (int)how->index_vector_dimension, last = shape.rank - 1;
    GRAPH_REQUIRE(b, how->indexing.index_map.count == shape.dims[vector],
                  "the index vectors of %s do not match the dimensions %s",
                  graph_describe(b, indices),
                  graph_describe_dims(b->context, &how->indexing.index_map));
    GRAPH_REQUIRE(b,
                  how->array_batch.count == how->indices_batch.count &&
                      !graph_dims_contain(&how->indices_batch, vector),
                  "the batching dimensions do not pair up");

    graph_id parts[1 + GRAPH_MAX_RANK];
    parts[0] = graph_build_move_dimension(b, graph_build_reshape(b, indices, &shape), vector, last);
    if (how->array_batch.count && graph_type_bytes(shape.type) < 4)
        parts[0] = graph_build_convert(b, parts[0], GRAPH_S32);
    graph_shape column = *graph_shape_of(b, parts[0]);
    column.dims[last] = 1;
    for (int i = 0; i < how->array_batch.count; i++) {
        int64_t dimension = how->indices_batch.at[i];
        parts[1 + i] = graph_build_iota(b, &column, dimension - (dimension > vector));
        graph_dims_append(b, &how->indexing.index_map, how->array_batch.at[i]);
        graph_dims_append(b, &how->indexing.collapsed_dims, how->array_batch.at[i]);
    }
    const graph_shape *array = graph_shape_of(b, x);
    graph_check_dims(b, &how->indexing.index_map, array);
    graph_check_dims(b, &how->indexing.collapsed_dims, array);
    graph_dims kept = graph_dims_others(&how->indexing.collapsed_dims, array->rank);
    how->indexing.collapsed_dims = graph_dims_others(&kept, array->rank); /* sorted */
    GRAPH_REQUIRE(b, kept.count == how->indexing.window_dims.count,
                  "each dimension of %s must be either collapsed or in the window",
                  graph_describe(b, x));
    return graph_build_concatenate(b, parts, 1 + (uint32_t)how->array_batch.count, last);
}

/* The shape of a gather's result, or of a scatter's updates. */
static graph_shape gathered_shape(graph_build *b, graph_id x, graph_id indices,
                                  const graph_indexing *indexing) {
    const graph_shape *array = graph_shape_of(b, x), *batch = graph_shape_of(b, indices);
    graph_shape window = window_shape(array->type, &indexing->slice_sizes);
    check_window(b, &window, x);
    for (int i = 0; i < indexing->collapsed_dims.count; i++)
        GRAPH_REQUIRE(b, window.dims[indexing->collapsed_dims.at[i]] == 1,
                      "a collapsed dimension must have a slice size of 1");
    graph_dims kept = graph_dims_others(&indexing->collapsed_dims, array->rank);
    graph_shape result = {.type = array->type};
    for (int i = 0, in_window = 0; i < batch->rank - 1 + kept.count; i++) {
        bool is_window = in_window < kept.count && indexing->window_dims.at[in_window] == i;
        GRAPH_REQUIRE(b, is_window || i - in_window < batch->rank - 1,
                      "the window dimensions %s must increase and be within the rank",
                      graph_describe_dims(b->context, &indexing->window_dims));
        graph_shape_append(
            b, &result, is_window ? window.dims[kept.at[in_window]] : batch->dims[i - in_window]);
        in_window += is_window;
    }
    return result;
}

graph_id graph_build_gather(graph_build *b, graph_id x, graph_id indices,
                            graph_general_indexing how) {
    indices = plain_indices(b, x, indices, &how);
    return graph_add(b, (graph_node){.opcode = GRAPH_GATHER,
                                     .shape = gathered_shape(b, x, indices, &how.indexing),
                                     GRAPH_OPERANDS(x, indices),
                                     .indexing = &how.indexing});
}

graph_id graph_build_scatter(graph_build *b, graph_id x, graph_id indices, graph_id updates,
                             graph_general_indexing how, graph_opcode combiner) {
    indices = plain_indices(b, x, indices, &how);
    const graph_shape *array = graph_shape_of(b, x), *given = graph_shape_of(b, updates);
    graph_indexing *indexing = &how.indexing;
    graph_check_dims(b, &indexing->window_dims, given);
    indexing->slice_sizes = (graph_dims){.count = array->rank};
    for (int i = 0, in_window = 0; i < array->rank; i++)
        indexing->slice_sizes.at[i] = graph_dims_contain(&indexing->collapsed_dims, i)
                                          ? 1
                                          : given->dims[indexing->window_dims.at[in_window++]];
    graph_shape wanted = gathered_shape(b, x, indices, indexing);
    GRAPH_REQUIRE(b, graph_same_shape(&wanted, given), "the updates are %s, but must be %s",
                  graph_describe(b, updates), graph_describe_shape(b->context, &wanted));
    return graph_add(b, (graph_node){.opcode = GRAPH_SCATTER,
                                     .shape = *array,
                                     GRAPH_OPERANDS(x, indices, updates),
                                     .combiner = combiner,
                                     .indexing = indexing});
}

graph_id graph_build_take_along_last(graph_build *b, graph_id x, graph_id order) {
    const graph_shape *shape = graph_shape_of(b, x);
    int last = shape->rank - 1;
    if (x == graph_build_iota(b, shape, last))
        return graph_build_convert(b, order, shape->type);
    graph_general_indexing how = {.indexing = {.collapsed_dims = {1, {last}},
                                               .index_map = {1, {last}},
                                               .slice_sizes.count = shape->rank},
                                  .index_vector_dimension = shape->rank};
    how.array_batch = how.indices_batch = graph_dims_others(&how.indexing.index_map, shape->rank);
    for (int i = 0; i <= last; i++)
        how.indexing.slice_sizes.at[i] = 1;
    return graph_build_gather(b, x, order, how);
}
