/* Follows shardings through a module's entry, from its parameters to its results. */
#ifndef TRNTUNE_GRAPH_HLO_MANUAL_H
#define TRNTUNE_GRAPH_HLO_MANUAL_H

#include "graph/hlo/sharding.h"

/* Succeeds if no array needs resharding and only shard_maps compute on those that are split. The
 * entry then has the shapes of one device's blocks. `ends` is as in hlo/devices.h. */
bool hlo_localize(hlo_module *module, hlo_shardings *ends);

/* Those of a module that has been partitioned; none unless it gives them all. */
hlo_shardings hlo_declared_ends(const hlo_module *module);

#endif
