/* Builds elementwise nodes: folds constants, and drops or shortens what has a simpler equal. */
#include "graph/build/build.h"
#include "graph/opcodes.h"
#include "graph/scalar.h"

#include <math.h>

static bool is_splat_of(graph_build *b, graph_id id, double wanted) {
    double value;
    return graph_splat(&b->graph, id, &value) && value == wanted;
}

static bool is_constant(graph_build *b, graph_id id) {
    const graph_node *node = graph_node_of(b, id);
    while (node->opcode == GRAPH_BROADCAST || node->opcode == GRAPH_RESHAPE)
        node = graph_node_of(b, node->operands[0]);
    return node->opcode == GRAPH_CONSTANT;
}

/* The first operand of `id` if that is an `opcode` node, looking through reshapes that only add or
 * drop dimensions of size 1. GRAPH_NONE otherwise. */
static graph_id operand_if(graph_build *b, graph_id id, graph_opcode opcode) {
    if (id == GRAPH_NONE)
        return id;
    const graph_node *node = graph_node_of(b, graph_build_squeeze(b, id));
    return node->opcode == opcode ? node->operands[0] : GRAPH_NONE;
}

/* A double stands for a 64-bit integer exactly only up to 2^53. */
static bool may_be_rounded(graph_type type, double value) {
    return !graph_type_is_float(type) && fabs(value) >= 0x1p53;
}

/* `node` has its opcode, attributes and operands. */
static graph_id add_elementwise(graph_build *b, graph_node node, graph_type type) {
    graph_shape shape = graph_retyped(graph_shape_of(b, node.operands[0]), type);
    node.shape = graph_squeezed(&shape);
    double values[3] = {0};
    graph_id operands[3] = {0};
    bool known = true;
    for (uint32_t i = 0; i < node.operand_count; i++) {
        operands[i] = graph_build_squeeze(b, node.operands[i]);
        known = known && graph_splat(&b->graph, operands[i], &values[i]) &&
                !may_be_rounded(graph_shape_of(b, operands[i])->type, values[i]);
    }
    node.operands = operands;
    graph_type from = graph_shape_of(b, operands[0])->type;
    double folded = known ? graph_evaluate_typed(&node, from, values) : 0;
    if (known && !may_be_rounded(type, folded))
        return graph_build_splat(b, &shape, folded);
    return graph_build_reshape(b, graph_add(b, node), &shape);
}

static void check_type(graph_build *b, graph_opcode opcode, graph_id x) {
    GRAPH_REQUIRE(b, graph_opcode_accepts(opcode, graph_shape_of(b, x)->type),
                  "%s does not take %s", graph_opcode_name(opcode), graph_describe(b, x));
}

static void check_same_shape(graph_build *b, graph_id x, graph_id y) {
    GRAPH_REQUIRE(b, graph_same_shape(graph_shape_of(b, x), graph_shape_of(b, y)),
                  "the operands' shapes disagree: %s and %s", graph_describe(b, x),
                  graph_describe(b, y));
}

graph_id graph_build_unary(graph_build *b, graph_opcode opcode, graph_id x) {
    check_type(b, opcode, x);
    graph_id inner = operand_if(b, x, opcode);
    if (inner != GRAPH_NONE && (opcode == GRAPH_NEGATE || opcode == GRAPH_NOT))
        return graph_build_reshape(b, inner, graph_shape_of(b, x));
    return add_elementwise(b, (graph_node){.opcode = opcode, GRAPH_OPERANDS(x)},
                           graph_shape_of(b, x)->type);
}

static bool is_combiner(graph_opcode opcode) {
    return opcode == GRAPH_ADD || opcode == GRAPH_MULTIPLY || opcode == GRAPH_MAXIMUM ||
           opcode == GRAPH_MINIMUM || opcode == GRAPH_AND || opcode == GRAPH_OR ||
           opcode == GRAPH_XOR;
}

