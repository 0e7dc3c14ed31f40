/* Lowers a graph to a loop program.
 *
 *     accelerate/, legalize/  rewrite the graph, for speed and for exact values
 *     plan/      decides which arrays go to HBM, in what order, and how each nest is blocked
 *     formula/   reads what one fused nest computes off the graph
 *     tile/      turns a formula and a schedule into a nest
 *     nest/      estimates a nest, and exports it to the program
 *
 * Each decision is offered to the tuner. The offers depend on the graph, the chip and the earlier
 * choices alone; only the baselines depend on the oracle. */
#ifndef TRNTUNE_LOWER_LOWER_H
#define TRNTUNE_LOWER_LOWER_H

#include "cost/oracle.h"
#include "graph/graph.h"
#include "lower/settings.h"
#include "trntune/tuner.h"

/* For the oracle's chip. `tuner` may be NULL. Returns NULL on failure. */
bir_program *lower_graph(const graph *g, const cost_oracle *oracle, trn_tuner *tuner,
                         const lower_settings *settings, trn_error *error);

#endif
