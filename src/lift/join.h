/* Makes one value of two that have the same formula and lie side by side. */
#ifndef TRNTUNE_LIFT_JOIN_H
#define TRNTUNE_LIFT_JOIN_H

#include "lift/value.h"

/* The rows or columns of `x` and then those of `y`; or for a reduction's group, the terms of both.
 * NULL if no axes can say that. */
const lift_value *lift_join(lifter *l, const lift_value *x, const lift_value *y, int group);

#endif
