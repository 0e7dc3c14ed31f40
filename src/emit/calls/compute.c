/* The calls of nki.isa that run on the compute engines. */
#include "emit/calls/call.h"

#include "base/numeric.h"

#include <inttypes.h>

static void reduce_command(emit_call *c, bir_acc usual) {
    static const char *const commands[BIR_ACC_COUNT] = {[BIR_ACC_IDLE] = "idle",
                                                        [BIR_ACC_ZERO] = "reset",
                                                        [BIR_ACC_ACCUMULATE] = "reduce",
                                                        [BIR_ACC_ZERO_ACCUMULATE] = "reset_reduce",
                                                        [BIR_ACC_ADD_ACCUMULATE] = "reduce",
                                                        [BIR_ACC_LOAD_ACCUMULATE] = "load_reduce"};
    bir_acc mode = c->attrs->acc;
    if (mode == BIR_ACC_IDLE && c->attrs->reduce_op != BIR_ALU_BYPASS)
        mode = BIR_ACC_ZERO_ACCUMULATE;
    if (mode != BIR_ACC_IDLE || usual != BIR_ACC_IDLE)
        call_argument(c, "reduce_cmd", emit_format(c->w, "nisa.reduce_cmd.%s", commands[mode]));
}

/* Of an instruction that also reduces its result. `usual` is the default of NKI's function. */
static void reduction(emit_call *c, bir_acc usual) {
    if (c->attrs->reduce_op != BIR_ALU_BYPASS)
        call_alu(c, "reduce_op", c->attrs->reduce_op);
    call_result(c, "reduce_res", 1);
    reduce_command(c, usual);
}

static void reduction_start(emit_call *c, const char *keyword) {
    if (c->attrs->acc == BIR_ACC_LOAD_ACCUMULATE)
        call_operand(c, keyword, &c->ins[c->instr->in_count - 1]);
}

static const char *matmul(emit_call *c) {
    const bir_attrs *attrs = c->attrs;
    if (attrs->is_transpose) {
        CALL_INPUTS(c, "data");
        call_argument(c, "engine", "nisa.engine.tensor");
        return attrs->accumulation & BIR_ACCUMULATION_ADD ? NULL : "nc_transpose";
    }
    bool is_scaled = c->instr->opcode == BIR_OP_MATMULT_MX;
    call_operand(c, "stationary", &c->ins[1]);
    call_operand(c, "moving", &c->ins[0]);
    if (is_scaled) {
        call_operand(c, "stationary_scale", &c->ins[3]);
        call_operand(c, "moving_scale", &c->ins[2]);
    }
    call_flag(c, "is_stationary_onezero", attrs->is_stationary_onezero);
    call_flag(c, "is_moving_onezero", attrs->is_moving_onezero);
    if (attrs->accumulation)
        call_argument(c, "accumulate",
                      attrs->accumulation & BIR_ACCUMULATION_START ? "False" : "True");
    if (attrs->tile_size[0]) {
        const uint8_t *at = attrs->tile_position, *size = attrs->tile_size;
        call_argument(c, "tile_position", emit_format(c->w, "(%d, %d)", at[0], at[1]));
        call_argument(c, "tile_size", emit_format(c->w, "(%d, %d)", size[0], size[1]));
    }
    if (attrs->perf_mode == BIR_PERF_DOUBLE_ROW)
        call_argument(c, "perf_mode", "nisa.matmul_perf_mode.double_row");
    return is_scaled ? "nc_matmul_mx" : "nc_matmul";
}

static const char *activation(emit_call *c) {
    const bir_attrs *attrs = c->attrs;
    bir_operand zero = {.kind = BIR_IMMEDIATE, .dtype = BIR_FLOAT32}, one = zero;
    one.value = 1;
    const bir_operand *bias = c->instr->in_count > 1 ? &c->ins[1] : &zero;
    const bir_operand *scale = c->instr->in_count > 2 ? &c->ins[2] : &one;
    bool is_general = attrs->op1 == BIR_ALU_SUBTRACT ||
                      (attrs->reduce_op > BIR_ALU_ADD && c->w->program->target->core >= CORE_V4);
    call_function(c, "op");
    CALL_INPUTS(c, "data");
    if (is_general) {
        call_operand(c, "imm0", scale);
        call_operand(c, "imm1", bias);
        call_alu(c, "op0", BIR_ALU_MULTIPLY);
        call_alu(c, "op1", attrs->op1 ? attrs->op1 : BIR_ALU_ADD);
        call_flag(c, "reverse1", attrs->reverse1);
    } else {
        if (!call_is_number(bias, 0))
            call_argument(c, "bias", emit_bias_operand(c->w, c->instr));
        if (!call_is_number(scale, 1))
            call_argument(c, "scale", emit_operand(c->w, c->instr, scale));
    }
    if (attrs->alpha != 0)
        call_argument(c, "relu_param", emit_number(c->w, attrs->alpha, BIR_FLOAT32));
    reduction(c, BIR_ACC_IDLE);
    return is_general ? "activate2" : "activation";
}

