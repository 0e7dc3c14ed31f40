/* Finds the condition on loop indices under which a statement ran. */
#ifndef TRNTUNE_KERNEL_ROLL_CONDITION_H
#define TRNTUNE_KERNEL_ROLL_CONDITION_H

#include "kernel/roll/fit.h"

/* Gives a predicate that holds at just those samples whose value is not 0. */
roll_fitter roll_fit_condition;

#endif
