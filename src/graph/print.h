/* Writes a graph, or a piece of one, as HLO text. */
#ifndef TRNTUNE_GRAPH_PRINT_H
#define TRNTUNE_GRAPH_PRINT_H

#include "base/buffer.h"
#include "graph/graph.h"

void graph_print_shape(buffer *out, const graph_shape *shape);
void graph_print_dims(buffer *out, const graph_dims *dims);
void graph_print_string(buffer *out, const char *string);
void graph_print(buffer *out, const graph *g);

#endif
