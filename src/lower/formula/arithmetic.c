/* The graph's elementwise operators, in terms of what the engines have. They cannot divide, round
 * or shift a sign in, their sine holds only on [-pi, pi], and their casts round and saturate where
 * XLA's truncate and wrap. What takes a long formula has been written out by lower/legalize. */
#include "graph/range.h"
#include "lower/formula/formula.h"

#include <math.h>

#define F32 BIR_FLOAT32
#define S32 BIR_INT32
#define U32 BIR_UINT32
#define PI 3.14159265358979323846

bir_dtype term_dtype_for(graph_type type) {
    static const bir_dtype dtypes[GRAPH_TYPE_COUNT] = {
        [GRAPH_PRED] = BIR_UINT8,       [GRAPH_S8] = BIR_INT8,
        [GRAPH_S16] = BIR_INT16,        [GRAPH_S32] = BIR_INT32,
        [GRAPH_S64] = BIR_INT32,        [GRAPH_U8] = BIR_UINT8,
        [GRAPH_U16] = BIR_UINT16,       [GRAPH_U32] = BIR_UINT32,
        [GRAPH_U64] = BIR_UINT32,       [GRAPH_F8E4M3] = BIR_FLOAT8_E4,
        [GRAPH_F8E5M2] = BIR_FLOAT8_E5, [GRAPH_F8E4M3FN] = BIR_FLOAT8_E4M3FN,
        [GRAPH_BF16] = BIR_BFLOAT16,    [GRAPH_F16] = BIR_FLOAT16,
        [GRAPH_F32] = BIR_FLOAT32,      [GRAPH_F64] = BIR_FLOAT32};
    return dtypes[type];
}

bir_alu term_combiner_for(graph_opcode combiner, graph_type type) {
    switch (combiner) {
    case GRAPH_MULTIPLY:
        return BIR_ALU_MULTIPLY;
    case GRAPH_MAXIMUM:
        return BIR_ALU_MAX;
    case GRAPH_MINIMUM:
        return BIR_ALU_MIN;
    case GRAPH_AND:
        return type == GRAPH_PRED ? BIR_ALU_MIN : BIR_ALU_BITWISE_AND;
    case GRAPH_OR:
        return type == GRAPH_PRED ? BIR_ALU_MAX : BIR_ALU_BITWISE_OR;
    default:
        return type == GRAPH_PRED ? BIR_ALU_MAX : BIR_ALU_ADD;
    }
}

static term *times(formula *f, term *x, term *y) {
    return term_binary(f, F32, BIR_ALU_MULTIPLY, x, y);
}

static term *scaled(formula *f, term *x, double factor) {
    return term_binary(f, F32, BIR_ALU_MULTIPLY, x, term_constant(f, F32, factor));
}

static term *plus(formula *f, term *x, double added) {
    return term_binary(f, F32, BIR_ALU_ADD, x, term_constant(f, F32, added));
}

static term *magnitude(formula *f, term *x) {
    return term_function(f, F32, BIR_FUNC_ABS, x);
}

static term *with_sign_of(formula *f, term *size, term *x) {
    return times(f, size, term_function(f, F32, BIR_FUNC_SIGN, x));
}

/* An f32 has no bits left for a fraction from 2^23 on, so adding that and taking it away rounds. */
static term *round_positive(formula *f, term *x) {
    term *rounded = plus(f, plus(f, x, 0x1p23), -0x1p23);
    return term_select(f, F32, term_with(f, BIR_UINT8, BIR_ALU_LT, x, 0x1p23), rounded, x);
}

static term *round_even(formula *f, term *x) {
    return with_sign_of(f, round_positive(f, magnitude(f, x)), x);
}

static term *round_down(formula *f, term *x, term *nearest) {
    return term_binary(f, F32, BIR_ALU_SUBTRACT, nearest,
                       term_binary(f, F32, BIR_ALU_GT, nearest, x));
}

static term *round_to_zero(formula *f, term *x) {
    term *size = magnitude(f, x);
    return with_sign_of(f, round_down(f, size, round_positive(f, size)), x);
}

/* x less the nearest multiple of 2 pi. That is taken away in two parts, of which the first is
 * exact. */
