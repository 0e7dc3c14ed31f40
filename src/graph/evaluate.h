/* Computes what a graph means, node by node, each rounded to its type. It shares nothing with the
 * lowering, so a compiled program can be held to it.
 *
 * Only what the wanted elements depend on is computed. It fails at a collective (see
 * graph/all_ranks.h) or a kernel's call whose values are not given. */
#ifndef TRNTUNE_GRAPH_EVALUATE_H
#define TRNTUNE_GRAPH_EVALUATE_H

#include "base/error.h"
#include "graph/graph.h"

/* A node's elements, in its own type. They fill `data`, in any order of the dimensions. */
typedef struct graph_array {
    graph_id node;
    void *data;
    int64_t strides[GRAPH_MAX_RANK]; /* in elements */
    /* If `rows` is not 0, a given array holds only so many of the first dimension, from this one.
     * Nothing that is wanted may depend on the others. */
    int64_t first_row, rows;
    const bool *wanted; /* of a result: for each element of `data`; NULL for all */
} graph_array;

/* With no data yet. */
graph_array graph_row_major(const graph *g, graph_id id);

/* `given` holds the parameters that the results need, or any nodes between those and the results.
 * A result's other elements may be written too. */
bool graph_evaluate_arrays(const graph *g, const graph_array *given, size_t given_count,
                           const graph_array *results, size_t result_count, trn_error *error);

#endif
