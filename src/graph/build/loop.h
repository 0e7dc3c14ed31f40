/* A loop whose steps depend on one another only through linear recurrences needs no loop. In
 *
 *     h = exp(dt[t] * A) * h + u[t];  y[t] = sum(h * c[t])
 *
 * the factors and the terms can be computed for all the steps at once, and after one `recurrence`
 * node, so can y. */
#ifndef TRNTUNE_GRAPH_BUILD_LOOP_H
#define TRNTUNE_GRAPH_BUILD_LOOP_H

#include "graph/build/build.h"

/* One array that the loop carries. */
typedef struct graph_carry {
    graph_id initial;
    graph_id current; /* a placeholder; `initial` if no step changes it */
    graph_id next;
} graph_carry;

/* One step, as it was built on placeholders. */
typedef struct graph_loop {
    graph_carry *carries;
    uint32_t count;
    graph_id first;     /* the nodes from here on are the step's */
    graph_id condition; /* of the carries' `current` */
} graph_loop;

/* Sets `results` to the carries after the last step. False unless the loop is long, has a linear
 * recurrence, and carries nothing else but counters and the stacks of its steps' results. */
bool graph_build_recurrences(graph_build *b, const graph_loop *loop, graph_id *results);

#endif