/* Frameworks write logistic(t) as 1 / (1 + exp(-t)). GRAPH_NONE if this is something else. */
static graph_id match_logistic(graph_build *b, graph_id numerator, graph_id denominator) {
    if (!is_splat_of(b, numerator, 1))
        return GRAPH_NONE;
    const graph_node *sum = graph_node_of(b, graph_build_squeeze(b, denominator));
    if (sum->opcode != GRAPH_ADD || !is_splat_of(b, sum->operands[1], 1))
        return GRAPH_NONE;
    graph_id exponent = operand_if(b, sum->operands[0], GRAPH_EXPONENTIAL);
    if (exponent == GRAPH_NONE)
        return GRAPH_NONE;
    graph_id t = graph_build_unary(b, GRAPH_NEGATE, exponent);
    return graph_build_reshape(b, graph_build_unary(b, GRAPH_LOGISTIC, t),
                               graph_shape_of(b, denominator));
}

/* GRAPH_NONE unless the exponent is a constant with a cheaper form. */
static graph_id match_power(graph_build *b, graph_id x, graph_id exponent) {
    graph_type type = graph_shape_of(b, x)->type;
    if (is_splat_of(b, exponent, 2))
        return graph_build_binary(b, GRAPH_MULTIPLY, x, x);
    if (is_splat_of(b, exponent, 3))
        return graph_build_binary(b, GRAPH_MULTIPLY, graph_build_binary(b, GRAPH_MULTIPLY, x, x),
                                  x);
    if (is_splat_of(b, exponent, 0.5))
        return graph_build_unary(b, GRAPH_SQRT, x);
    if (is_splat_of(b, exponent, -0.5))
        return graph_build_unary(b, GRAPH_RSQRT, x);
    if (is_splat_of(b, exponent, -1) && graph_type_is_float(type))
        return graph_build_binary(b, GRAPH_DIVIDE, graph_build_splat_like(b, x, 1), x);
    return GRAPH_NONE;
}

graph_id graph_build_binary(graph_build *b, graph_opcode opcode, graph_id x, graph_id y) {
    check_same_shape(b, x, y);
    graph_type type = graph_shape_of(b, x)->type;
    if (type == GRAPH_PRED && (opcode == GRAPH_ADD || opcode == GRAPH_MAXIMUM))
        opcode = GRAPH_OR;
    if (type == GRAPH_PRED && (opcode == GRAPH_MULTIPLY || opcode == GRAPH_MINIMUM))
        opcode = GRAPH_AND;
    check_type(b, opcode, x);
    if (is_combiner(opcode) && is_constant(b, x) && !is_constant(b, y))
        return graph_build_binary(b, opcode, y, x);

    bool by_one = opcode == GRAPH_DIVIDE || opcode == GRAPH_POWER;
    if (opcode != GRAPH_REMAINDER && is_splat_of(b, y, by_one ? 1 : graph_identity(opcode, type)))
        return x;
    graph_id simpler = opcode == GRAPH_DIVIDE     ? match_logistic(b, x, y)
                       : opcode == GRAPH_POWER    ? match_power(b, x, y)
                       : opcode == GRAPH_MULTIPLY ? graph_match_gelu(b, x, y)
                                                  : GRAPH_NONE;
    if (simpler != GRAPH_NONE)
        return simpler;
    return add_elementwise(b, (graph_node){.opcode = opcode, GRAPH_OPERANDS(x, y)}, type);
}

graph_id graph_build_with(graph_build *b, graph_opcode opcode, graph_id x, double y) {
    return graph_build_binary(b, opcode, x, graph_build_splat_like(b, x, y));
}

