/* What the formulas of the silicon model share. Only this folder includes it. */
#ifndef TRNTUNE_COST_SILICON_PRICING_H
#define TRNTUNE_COST_SILICON_PRICING_H

#include "bir/program.h"
#include "cost/record.h"
#include "cost/silicon/constants.h"

#include <math.h>

typedef struct silicon_pricing {
    const target *chip;
    const double *constants;
    const bir_program *program;
    const bir_instr *instr;
    const bir_attrs *attrs;
    cost_record *record;
} silicon_pricing;

/* Rounds up, so that no sum of times falls below the roofline; but not the last bits of a
 * time that is whole. */
static inline uint32_t silicon_whole_ns(double ns) {
    return ns < UINT32_MAX ? (uint32_t)ceil(ns - 1e-6) : UINT32_MAX;
}

/* The engine is held for `issue_ns`, and the result comes `tail_ns` later. */
static inline void silicon_set_times(const silicon_pricing *p, double issue_ns, double tail_ns) {
    p->record->issue_ns = silicon_whole_ns(issue_ns);
    p->record->latency_ns = silicon_whole_ns(issue_ns + tail_ns);
}

/* The cycles for each element that the instruction's operators add to one pass of an ALU. */
double silicon_expansion_cycles(const silicon_pricing *p);

void silicon_price_matmul(const silicon_pricing *p);
void silicon_price_compute(const silicon_pricing *p);
bool silicon_price_dma(const silicon_pricing *p, trn_error *error);
void silicon_price_collective(const silicon_pricing *p);

#endif
