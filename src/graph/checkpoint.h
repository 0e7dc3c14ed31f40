/* Saves a graph so that a child compile can start from it. The file is HLO text in the graph's
 * normal form, under a line that gives the format's version and the fingerprint. */
#ifndef TRNTUNE_GRAPH_CHECKPOINT_H
#define TRNTUNE_GRAPH_CHECKPOINT_H

#include "base/error.h"
#include "graph/graph.h"

bool graph_checkpoint_save(const graph *g, const char *path, trn_error *error);

/* Gives back the saved nodes, ids, origins and file name. Returns NULL on error. */
graph *graph_checkpoint_load(const char *path, trn_error *error);

/* The graph as HLO text that XLA reads too. Free it with free(). Returns NULL on error. */
char *graph_to_text(const graph *g, trn_error *error);

#endif