static term *reduced_angle(formula *f, term *x) {
    const double coarse = 6.28125, shifter = 0x1.8p23;
    term *turns = plus(f, plus(f, scaled(f, x, 1 / (2 * PI)), shifter), -shifter);
    term *angle = term_binary(f, F32, BIR_ALU_ADD, scaled(f, turns, -coarse), x);
    return term_binary(f, F32, BIR_ALU_ADD, scaled(f, turns, coarse - 2 * PI), angle);
}

static term *mirrored(formula *f, term *angle, bir_alu keep, double half_turn) {
    term *image = term_binary(f, F32, BIR_ALU_SUBTRACT, term_constant(f, F32, half_turn), angle);
    return term_binary(f, F32, keep, image, angle);
}

/* Rounding may leave a reduced angle just past pi, so it is mirrored to within about pi/2. */
static term *sine(formula *f, bir_dtype dtype, term *x, graph_range range) {
    if (!graph_range_within(range, -PI, PI)) {
        x = graph_range_within(range, -4, 4) ? x : reduced_angle(f, x);
        x = mirrored(f, mirrored(f, x, BIR_ALU_MIN, PI), BIR_ALU_MAX, -PI);
    }
    return term_function(f, dtype, BIR_FUNC_SIN, x);
}

static term *cosine(formula *f, bir_dtype dtype, term *x, graph_range range) {
    x = graph_range_within(range, -4, 4) ? x : reduced_angle(f, x);
    return term_function(f, dtype, BIR_FUNC_SIN, plus(f, scaled(f, magnitude(f, x), -1), PI / 2));
}

static term *power(formula *f, bir_dtype dtype, term *x, term *y) {
    if (term_is_constant(y, 2))
        return term_function(f, dtype, BIR_FUNC_SQUARE, x);
    if (term_is_constant(y, 3))
        return term_binary(f, dtype, BIR_ALU_MULTIPLY, times(f, x, x), x);
    if (x->kind == TERM_CONSTANT && x->value > 0 && isfinite(x->value))
        return term_function(f, dtype, BIR_FUNC_EXP, scaled(f, y, log(x->value)));
    return term_binary(f, dtype, BIR_ALU_POW, x, y);
}

static term *float_operator(formula *f, graph_opcode opcode, bir_dtype dtype, term *x, term *y,
                            graph_range range) {
    static const bir_func functions[GRAPH_OPCODE_COUNT] = {
        [GRAPH_ABS] = BIR_FUNC_ABS,         [GRAPH_SIGN] = BIR_FUNC_SIGN,
        [GRAPH_EXPONENTIAL] = BIR_FUNC_EXP, [GRAPH_LOG] = BIR_FUNC_LOG,
        [GRAPH_SQRT] = BIR_FUNC_SQRT,       [GRAPH_RSQRT] = BIR_FUNC_RSQRT,
        [GRAPH_TANH] = BIR_FUNC_TANH,       [GRAPH_LOGISTIC] = BIR_FUNC_SIGMOID,
        [GRAPH_ERF] = BIR_FUNC_ERF};
    switch (opcode) {
    case GRAPH_NEGATE:
        return term_with(f, dtype, BIR_ALU_MULTIPLY, x, -1);
    case GRAPH_FLOOR:
        return term_cast(f, dtype, round_down(f, x, round_even(f, x)));
    case GRAPH_ROUND_NEAREST_EVEN:
        return term_cast(f, dtype, round_even(f, x));
    case GRAPH_SINE:
        return sine(f, dtype, x, range);
    case GRAPH_COSINE:
        return cosine(f, dtype, x, range);
    case GRAPH_DIVIDE:
        return term_binary(f, dtype, BIR_ALU_MULTIPLY, x, term_reciprocal(f, y));
    case GRAPH_POWER:
        return power(f, dtype, x, y);
    case GRAPH_SUBTRACT:
        return term_binary(f, dtype, BIR_ALU_SUBTRACT, x, y);
    default:
        return functions[opcode]
                   ? term_function(f, dtype, functions[opcode], x)
                   : term_binary(f, dtype, term_combiner_for(opcode, GRAPH_F32), x, y);
    }
}

/* Integers are worked on as 32 bits. */
static term *widen(formula *f, term *x) {
    return bir_dtypes[x->dtype].bytes == 4 ? x : term_cast(f, S32, x);
}

