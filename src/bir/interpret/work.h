/* Estimates what a run costs, in the FLOPs of a matmul that take as long to interpret. */
#ifndef TRNTUNE_BIR_INTERPRET_WORK_H
#define TRNTUNE_BIR_INTERPRET_WORK_H

#include "bir/interpret/demand.h"

/* NULL `needs` stand for the whole program. */
double work_of_run(const bir_program *program, const need *needs);

#endif
