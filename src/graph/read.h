/* Reads a graph from HLO text, HLO protobuf (binary or text format) or StableHLO text. */
#ifndef TRNTUNE_GRAPH_READ_H
#define TRNTUNE_GRAPH_READ_H

#include "base/error.h"
#include "graph/graph.h"
#include "graph/settings.h"

/* The format is told from the bytes, which are already unzipped and, if text, UTF-8. `file` is
 * for messages. Returns NULL on error; free the graph with graph_free(). */
graph *graph_read(const char *file, const char *bytes, size_t size, graph_settings settings,
                  trn_error *error);

#endif