graph_id graph_build_compare(graph_build *b, graph_direction direction, graph_id x, graph_id y) {
    check_same_shape(b, x, y);
    if (graph_shape_of(b, x)->type == GRAPH_PRED && direction <= GRAPH_NE &&
        is_splat_of(b, y, direction == GRAPH_EQ))
        return x;
    return add_elementwise(
        b, (graph_node){.opcode = GRAPH_COMPARE, GRAPH_OPERANDS(x, y), .direction = direction},
        GRAPH_PRED);
}

graph_id graph_build_select(graph_build *b, graph_id condition, graph_id yes, graph_id no) {
    check_same_shape(b, yes, no);
    graph_shape wanted = graph_retyped(graph_shape_of(b, yes), GRAPH_PRED);
    condition = graph_build_spread(b, condition, &wanted);
    GRAPH_REQUIRE(b, graph_same_shape(graph_shape_of(b, condition), &wanted),
                  "the condition is %s, but must be %s", graph_describe(b, condition),
                  graph_describe_shape(b->context, &wanted));
    if (yes == no || is_splat_of(b, condition, 1))
        return yes;
    if (is_splat_of(b, condition, 0))
        return no;
    if (graph_shape_of(b, yes)->type == GRAPH_PRED && is_splat_of(b, yes, 1) &&
        is_splat_of(b, no, 0))
        return condition;
    return add_elementwise(b,
                           (graph_node){.opcode = GRAPH_SELECT, GRAPH_OPERANDS(condition, yes, no)},
                           graph_shape_of(b, yes)->type);
}

graph_id graph_build_compare_with(graph_build *b, graph_direction direction, graph_id x, double y) {
    return graph_build_compare(b, direction, x, graph_build_splat_like(b, x, y));
}

graph_id graph_build_replace(graph_build *b, graph_id x, graph_id condition, double number) {
    return graph_build_select(b, condition, graph_build_splat_like(b, x, number), x);
}

graph_id graph_build_total_order(graph_build *b, graph_id x) {
    graph_id bits = graph_build_bitcast_convert(b, graph_build_convert(b, x, GRAPH_F32), GRAPH_S32);
    return graph_build_select(b, graph_build_compare_with(b, GRAPH_LT, bits, 0),
                              graph_build_with(b, GRAPH_XOR, bits, INT32_MAX), bits);
}

graph_id graph_build_convert(graph_build *b, graph_id x, graph_type type) {
    const graph_shape *shape = graph_shape_of(b, x);
    if (shape->type == type)
        return x;
    /* A conversion that lost nothing can be skipped, unless going to an integer from an integer
     * (which wraps) would take the place of going there from a float (which saturates). */
    graph_id inner = operand_if(b, x, GRAPH_CONVERT);
    if (inner != GRAPH_NONE) {
        graph_type first = graph_shape_of(b, inner)->type;
        if (graph_type_holds(shape->type, first) &&
            (graph_type_is_float(first) == graph_type_is_float(shape->type) ||
             graph_type_is_float(type) || graph_type_holds(type, first)))
            return graph_build_reshape(b, graph_build_convert(b, inner, type), shape);
    }
    return add_elementwise(b, (graph_node){.opcode = GRAPH_CONVERT, GRAPH_OPERANDS(x)}, type);
}

graph_id graph_build_bitcast_convert(graph_build *b, graph_id x, graph_type type) {
    graph_type from = graph_shape_of(b, x)->type;
    if (from == type)
        return x;
    GRAPH_REQUIRE(b,
                  graph_type_bits(from) == graph_type_bits(type) && from != GRAPH_PRED &&
                      type != GRAPH_PRED,
                  "a bitcast from %s to %s is not supported: the widths differ",
                  graph_type_name(from), graph_type_name(type));
    if (graph_type_bytes(type) == 8 && from != GRAPH_F64 && type != GRAPH_F64)
        return graph_build_convert(b, x, type); /* the same, and it needs no 64-bit storage */
    return add_elementwise(b, (graph_node){.opcode = GRAPH_BITCAST_CONVERT, GRAPH_OPERANDS(x)},
                           type);
}
