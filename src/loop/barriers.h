/* Barriers between two cores that go through the same phases. */
#ifndef TRNTUNE_LOOP_BARRIERS_H
#define TRNTUNE_LOOP_BARRIERS_H

#include "bir/program.h"

/* A stretch of each core's outermost statements. What the cores do within it needs no barrier. */
typedef struct loop_phase {
    uint32_t end[2]; /* by core: the instruction after its last */
} loop_phase;

/* The program has one function for each core. A phase gets a barrier on each tensor in HBM that
 * a core reads or writes there after the other has written it, or writes after the other has read
 * it. */
bool loop_add_barriers(bir_program *program, const loop_phase *phases, size_t count,
                       trn_error *error);

#endif
