/* Rewrites a graph into one that means the same and that the engines compute exactly. Each node's
 * range says whether it needs that, and one that does not is copied. In the result:
 *
 * - There are no 64-bit types. Such a parameter or result is a 32-bit array, or has a last
 * dimension for its two words; `source` has the types that were declared.
 * - Nor are there 4-bit types or f8e8m0fnu: see graph_type_holder().
 * - The operand of a log, sqrt or rsqrt lies where the scalar engine is valid, and that of a sine
 * or cosine is small enough to be reduced in f32.
 * - There is no float remainder and no integer power. A quotient whose last bit counts is exact.
 * - A top-k has finite f32 keys or small integers, in rows that the vector engine can search.
 * - Sums and extremes of large integers are taken of their limbs. */
#ifndef TRNTUNE_LOWER_LEGALIZE_H
#define TRNTUNE_LOWER_LEGALIZE_H

#include "base/error.h"
#include "graph/graph.h"
#include "target/target.h"

/* `g` must outlive the result. NULL if an operation has no exact form on the chip. */
graph *legalize_graph(const graph *g, const target *chip, trn_error *error);

#endif
