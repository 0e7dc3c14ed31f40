/* The work that a graph asks for, however it is compiled. */
#ifndef TRNTUNE_GRAPH_WORK_H
#define TRNTUNE_GRAPH_WORK_H

#include "graph/graph.h"

typedef struct graph_work {
    double flops;     /* of its dots and convolutions, masked or not */
    double fp8_flops; /* those of them whose operands are 8-bit floats */
    /* What it needs of its parameters, read once, and its results, written once. Of a result that
     * takes a donated parameter's memory, just the changes count. */
    double bytes;
} graph_work;

/* False when memory runs out. */
bool graph_count_work(const graph *g, graph_work *work);

#endif
