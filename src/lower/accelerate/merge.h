/* Combines the updates of a scatter that go to one place. */
#ifndef TRNTUNE_LOWER_MERGE_H
#define TRNTUNE_LOWER_MERGE_H

#include "lower/legalize/rewrite.h"

/* result[g, i, w] combines the updates[g, j, w] for which matches[g, i, j] holds. */
graph_id merge_matching(graph_build *b, graph_opcode combiner, graph_id matches, graph_id updates);

/* Whether updates of that kind and width are merged on the tensor engine, which takes the same time
 * for any 128 of them. The vector engine takes a pass for each. */
bool merge_multiplies(graph_opcode combiner, graph_type type, int64_t count, int64_t width);

#endif
