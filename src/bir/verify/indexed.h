/* The hazards of accesses to DRAM with a run-time index, which may touch any byte of a tensor. */
#ifndef TRNTUNE_BIR_VERIFY_INDEXED_H
#define TRNTUNE_BIR_VERIFY_INDEXED_H

#include "bir/hazards.h"

typedef bool bir_precedes_fn(void *context, uint32_t earlier, uint32_t later);

/* Reports enough of them that, if those are ordered, all are. */
bool bir_find_indexed_hazards(const bir_program *program, bir_precedes_fn *precedes,
                              bir_hazard_fn *report, void *context, trn_error *error);

#endif
