/* Arithmetic on pairs of words. A shift of a word by 32 or more gives 0, and so does one by a count
 * that has wrapped round below 0. */
#include "lower/legalize/words.h"

static words filled(graph_build *b, graph_id like, double low, double high) {
    return (words){graph_build_splat_like(b, like, low), graph_build_splat_like(b, like, high)};
}

/* All ones where the word's top bit is set. */
static graph_id sign_fill(graph_build *b, graph_id word) {
    if (range_of(b, word).high <= INT32_MAX)
        return graph_build_splat_like(b, word, 0);
    return UNARY(NEGATE, WITH(SHIFT_RIGHT_LOGICAL, word, 31));
}

static words flipped(graph_build *b, words x, graph_id mask) {
    return (words){BINARY(XOR, x.low, mask), BINARY(XOR, x.high, mask)};
}

static words sum(graph_build *b, words x, words y) {
    graph_id low = BINARY(ADD, x.low, y.low), carry = CONVERT(U32, RELATE(LT, low, x.low));
    return (words){low, BINARY(ADD, BINARY(ADD, x.high, y.high), carry)};
}

static words difference(graph_build *b, words x, words y) {
    graph_id borrow = CONVERT(U32, RELATE(LT, x.low, y.low));
    return (words){BINARY(SUBTRACT, x.low, y.low),
                   BINARY(SUBTRACT, BINARY(SUBTRACT, x.high, y.high), borrow)};
}

/* `mask` is all ones or 0. */
static words negated_by(graph_build *b, words x, graph_id mask) {
    if (range_of(b, mask).high == 0)
        return x;
    return difference(b, flipped(b, x, mask), (words){mask, mask});
}

static graph_id times(graph_build *b, graph_id x, graph_id y) {
    if (range_of(b, x).high == 0 || range_of(b, y).high == 0)
        return graph_build_splat_like(b, x, 0);
    return BINARY(MULTIPLY, x, y);
}

static graph_id upper_half(graph_build *b, graph_id x) {
    return WITH(SHIFT_RIGHT_LOGICAL, x, 16);
}

/* The high word of the low words' product comes from their halves, whose products do not wrap. */
static words product(graph_build *b, words x, words y) {
    graph_id x0 = WITH(AND, x.low, 0xFFFF), x1 = upper_half(b, x.low);
    graph_id y0 = WITH(AND, y.low, 0xFFFF), y1 = upper_half(b, y.low);
    graph_id first = BINARY(ADD, times(b, x1, y0), upper_half(b, times(b, x0, y0)));
    graph_id second = BINARY(ADD, times(b, x0, y1), WITH(AND, first, 0xFFFF));
    graph_id high =
        BINARY(ADD, times(b, x1, y1), BINARY(ADD, upper_half(b, first), upper_half(b, second)));
    graph_id across = BINARY(ADD, times(b, x.low, y.high), times(b, x.high, y.low));
    return (words){times(b, x.low, y.low), BINARY(ADD, high, across)};
}

static graph_id shifted_word(graph_build *b, graph_opcode shift, graph_id x, graph_id count) {
    if (range_of(b, count).low >= 32 || range_of(b, x).high == 0)
        return graph_build_splat_like(b, x, 0);
    return graph_build_binary(b, shift, x, count);
}

static words shifted(graph_build *b, bool is_left, words x, words by) {
    graph_opcode along = is_left ? GRAPH_SHIFT_LEFT : GRAPH_SHIFT_RIGHT_LOGICAL;
    graph_opcode back = is_left ? GRAPH_SHIFT_RIGHT_LOGICAL : GRAPH_SHIFT_LEFT;
    graph_id count = REPLACE(by.low, COMPARE(NE, by.high, 0), 64);
    graph_id giving = is_left ? x.low : x.high, taking = is_left ? x.high : x.low;
    graph_id short_of = BINARY(SUBTRACT, graph_build_splat_like(b, count, 32), count);
    graph_id passed = BINARY(OR, shifted_word(b, back, giving, short_of),
                             shifted_word(b, along, giving, WITH(SUBTRACT, count, 32)));
    taking = BINARY(OR, shifted_word(b, along, taking, count), passed);
    giving = shifted_word(b, along, giving, count);
    return is_left ? (words){giving, taking} : (words){taking, giving};
}

