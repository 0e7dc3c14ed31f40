/* Arithmetic on values. It drops what changes nothing, and gathers partial sums into one. */
#ifndef TRNTUNE_LIFT_ALGEBRA_H
#define TRNTUNE_LIFT_ALGEBRA_H

#include "lift/value.h"

/* A single element, which arithmetic repeats as it needs. */
const lift_value *lift_constant(lifter *l, double number);

/* Repeats a single row or column. */
const lift_value *lift_spread(lifter *l, const lift_value *x, int64_t rows, int64_t columns);

/* As it is once a tile of that type holds it. */
const lift_value *lift_round(lifter *l, const lift_value *x, bir_dtype dtype);
const lift_value *lift_function(lifter *l, bir_func func, double slope, const lift_value *x);
const lift_value *lift_alu(lifter *l, bir_alu op, const lift_value *x, const lift_value *y);
const lift_value *lift_select(lifter *l, const lift_value *condition, const lift_value *yes,
                              const lift_value *no);

/* Over the rows, or over the last `size` columns for each of the others. */
const lift_value *lift_reduce(lifter *l, bir_alu op, const lift_value *x, int group, int64_t size);

/* Each row as a sample, which stands for its statistics. lift_join makes larger ones. */
const lift_value *lift_sample(lifter *l, const lift_value *x);
typedef struct lift_moments {
    const lift_value *mean, *variance;
} lift_moments;
lift_moments lift_moments_of(lifter *l, const lift_value *sample);

const lift_value *lift_matmul(lifter *l, const lift_value *stationary, const lift_value *moving);

/* h[t] = a[t] * h[t - 1] + b[t], along the columns. */
const lift_value *lift_scan(lifter *l, const lift_value *a, const lift_value *b,
                            const lift_value *initial);

/* The set of the elements of `x`, each with its position. lift_join makes larger ones. */
const lift_value *lift_store(lifter *l, const lift_value *position, const lift_value *x);

#endif
