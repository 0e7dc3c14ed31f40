// Single elements: the element types' table, rounding, and what each elementwise opcode computes.
#ifndef TRNTUNE_GRAPH_SCALAR_H
#define TRNTUNE_GRAPH_SCALAR_H

#include "graph/graph.h"

// GRAPH_TYPE_COUNT if no type has that HLO name.
graph_type graph_type_find(const char *name);

// Whether every value of `from` is a value of `to`.
bool graph_type_holds(graph_type to, graph_type from);

// As XLA converts a float: to nearest even for floats; toward zero, saturating, for integers.
double graph_round(graph_type type, double value);

double graph_from_bits(graph_type type, uint64_t bits);
uint64_t graph_to_bits(graph_type type, double value); // an integer's are sign-extended

// `from` is the type of the node's first operand.
double graph_evaluate_typed(const graph_node *node, graph_type from, const double *operands);

#endif
