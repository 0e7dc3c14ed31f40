/* Sharding annotations, in XLA's syntax and in Shardy's. The readers keep them as text. */
#ifndef TRNTUNE_GRAPH_HLO_SHARDING_H
#define TRNTUNE_GRAPH_HLO_SHARDING_H

#include "graph/hlo/module.h"

enum { HLO_MOST_DEVICES = 1 << 16 };

typedef struct hlo_sharding {
    enum {
        HLO_REPLICATED,
        HLO_TILED,
        HLO_OPEN,  /* it asks for nothing */
        HLO_OPAQUE /* only XLA's partitioner understands it */
    } kind;
    graph_sharding tiling;
    int64_t devices; /* that `tiling` has a block for */
} hlo_sharding;

typedef struct hlo_shardings {
    hlo_sharding *at;
    size_t count;
} hlo_shardings;

/* One for each array that the text describes. `text` may be NULL. */
hlo_shardings hlo_parse_shardings(const hlo_module *module, const char *text);

/* Those of one argument or result of a function, and of all of them. */
hlo_shardings hlo_in_signature(const hlo_module *module, const hlo_computation *function,
                               hlo_side side, size_t number);
hlo_shardings hlo_all_in_signature(const hlo_module *module, const hlo_computation *function);

/* The devices of the largest of the module's meshes; at least 1. */
int64_t hlo_mesh_size(const hlo_module *module);

bool hlo_same_sharding(const hlo_sharding *a, const hlo_sharding *b);

#endif
