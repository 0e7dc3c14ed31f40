/* One pass over a simulation's steps, through a timing engine for each core. */
#ifndef TRNTUNE_SIM_WALK_H
#define TRNTUNE_SIM_WALK_H

#include "sim/simulation.h"

/* A "what if": how some steps differ from the program as written. */
typedef struct sim_change {
    const uint16_t *groups;           /* by step; NULL: every step changes */
    uint16_t first_group, last_group; /* those that change */
    uint32_t ignored_edges;           /* bit n: their edges of kind n */
    bool removed;    /* they take no time and hold nothing, but still pass their edges on */
    bool prefetched; /* their transfers may move ahead, into time that the DMA engines left idle */
    void (*reprice)(const void *context, uint32_t step, cost_record *cost);
    const void *context;
} sim_change;

typedef struct sim_outcome {
    uint64_t *segment_ns; /* the caller's, to be filled; or NULL */
    sim_wait end;
    uint64_t run_ns; /* that time, and what was left out for timing */
    uint32_t traits; /* of all steps together */
} sim_outcome;

/* Overwrites sim->events. `change` is NULL for the program as written. */
bool sim_walk(const simulation *sim, const sim_change *change, sim_outcome *outcome,
              trn_error *error);

#endif
