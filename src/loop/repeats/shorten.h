/* Shortens a long loop program for timing. Of steps that come round again and again, as a model's
 * layers do, it keeps the first rounds, and their sources say what else they stand for. The
 * simulator counts them that many times. */
#ifndef TRNTUNE_LOOP_REPEATS_SHORTEN_H
#define TRNTUNE_LOOP_REPEATS_SHORTEN_H

#include "bir/program.h"

/* If it leaves anything out, `*whole` is a copy of the program as it was; else NULL. `whole` itself
 * may be NULL. */
bool loop_shorten(bir_program *loops, bir_program **whole, trn_error *error);

#endif
