#include "emit/calls/call.h"

#include <assert.h>
#include <math.h>

static const char *const operators[BIR_ALU_COUNT] = {
    [BIR_ALU_BYPASS] = "bypass",
    [BIR_ALU_ADD] = "add",
    [BIR_ALU_SUBTRACT] = "subtract",
    [BIR_ALU_MULTIPLY] = "multiply",
    [BIR_ALU_DIVIDE] = "divide",
    [BIR_ALU_MOD] = "fmod",
    [BIR_ALU_AVERAGE] = "average",
    [BIR_ALU_MAX] = "maximum",
    [BIR_ALU_MIN] = "minimum",
    [BIR_ALU_POW] = "power",
    [BIR_ALU_ABS] = "abs",
    [BIR_ALU_ABS_MAX] = "abs_max",
    [BIR_ALU_ABS_MIN] = "abs_min",
    [BIR_ALU_RSQRT] = "rsqrt",
    [BIR_ALU_EQ] = "equal",
    [BIR_ALU_NE] = "not_equal",
    [BIR_ALU_GT] = "greater",
    [BIR_ALU_GE] = "greater_equal",
    [BIR_ALU_LT] = "less",
    [BIR_ALU_LE] = "less_equal",
    [BIR_ALU_LOGICAL_AND] = "logical_and",
    [BIR_ALU_LOGICAL_OR] = "logical_or",
    [BIR_ALU_LOGICAL_XOR] = "logical_xor",
    [BIR_ALU_BITWISE_AND] = "bitwise_and",
    [BIR_ALU_BITWISE_OR] = "bitwise_or",
    [BIR_ALU_BITWISE_XOR] = "bitwise_xor",
    [BIR_ALU_BITWISE_NOT] = "invert",
    [BIR_ALU_SHIFT_LEFT] = "left_shift",
    [BIR_ALU_SHIFT_RIGHT] = "right_shift",
};

static const char *const functions[BIR_FUNC_COUNT] = {
    [BIR_FUNC_IDENTITY] = "copy",
    [BIR_FUNC_COPY] = "copy",
    [BIR_FUNC_RELU] = "relu",
    [BIR_FUNC_PRELU] = "prelu",
    [BIR_FUNC_EXP] = "exp",
    [BIR_FUNC_LOG] = "log",
    [BIR_FUNC_TANH] = "tanh",
    [BIR_FUNC_SIGMOID] = "sigmoid",
    [BIR_FUNC_SILU] = "silu",
    [BIR_FUNC_GELU] = "gelu",
    [BIR_FUNC_GELU_TANH] = "gelu_apprx_tanh",
    [BIR_FUNC_GELU_SIGMOID] = "gelu_apprx_sigmoid",
    [BIR_FUNC_GELU_DX] = "gelu_dx",
    [BIR_FUNC_GELU_SIGMOID_DX] = "gelu_apprx_sigmoid_dx",
    [BIR_FUNC_SILU_DX] = "silu_dx",
    [BIR_FUNC_ERF_DX] = "erf_dx",
    [BIR_FUNC_ERF] = "erf",
    [BIR_FUNC_SOFTPLUS] = "softplus",
    [BIR_FUNC_MISH] = "mish",
    [BIR_FUNC_SQUARE] = "square",
    [BIR_FUNC_SQRT] = "sqrt",
    [BIR_FUNC_RSQRT] = "rsqrt",
    [BIR_FUNC_RECIPROCAL] = "reciprocal",
    [BIR_FUNC_SIN] = "sin",
    [BIR_FUNC_ARCTAN] = "arctan",
    [BIR_FUNC_ABS] = "abs",
    [BIR_FUNC_SIGN] = "sign",
};

void call_argument(emit_call *c, const char *keyword, const char *value) {
    assert(c->count < EMIT_MAX_ARGUMENTS);
    c->arguments[c->count++] = emit_format(c->w, "%s=%s", keyword, value);
}

void call_integer(emit_call *c, const char *keyword, int64_t value) {
    call_argument(c, keyword, emit_format(c->w, "%lld", (long long)value));
}

void call_flag(emit_call *c, const char *keyword, bool value) {
    if (value)
        call_argument(c, keyword, "True");
}

/* Whether the instruction computes on integers, where float32 would round a large constant. */
static bool takes_integers(const emit_call *c) {
    const bir_operand *data = c->ins->kind == BIR_ACCESS ? c->ins : c->outs;
    return data->kind == BIR_ACCESS && bir_dtype_is_integer(data->dtype);
}

void call_operand(emit_call *c, const char *keyword, const bir_operand *value) {
    if (value->kind == BIR_IMMEDIATE && takes_integers(c))
        call_whole(c, keyword, value);
    else
        call_argument(c, keyword, emit_operand(c->w, c->instr, value));
}

void call_whole(emit_call *c, const char *keyword, const bir_operand *value) {
    bool is_whole = value->kind == BIR_IMMEDIATE && value->value == floor(value->value) &&
                    fabs(value->value) <= UINT32_MAX;
    call_argument(c, keyword,
                  is_whole ? emit_number(c->w, value->value + 0.0, BIR_INT64)
                           : emit_operand(c->w, c->instr, value));
}

void call_inputs(emit_call *c, const char *const *keywords) {
    for (int i = 0; keywords[i] && i < c->instr->in_count; i++)
        call_operand(c, keywords[i], &c->ins[i]);
}

void call_result(emit_call *c, const char *keyword, int position) {
    if (position < c->instr->out_count)
        call_operand(c, keyword, &c->outs[position]);
}

static void language_name(emit_call *c, const char *keyword, const char *name, const char *in_bir) {
    if (!name)
        emit_fail(c->w, "NKI has no operator for %s", in_bir);
    call_argument(c, keyword, emit_format(c->w, "nl.%s", name ? name : ""));
}

void call_alu(emit_call *c, const char *keyword, bir_alu op) {
    language_name(c, keyword, operators[op], bir_alu_names[op]);
}

void call_function(emit_call *c, const char *keyword) {
    language_name(c, keyword, functions[c->attrs->func], bir_func_names[c->attrs->func]);
}

void call_engine(emit_call *c) {
    static const char *const names[ENGINE_COUNT] = {[ENGINE_DVE] = "vector",
                                                    [ENGINE_ACTIVATION] = "scalar",
                                                    [ENGINE_POOL] = "gpsimd",
                                                    [ENGINE_PE] = "tensor",
                                                    [ENGINE_SP] = "sync"};
    if (c->instr->engine < ENGINE_COUNT && names[c->instr->engine])
        call_argument(c, "engine", emit_format(c->w, "nisa.engine.%s", names[c->instr->engine]));
}
