/* Brings a loop program into the forms that the current API has words for. */
#ifndef TRNTUNE_EMIT_PREPARE_H
#define TRNTUNE_EMIT_PREPARE_H

#include "bir/program.h"

/* The result is only for printing: it has one function, and three more kinds of loop.
 *
 *   Loop with is_local    its index is the core, and it holds the whole kernel
 *   DynamicForLoop        <- lower, upper: each a register or a number
 *   DoWhile               <- a register, which is tested before each iteration
 *
 * A SendRecv has its peer as one more input, and a Permute round a ring the operands of all its
 * channels, of which `number` counts up to the last. */
bool emit_prepare(bir_program *program, trn_error *error);

static inline bool emit_is_core_loop(const bir_program *program, const bir_instr *instr) {
    return instr->opcode == BIR_OP_LOOP && bir_attrs_of(program, instr)->is_local;
}

#endif
