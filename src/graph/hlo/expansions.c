/* The opcodes that are exactly some others, so that lowering need not know them. */
#include "graph/hlo/formula.h"

#include <math.h>

static graph_id clamp(hlo_step *step) {
    graph_build *b = step->b;
    graph_id x = hlo_operand(step, 1);
    graph_id low = graph_build_spread(b, hlo_operand(step, 0), graph_shape_of(b, x));
    graph_id high = graph_build_spread(b, hlo_operand(step, 2), graph_shape_of(b, x));
    return BINARY(MINIMUM, BINARY(MAXIMUM, x, low), high);
}

static graph_id ceiling(hlo_step *step) {
    graph_build *b = step->b;
    return UNARY(NEGATE, UNARY(FLOOR, UNARY(NEGATE, hlo_operand(step, 0))));
}

static graph_id round_away_from_zero(hlo_step *step) {
    graph_build *b = step->b;
    graph_id x = hlo_operand(step, 0), size = UNARY(ABS, x), whole = UNARY(FLOOR, size);
    graph_id fraction = BINARY(SUBTRACT, size, whole);
    graph_id rounded =
        graph_build_select(b, COMPARE(GE, fraction, 0.5), WITH(ADD, whole, 1), whole);
    return BINARY(MULTIPLY, rounded, UNARY(SIGN, x));
}

static graph_id is_finite(hlo_step *step) {
    graph_build *b = step->b;
    graph_id size = UNARY(ABS, hlo_wide_operand(step, 0));
    return COMPARE(LT, size, INFINITY);
}

static graph_id square(hlo_step *step) {
    return graph_build_binary(step->b, GRAPH_MULTIPLY, hlo_operand(step, 0), hlo_operand(step, 0));
}

static graph_id reduce_precision(hlo_step *step) {
    static const struct {
        graph_type type;
        int64_t exponent_bits, mantissa_bits;
    } formats[] = {{GRAPH_F64, 11, 52}, {GRAPH_F32, 8, 23},   {GRAPH_BF16, 8, 7},
                   {GRAPH_F16, 5, 10},  {GRAPH_F8E5M2, 5, 2}, {GRAPH_F8E4M3, 4, 3}};
    for (size_t i = 0; i < sizeof formats / sizeof formats[0]; i++)
        if (formats[i].exponent_bits == hlo_integer(step, "exponent_bits", 0) &&
            formats[i].mantissa_bits == hlo_integer(step, "mantissa_bits", 0))
            return hlo_narrowed(
                step, graph_build_convert(step->b, hlo_operand(step, 0), formats[i].type));
    graph_fail(step->b->context, "reduce-precision is supported only to the bits of a float type");
}

static graph_id dimension_size(hlo_step *step) {
    const graph_shape *shape = graph_shape_of(step->b, hlo_operand(step, 0));
    int64_t dimension = hlo_integer(step, "dimensions", 0);
    graph_check_dimension(step->b, dimension, shape);
    return graph_build_splat(step->b, hlo_declared(step, 0), (double)shape->dims[dimension]);
}

/* The array's dimensions in the order that they have in memory, slowest first. */
static graph_dims memory_order(graph_build *b, const graph_dims *layout, const graph_shape *shape) {
    graph_dims order = graph_dims_others(&(graph_dims){0}, shape->rank);
    if (!layout)
        return order;
    graph_check_dims(b, layout, shape);
    GRAPH_REQUIRE(b, layout->count == shape->rank, "a layout must name every dimension");
    for (int i = 0; i < shape->rank; i++)
        order.at[i] = layout->at[shape->rank - 1 - i];
    return order;
}

/* The one opcode whose values depend on layouts: the same memory, read with another shape. */
static graph_id bitcast(hlo_step *step) {
    graph_build *b = step->b;
    const graph_shape *result = hlo_declared(step, 0);
    graph_id x = graph_build_bitcast_convert(b, hlo_operand(step, 0), result->type);
    graph_dims from = memory_order(b, step->first_operand_layout, graph_shape_of(b, x));
    graph_dims to = memory_order(b, step->instruction->shape.layout, result), back = to;
    graph_shape stored = *result;
    for (int i = 0; i < result->rank; i++) {
        stored.dims[i] = result->dims[to.at[i]];
        back.at[to.at[i]] = i;
    }
    x = graph_build_reshape(b, graph_build_transpose(b, x, &from), &stored);
    return graph_build_transpose(b, x, &back);
}

const hlo_rule hlo_expansion_rules[] = {
    {"clamp", 3, .array = clamp},
    {"ceil", 1, .array = ceiling},
    {"round-nearest-afz", 1, .array = round_away_from_zero},
    {"is-finite", 1, .array = is_finite},
    {"square", 1, .array = square},
    {"reduce-precision", 1, .array = reduce_precision},
    {"get-dimension-size", 1, .array = dimension_size},
    {"bitcast", 1, .array = bitcast},
    {"ragged-dot", 3, .array = hlo_ragged_dot},
    {"map", -1, .array = hlo_map},
    {0},
};
