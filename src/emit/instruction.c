/* Writes an instruction as a call of nki.isa or nki.collectives. The names are those of the NKI
 * reference in the AWS Neuron documentation, release 2.32. */
#include "emit/writer.h"

#include <inttypes.h>

static const char *const operators[BIR_ALU_COUNT] = {
    [BIR_ALU_BYPASS] = "bypass",
    [BIR_ALU_ADD] = "add",
    [BIR_ALU_SUBTRACT] = "subtract",
    [BIR_ALU_MULTIPLY] = "multiply",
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
    [BIR_FUNC_EXP] = "exp",
    [BIR_FUNC_LOG] = "log",
    [BIR_FUNC_TANH] = "tanh",
    [BIR_FUNC_SIGMOID] = "sigmoid",
    [BIR_FUNC_SILU] = "silu",
    [BIR_FUNC_GELU] = "gelu",
    [BIR_FUNC_GELU_TANH] = "gelu_apprx_tanh",
    [BIR_FUNC_GELU_SIGMOID] = "gelu_apprx_sigmoid",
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

typedef struct {
    emit_writer *w;
    const bir_instr *instr;
    const bir_attrs *attrs;
    const bir_operand *outs, *ins;
    const char *arguments[EMIT_MAX_ARGUMENTS];
    size_t count;
} call;

static void argument(call *c, const char *keyword, const char *value) {
    c->arguments[c->count++] = emit_format(c->w, "%s=%s", keyword, value);
}

static void operand(call *c, const char *keyword, const bir_operand *value) {
    argument(c, keyword, emit_operand(c->w, c->instr, value));
}

/* Takes the instruction's first inputs, one for each keyword. */
#define INPUTS(c, ...) inputs(c, (const char *const[]){__VA_ARGS__, NULL})
static void inputs(call *c, const char *const *keywords) {
    for (int i = 0; keywords[i] && i < c->instr->in_count; i++)
        operand(c, keywords[i], &c->ins[i]);
}

static void flag(call *c, const char *keyword, bool value) {
    if (value)
        argument(c, keyword, "True");
}

static void language_name(call *c, const char *keyword, const char *name, const char *in_bir) {
    if (!name)
        emit_fail(c->w, "NKI has no operator for %s", in_bir);
    argument(c, keyword, emit_format(c->w, "nl.%s", name ? name : ""));
}

static void alu(call *c, const char *keyword, bir_alu op) {
    language_name(c, keyword, operators[op], bir_alu_names[op]);
}

static void chosen_engine(call *c) {
    static const char *const names[ENGINE_COUNT] = {[ENGINE_DVE] = "nisa.engine.vector",
                                                    [ENGINE_ACTIVATION] = "nisa.engine.scalar",
                                                    [ENGINE_POOL] = "nisa.engine.gpsimd"};
    if (c->instr->engine < ENGINE_COUNT && names[c->instr->engine])
        argument(c, "engine", names[c->instr->engine]);
}

/* Of an instruction that also reduces its result. Without `has_op`, NKI's function always adds. */
static void reduction(call *c, bool has_op) {
    static const char *const commands[BIR_ACC_COUNT] = {
        [BIR_ACC_IDLE] = "reset_reduce",     [BIR_ACC_ZERO] = "reset",
        [BIR_ACC_ACCUMULATE] = "reduce",     [BIR_ACC_ZERO_ACCUMULATE] = "reset_reduce",
        [BIR_ACC_ADD_ACCUMULATE] = "reduce", [BIR_ACC_LOAD_ACCUMULATE] = "load_reduce"};
    bool reduces = c->attrs->reduce_op != BIR_ALU_BYPASS;
    if (reduces && has_op)
        alu(c, "reduce_op", c->attrs->reduce_op);
    if (c->instr->out_count > 1)
        operand(c, "reduce_res", &c->outs[1]);
    if (reduces || c->attrs->acc != BIR_ACC_IDLE)
        argument(c, "reduce_cmd", emit_format(c->w, "nisa.reduce_cmd.%s", commands[c->attrs->acc]));
    if (c->attrs->acc == BIR_ACC_LOAD_ACCUMULATE)
        operand(c, "reduce_init", &c->ins[c->instr->in_count - 1]);
}

static const char *dma(call *c) {
    static const char *const modes[BIR_DGE_COUNT] = {[BIR_DGE_NONE] = "nisa.dge_mode.none",
                                                     [BIR_DGE_SOFTWARE] = "nisa.dge_mode.swdge",
                                                     [BIR_DGE_HARDWARE] = "nisa.dge_mode.hwdge"};
    INPUTS(c, "src");
    if (modes[c->attrs->dge])
        argument(c, "dge_mode", modes[c->attrs->dge]);
    if (c->attrs->skip_out_of_bounds)
        argument(c, "oob_mode", "nisa.oob_mode.skip");
    if (c->attrs->dma_mode == BIR_DMA_TRANSPOSE)
        return "dma_transpose";
    if (c->attrs->dma_mode != BIR_DMA_COPY)
        return NULL;
    chosen_engine(c);
    return "dma_copy";
}

static const char *matmul(call *c) {
    const bir_attrs *attrs = c->attrs;
    if (attrs->is_transpose) {
        INPUTS(c, "data");
        argument(c, "engine", "nisa.engine.tensor");
        return "nc_transpose";
    }
    operand(c, "stationary", &c->ins[1]);
    operand(c, "moving", &c->ins[0]);
    flag(c, "is_stationary_onezero", attrs->is_stationary_onezero);
    flag(c, "is_moving_onezero", attrs->is_moving_onezero);
    if (attrs->accumulation)
        argument(c, "accumulate", attrs->accumulation & BIR_ACCUMULATION_START ? "False" : "True");
    if (attrs->tile_size[0]) {
        const uint8_t *at = attrs->tile_position, *size = attrs->tile_size;
        argument(c, "tile_position", emit_format(c->w, "(%d, %d)", at[0], at[1]));
        argument(c, "tile_size", emit_format(c->w, "(%d, %d)", size[0], size[1]));
    }
    if (attrs->perf_mode == BIR_PERF_DOUBLE_ROW)
        argument(c, "perf_mode", "nisa.matmul_perf_mode.double_row");
    return "nc_matmul";
}

static bool is_number(const bir_operand *value, double number) {
    return value->kind == BIR_IMMEDIATE && value->value == number;
}

static const char *activation(call *c) {
    language_name(c, "op", functions[c->attrs->func], bir_func_names[c->attrs->func]);
    INPUTS(c, "data");
    if (c->instr->in_count > 1 && !is_number(&c->ins[1], 0))
        argument(c, "bias", emit_bias_operand(c->w, c->instr));
    if (c->instr->in_count > 2 && !is_number(&c->ins[2], 1))
        operand(c, "scale", &c->ins[2]);
    reduction(c, true);
    return "activation";
}

static const char *tensor_scalar(call *c) {
    const bir_attrs *attrs = c->attrs;
    if (attrs->is_tensor_tensor_scan) {
        INPUTS(c, "data0", "initial", "data1");
        alu(c, "op0", attrs->op0);
    } else {
        INPUTS(c, "data");
        alu(c, "op0", attrs->op0);
        operand(c, "operand0", &c->ins[1]);
    }
    flag(c, "reverse0", attrs->reverse0);
    if (c->instr->out_count > 1 || attrs->acc != BIR_ACC_IDLE) {
        reduction(c, true);
        flag(c, "reduce_res_negate", attrs->negate);
        return attrs->op1 == BIR_ALU_BYPASS ? "tensor_scalar_reduce" : NULL;
    }
    if (c->instr->in_count > 2)
        alu(c, "op1", attrs->op1);
    if (c->instr->in_count > 2 && !attrs->is_tensor_tensor_scan)
        operand(c, "operand1", &c->ins[2]);
    flag(c, "reverse1", attrs->reverse1);
    if (attrs->is_tensor_tensor_scan || attrs->is_scalar_tensor_tensor)
        return attrs->is_tensor_tensor_scan ? "tensor_tensor_scan" : "scalar_tensor_tensor";
    chosen_engine(c);
    return "tensor_scalar";
}

static const char *tensor_reduce(call *c) {
    alu(c, "op", c->attrs->op0);
    INPUTS(c, "data");
    if (c->attrs->axis >= BIR_AXIS_XYZWC)
        return c->attrs->axis == BIR_AXIS_C ? "tensor_partition_reduce" : NULL;
    int64_t axes[BIR_MAX_RANK];
    int rank = bir_pattern_of(c->w->program, &c->ins[0])->rank, count = 0;
    for (int d = 1; d < rank; d++)
        if (d >= rank - 1 - c->attrs->axis)
            axes[count++] = d;
    argument(c, "axis",
             count == 1 ? emit_format(c->w, "%d", rank - 1) : emit_tuple(c->w, axes, count));
    flag(c, "negate", c->attrs->negate);
    return "tensor_reduce";
}

/* The numbers that an iota or an affine select counts through. */
static void counting(call *c, const bir_operand *base) {
    size_t count;
    const int64_t *list = bir_list(c->w->program, c->attrs->list, &count);
    const char *pairs = "";
    for (size_t i = 0; i + 1 < count; i += 2)
        pairs = emit_join(c->w, pairs,
                          emit_format(c->w, "[%" PRId64 ", %" PRId64 "]", list[i], list[i + 1]));
    argument(c, "pattern", emit_format(c->w, "[%s]", pairs));
    argument(c, "channel_multiplier", emit_format(c->w, "%" PRId64, c->attrs->channel_multiplier));
    if (!is_number(base, 0))
        operand(c, "offset", base);
}

/* Adds the arguments after `dst`, and returns the function's name in nki.isa. NULL if it has none.
 */
static const char *isa_call(call *c) {
    switch (c->instr->opcode) {
    case BIR_OP_LOAD:
    case BIR_OP_SAVE:
    case BIR_OP_DMA_COPY:
        return dma(c);
    case BIR_OP_MATMULT:
        return matmul(c);
    case BIR_OP_ACTIVATION:
        return activation(c);
    case BIR_OP_TENSOR_SCALAR_PTR:
        return tensor_scalar(c);
    case BIR_OP_TENSOR_REDUCE:
        return tensor_reduce(c);
    case BIR_OP_EXPONENTIAL:
        INPUTS(c, "src", "max_value");
        reduction(c, false);
        return "exponential";
    case BIR_OP_TENSOR_TENSOR:
        INPUTS(c, "data1", "data2");
        alu(c, "op", c->attrs->op0);
        chosen_engine(c);
        return "tensor_tensor";
    case BIR_OP_TENSOR_COPY:
        INPUTS(c, "src");
        chosen_engine(c);
        return "tensor_copy";
    case BIR_OP_MEMSET:
        argument(c, "value",
                 c->ins[0].kind == BIR_IMMEDIATE
                     ? emit_number(c->w, c->ins[0].value, c->outs[0].dtype)
                     : emit_operand(c->w, c->instr, &c->ins[0]));
        chosen_engine(c);
        return "memset";
    case BIR_OP_RECIPROCAL:
        INPUTS(c, "data");
        return "reciprocal";
    case BIR_OP_STREAM_TRANSPOSE:
        INPUTS(c, "data");
        chosen_engine(c);
        return "nc_transpose";
    case BIR_OP_COPY_PREDICATED:
        INPUTS(c, "src", "predicate");
        flag(c, "reverse_pred", c->attrs->reverse_predicate);
        return "tensor_copy_predicated";
    case BIR_OP_IOTA:
        counting(c, &c->ins[0]);
        return "iota";
    case BIR_OP_TENSOR_SCALAR_AFFINE_SELECT:
        counting(c, &c->ins[1]);
        alu(c, "cmp_op", c->attrs->op0);
        INPUTS(c, "on_true_tile");
        operand(c, "on_false_value", &c->ins[2]);
        return "affine_select";
    case BIR_OP_GATHER:
        INPUTS(c, "data", "indices");
        return "nc_n_gather";
    case BIR_OP_MAX:
        INPUTS(c, "src");
        return "max8";
    case BIR_OP_MAX_INDEX:
        INPUTS(c, "data", "vals");
        return "nc_find_index8";
    case BIR_OP_MATCH_REPLACE:
    case BIR_OP_MAX_INDEX_AND_MATCH_REPLACE:
        INPUTS(c, "data", "vals", "imm");
        if (c->instr->out_count > 1)
            operand(c, "dst_idx", &c->outs[1]);
        return "nc_match_replace8";
    default:
        return NULL;
    }
}

static const char *collective_call(call *c) {
    static const char *const names[BIR_CC_COUNT] = {[BIR_CC_ALL_REDUCE] = "all_reduce",
                                                    [BIR_CC_REDUCE_SCATTER] = "reduce_scatter",
                                                    [BIR_CC_ALL_GATHER] = "all_gather",
                                                    [BIR_CC_ALL_TO_ALL] = "all_to_all",
                                                    [BIR_CC_PERMUTE] = "collective_permute"};
    emit_writer *w = c->w;
    bir_collective kind = c->attrs->collective;
    argument(c, "srcs", emit_format(w, "[%s]", emit_operand(w, c->instr, &c->ins[0])));
    argument(c, "dsts", emit_format(w, "[%s]", emit_operand(w, c->instr, &c->outs[0])));
    size_t count;
    const int64_t *ranks = bir_list(w->program, c->attrs->list, &count);
    buffer group = {0};
    const char *brackets = kind == BIR_CC_PERMUTE ? "()" : "[]";
    for (size_t i = 0; i < count; i++) {
        buffer_add(&group, i > 0 && ranks[i] >= 0 ? ", " : "");
        if (i == 0 || ranks[i - 1] < 0)
            buffer_append(&group, &brackets[0], 1);
        if (ranks[i] >= 0)
            buffer_format(&group, "%" PRId64, ranks[i]);
        else
            buffer_append(&group, &brackets[1], 1);
    }
    if (kind == BIR_CC_PERMUTE)
        argument(c, "source_target_pairs", emit_format(w, "[%s]", buffer_text(&group)));
    else
        argument(c, "replica_group", emit_format(w, "ncc.ReplicaGroup([%s])", buffer_text(&group)));
    buffer_free(&group);
    if (kind != BIR_CC_ALL_REDUCE && kind != BIR_CC_PERMUTE)
        argument(c, "collective_dim", emit_format(w, "%u", c->attrs->number));
    if (kind == BIR_CC_ALL_REDUCE || kind == BIR_CC_REDUCE_SCATTER)
        alu(c, "op", c->attrs->op0);
    return names[kind];
}

void emit_instruction(emit_writer *w, const bir_instr *instr) {
    const bir_program *program = w->program;
    call c = {
        w,   instr, bir_attrs_of(program, instr), bir_outs(program, instr), bir_ins(program, instr),
        {0}, 0};
    bool is_collective = instr->opcode == BIR_OP_COLLECTIVE_COMPUTE;
    if (!is_collective && instr->out_count > 0)
        operand(&c, "dst", &c.outs[0]);
    const char *name = is_collective ? collective_call(&c) : isa_call(&c);
    if (!name)
        emit_fail(w, "NKI has no function for this %s", bir_opcodes[instr->opcode].name);
    else
        emit_wrapped(w, emit_format(w, "%s.%s(", is_collective ? "ncc" : "nisa", name), c.arguments,
                     c.count, ")");
}
