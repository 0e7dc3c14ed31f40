/* What an operation that is written as a formula of others starts and ends with. */
#ifndef TRNTUNE_GRAPH_HLO_FORMULA_H
#define TRNTUNE_GRAPH_HLO_FORMULA_H

#include "graph/build/shorthand.h"
#include "graph/hlo/step.h"

/* An operand in f32 or wider, so that a formula of several steps rounds once, like the operation
 * that it stands for. */
static inline graph_id hlo_wide_operand(hlo_step *step, uint32_t index) {
    graph_id x = hlo_operand(step, index);
    bool is_f64 = graph_shape_of(step->b, x)->type == GRAPH_F64;
    return is_f64 ? x : graph_build_convert(step->b, x, GRAPH_F32);
}

static inline graph_id hlo_narrowed(hlo_step *step, graph_id result) {
    return graph_build_convert(step->b, result, hlo_declared(step, 0)->type);
}

#endif
