/* The parts of an HLO protobuf instruction that depend on its opcode. */
#ifndef TRNTUNE_GRAPH_PROTO_INSTRUCTION_H
#define TRNTUNE_GRAPH_PROTO_INSTRUCTION_H

#include "graph/hlo/module.h"
#include "hlo.pb-c.h"

/* `to` has its opcode and shape already. */
void proto_read_attributes(graph_context *context, const Hlopb__Instruction *from,
                           hlo_instruction *to);
void proto_read_literal(graph_context *context, const Hlopb__Literal *from, hlo_instruction *to);

#endif
