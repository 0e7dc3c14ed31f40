/* Whether a value that several parts need is stored, or computed again by each. */
#ifndef TRNTUNE_LOWER_SHARING_H
#define TRNTUNE_LOWER_SHARING_H

#include "base/scratch.h"
#include "graph/graph.h"

typedef struct sharing sharing;

sharing *sharing_new(const graph *g, scratch_arena *memory);

/* Sets `stored` for the nodes that are pinned or cut, and for the shared ones that are dear. */
void sharing_choose_stored(sharing *self, const bool *pinned, const bool *cut, bool *stored);

/* Whether the node is a dot that is much larger than its operands and brief to compute, as
 * attention's scores are, or follows from one element by element. */
bool sharing_is_expanded(const sharing *self, graph_id id);

/* The dot or convolution whose result the node puts in the order that all users want, or else
 * GRAPH_NONE. Of the two it is the node that is stored, since a nest can write in any order. */
graph_id sharing_turned_product(const graph *g, const graph_node *node);

#endif
