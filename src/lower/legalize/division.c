/* Exact quotients and remainders of floats. The engines multiply by a reciprocal, by which 41 / 41
 * falls short of 1. They have no fused multiply-add, so what a product leaves over is found from
 * halves of 12 bits, whose products an f32 holds (Dekker's method). */
#include "lower/legalize/rules.h"

#include <float.h>

/* The first `count` bits of each mantissa. */
static graph_id head_of(graph_build *b, graph_id x, int count) {
    return BITCAST(F32, WITH(AND, BITCAST(S32, x), -ldexp(1, FLT_MANT_DIG - count)));
}

/* x - short * y, where `short` has at most 12 bits. */
static graph_id less_product(graph_build *b, graph_id x, graph_id short_factor, graph_id y) {
    graph_id head = head_of(b, y, 12);
    x = BINARY(SUBTRACT, x, BINARY(MULTIPLY, short_factor, head));
    return BINARY(SUBTRACT, x, BINARY(MULTIPLY, short_factor, BINARY(SUBTRACT, y, head)));
}

static graph_id inverse_of(graph_build *b, graph_id y) {
    return BINARY(DIVIDE, graph_build_splat_like(b, y, 1), y);
}

static bool is_power_of_two(const graph_build *b, graph_id id) {
    double value;
    return graph_splat(&b->graph, id, &value) && fabs(frexp(value, &(int){0})) == 0.5;
}

graph_id legal_quotient(rewrite *r, graph_node node) {
    graph_build *b = r->b;
    if (!facts_of(r, r->at)->decides)
        return legal_quotient_by_root(r, node);
    if (is_power_of_two(b, node.operands[1]) || is_power_of_two(b, node.operands[0]))
        return GRAPH_NONE;
    graph_id x = CONVERT(F32, node.operands[0]), y = CONVERT(F32, node.operands[1]);
    graph_id inverse = inverse_of(b, y), rough = BINARY(MULTIPLY, x, inverse);
    graph_id head = head_of(b, rough, 12);
    graph_id rest = less_product(b, less_product(b, x, head, y), BINARY(SUBTRACT, rough, head), y);
    graph_id error = BINARY(MULTIPLY, rest, inverse);
    graph_id is_finite = COMPARE(LT, UNARY(ABS, error), INFINITY);
    return graph_build_convert(b, SELECT(is_finite, BINARY(ADD, rough, error), rough),
                               node.shape.type);
}

/* Long division of what is not negative, for quotients below 2^`bits`. */
static graph_id modulo(graph_build *b, graph_id x, graph_id y, double bits) {
    enum { DIGIT_BITS = 11 };
    const double shifter = 0x1.8p23; /* adding this and taking it away rounds */
    graph_id inverse = inverse_of(b, y);
    for (int found = 0; found < bits + 2; found += DIGIT_BITS - 1) {
        graph_id digit = WITH(ADD, WITH(ADD, BINARY(MULTIPLY, x, inverse), shifter), -shifter);
        x = less_product(b, x, head_of(b, digit, DIGIT_BITS), y);
    }
    return SELECT(COMPARE(LT, x, 0), BINARY(ADD, x, y), x);
}

/* A quotient too large for an f32 is found in two stages, the first by a multiple of the divisor.
 */
graph_id legal_remainder(rewrite *r, graph_node node) {
    graph_build *b = r->b;
    graph_id x = CONVERT(F32, node.operands[0]), y = UNARY(ABS, CONVERT(F32, node.operands[1]));
    bool is_half = node.shape.type == GRAPH_F16;
    double most = fmin(graph_range_size(range_of(b, x)), is_half ? 0x1p16 : FLT_MAX);
    double bits = fmax(log2(most / fmax(range_of(b, y).low, is_half ? 0x1p-24 : FLT_MIN)), 0);
    graph_id size = UNARY(ABS, x), rest = size;
    if (bits > FLT_MAX_EXP) {
        const double lift = 0x1p126;
        graph_id multiple = SELECT(COMPARE(LT, y, 1), WITH(MULTIPLY, y, lift), y);
        rest = modulo(b, rest, multiple, fmin(bits, FLT_MAX_EXP));
        bits = log2(lift);
    }
    rest = BINARY(MULTIPLY, modulo(b, rest, y, bits), UNARY(SIGN, x));
    return graph_build_convert(b, SELECT(RELATE(LT, size, y), x, rest), node.shape.type);
}
