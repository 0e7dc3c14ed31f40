/* The order in which a program's instructions are timed, as numbered *steps*.
 *
 * For a program of plain blocks, step i is instruction i and nothing is copied. Otherwise the steps
 * are listed: loop bodies once or for each trip, callees at their calls, each transfer after its
 * trigger, and edges that name steps. */
#ifndef TRNTUNE_SIM_ORDER_H
#define TRNTUNE_SIM_ORDER_H

#include "bir/program.h"

/* A run of steps that starts on idle engines, once the segment before it on its core has ended. */
typedef struct sim_segment {
    uint32_t block, core;
    uint32_t first, end;
    uint32_t highest_stream; /* of its collectives */
} sim_segment;

typedef struct sim_step {
    uint32_t instr;
    uint32_t trigger; /* the instruction that starts this transfer, or BIR_NONE */
    uint32_t first_edge, edge_count;
} sim_step;

typedef struct sim_order {
    uint32_t count, cores;
    VEC(sim_segment) segments;
    VEC(sim_step) steps; /* empty if step i is instruction i */
    VEC(bir_edge) edges;
    bool has_collectives;
    bool guessed_trips; /* a loop's bounds are known only at run time */
    bool cut_short;     /* a loop's body was listed once, as the rules asked */
} sim_order;

typedef struct sim_order_rules {
    bool once;     /* the vendor's way: each block once, and no edge between blocks */
    int64_t trips; /* of a loop whose bounds are known only at run time */
} sim_order_rules;

/* Free `order` even after a failure. */
bool sim_order_build(sim_order *order, const bir_program *program, sim_order_rules rules,
                     trn_error *error);
void sim_order_free(sim_order *order);

static inline uint32_t sim_instr_at(const sim_order *order, uint32_t step) {
    return order->steps.count ? order->steps.items[step].instr : step;
}

/* Only those from an earlier step of the same segment count. */
static inline const bir_edge *sim_edges_at(const sim_order *order, const bir_program *program,
                                           uint32_t step, uint32_t *count) {
    if (order->steps.count) {
        *count = order->steps.items[step].edge_count;
        return order->edges.items + order->steps.items[step].first_edge;
    }
    *count = program->instrs.items[step].edge_count;
    return bir_edges(program, &program->instrs.items[step]);
}

const sim_segment *sim_segment_of(const sim_order *order, uint32_t step);

/* Adds what the last segment must know of `instr`, if that is a collective. */
void sim_note_collective(sim_order *order, const bir_program *program, const bir_instr *instr);

/* The instructions inside a loop or DMABlock are those after it and before this one. */
uint32_t sim_body_end(const bir_program *program, uint32_t instr);

#endif