/* The low bits of a 32-bit integer, as a `dtype`. */
static term *wrap(formula *f, bir_dtype dtype, term *x) {
    int bits = 8 * (int)bir_dtypes[dtype].bytes;
    if (bits == 32)
        return term_bitcast(f, dtype, x);
    double half = bir_dtypes[dtype].class == BIR_CLASS_SIGNED ? ldexp(1, bits - 1) : 0;
    x = term_with(f, S32, BIR_ALU_ADD, term_bitcast(f, S32, x), half);
    x = term_with(f, S32, BIR_ALU_BITWISE_AND, x, ldexp(1, bits) - 1);
    return term_cast(f, dtype, term_with(f, S32, BIR_ALU_SUBTRACT, x, half));
}

static term *integer_sign(formula *f, term *x) {
    return term_function(f, x->dtype, BIR_FUNC_SIGN, x);
}

static term *integer_times(formula *f, term *x, term *y) {
    return term_binary(f, x->dtype, BIR_ALU_MULTIPLY, x, y);
}

static term *integer_size(formula *f, term *x) {
    return integer_times(f, x, integer_sign(f, x));
}

/* Of s32 that are not negative. Two rounds of estimating in f32 what is left leave a
 * quotient that is at most 1 too large. */
static term *natural_quotient(formula *f, term *x, term *y) {
    term *inverse = term_reciprocal(f, term_with(f, F32, BIR_ALU_MAX, y, 1));
    term *quotient = term_constant(f, S32, 0), *rest = x;
    for (int round = 0; round < 2; round++) {
        term *part = term_cast(f, S32, round_even(f, times(f, rest, inverse)));
        quotient = term_binary(f, S32, BIR_ALU_ADD, quotient, part);
        rest = term_binary(f, S32, BIR_ALU_SUBTRACT, rest, integer_times(f, part, y));
    }
    return term_binary(f, S32, BIR_ALU_SUBTRACT, quotient, term_with(f, S32, BIR_ALU_LT, rest, 0));
}

/* Half of an unsigned number fits a signed one, and twice its quotient is at most 1 too small. */
static term *unsigned_quotient(formula *f, term *x, term *y) {
    term *half = term_with(f, U32, BIR_ALU_SHIFT_RIGHT, x, 1);
    term *twice = natural_quotient(f, term_bitcast(f, S32, half), term_bitcast(f, S32, y));
    twice = integer_times(f, term_bitcast(f, U32, twice), term_binary(f, U32, BIR_ALU_LE, y, half));
    twice = term_binary(f, U32, BIR_ALU_ADD, twice, twice);
    term *rest = term_binary(f, U32, BIR_ALU_SUBTRACT, x, integer_times(f, twice, y));
    return term_binary(f, U32, BIR_ALU_ADD, twice, term_binary(f, U32, BIR_ALU_GE, rest, y));
}

/* Dividing by 0 gives all ones. `size` bounds both operands. */
static term *integer_quotient(formula *f, term *x, term *y, double size) {
    bir_dtype dtype = x->dtype, unsigned_type = size <= INT32_MAX ? S32 : U32;
    term *top = term_bitcast(f, unsigned_type, dtype == S32 ? integer_size(f, x) : x);
    term *bottom = term_bitcast(f, unsigned_type, dtype == S32 ? integer_size(f, y) : y);
    term *quotient = term_bitcast(
        f, dtype, (unsigned_type == S32 ? natural_quotient : unsigned_quotient)(f, top, bottom));
    if (dtype == S32)
        quotient =
            integer_times(f, quotient, integer_times(f, integer_sign(f, x), integer_sign(f, y)));
    return term_select(f, dtype, term_with(f, BIR_UINT8, BIR_ALU_EQ, y, 0),
                       term_constant(f, dtype, dtype == S32 ? -1.0 : UINT32_MAX), quotient);
}

/* A count outside 0..bits-1 shifts everything out. */
static term *shift(formula *f, bir_alu op, int bits, term *x, term *count) {
    bir_dtype dtype = x->dtype;
    if (count->kind == TERM_CONSTANT && count->value >= 0 && count->value < bits)
        return term_binary(f, dtype, op, x, count);
    term *inside = term_binary(f, BIR_UINT8, BIR_ALU_LOGICAL_AND,
                               term_with(f, BIR_UINT8, BIR_ALU_GE, count, 0),
                               term_with(f, BIR_UINT8, BIR_ALU_LT, count, bits));
    return term_select(f, dtype, inside, term_binary(f, dtype, op, x, count),
                       term_constant(f, dtype, 0));
}

