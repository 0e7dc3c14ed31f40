/* The cost of each step: the oracle's, with what depends on the steps around it. */
#ifndef TRNTUNE_SIM_STEP_COSTS_H
#define TRNTUNE_SIM_STEP_COSTS_H

#include "sim/simulation.h"

/* Allocates and fills sim->costs. */
bool sim_price_steps(simulation *sim, trn_error *error);

#endif
