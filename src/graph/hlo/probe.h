/* Finds out what a reducer or a comparator does by running it on constants, which fold. */
#ifndef TRNTUNE_GRAPH_HLO_PROBE_H
#define TRNTUNE_GRAPH_HLO_PROBE_H

#include "graph/hlo/step.h"

enum { PROBE_COUNT = 6 };
static const double hlo_probes[PROBE_COUNT] = {-3, -2, 0, 1, 2, 5};

/* A scalar with an operand's type. */
static inline hlo_value hlo_probe(hlo_step *step, uint32_t operand, double value) {
    graph_shape scalar = {.type = graph_shape_of(step->b, hlo_operand(step, operand))->type};
    return hlo_array(graph_build_splat(step->b, &scalar, value));
}

static inline double hlo_known(hlo_step *step, hlo_value value) {
    double known = 0;
    GRAPH_REQUIRE(step->b, graph_splat(&step->b->graph, hlo_as_array(step, value), &known),
                  "'%s' is not supported here: it must compare its arguments and nothing else",
                  step->instruction->callees[0]->name);
    return known;
}

#endif
