/* Finds two cores that touch one byte of HBM in one epoch, where the order changes a value. */
#ifndef TRNTUNE_CHECK_RACES_H
#define TRNTUNE_CHECK_RACES_H

#include "check/bytes/layout.h"
#include "check/outline.h"
#include "check/problem.h"

/* Sets the entry of `raced` for each tensor that has a race. */
void check_races(byte_layout *layout, const program_outline *outline, bool *raced,
                 check_problems *problems);

#endif
