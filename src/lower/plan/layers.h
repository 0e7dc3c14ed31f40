/* The layers of a graph: nodes that play the same part in each round of a loop, each call of a
 * function or each layer that was written out. Such *mates* share their plans. */
#ifndef TRNTUNE_LOWER_LAYERS_H
#define TRNTUNE_LOWER_LAYERS_H

#include "base/scratch.h"
#include "graph/graph.h"

/* Every array goes by node. A node in no layer is its own only mate. */
typedef struct layers {
    graph_id *first; /* of its mates */
    graph_id *next;  /* or GRAPH_NONE */
    /* For how many of its mates it stands in an estimate. Most have 0, and are left out. */
    uint32_t *weight;
    bool *is_entry;       /* it is to the first layer what each layer's result is to the next */
    uint32_t sample_size; /* of the nodes that have a weight */
} layers;

#define FOR_MATES(mate, all, id) \
    for (graph_id mate = (all)->first[id]; (mate) != GRAPH_NONE; (mate) = (all)->next[mate])

layers layers_of(const graph *g, scratch_arena *memory);

#endif
