/* Dots for the tensor engine's microscaling mode, which is four times as fast as bf16 and applies a
 * power of two to each 32 products by itself.
 *
 * A GRAPH_SCALED_DOT takes the codes [b, m, k] and [b, n, k], and then their scales' bits,
 * [b, k / 4, m] and [b, k / 4, n]. It gives [b, m, n]. A partition holds four codes, and in each 32
 * partitions the first four hold the scales of their 128. */
#ifndef TRNTUNE_LOWER_MICROSCALING_H
#define TRNTUNE_LOWER_MICROSCALING_H

#include "lower/accelerate/quantised.h"

/* GRAPH_NONE if the mode cannot multiply the sides, or would gain nothing. */
graph_id microscaled_product(graph_build *b, const side sides[2], graph_type type);

#endif
