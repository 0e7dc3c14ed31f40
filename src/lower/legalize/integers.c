/* The integer operations that are written in simpler ones of the same width. */
#include "lower/legalize/rules.h"

/* Squares and multiplies, over the bits that the exponent can have. */
graph_id legal_power(rewrite *r, graph_node node) {
    graph_build *b = r->b;
    graph_id x = node.operands[0], y = node.operands[1];
    graph_id one = graph_build_splat_like(b, x, 1), result = one, base = x;
    graph_range range = range_of(b, y);
    for (int bit = 0; bit == 0 || ldexp(1, bit) < range.high + (range.high < 0x1p53); bit++) {
        graph_id is_set = COMPARE(NE, WITH(AND, WITH(SHIFT_RIGHT_LOGICAL, y, bit), 1), 0);
        result = BINARY(MULTIPLY, result, SELECT(is_set, base, one));
        base = BINARY(MULTIPLY, base, base);
    }
    if (range.low >= 0)
        return result;
    graph_id is_no_unit = BINARY(AND, COMPARE(NE, x, 1), COMPARE(NE, x, -1));
    return REPLACE(result, BINARY(AND, COMPARE(LT, y, 0), is_no_unit), 0);
}

static graph_id negated_where(graph_build *b, graph_id condition, graph_id x) {
    return SELECT(condition, UNARY(NEGATE, x), x);
}

static graph_id size_of(graph_build *b, graph_id x) {
    return range_of(b, x).low >= 0 ? x : negated_where(b, COMPARE(LT, x, 0), x);
}

/* Of u64. Each round takes away an estimate in f32, which is a little too low and right to 19 bits.
 * What is left after the last holds the divisor at most once. */
static graph_id unsigned_quotient(graph_build *b, graph_id x, graph_id y) {
    enum { BITS_PER_ROUND = 19 };
    graph_id inverse = CONVERT(F32, y), quotient = graph_build_splat_like(b, x, 0);
    inverse = BINARY(DIVIDE, graph_build_splat_like(b, inverse, 1 - 0x1p-20), inverse);
    double bits = log2(fmax(range_of(b, x).high, 1) / fmax(range_of(b, y).low, 1));
    for (int found = 0; found < bits + 2; found += BITS_PER_ROUND) {
        graph_id part = CONVERT(U64, BINARY(MULTIPLY, CONVERT(F32, x), inverse));
        quotient = BINARY(ADD, quotient, part);
        x = BINARY(SUBTRACT, x, BINARY(MULTIPLY, part, y));
    }
    return BINARY(ADD, quotient, CONVERT(U64, RELATE(GE, x, y)));
}

static graph_id quotient_of(graph_build *b, graph_id x, graph_id y) {
    graph_type type = type_of(b, x);
    graph_id quotient =
        unsigned_quotient(b, CONVERT(U64, size_of(b, x)), CONVERT(U64, size_of(b, y)));
    quotient = graph_build_convert(b, quotient, type);
    if (type == GRAPH_S64)
        quotient = negated_where(b, COMPARE(LT, BINARY(XOR, x, y), 0), quotient);
    return REPLACE(quotient, COMPARE(EQ, y, 0), graph_identity(GRAPH_AND, type));
}

graph_id legal_long_arithmetic(rewrite *r, graph_node node) {
    graph_build *b = r->b;
    graph_id x = node.operands[0], y = node.operands[node.operand_count - 1];
    if (!graph_type_is_long(node.shape.type) ||
        (range_fits_word(node.range) && range_fits_word(range_of(b, x)) &&
         range_fits_word(range_of(b, y))))
        return GRAPH_NONE;
    switch (node.opcode) {
    case GRAPH_ABS:
        return size_of(b, x);
    case GRAPH_SIGN:
        return BINARY(SUBTRACT, graph_build_convert(b, COMPARE(GT, x, 0), node.shape.type),
                      graph_build_convert(b, COMPARE(LT, x, 0), node.shape.type));
    case GRAPH_DIVIDE:
        return quotient_of(b, x, y);
    case GRAPH_REMAINDER:
        return BINARY(SUBTRACT, x, BINARY(MULTIPLY, quotient_of(b, x, y), y));
    default:
        return legal_combine(b, node.opcode, x, y);
    }
}

graph_id legal_combine(graph_build *b, graph_opcode combiner, graph_id x, graph_id y) {
    if (combiner != GRAPH_MAXIMUM && combiner != GRAPH_MINIMUM)
        return graph_build_binary(b, combiner, x, y);
    return SELECT(combiner == GRAPH_MAXIMUM ? RELATE(GT, x, y) : RELATE(LT, x, y), x, y);
}
