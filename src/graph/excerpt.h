#ifndef TRNTUNE_GRAPH_EXCERPT_H
#define TRNTUNE_GRAPH_EXCERPT_H

#include "graph/context.h"

/* If other text comes before the module, blanks that and what follows it in `text`, which is the
 * context's own. Lines keep their numbers. Fails if the text has several modules. */
void graph_keep_module(graph_context *context, char *text);

#endif
