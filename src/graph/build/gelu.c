/* JAX writes the exact GELU with erfc, which in HLO is sixty operations. Multiplied by its own
 * argument, erfc needs none of the digits that they keep in its tail, so 1 - erf does as well. */
#include "graph/build/build.h"

#include <math.h>

enum { MAX_VISITS = 1000, MAX_SCALINGS = 8 };

/* NaN if the node depends on anything but `variable` and constants. */
static double value_at(const graph *g, graph_id id, graph_id variable, double x, int *visits) {
    const graph_node *node = &g->nodes[id];
    double operands[3] = {0};
    if (id == variable || graph_splat(g, id, &x))
        return x;
    if (graph_opcode_class(node->opcode) != GRAPH_CLASS_ELEMENTWISE || ++*visits > MAX_VISITS)
        return NAN;
    for (uint32_t i = 0; i < node->operand_count; i++)
        if (isnan(operands[i] = value_at(g, node->operands[i], variable, x, visits)))
            return NAN;
    return graph_evaluate(g, node, operands);
}

/* The t for which the node is `|t| < 1 ? ... : ...` and has the values of erfc(t), or GRAPH_NONE.
 */
static graph_id erfc_argument(const graph *g, graph_id id) {
    const graph_node *select = &g->nodes[id];
    if (select->opcode != GRAPH_SELECT || select->shape.type != GRAPH_F32)
        return GRAPH_NONE;
    const graph_node *test = graph_operand(g, select, 0);
    if (test->opcode != GRAPH_COMPARE || graph_operand(g, test, 0)->opcode != GRAPH_ABS)
        return GRAPH_NONE;
    graph_id t = graph_operand(g, test, 0)->operands[0];
    for (int i = -24; i < 24; i++) {
        double x = (i + 0.5) / 4;
        if (!(fabs(value_at(g, id, t, x, &(int){0}) / erfc(x) - 1) < 1e-5))
            return GRAPH_NONE;
    }
    return g->nodes[t].shape.type == GRAPH_F32 ? t : GRAPH_NONE;
}

/* What the node is a constant multiple of. */
static graph_id unscaled(const graph *g, graph_id id) {
    for (int i = 0; i < MAX_SCALINGS; i++) {
        const graph_node *node = &g->nodes[id];
        if (node->opcode != GRAPH_RESHAPE && node->opcode != GRAPH_CONVERT &&
            node->opcode != GRAPH_NEGATE &&
            !(node->opcode == GRAPH_MULTIPLY && graph_splat(g, node->operands[1], &(double){0})))
            break;
        id = node->operands[0];
    }
    return id;
}

static graph_id with_erf(graph_build *b, graph_id gate, graph_id x, int conversions) {
    const graph_node *node = graph_node_of(b, gate);
    if (node->opcode == GRAPH_CONVERT && conversions < MAX_SCALINGS) {
        graph_id inner = with_erf(b, node->operands[0], x, conversions + 1);
        return inner == GRAPH_NONE ? inner : graph_build_convert(b, inner, node->shape.type);
    }
    graph_id t = erfc_argument(&b->graph, gate);
    if (t == GRAPH_NONE || unscaled(&b->graph, t) != unscaled(&b->graph, x))
        return GRAPH_NONE;
    graph_id error_function = graph_build_unary(b, GRAPH_ERF, t);
    return graph_build_with(b, GRAPH_ADD, graph_build_unary(b, GRAPH_NEGATE, error_function), 1);
}

graph_id graph_match_gelu(graph_build *b, graph_id x, graph_id gate) {
    graph_id plain = with_erf(b, graph_build_squeeze(b, gate), graph_build_squeeze(b, x), 0);
    if (plain == GRAPH_NONE)
        return plain;
    return graph_build_binary(b, GRAPH_MULTIPLY, x,
                              graph_build_reshape(b, plain, graph_shape_of(b, x)));
}
