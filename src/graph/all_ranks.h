/* What a graph of several devices means, as a graph of one. */
#ifndef TRNTUNE_GRAPH_ALL_RANKS_H
#define TRNTUNE_GRAPH_ALL_RANKS_H

#include "base/error.h"
#include "graph/graph.h"

/* Has each node once for each rank, and no collective. If `g` is sharded, the parameters and
 * results are the whole arrays. Otherwise every rank gets the same, and the results are rank 0's.
 * It is for graph/evaluate.h, and not in normal form. Returns NULL on error. */
graph *graph_of_all_ranks(const graph *g, trn_error *error);

#endif
