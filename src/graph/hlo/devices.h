/* From a module for several devices to the program of one of them. */
#ifndef TRNTUNE_GRAPH_HLO_DEVICES_H
#define TRNTUNE_GRAPH_HLO_DEVICES_H

#include "graph/hlo/sharding.h"

/* Sets the module's `devices`. Where its author has partitioned it by hand, with shard_map, its
 * entry gets the shapes of one device's blocks. False if it needs XLA's partitioner instead.
 *
 * `ends` gets a sharding for each array of the parameters and then of the results, or none. */
bool hlo_settle_devices(hlo_module *module, hlo_shardings *ends);

/* Gives the module's graph its `devices` and `shardings`. */
void hlo_mark_devices(const hlo_module *module, hlo_shardings ends, graph *g);

#endif
