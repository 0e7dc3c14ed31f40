/* Donation: which results take the memory of which parameters. */
#ifndef TRNTUNE_GRAPH_HLO_DONATION_H
#define TRNTUNE_GRAPH_HLO_DONATION_H

#include "graph/hlo/step.h"

/* The graph's `donors`, given the values that its entry computation takes and returns. */
const graph_id *hlo_find_donors(const hlo_module *module, graph_build *b,
                                const hlo_value *arguments, hlo_value result,
                                const graph_id *outputs, size_t output_count);

#endif
