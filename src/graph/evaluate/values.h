/* The values of the nodes that have been computed, and the memory that they lie in. */
#ifndef TRNTUNE_GRAPH_EVALUATE_VALUES_H
#define TRNTUNE_GRAPH_EVALUATE_VALUES_H

#include "base/parallel.h"
#include "graph/evaluate/need.h"
#include "graph/evaluate/view.h"

typedef struct node_value {
    view elements;    /* it has the node's dimensions, with gaps where nothing is wanted */
    graph_id owner;   /* the node whose `memory` holds them */
    uint32_t readers; /* of `memory`, still to come */
    void *memory;
} node_value;

/* When memory runs out, a function trips the arenas' guard. */
typedef struct evaluation {
    const graph *g;
    need *needs;
    node_value *values;
    scratch_arena lasting, passing; /* the second is cleared after each node */
    parallel_pool *pool;
} evaluation;

/* Zeroed. */
void *values_buffer(evaluation *e, graph_type type, int64_t count);
void values_in_parallel(evaluation *e, int64_t count, size_t scratch_bytes, parallel_task *task,
                        void *context);

/* Gives the node memory of its own, and returns it. The wanted elements lie there in a row, with
 * the dimensions in `order` from outermost to innermost; NULL is row-major. */
char *values_allocate(evaluation *e, graph_id id, const graph_dims *order);

/* The offsets in `axis` of the indices that node `id` wants along `dim`. */
view_axis values_wanted_axis(evaluation *e, graph_id id, int dim, const view_axis *axis);

/* What node `id` wants of `elements`, which has its dimensions. */
view values_wanted(evaluation *e, graph_id id, const view *elements);

view_axis values_new_axis(evaluation *e, int64_t count);

/* A dense copy; zero in the gaps. */
void *values_gather(evaluation *e, const view *v);
graph_element *values_read(evaluation *e, const view *v);

static inline const view *values_of_operand(const evaluation *e, graph_id id, uint32_t which) {
    return &e->values[e->g->nodes[id].operands[which]].elements;
}

#endif
