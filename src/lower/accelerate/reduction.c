/* A few long rows are dealt out to the partitions in equal stretches. Where their length has no
 * divisor for that, as a vocabulary's may not, their ends are reduced apart. */
#include "lower/accelerate/rules.h"

enum { LANES = TARGET_PARTITIONS, FEW_ROWS = 8, LONG_ROW = 64 * LANES };

static bool fills_half_the_partitions(int64_t length) {
    for (int64_t lanes = LANES / 2; lanes <= LANES; lanes++)
        if (length % lanes == 0)
            return true;
    return false;
}

graph_id fast_reduction(rewrite *r, graph_node node) {
    graph_build *b = r->b;
    graph_id x = node.operands[0];
    int dim = (int)node.dimensions.at[0];
    int64_t length = graph_shape_of(b, x)->dims[dim], even = length / LANES * LANES;
    if (node.dimensions.count != 1 || graph_shape_elements(&node.shape) > FEW_ROWS ||
        length < LONG_ROW || fills_half_the_partitions(length))
        return GRAPH_NONE;
    graph_id head = graph_build_stretch(b, x, dim, 0, even);
    graph_id tail = graph_build_stretch(b, x, dim, even, length - even);
    return graph_build_binary(b, node.combiner,
                              graph_build_reduce(b, node.combiner, head, &node.dimensions),
                              graph_build_reduce(b, node.combiner, tail, &node.dimensions));
}
