/* The estimate of a whole graph, which fusion and layout are chosen by. */
#include "lower/plan/search.h"

#include <math.h>

double planner_total_ns(planner *p) {
    if (planner_partition(p) != GRAPH_NONE)
        return INFINITY;
    /* A part waits for its first load to start, and the next one for its last store to end. */
    cost_shape word = {.space = BIR_SBUF, .dtype = BIR_FLOAT32, .partitions = 1, .elements = 1};
    cost_sketch load = {.opcode = BIR_OP_LOAD, .engine = ENGINE_DMA, .out = word, .ins = {word}};
    load.ins[0].space = BIR_DRAM;
    double total = 0, gap_ns = 2.0 * cost_estimate(p->oracle, &load).latency_ns;
    for (size_t i = 0; i < p->part_count; i++)
        if (p->parts[i].formula)
            total += gap_ns + search_rough_ns(p, p->parts[i].formula);
    return total;
}
