/* Rewrites the instructions that the legacy API or nki.language can make, and nki.isa cannot. */
#ifndef TRNTUNE_EMIT_PREPARE_PORTS_H
#define TRNTUNE_EMIT_PREPARE_PORTS_H

#include "loop/tree.h"

void emit_port_instructions(loop_tree *tree);

#endif
