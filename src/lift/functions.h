/* The chip's operators and activation functions, as nodes of a graph. */
#ifndef TRNTUNE_LIFT_FUNCTIONS_H
#define TRNTUNE_LIFT_FUNCTIONS_H

#include "graph/build/build.h"
#include "lift/terms.h"

/* An elementwise term, over nodes of one shape. A comparison gives pred, a rounding its own type,
 * and all else f32. */
graph_id lift_build_elementwise(lifter *l, graph_build *b, const lift_term *term,
                                const graph_id *operands);

graph_opcode lift_opcode_of(bir_alu op);
graph_type lift_type_of(lifter *l, bir_dtype dtype);

#endif
