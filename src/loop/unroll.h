/* From a loop program to a flat one. */
#ifndef TRNTUNE_LOOP_UNROLL_H
#define TRNTUNE_LOOP_UNROLL_H

#include "bir/program.h"

/* Replaces `*program` by one with a single block for each function, no expression, and a tensor for
 * each instance of a tile. A failure leaves it as it was. */
bool loop_unroll(bir_program **program, trn_error *error);

#endif
