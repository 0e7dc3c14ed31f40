/* The nodes of a loop's body, each for all the steps at once. A value that changes from step to
 * step gets time as one more dimension, its last. */
#ifndef TRNTUNE_GRAPH_BUILD_STEPS_H
#define TRNTUNE_GRAPH_BUILD_STEPS_H

#include "graph/build/build.h"

/* What is known of one node of the body. */
typedef struct step_value {
    bool varies;
    bool is_counted;      /* a scalar that follows from the counters alone */
    double number;        /* of such a one, in the step that was last counted */
    double start, stride; /* of a counter; the stride of any other node is 0 */
    graph_id all;         /* over all the steps, once that is built; else GRAPH_NONE */
} step_value;

typedef struct steps {
    graph_build *b;
    graph_id first, end; /* the nodes of the body */
    step_value *values;
    int64_t count;
    /* The loop walks its arrays backwards. Time then lies as they do, with the first step last. */
    bool is_reversed;
} steps;

static inline step_value *steps_value(const steps *s, graph_id id) {
    return &s->values[id - s->first];
}

static inline bool steps_vary(const steps *s, graph_id id) {
    return id >= s->first && id < s->end && steps_value(s, id)->varies;
}

/* Marks what depends on the placeholders that have been marked. */
void steps_propagate(steps *s);

/* The value of a counted node or a scalar constant in one step; NaN for any other. */
double steps_number(steps *s, graph_id id, int64_t step);

/* Where a dynamic slice or update moves: one element a step, along one dimension. */
typedef struct step_walk {
    int dimension; /* -1 if it moves in any other way */
    bool is_reversed;
    graph_slice slice; /* all that it covers */
} step_walk;

step_walk steps_walk(steps *s, const graph_node *node);

/* A node over all the steps, even one that does not vary. GRAPH_NONE if that has not been built. */
graph_id steps_all(const steps *s, graph_id id);

/* Builds each node whose operands have been built, if it can be. */
void steps_build(steps *s);

#endif
