/* A program is that of rank 0, and the interpreter takes every other rank to send what it does.
 * That is true of ranks with the same inputs, until a collective gives each of them its own part.
 */
#ifndef TRNTUNE_BIR_RANKS_H
#define TRNTUNE_BIR_RANKS_H

#include "bir/program.h"

bool bir_has_other_ranks(const bir_program *program);

/* Fails at the first collective that sends something computed from such a part. */
bool bir_check_ranks_alike(const bir_program *program, trn_error *error);

#endif
