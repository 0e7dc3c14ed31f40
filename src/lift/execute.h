/* Executes a flat program on symbols. */
#ifndef TRNTUNE_LIFT_EXECUTE_H
#define TRNTUNE_LIFT_EXECUTE_H

#include "lift/tiles.h"

/* Beside the tensors, the registers of each engine that reduces hold values, and so do updates. */
enum { LIFT_REDUCING_ENGINES = 2, LIFT_OTHER_HOLDERS = LIFT_REDUCING_ENGINES + 1 };

/* `tensors` has an empty entry for each of the program's, and then for those others. It is left
 * with what HBM holds. */
void lift_execute(lifter *l, lift_contents *tensors);

#endif
