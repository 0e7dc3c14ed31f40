/* A value as nodes of a graph. */
#ifndef TRNTUNE_LIFT_FORMULA_H
#define TRNTUNE_LIFT_FORMULA_H

#include "lift/views.h"

/* Of a set from lift_store: the elements, over the axes that they depend on. `tensors` has the node
 * of each tensor that it loads. */
lift_array lift_build_stored(const lift_viewer *v, const graph_id *tensors);

#endif
