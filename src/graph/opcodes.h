/* The opcode table's columns that only the readers need. */
#ifndef TRNTUNE_GRAPH_OPCODES_H
#define TRNTUNE_GRAPH_OPCODES_H

#include "graph/graph.h"

/* GRAPH_OPCODE_COUNT if no opcode has that HLO name. */
graph_opcode graph_opcode_find(const char *name);

/* -1 for "several". */
int graph_opcode_operands(graph_opcode opcode);

bool graph_opcode_accepts(graph_opcode opcode, graph_type type);

/* "EQ", "LT", ... */
const char *graph_direction_name(graph_direction direction);

#endif
