/* Each of these sets the value of a node from those of its operands. */
#ifndef TRNTUNE_GRAPH_EVALUATE_OPERATORS_H
#define TRNTUNE_GRAPH_EVALUATE_OPERATORS_H

#include "graph/evaluate/values.h"

typedef void evaluate_operator(evaluation *e, graph_id id);

/* One for each graph_class, in a file of that name. */
evaluate_operator evaluate_source, evaluate_elementwise, evaluate_movement, evaluate_indexed,
    evaluate_contraction, evaluate_reduction;

#endif