/* BIR writes the square as x ** 2, and the reciprocal as 1 / x. */
static void scalar_step(emit_call *c, int step, bir_alu op, bool is_reversed) {
    static const char *const keywords[][3] = {{"op0", "operand0", "reverse0"},
                                              {"op1", "operand1", "reverse1"}};
    const bir_operand *operand = &c->ins[1 + step];
    bool is_square = op == BIR_ALU_POW && !is_reversed && call_is_number(operand, 2);
    bool is_reciprocal = op == BIR_ALU_DIVIDE && is_reversed && call_is_number(operand, 1);
    bool is_unary = (is_square || is_reciprocal) && !c->attrs->is_scalar_tensor_tensor;
    if (is_unary)
        call_argument(c, keywords[step][0], is_square ? "nl.square" : "nl.reciprocal");
    else
        call_alu(c, keywords[step][0], op);
    call_operand(c, keywords[step][1], operand);
    call_flag(c, keywords[step][2], is_reversed && !is_unary);
}

static const char *scan(emit_call *c) {
    CALL_INPUTS(c, "data0", "initial", "data1");
    call_alu(c, "op0", c->attrs->op0);
    call_flag(c, "reverse0", c->attrs->reverse0);
    call_alu(c, "op1", c->attrs->op1);
    call_flag(c, "reverse1", c->attrs->reverse1);
    return "tensor_tensor_scan";
}

static const char *tensor_scalar(emit_call *c) {
    const bir_attrs *attrs = c->attrs;
    if (attrs->is_tensor_tensor_scan)
        return scan(c);
    CALL_INPUTS(c, "data");
    scalar_step(c, 0, attrs->op0, attrs->reverse0);
    if (c->instr->out_count > 1 || attrs->acc != BIR_ACC_IDLE) {
        if (attrs->reduce_op == BIR_ALU_BYPASS)
            call_argument(c, "reduce_op", "None");
        reduction(c, BIR_ACC_ZERO_ACCUMULATE);
        reduction_start(c, "reduce_init");
        call_flag(c, "reduce_res_negate", attrs->negate);
        return attrs->op1 == BIR_ALU_BYPASS ? "tensor_scalar_reduce" : NULL;
    }
    if (c->instr->in_count > 2)
        scalar_step(c, 1, attrs->op1, attrs->reverse1);
    if (attrs->is_scalar_tensor_tensor)
        return "scalar_tensor_tensor";
    call_engine(c);
    return "tensor_scalar";
}

static const char *cumulative(emit_call *c) {
    CALL_INPUTS(c, "src");
    call_alu(c, "op0", c->attrs->op0);
    call_alu(c, "op1", c->attrs->reduce_op);
    call_operand(c, "imm0", &c->ins[1]);
    reduction_start(c, "imm1");
    reduce_command(c, BIR_ACC_ZERO_ACCUMULATE);
    return "tensor_scalar_cumulative";
}

static const char *tensor_reduce(emit_call *c) {
    call_alu(c, "op", c->attrs->op0);
    CALL_INPUTS(c, "data");
    if (c->attrs->axis >= BIR_AXIS_XYZWC)
        return c->attrs->axis == BIR_AXIS_C ? "tensor_partition_reduce" : NULL;
    int64_t axes[BIR_MAX_RANK];
    int rank = bir_pattern_of(c->w->program, &c->ins[0])->rank, count = 0;
    for (int d = 1; d < rank; d++)
        if (d >= rank - 1 - c->attrs->axis)
            axes[count++] = d;
    call_argument(c, "axis",
                  count == 1 ? emit_format(c->w, "%d", rank - 1) : emit_tuple(c->w, axes, count));
    call_flag(c, "negate", c->attrs->negate);
    return "tensor_reduce";
}

/* The numbers that an iota or an affine select counts through. */
static void counting(emit_call *c, const bir_operand *base) {
    size_t count;
    const int64_t *list = bir_list(c->w->program, c->attrs->list, &count);
    const char *pairs = "";
    for (size_t i = 0; i + 1 < count; i += 2)
        pairs = emit_join(c->w, pairs,
                          emit_format(c->w, "[%" PRId64 ", %" PRId64 "]", list[i], list[i + 1]));
    call_argument(c, "pattern", emit_format(c->w, "[%s]", pairs));
    call_integer(c, "channel_multiplier", c->attrs->channel_multiplier);
    if (!call_is_number(base, 0))
        call_whole(c, "offset", base);
}

