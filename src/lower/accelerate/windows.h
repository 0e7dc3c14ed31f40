/* The windows of a gather or a scatter, with an array of starts for each dimension. */
#ifndef TRNTUNE_LOWER_WINDOWS_H
#define TRNTUNE_LOWER_WINDOWS_H

#include "lower/legalize/rewrite.h"

typedef struct windows {
    graph_shape batch;               /* one element for each window, of the indices' type */
    graph_dims sizes;                /* of a window, for each of the array's dimensions */
    graph_id starts[GRAPH_MAX_RANK]; /* of the batch's shape; GRAPH_NONE stands for 0 */
} windows;

windows windows_of(graph_build *b, const graph_node *node);

/* The order that brings the batch dimensions of a gather's result or a scatter's updates first. */
graph_dims windows_batch_first(const graph_indexing *indexing, int rank);

/* The starts as one array of index vectors. Sets the `index_map` to match. */
graph_id windows_indices(graph_build *b, const windows *w, graph_indexing *indexing);

/* The batch's dimensions and then the window's, but for those of size 1. */
graph_shape windows_shape(graph_build *b, const windows *w, graph_type type);

/* An indexing for that shape. */
graph_indexing windows_indexing(const windows *w);

graph_id windows_gather(graph_build *b, graph_id array, const windows *w);

#endif
