/* Writes aligned statements as a loop program, with an expression for each number that differs. */
#ifndef TRNTUNE_KERNEL_ROLL_WRITE_H
#define TRNTUNE_KERNEL_ROLL_WRITE_H

#include "kernel/roll/align.h"

/* `rolled` is derived from the trace, and `functions` has a body for each of its functions. Where
 * no expression is found, the loop that is to blame is refused. `working` is cleared often. */
void roll_write(scratch_arena *memory, scratch_arena *working, roll_trace *trace,
                roll_body *const *functions, bir_program *rolled);

#endif
