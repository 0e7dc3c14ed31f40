/* Times a program as it is written.
 *
 *     simulation sim;
 *     bool ok = sim_run(&sim, program, oracle, settings, SIM_LATENCY, error);
 *     ... sim.latency_ns ...
 *     sim_free(&sim);
 *
 * Events and costs are numbered by step (sim/order.h), and events carry the times of one run. */
#ifndef TRNTUNE_SIM_SIMULATE_H
#define TRNTUNE_SIM_SIMULATE_H

#include "sim/settings.h"
#include "sim/simulation.h"

typedef enum sim_depth {
    SIM_LATENCY,    /* the cheapest: instructions are priced as they are placed */
    SIM_EXPLAINABLE /* keeps `costs`, which sim/explain.h and further walks need */
} sim_depth;

/* `settings` may be NULL. Warnings also go to the log. Call sim_free even after a failure. */
bool sim_run(simulation *sim, const bir_program *program, const cost_oracle *oracle,
             const sim_settings *settings, sim_depth depth, trn_error *error);
void sim_free(simulation *sim);

/* sim_run for the latency alone. */
bool sim_latency(const bir_program *program, const cost_oracle *oracle,
                 const sim_settings *settings, uint64_t *latency_ns, trn_error *error);

/* Of an unknown opcode too. */
const char *sim_opcode_name(const bir_program *program, const bir_instr *instr);

#endif
