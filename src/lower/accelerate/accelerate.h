/* Rewrites a graph into one that means the same, and whose loop nests keep the chip busier. Sums
 * may be reordered and roundings skipped, but infinities and NaNs stay where they belong. */
#ifndef TRNTUNE_LOWER_ACCELERATE_H
#define TRNTUNE_LOWER_ACCELERATE_H

#include "base/error.h"
#include "graph/graph.h"
#include "target/target.h"

/* `is_finite`: the user vouches that there are none. `g` must outlive the result. NULL on failure.
 */
graph *accelerate_graph(const graph *g, const target *chip, bool is_finite, trn_error *error);

#endif
