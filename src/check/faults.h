/* The problems that only a run with values can show. */
#ifndef TRNTUNE_CHECK_FAULTS_H
#define TRNTUNE_CHECK_FAULTS_H

#include "bir/interpret.h"
#include "check/problem.h"

/* Adds an `out_of_range` for each operand or index that the run found outside its bounds. A NaN or
 * an infinity is no problem in itself: it may be the right answer. */
void check_add_faults(const bir_program *program, const bir_results *results,
                      check_problems *problems);

#endif