static const char *iota(emit_call *c) {
    counting(c, &c->ins[0]);
    return "iota";
}

static const char *affine_select(emit_call *c) {
    counting(c, &c->ins[1]);
    call_alu(c, "cmp_op", c->attrs->op0);
    CALL_INPUTS(c, "on_true_tile");
    call_operand(c, "on_false_value", &c->ins[2]);
    return "affine_select";
}

static const char *range_select(emit_call *c) {
    CALL_INPUTS(c, "on_true_tile", "bound0", "bound1");
    call_alu(c, "comp_op0", c->attrs->op0);
    call_alu(c, "comp_op1", c->attrs->op1);
    call_whole(c, "range_start", &c->ins[3]);
    call_operand(c, "on_false_value", &c->ins[4]);
    reduction(c, BIR_ACC_ZERO_ACCUMULATE);
    return "range_select";
}

static const char *select_reduce(emit_call *c) {
    CALL_INPUTS(c, "predicate", "on_true");
    call_argument(c, "on_false", emit_operand(c->w, c->instr, &c->ins[2]));
    call_flag(c, "reverse_pred", c->attrs->reverse_predicate);
    reduction(c, BIR_ACC_IDLE);
    return "select_reduce";
}

static const char *exponential(emit_call *c) {
    CALL_INPUTS(c, "src", "max_value");
    call_result(c, "reduce_res", 1);
    reduce_command(c, BIR_ACC_IDLE);
    reduction_start(c, "reduce_init");
    return "exponential";
}

static const char *tensor_tensor(emit_call *c) {
    CALL_INPUTS(c, "data1", "data2");
    call_alu(c, "op", c->attrs->op0);
    call_engine(c);
    return "tensor_tensor";
}

static const char *memset_call(emit_call *c) {
    const bir_operand *value = c->ins;
    bool is_packed = bir_dtypes[c->outs->dtype].class == BIR_CLASS_PACKED;
    call_argument(c, "value",
                  value->kind == BIR_IMMEDIATE
                      ? emit_number(c->w, value->value, is_packed ? BIR_INT32 : c->outs->dtype)
                      : emit_operand(c->w, c->instr, value));
    call_engine(c);
    return "memset";
}

static const char *stream_transpose(emit_call *c) {
    CALL_INPUTS(c, "data");
    call_argument(c, "engine", "nisa.engine.vector");
    return "nc_transpose";
}

static const char *predicated_copy(emit_call *c) {
    CALL_INPUTS(c, "src", "predicate");
    call_flag(c, "reverse_pred", c->attrs->reverse_predicate);
    return "tensor_copy_predicated";
}

static const char *shuffle(emit_call *c) {
    size_t count;
    const int64_t *rows = bir_list(c->w->program, c->attrs->list, &count);
    const char *list = "";
    bool is_uniform = count > 0;
    for (size_t i = 0; i < count; i++) {
        list = emit_join(c->w, list, emit_format(c->w, "%" PRId64, rows[i]));
        is_uniform &= rows[i] == rows[0];
    }
    CALL_INPUTS(c, "src");
    call_argument(c, "shuffle_mask",
                  is_uniform ? emit_format(c->w, "[%" PRId64 "] * %zu", rows[0], count)
                             : emit_format(c->w, "[%s]", list));
    return "nc_stream_shuffle";
}

static const char *local_gather(emit_call *c) {
    int64_t each = MAX(c->attrs->number, 1);
    CALL_INPUTS(c, "src_buffer", "index");
    call_integer(c, "num_elem_per_idx", each);
    const bir_pattern *result = bir_pattern_of(c->w->program, c->outs);
    const linear *count = &linear_one;
    for (int d = 1; d < result->rank; d++)
        count = linear_apply(&c->w->working, BIR_EXPR_MUL, count,
                             emit_count_of(c->w, &result->dims[d]));
    call_argument(c, "num_valid_indices",
                  emit_index_text(c->w, linear_floor_div(&c->w->working, count, each)));
    return "local_gather";
}

static const char *nonzero(emit_call *c) {
    CALL_INPUTS(c, "src");
    call_whole(c, "index_offset", &c->ins[1]);
    call_whole(c, "padding_val", &c->ins[2]);
    return "nonzero_with_count";
}

