/* Lets temporaries in HBM take turns in one tensor. */
#ifndef TRNTUNE_LOOP_REPEATS_REUSE_H
#define TRNTUNE_LOOP_REPEATS_REUSE_H

#include "loop/repeats/steps.h"

/* Each takes the first of its name and size that no later step needs. False when memory runs out.
 */
bool loop_reuse_temporaries(bir_program *loops, const loop_steps *steps);

#endif
