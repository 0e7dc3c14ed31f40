/* A program with its steps, their costs and their times. sim/simulate.h fills one. */
#ifndef TRNTUNE_SIM_SIMULATION_H
#define TRNTUNE_SIM_SIMULATION_H

#include "cost/oracle.h"
#include "sim/event.h"
#include "sim/order.h"

/* See sim/windows.h. */
typedef struct sim_window {
    uint64_t weight;
    uint64_t end, whole_end; /* in the program as it is, and in the whole one */
} sim_window;

/* It borrows the program and the oracle. */
typedef struct simulation {
    const bir_program *program;
    const cost_oracle *oracle;
    uint64_t runs; /* modular_flow_runs */
    bool shares_by_chip, reflow;
    bool is_compiled; /* set by the caller: after an edit, the backend would order it afresh */
    sim_order order;
    cost_record *costs;
    sim_event *events;
    uint64_t *segment_ns;
    sim_window *windows; /* they follow the events */
    uint32_t window_count;
    uint64_t run_ns;     /* one run of the whole program */
    sim_wait end;        /* of one run, and the event that ends it */
    uint64_t latency_ns; /* of all runs */
    VEC(char *) warnings;
} simulation;

static inline const bir_instr *sim_instr(const simulation *sim, uint32_t step) {
    return &sim->program->instrs.items[sim_instr_at(&sim->order, step)];
}

#endif
