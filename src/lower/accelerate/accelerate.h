/* Rewrites a graph into one that means the same, and whose loop nests keep the chip busier. Sums
 * may be reordered and roundings skipped, but infinities and NaNs stay where they belong. */
#ifndef TRNTUNE_LOWER_ACCELERATE_H
#define TRNTUNE_LOWER_ACCELERATE_H

#include "base/error.h"
#include "graph/graph.h"
#include "target/target.h"

/* `g` must outlive the result. NULL on failure. */
graph *accelerate_graph(const graph *g, const target *chip, trn_error *error);

#endif
