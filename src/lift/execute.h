/* Executes a flat program on symbols. */
#ifndef TRNTUNE_LIFT_EXECUTE_H
#define TRNTUNE_LIFT_EXECUTE_H

#include "lift/tiles.h"

enum { LIFT_REDUCING_ENGINES = 2 };

/* `tensors` has an empty entry for each of the program's, and then one for the registers of each
 * engine that reduces. It is left with what HBM holds. */
void lift_execute(lifter *l, lift_contents *tensors);

#endif
