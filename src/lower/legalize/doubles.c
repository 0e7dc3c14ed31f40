/* The chips have no f64. An f32 stands in for one where it holds the very same value, or where it
 * has been rounded about as the graph is going to round it. */
#include "graph/scalar.h"
#include "lower/legalize/rules.h"

#include <float.h>

/* Whether each element of the result is one of the operands', but for its sign. */
static bool only_picks(const graph_node *node) {
    switch (node->opcode) {
    case GRAPH_ABS:
    case GRAPH_NEGATE:
    case GRAPH_MAXIMUM:
    case GRAPH_MINIMUM:
    case GRAPH_SELECT:
    case GRAPH_TOP_K_VALUES:
        return true;
    default:
        break;
    }
    graph_class class = graph_opcode_class(node->opcode);
    if (node->combiner != GRAPH_PARAMETER)
        return node->combiner == GRAPH_MAXIMUM || node->combiner == GRAPH_MINIMUM;
    return class == GRAPH_CLASS_MOVEMENT || class == GRAPH_CLASS_INDEXED ||
           class == GRAPH_CLASS_COLLECTIVE;
}

/* Whether an f32 holds the result, if it holds the operands. */
static bool stays_exact(const graph *g, const graph_node *node) {
    switch (node->opcode) {
    case GRAPH_CONSTANT:
        for (int64_t i = graph_shape_elements(&node->shape); i-- > 0;)
            if (!isnan(node->values[i]) &&
                graph_round(GRAPH_F32, node->values[i]) != node->values[i])
                return false;
        return true;
    case GRAPH_CONVERT:
        return graph_type_is_float(graph_operand(g, node, 0)->shape.type);
    case GRAPH_SIGN:
    case GRAPH_FLOOR:
    case GRAPH_ROUND_NEAREST_EVEN:
    case GRAPH_REMAINDER:
        return true;
    default:
        return only_picks(node);
    }
}

static double grain_of_number(double value) {
    double grain = 1;
    while (grain >= FLT_MIN && fmod(value, grain) != 0)
        grain /= 2;
    return grain >= FLT_MIN ? grain : 0;
}

/* Counts, and halves of them, are exact in f32 through any sums and products that stay small. */
static double grain_of(const rewrite *r, const graph_node *node) {
    double least = 1, product = 1;
    for (uint32_t i = 0; i < node->operand_count; i++) {
        bool is_float = graph_type_is_float(graph_operand(r->from, node, i)->shape.type);
        double grain = is_float ? facts_of(r, node->operands[i])->grain : 1;
        least = fmin(least, grain);
        product *= grain;
    }
    switch (node->opcode) {
    case GRAPH_CONSTANT:
        for (int64_t i = graph_shape_elements(&node->shape); i-- > 0;)
            least = fmin(least, grain_of_number(node->values[i]));
        return least;
    case GRAPH_FLOOR:
    case GRAPH_ROUND_NEAREST_EVEN:
        return 1;
    case GRAPH_MULTIPLY:
    case GRAPH_DOT:
    case GRAPH_CONVOLUTION:
        return product;
    case GRAPH_IOTA:
    case GRAPH_CONVERT:
    case GRAPH_ADD:
    case GRAPH_SUBTRACT:
        return least;
    default:
        return only_picks(node) || node->combiner == GRAPH_ADD ? least : 0;
    }
}

/* Whether the result is off by no more than about the rounding of the operand. */
static bool bears_rounding(const graph_node *node, const graph_node *operand) {
    bool scales = node->opcode == GRAPH_MULTIPLY || node->opcode == GRAPH_DIVIDE ||
                  node->opcode == GRAPH_SQRT || node->opcode == GRAPH_RSQRT;
    if (scales)
        return graph_range_gap(operand->range) >= FLT_MIN &&
               graph_range_size(operand->range) <= FLT_MAX;
    return only_picks(node) ||
           (node->opcode == GRAPH_CONVERT && graph_type_is_float(node->shape.type));
}

void legal_check_doubles(rewrite *r) {
    const graph *g = r->from;
    const graph_node *node = &g->nodes[r->at];
    bool is_double = node->shape.type == GRAPH_F64, takes_double = false, takes_rounded = false;
    bool is_same = true;
    for (uint32_t i = 0; i < node->operand_count; i++) {
        bool is_rounded = facts_of(r, node->operands[i])->is_rounded;
        takes_double |= graph_operand(g, node, i)->shape.type == GRAPH_F64;
        takes_rounded |= is_rounded;
        is_same &= !is_rounded || bears_rounding(node, graph_operand(g, node, i));
    }
    if (!is_double && !takes_double)
        return;
    if (node->opcode == GRAPH_PARAMETER || node->opcode == GRAPH_BITCAST_CONVERT ||
        (is_double && node->is_output))
        rewrite_refuse(r, "the chip has no f64; convert it to f32");
    node_facts *facts = facts_of(r, r->at);
    facts->grain = is_double && !takes_rounded ? grain_of(r, node) : 0;
    if (facts->grain >= FLT_MIN && graph_range_size(node->range) < facts->grain * GRAPH_F32_WHOLE)
        return;
    bool sums = graph_opcode_class(node->opcode) == GRAPH_CLASS_CONTRACTION ||
                node->combiner == GRAPH_ADD || node->combiner == GRAPH_MULTIPLY;
    if (sums || !is_same)
        rewrite_refuse(r, "the chip has no f64, and in f32 this could give other values; "
                          "write it in f32 if those will do");
    facts->is_rounded = is_double && (takes_rounded || !stays_exact(g, node));
}
