/* The loop indices during a walk of a loop program, and the expressions that follow from them.
 * A value is computed again only after the innermost loop that it depends on has stepped. */
#ifndef TRNTUNE_LOOP_INDICES_H
#define TRNTUNE_LOOP_INDICES_H

#include "bir/expr.h"

typedef struct index_node {
    int64_t value;
    uint64_t step; /* the step of `loop` for which the value holds */
    uint32_t loop; /* the innermost block that it depends on, plus one; or 0 */
    bir_expr_node expr;
} index_node;

typedef struct loop_indices {
    index_node *nodes; /* by expression */
    int64_t *values;   /* by block plus one, as is `steps` */
    uint64_t *steps;
} loop_indices;

bool indices_init(loop_indices *indices, const bir_program *program);
void indices_free(loop_indices *indices);
int64_t indices_compute(loop_indices *indices, index_node *node);

static inline void indices_set(loop_indices *indices, uint32_t block, int64_t value) {
    indices->values[block + 1] = value;
    indices->steps[block + 1]++;
}

static inline int64_t indices_evaluate(loop_indices *indices, bir_expr expr) {
    index_node *node = &indices->nodes[expr];
    return node->step == indices->steps[node->loop] ? node->value : indices_compute(indices, node);
}

/* How often the body of a loop runs, and the index of its first iteration. */
uint64_t indices_trip_count(loop_indices *indices, const bir_block *body, int64_t *first);

static inline int64_t indices_at_trip(const bir_block *body, int64_t first, uint64_t trip) {
    return (int64_t)((uint64_t)first + trip * (uint64_t)body->step);
}

#endif
