/* Takes the indexing of a gather or a scatter apart, and puts one together. */
#include "lower/accelerate/windows.h"

windows windows_of(graph_build *b, const graph_node *node) {
    graph_id indices = node->operands[1];
    windows w = {.batch = *graph_shape_of(b, indices), .sizes = node->indexing->slice_sizes};
    w.batch.dims[--w.batch.rank] = 0;
    for (int d = 0; d < GRAPH_MAX_RANK; d++)
        w.starts[d] = GRAPH_NONE;
    for (int k = 0; k < node->indexing->index_map.count; k++)
        w.starts[node->indexing->index_map.at[k]] =
            graph_build_reshape(b, graph_build_stretch(b, indices, w.batch.rank, k, 1), &w.batch);
    return w;
}

graph_dims windows_batch_first(const graph_indexing *indexing, int rank) {
    return graph_dims_joined(graph_dims_others(&indexing->window_dims, rank),
                             &indexing->window_dims);
}

graph_id windows_indices(graph_build *b, const windows *w, graph_indexing *indexing) {
    graph_shape column = w->batch;
    graph_shape_append(b, &column, 1);
    graph_id columns[GRAPH_MAX_RANK];
    graph_dims *map = &indexing->index_map;
    *map = (graph_dims){0};
    for (int d = 0; d < w->sizes.count; d++) {
        if (w->starts[d] == GRAPH_NONE)
            continue;
        columns[map->count] = graph_build_reshape(b, w->starts[d], &column);
        map->at[map->count++] = d;
    }
    return graph_build_concatenate(b, columns, (uint32_t)map->count, w->batch.rank);
}

graph_shape windows_shape(graph_build *b, const windows *w, graph_type type) {
    graph_shape shape = graph_retyped(&w->batch, type);
    for (int d = 0; d < w->sizes.count; d++)
        if (w->sizes.at[d] > 1)
            graph_shape_append(b, &shape, w->sizes.at[d]);
    return shape;
}

graph_indexing windows_indexing(const windows *w) {
    graph_indexing indexing = {.slice_sizes = w->sizes};
    graph_dims *kept = &indexing.window_dims, *collapsed = &indexing.collapsed_dims;
    for (int d = 0; d < w->sizes.count; d++) {
        if (w->sizes.at[d] == 1) {
            collapsed->at[collapsed->count++] = d;
        } else {
            kept->at[kept->count] = w->batch.rank + kept->count;
            kept->count++;
        }
    }
    return indexing;
}

graph_id windows_gather(graph_build *b, graph_id array, const windows *w) {
    graph_indexing indexing = windows_indexing(w);
    graph_id indices = windows_indices(b, w, &indexing);
    return graph_add(b, (graph_node){.opcode = GRAPH_GATHER,
                                     .shape = windows_shape(b, w, type_of(b, array)),
                                     GRAPH_OPERANDS(array, indices),
                                     .indexing = &indexing});
}