words words_apply(graph_build *b, graph_opcode opcode, words x, words y) {
    switch (opcode) {
    case GRAPH_NOT:
        return (words){UNARY(NOT, x.low), UNARY(NOT, x.high)};
    case GRAPH_NEGATE:
        return difference(b, filled(b, x.low, 0, 0), x);
    case GRAPH_ADD:
        return sum(b, x, y);
    case GRAPH_SUBTRACT:
        return difference(b, x, y);
    case GRAPH_MULTIPLY:
        return product(b, x, y);
    case GRAPH_SHIFT_LEFT:
    case GRAPH_SHIFT_RIGHT_LOGICAL:
        return shifted(b, opcode == GRAPH_SHIFT_LEFT, x, y);
    case GRAPH_SHIFT_RIGHT_ARITHMETIC: {
        graph_id fill = sign_fill(b, x.high);
        return flipped(b, shifted(b, false, flipped(b, x, fill), y), fill);
    }
    default:
        return (words){graph_build_binary(b, opcode, x.low, y.low),
                       graph_build_binary(b, opcode, x.high, y.high)};
    }
}

words words_select(graph_build *b, graph_id condition, words yes, words no) {
    return (words){SELECT(condition, yes.low, no.low), SELECT(condition, yes.high, no.high)};
}

graph_id words_compare(graph_build *b, graph_direction direction, words x, words y,
                       bool is_signed) {
    graph_type type = is_signed ? GRAPH_S32 : GRAPH_U32;
    graph_id left = graph_build_convert(b, x.high, type),
             right = graph_build_convert(b, y.high, type);
    return SELECT(RELATE(EQ, x.high, y.high), graph_build_compare(b, direction, x.low, y.low),
                  graph_build_compare(b, direction, left, right));
}

static words from_float(graph_build *b, graph_id x, bool is_signed) {
    graph_id size = is_signed ? UNARY(ABS, x) : WITH(MAXIMUM, x, 0);
    graph_id high = UNARY(FLOOR, WITH(MULTIPLY, size, 0x1p-32));
    words whole = {CONVERT(U32, BINARY(SUBTRACT, size, WITH(MULTIPLY, high, 0x1p32))),
                   CONVERT(U32, high)};
    double limit = is_signed ? 0x1p63 : 0x1p64;
    words largest = filled(b, whole.low, UINT32_MAX, is_signed ? INT32_MAX : UINT32_MAX);
    if (!is_signed)
        return words_select(b, COMPARE(GE, size, limit), largest, whole);
    graph_id mask = UNARY(NEGATE, CONVERT(U32, COMPARE(LT, x, 0)));
    return words_select(b, COMPARE(GE, size, limit), flipped(b, largest, mask),
                        negated_by(b, whole, mask));
}

words words_from(graph_build *b, graph_id x, bool is_signed) {
    if (graph_type_is_float(type_of(b, x)))
        return from_float(b, CONVERT(F32, x), is_signed);
    graph_id low = CONVERT(U32, x);
    return (words){low,
                   range_of(b, x).low < 0 ? sign_fill(b, low) : graph_build_splat_like(b, low, 0)};
}

/* Two parts of 24 bits are exact in f32, so their sum rounds once. Of a number over 48 bits long,
 * the lowest 16 count only for whether any is set. */
static graph_id to_float(graph_build *b, words x) {
    graph_id is_long = COMPARE(GT, x.high, 0xFFFF);
    words head = shifted(b, false, x, filled(b, x.low, 16, 0));
    head.low = BINARY(OR, head.low, CONVERT(U32, COMPARE(NE, WITH(AND, x.low, 0xFFFF), 0)));
    x = words_select(b, is_long, head, x);
    graph_id upper = CONVERT(F32, shifted(b, false, x, filled(b, x.low, 24, 0)).low);
    graph_id size =
        BINARY(ADD, WITH(MULTIPLY, upper, 0x1p24), CONVERT(F32, WITH(AND, x.low, 0xFFFFFF)));
    return SELECT(is_long, WITH(MULTIPLY, size, 0x1p16), size);
}

graph_id words_convert(graph_build *b, words x, bool is_signed, graph_type to) {
    if (to == GRAPH_PRED)
        return COMPARE(NE, BINARY(OR, x.low, x.high), 0);
    if (!graph_type_is_float(to) || range_of(b, x.high).high == 0)
        return graph_build_convert(b, x.low, to);
    graph_id mask = is_signed ? sign_fill(b, x.high) : graph_build_splat_like(b, x.high, 0);
    graph_id size = to_float(b, negated_by(b, x, mask));
    return graph_build_convert(b, SELECT(COMPARE(NE, mask, 0), UNARY(NEGATE, size), size), to);
}

graph_id words_saturate(graph_build *b, words x, bool is_signed) {
    graph_id fill = sign_fill(b, x.low), end = graph_build_splat_like(b, x.low, INT32_MAX);
    graph_id is_outside =
        COMPARE(NE, is_signed ? BINARY(XOR, x.high, fill) : BINARY(OR, x.high, fill), 0);
    end = is_signed ? BINARY(XOR, end, sign_fill(b, x.high)) : end;
    return CONVERT(S32, SELECT(is_outside, end, x.low));
}
