#include "lift/functions.h"

#include "base/numeric.h"
#include "graph/build/shorthand.h"

#include <math.h>

graph_type lift_type_of(lifter *l, bir_dtype dtype) {
    static const struct {
        bir_dtype dtype;
        graph_type type;
    } types[] = {{BIR_FLOAT32, GRAPH_F32},      {BIR_BFLOAT16, GRAPH_BF16},
                 {BIR_FLOAT16, GRAPH_F16},      {BIR_FLOAT8_E4, GRAPH_F8E4M3},
                 {BIR_FLOAT8_E5, GRAPH_F8E5M2}, {BIR_FLOAT8_E4M3FN, GRAPH_F8E4M3FN},
                 {BIR_INT8, GRAPH_S8},          {BIR_UINT8, GRAPH_U8},
                 {BIR_INT16, GRAPH_S16},        {BIR_UINT16, GRAPH_U16}};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].dtype == dtype)
            return types[i].type;
    lift_fail(l, "it has a tensor of %s", bir_dtypes[dtype].name);
}

graph_opcode lift_opcode_of(bir_alu op) {
    static const graph_opcode opcodes[BIR_ALU_COUNT] = {
        [BIR_ALU_ADD] = GRAPH_ADD,           [BIR_ALU_SUBTRACT] = GRAPH_SUBTRACT,
        [BIR_ALU_MULTIPLY] = GRAPH_MULTIPLY, [BIR_ALU_DIVIDE] = GRAPH_DIVIDE,
        [BIR_ALU_MAX] = GRAPH_MAXIMUM,       [BIR_ALU_MIN] = GRAPH_MINIMUM,
        [BIR_ALU_POW] = GRAPH_POWER};
    return opcodes[op];
}

static graph_id gelu_by_tanh(graph_build *b, graph_id x) {
    graph_id cube = BINARY(MULTIPLY, BINARY(MULTIPLY, x, x), x);
    graph_id inner = WITH(MULTIPLY, BINARY(ADD, x, WITH(MULTIPLY, cube, 0.044715)), sqrt(M_2_PI));
    return BINARY(MULTIPLY, x, WITH(MULTIPLY, WITH(ADD, UNARY(TANH, inner), 1), 0.5));
}

static graph_id function(lifter *l, graph_build *b, const lift_term *term, graph_id x) {
    static const graph_opcode direct[BIR_FUNC_COUNT] = {
        [BIR_FUNC_EXP] = GRAPH_EXPONENTIAL, [BIR_FUNC_LOG] = GRAPH_LOG,
        [BIR_FUNC_TANH] = GRAPH_TANH,       [BIR_FUNC_SIGMOID] = GRAPH_LOGISTIC,
        [BIR_FUNC_ERF] = GRAPH_ERF,         [BIR_FUNC_SQRT] = GRAPH_SQRT,
        [BIR_FUNC_RSQRT] = GRAPH_RSQRT,     [BIR_FUNC_SIN] = GRAPH_SINE,
        [BIR_FUNC_ABS] = GRAPH_ABS,         [BIR_FUNC_SIGN] = GRAPH_SIGN};
    if (direct[term->code] != GRAPH_PARAMETER)
        return graph_build_unary(b, direct[term->code], x);
    switch (term->code) {
    case BIR_FUNC_RELU:
        return WITH(MAXIMUM, x, 0);
    case BIR_FUNC_PRELU:
        return SELECT(COMPARE(LT, x, 0), WITH(MULTIPLY, x, term->number), x);
    case BIR_FUNC_SQUARE:
        return BINARY(MULTIPLY, x, x);
    case BIR_FUNC_RECIPROCAL:
        return BINARY(DIVIDE, graph_build_splat_like(b, x, 1), x);
    case BIR_FUNC_SILU:
        return BINARY(MULTIPLY, x, UNARY(LOGISTIC, x));
    case BIR_FUNC_GELU:
        return BINARY(MULTIPLY, x,
                      WITH(MULTIPLY, WITH(ADD, UNARY(ERF, WITH(MULTIPLY, x, M_SQRT1_2)), 1), 0.5));
    case BIR_FUNC_GELU_TANH:
        return gelu_by_tanh(b, x);
    case BIR_FUNC_GELU_SIGMOID:
        return BINARY(MULTIPLY, x, UNARY(LOGISTIC, WITH(MULTIPLY, x, 1.702)));
    default:
        lift_fail(l, "a graph has nothing like its function %s", bir_func_names[term->code]);
    }
}

static graph_id operation(graph_build *b, const lift_term *term, graph_id x, graph_id y) {
    static const graph_direction directions[BIR_ALU_COUNT] = {
        [BIR_ALU_EQ] = GRAPH_EQ, [BIR_ALU_NE] = GRAPH_NE, [BIR_ALU_GT] = GRAPH_GT,
        [BIR_ALU_GE] = GRAPH_GE, [BIR_ALU_LT] = GRAPH_LT, [BIR_ALU_LE] = GRAPH_LE};
    const lift_term *constant = term->operands[1];
    if (term->code >= BIR_ALU_EQ && graph_shape_of(b, x)->type == GRAPH_S32 &&
        lift_is_number(constant, 0)) /* a mask, by which the compiler may skip tiles */
        return graph_build_compare_with(b, directions[term->code], x, 0);
    x = CONVERT(F32, x);
    if (term->code >= BIR_ALU_EQ)
        return graph_build_compare(b, directions[term->code], x, CONVERT(F32, y));
    if (term->code == BIR_ALU_MULTIPLY && lift_is_number(constant, -1))
        return UNARY(NEGATE, x);
    return graph_build_binary(b, lift_opcode_of(term->code), x, CONVERT(F32, y));
}

graph_id lift_build_elementwise(lifter *l, graph_build *b, const lift_term *term,
                                const graph_id *operands) {
    graph_id x = operands[0];
    switch (term->kind) {
    case LIFT_ROUND:
        return graph_build_convert(b, x, lift_type_of(l, term->dtype));
    case LIFT_FUNCTION:
        return function(l, b, term, CONVERT(F32, x));
    case LIFT_PRODUCT:
        return BINARY(MULTIPLY, CONVERT(F32, x), CONVERT(F32, operands[1]));
    case LIFT_SELECT:
        return SELECT(graph_shape_of(b, x)->type == GRAPH_PRED ? x : COMPARE(NE, x, 0),
                      CONVERT(F32, operands[1]), CONVERT(F32, operands[2]));
    default:
        return operation(b, term, x, operands[1]);
    }
}
