#ifndef TRNTUNE_GRAPH_PROTO_SHARDING_H
#define TRNTUNE_GRAPH_PROTO_SHARDING_H

#include "graph/proto/instruction.h"

/* Keeps the annotations of sharding as the attributes that HLO text would give. */
void proto_read_sharding(graph_context *context, const Hlopb__Sharding *from, hlo_instruction *to);
void proto_read_frontend_attributes(hlo_module *module, const Hlopb__FrontendAttributes *from,
                                    hlo_instruction *to);

#endif
