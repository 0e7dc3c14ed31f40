/* Walks a program from its end, and leaves the claims that nothing settles. */
#ifndef TRNTUNE_CHECK_FLOW_WALK_H
#define TRNTUNE_CHECK_FLOW_WALK_H

#include "check/flow/claims.h"

typedef struct walk_summary {
    double matmul_products;
    uint32_t unset_total_reader; /* continues a running reduction that nothing began; or BIR_NONE */
} walk_summary;

walk_summary flow_walk(claim_table *live);

#endif
