/* graph/evaluate.h, for a graph that may call kernels. */
#ifndef TRNTUNE_DRIVER_EVALUATION_H
#define TRNTUNE_DRIVER_EVALUATION_H

#include "driver/callees.h"
#include "graph/evaluate.h"

typedef VEC(graph_array) graph_arrays;

/* A call means what its kernel gives when it is run alone, as it was traced. The arrays that are
 * `given` must be row-major if a kernel reads them. */
bool evaluation_run(const graph *g, const callees *kernels, const graph_arrays *given,
                    const graph_arrays *results, trn_error *error);

#endif
