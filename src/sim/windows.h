/* The time of a program that was shortened (loop/repeats/shorten.h). Its windows follow one
 * another. Each lasts until all of its work and all before it has ended, and counts as often as its
 * work. */
#ifndef TRNTUNE_SIM_WINDOWS_H
#define TRNTUNE_SIM_WINDOWS_H

#include "sim/simulation.h"

/* A program that is whole gets none. False when memory runs out. */
bool sim_windows_open(simulation *sim);

/* Sets their ends from the events as they stand. */
void sim_windows_measure(const simulation *sim);

/* When the whole program would be where the shortened one is at `time`. */
uint64_t sim_whole_time(const simulation *sim, uint64_t time);

static inline uint32_t sim_weight(const simulation *sim, uint32_t step) {
    return sim->window_count ? bir_source_weight(sim->program, sim_instr(sim, step)->source) : 1;
}

#endif
