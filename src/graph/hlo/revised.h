/* A design of 0.1.0 knows its input only by the fingerprint of the graph that was read from it.
 * That says nothing of a module which is read into other nodes today. */
#ifndef TRNTUNE_GRAPH_HLO_REVISED_H
#define TRNTUNE_GRAPH_HLO_REVISED_H

#include "graph/hlo/module.h"

bool hlo_is_read_otherwise_than_at_first(const hlo_module *module);

#endif