static term *shift_right(formula *f, bool is_signed, bir_dtype dtype, term *x, term *count) {
    int bits = 8 * (int)bir_dtypes[dtype].bytes;
    bir_dtype wide = x->dtype;
    if (bits < 32)
        x = widen(f, wrap(f,
                          is_signed == (bits == 8) ? (bits == 8 ? BIR_INT8 : BIR_UINT16)
                                                   : (bits == 8 ? BIR_UINT8 : BIR_INT16),
                          x));
    if (!is_signed)
        return shift(f, BIR_ALU_SHIFT_RIGHT, bits, x, count);
    /* A negative number is inverted before and after. */
    term *negative = term_with(f, S32, BIR_ALU_LT, term_bitcast(f, S32, x), 0);
    term *flip = term_bitcast(f, wide, term_with(f, S32, BIR_ALU_MULTIPLY, negative, -1));
    x = term_binary(f, wide, BIR_ALU_BITWISE_XOR, x, flip);
    return term_binary(f, wide, BIR_ALU_BITWISE_XOR, shift(f, BIR_ALU_SHIFT_RIGHT, bits, x, count),
                       flip);
}

/* On and to 32 bits; `dtype` is the graph's type, and `size` bounds the operands. */
static term *integer_operator(formula *f, graph_opcode opcode, bir_dtype dtype, term *x, term *y,
                              double size) {
    bir_dtype wide = x->dtype;
    switch (opcode) {
    case GRAPH_ABS:
        return integer_size(f, x);
    case GRAPH_SIGN:
        return integer_sign(f, x);
    case GRAPH_NEGATE:
        return term_binary(f, wide, BIR_ALU_SUBTRACT, term_constant(f, wide, 0), x);
    case GRAPH_NOT:
        return term_with(f, wide, BIR_ALU_BITWISE_XOR, x, wide == S32 ? -1.0 : UINT32_MAX);
    case GRAPH_XOR:
        return term_binary(f, wide, BIR_ALU_BITWISE_XOR, x, y);
    case GRAPH_SUBTRACT:
        return term_binary(f, wide, BIR_ALU_SUBTRACT, x, y);
    case GRAPH_DIVIDE:
        return integer_quotient(f, x, y, size);
    case GRAPH_REMAINDER:
        return term_binary(f, wide, BIR_ALU_SUBTRACT, x,
                           integer_times(f, integer_quotient(f, x, y, size), y));
    case GRAPH_SHIFT_LEFT:
        return shift(f, BIR_ALU_SHIFT_LEFT, 32, x, y);
    case GRAPH_SHIFT_RIGHT_LOGICAL:
    case GRAPH_SHIFT_RIGHT_ARITHMETIC:
        return shift_right(f, opcode == GRAPH_SHIFT_RIGHT_ARITHMETIC, dtype, x, y);
    default:
        return term_binary(f, wide, term_combiner_for(opcode, GRAPH_S32), x, y);
    }
}

static term *boolean_operator(formula *f, graph_opcode opcode, term *x, term *y) {
    if (opcode == GRAPH_NOT)
        return term_with(f, BIR_UINT8, BIR_ALU_EQ, x, 0);
    bool both = term_combiner_for(opcode, GRAPH_PRED) == BIR_ALU_MIN || opcode == GRAPH_MULTIPLY;
    bir_alu op = opcode == GRAPH_XOR ? BIR_ALU_LOGICAL_XOR : BIR_ALU_LOGICAL_OR;
    return term_binary(f, BIR_UINT8, both ? BIR_ALU_LOGICAL_AND : op, x, y);
}

term *term_convert(formula *f, graph_type from, graph_type to, term *x) {
    bir_dtype dtype = term_dtype_for(to);
    if (to == GRAPH_PRED)
        return term_with(f, BIR_UINT8, BIR_ALU_NE, x, 0);
    if (graph_type_is_float(to)) /* every engine widens a float for free */
        return graph_type_is_float(from) && dtype == F32 ? x : term_cast(f, dtype, x);
    if (graph_type_is_float(from))
        return term_cast(f, dtype, round_to_zero(f, x));
    if (from == GRAPH_PRED || x->dtype == dtype)
        return term_cast(f, dtype, x);
    return wrap(f, dtype, widen(f, x));
}

