/* Builds the graph from what the kernel has stored. */
#ifndef TRNTUNE_LIFT_ARRAYS_H
#define TRNTUNE_LIFT_ARRAYS_H

#include "lift/tiles.h"

/* `tensors` is as lift_execute leaves it. */
graph *lift_build_graph(lifter *l, lift_contents *tensors);

#endif
