/* How far rounding can move a program's results. Each rounding is taken as an independent relative
 * error, so their variances add along the longest chain of instructions. */
#ifndef TRNTUNE_CHECK_ROUNDING_H
#define TRNTUNE_CHECK_ROUNDING_H

#include "bir/program.h"

typedef struct check_rounding {
    VEC(double) variances; /* for each result; 0 if nothing on the way to it rounds */
    double coarsest;       /* the largest unit roundoff of any instruction */
    uint32_t coarsest_instr;
    bir_dtype coarsest_dtype;
} check_rounding;

bool check_rounding_of(const bir_program *program, check_rounding *rounding, trn_error *error);

/* Half the distance from 1 to the next number; 0 for an integer. */
double check_unit_roundoff(bir_dtype dtype);

/* The variance of a sum of `terms` in float32 that is then rounded to `dtype`. */
double check_rounding_variance(double terms, bir_dtype dtype);

/* The relative L2 distance to allow between `count` elements of two results with this variance in
 * all. */
double check_default_tolerance(double variance, size_t count);

#endif