/* Whether the exact result of an operator on narrow integers is one of their type. */
static bool never_wraps(const graph_node *node, graph_range x, graph_range y) {
    graph_range all = graph_type_range(node->shape.type);
    switch (node->opcode) {
    case GRAPH_CONVERT:
        return graph_range_within(x, all.low, all.high);
    case GRAPH_ADD:
        return x.low + y.low >= all.low && x.high + y.high <= all.high;
    case GRAPH_SUBTRACT:
        return x.low - y.high >= all.low && x.high - y.low <= all.high;
    case GRAPH_SHIFT_RIGHT_LOGICAL:
        return x.low >= 0;
    case GRAPH_SHIFT_LEFT:
        return x.low >= 0 && y.low >= 0 && x.high * exp2(y.high) <= all.high;
    default:
        return node->opcode == GRAPH_AND || node->opcode == GRAPH_OR || node->opcode == GRAPH_XOR ||
               node->opcode == GRAPH_MAXIMUM || node->opcode == GRAPH_MINIMUM;
    }
}

term *term_elementwise(formula *f, const graph *g, const graph_node *node, term *const *args) {
    static const bir_alu comparisons[] = {
        [GRAPH_EQ] = BIR_ALU_EQ, [GRAPH_NE] = BIR_ALU_NE, [GRAPH_LT] = BIR_ALU_LT,
        [GRAPH_LE] = BIR_ALU_LE, [GRAPH_GT] = BIR_ALU_GT, [GRAPH_GE] = BIR_ALU_GE};
    graph_type type = node->shape.type, from = graph_operand(g, node, 0)->shape.type;
    bir_dtype dtype = term_dtype_for(type);
    term *x = args[0], *y = args[node->operand_count > 1]; /* x again, if there is one operand */
    graph_range left = graph_operand(g, node, 0)->range;
    graph_range right = graph_operand(g, node, node->operand_count > 1)->range;
    bool fits = bir_dtype_is_integer(dtype) && !dtype_is_word(dtype) && type != GRAPH_PRED &&
                !graph_type_is_float(from) && never_wraps(node, left, right);
    switch (node->opcode) {
    case GRAPH_CONVERT:
        return fits ? term_cast(f, dtype, x) : term_convert(f, from, type, x);
    case GRAPH_BITCAST_CONVERT:
        return term_bitcast(f, dtype, term_cast(f, term_dtype_for(from), x));
    case GRAPH_COMPARE:
        /* Rounding to f32 takes no integer past, or onto, one that is small. */
        if (dtype_is_word(term_dtype_for(from)) && !graph_range_suits_f32(left) &&
            !graph_range_suits_f32(right))
            return term_compare_words(f, comparisons[node->direction], x, y);
        return term_binary(f, BIR_UINT8, comparisons[node->direction], x, args[1]);
    case GRAPH_SELECT:
        return term_select(f, dtype, x, args[1], args[2]);
    default:
        break;
    }
    if (graph_type_is_float(type))
        return float_operator(f, node->opcode, dtype, x, y, left);
    if (type == GRAPH_PRED)
        return boolean_operator(f, node->opcode, x, y);
    if (fits && (node->opcode == GRAPH_ADD || node->opcode == GRAPH_SUBTRACT))
        return term_binary(f, dtype, node->opcode == GRAPH_ADD ? BIR_ALU_ADD : BIR_ALU_SUBTRACT, x,
                           y);
    bool is_left = node->opcode == GRAPH_SHIFT_LEFT;
    if (((is_left && fits) || node->opcode == GRAPH_SHIFT_RIGHT_LOGICAL) && left.low >= 0 &&
        graph_range_within(right, 0, graph_type_bits(type) - 1))
        return term_binary(f, dtype, is_left ? BIR_ALU_SHIFT_LEFT : BIR_ALU_SHIFT_RIGHT, x, y);
    if (fits && bir_dtypes[dtype].class == BIR_CLASS_UNSIGNED &&
        (node->opcode == GRAPH_AND || node->opcode == GRAPH_OR || node->opcode == GRAPH_XOR))
        return integer_operator(f, node->opcode, dtype, term_cast(f, dtype, x), y, 0);
    x = widen(f, x);
    double size = fmax(graph_range_size(left), graph_range_size(right));
    term *result = integer_operator(f, node->opcode, dtype, x, widen(f, y), size);
    return fits ? term_cast(f, dtype, result) : wrap(f, dtype, result);
}
