/* The graph compiler's version of a kernel. */
#ifndef TRNTUNE_DRIVER_LIFT_H
#define TRNTUNE_DRIVER_LIFT_H

#include "cost/oracle.h"

/* A loop program with the kernel's cores, parameters and results, under their own names.
 * NULL, with the reason, if the kernel does not lift. Its values must still be held to the
 * kernel's. */
bir_program *lift_kernel(const bir_program *loops, const cost_oracle *oracle, trn_error *error);

#endif
