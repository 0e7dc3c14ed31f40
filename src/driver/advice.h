/* Findings that are proven: a rewrite was made on the kernel, and the result compiled and timed. */
#ifndef TRNTUNE_DRIVER_ADVICE_H
#define TRNTUNE_DRIVER_ADVICE_H

#include "driver/program.h"
#include "sim/explain.h"

/* Adds to the findings of `sim`, the simulation of `program`. It says whether the rewrites were
 * tried: they are not on a graph, nor on a kernel that is very short or very long. */
bool advice_add_findings(const trn_program *program, const simulation *sim,
                         const compile_settings *settings, sim_explanation *why, bool *were_tried,
                         trn_error *error);

#endif
