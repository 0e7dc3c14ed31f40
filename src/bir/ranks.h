/* A program is that of rank 0, and the interpreter takes every other rank to send what it does.
 * That is true of ranks with the same inputs, until a collective gives each of them its own part.
 */
#ifndef TRNTUNE_BIR_RANKS_H
#define TRNTUNE_BIR_RANKS_H

#include "bir/program.h"

bool bir_has_other_ranks(const bir_program *program);

/* Fails at the first collective that sends something computed from such a part. */
bool bir_check_ranks_alike(const bir_program *program, trn_error *error);

/* A kernel is traced as rank 0. The `number` of a RegisterMove tells that its constant stands for
 * the device's own rank, or for that whose data a ring has brought: then `list` holds the
 * iteration, the channel and the groups. The `number` of a Permute round such a ring is its channel
 * plus 1. */
enum { BIR_RANK_OWN = 1, BIR_RANK_IN_RING };

#endif