static const char *top_k(emit_call *c) {
    CALL_INPUTS(c, "src");
    call_integer(c, "n", c->attrs->number);
    return "topk";
}

/* A call has a function that writes its arguments, or else just these keywords for its inputs. */
static const struct {
    emit_caller *write;
    const char *name, *inputs[4];
    const char *first_result, *second_result; /* the first is "dst" if this gives none */
    bool has_engine;
} calls[BIR_OPCODE_COUNT] = {
    [BIR_OP_MATMULT] = {matmul},
    [BIR_OP_MATMULT_MX] = {matmul},
    [BIR_OP_ACTIVATION] = {activation},
    [BIR_OP_EXPONENTIAL] = {exponential},
    [BIR_OP_TENSOR_SCALAR_PTR] = {tensor_scalar},
    [BIR_OP_TENSOR_SCALAR_CACHE] = {cumulative},
    [BIR_OP_TENSOR_TENSOR] = {tensor_tensor},
    [BIR_OP_TENSOR_REDUCE] = {tensor_reduce},
    [BIR_OP_MEMSET] = {memset_call},
    [BIR_OP_STREAM_TRANSPOSE] = {stream_transpose},
    [BIR_OP_STREAM_SHUFFLE] = {shuffle},
    [BIR_OP_COPY_PREDICATED] = {predicated_copy},
    [BIR_OP_SELECT] = {select_reduce},
    [BIR_OP_RANGE_SELECT] = {range_select},
    [BIR_OP_IOTA] = {iota},
    [BIR_OP_TENSOR_SCALAR_AFFINE_SELECT] = {affine_select},
    [BIR_OP_INDIRECT_COPY] = {local_gather},
    [BIR_OP_NONZERO_WITH_COUNT] = {nonzero},
    [BIR_OP_TOP_K] = {top_k, .first_result = "val_dst", .second_result = "idx_dst"},
    [BIR_OP_TENSOR_COPY] = {NULL, "tensor_copy", {"src"}, .has_engine = true},
    [BIR_OP_TENSOR_COPY_DYNAMIC_SRC] = {NULL, "tensor_copy", {"src"}, .has_engine = true},
    [BIR_OP_TENSOR_COPY_DYNAMIC_DST] = {NULL, "tensor_copy", {"src"}, .has_engine = true},
    [BIR_OP_RECIPROCAL] = {NULL, "reciprocal", {"data"}},
    [BIR_OP_GATHER] = {NULL, "nc_n_gather", {"data", "indices"}},
    [BIR_OP_MAX] = {NULL, "max8", {"src"}},
    [BIR_OP_MAX_INDEX] = {NULL, "nc_find_index8", {"data", "vals"}},
    [BIR_OP_MATCH_REPLACE] = {NULL, "nc_match_replace8", {"data", "vals", "imm"}},
    [BIR_OP_MAX_INDEX_AND_MATCH_REPLACE] = {NULL,
                                            "nc_match_replace8",
                                            {"data", "vals", "imm"},
                                            .second_result = "dst_idx"},
    [BIR_OP_BN_STATS] = {NULL, "bn_stats", {"data"}},
    [BIR_OP_BN_STATS_AGGREGATE] = {NULL, "bn_aggr", {"data"}},
    [BIR_OP_GET_SEQUENCE_BOUNDS] = {NULL, "sequence_bounds", {"segment_ids"}},
    [BIR_OP_QUANTIZE_MX] = {NULL, "quantize_mx", {"src"}, .second_result = "dst_scale"},
    [BIR_OP_DROPOUT] = {NULL, "dropout", {"data", "prob"}},
    [BIR_OP_RNG] = {NULL, "rng", .has_engine = true},
    [BIR_OP_RAND2] = {NULL, "rand2", {"min", "max"}},
    [BIR_OP_SET_RAND_STATE] = {NULL, "set_rng_seed", {"src_seeds"}},
    [BIR_OP_RAND_SET_STATE] = {NULL, "rand_set_state", {"src_seeds"}, .has_engine = true},
    [BIR_OP_RAND_GET_STATE] = {NULL, "rand_get_state", .has_engine = true},
};

const char *emit_compute_call(emit_call *c) {
    __typeof__(*calls) *row = &calls[c->instr->opcode];
    call_result(c, row->first_result ? row->first_result : "dst", 0);
    if (row->second_result)
        call_result(c, row->second_result, 1);
    call_inputs(c, row->inputs);
    if (row->has_engine)
        call_engine(c);
    const char *name = row->write ? row->write(c) : row->name;
    return name ? emit_format(c->w, "nisa.%s", name) : NULL;
}
