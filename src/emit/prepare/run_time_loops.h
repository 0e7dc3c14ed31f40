/* Turns what the tracer made of a run-time loop, a counted loop with branches, back into one. */
#ifndef TRNTUNE_EMIT_PREPARE_RUN_TIME_LOOPS_H
#define TRNTUNE_EMIT_PREPARE_RUN_TIME_LOOPS_H

#include "loop/tree.h"

/* Fails the program if an assumption about a register would be left in it. */
void emit_restore_run_time_loops(loop_tree *tree);

#endif
