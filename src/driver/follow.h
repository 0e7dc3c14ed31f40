/* Lets the data decide a kernel's run-time loops.
 *
 * Such a loop is unrolled by a guess, and each of its branches records what was assumed. So the
 * kernel is traced again with what the registers really held, until every assumption holds. */
#ifndef TRNTUNE_DRIVER_FOLLOW_H
#define TRNTUNE_DRIVER_FOLLOW_H

#include "bir/interpret.h"
#include "driver/program.h"

/* Sets `*followed` to the program as it runs on the inputs of `run`, which the caller frees; or to
 * NULL if that is `program` itself. */
bool program_follow_data(const trn_program *program, const bir_run *run, trn_program **followed,
                         trn_error *error);

#endif
