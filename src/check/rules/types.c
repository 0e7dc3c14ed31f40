/* The types that each operand may have. The instructions that stand for a function of
 * nki.language are our own choice, so their types say nothing of the kernel. */
#include "check/rules/judge.h"

#include "base/numeric.h"

#define TYPE(name) (1U << BIR_##name)
#define UNSIGNED (TYPE(UINT8) | TYPE(UINT16) | TYPE(UINT32))
#define WORDS (TYPE(INT32) | TYPE(UINT32))
#define SHORT_INTEGERS (TYPE(INT8) | TYPE(UINT8) | TYPE(INT16) | TYPE(UINT16))
#define INTEGERS (SHORT_INTEGERS | WORDS)
#define HALVES (TYPE(FLOAT16) | TYPE(BFLOAT16))
#define SCALES (TYPE(UINT8) | TYPE(FLOAT8_E8M0FNU))
#define F32 TYPE(FLOAT32)

/* Inputs count from 0, and outputs from OUT. */
enum { OUT = 16 };

typedef struct type_rule {
    bir_opcode opcode;
    uint32_t slot;
    uint32_t allowed;
    const char *role, *wanted;
} type_rule;

static const type_rule type_rules[] = {
    {BIR_OP_COPY_PREDICATED, 1, UNSIGNED, "the predicate", "uint8, uint16 or uint32"},
    {BIR_OP_SELECT, 0, SHORT_INTEGERS, "the predicate", "an integer of 8 or 16 bits"},
    {BIR_OP_SELECT, 1, ~(WORDS | TYPE(FLOAT32R)), "on_true", "float32 or a narrower type"},
    {BIR_OP_SELECT, OUT + 1, ~INTEGERS, "reduce_res", "a float"},
    {BIR_OP_RANGE_SELECT, 0, ~INTEGERS, "on_true_tile", "a float"},
    {BIR_OP_RANGE_SELECT, 1, F32, "bound0", "float32"},
    {BIR_OP_RANGE_SELECT, 2, F32, "bound1", "float32"},
    {BIR_OP_TENSOR_SCALAR_CACHE, 0, ~WORDS, "src", "a float or a narrower integer"},
    {BIR_OP_TENSOR_SCALAR_CACHE, OUT, ~WORDS, "dst", "a float or a narrower integer"},
    {BIR_OP_TENSOR_SCALAR_CACHE, 1, F32, "imm0", "float32"},
    {BIR_OP_TENSOR_SCALAR_CACHE, 2, F32, "imm1", "float32"},
    {BIR_OP_EXPONENTIAL, 0, ~TYPE(FLOAT32R), "src", "of a type other than tfloat32"},
    {BIR_OP_EXPONENTIAL, OUT, ~TYPE(UINT32), "dst", "of a type other than uint32"},
    {BIR_OP_EXPONENTIAL, OUT + 1, ~INTEGERS, "reduce_res", "a float"},
    {BIR_OP_DROPOUT, 1, ~INTEGERS, "prob", "a float"},
    {BIR_OP_RAND2, 0, F32, "min", "float32"},
    {BIR_OP_RAND2, 1, F32, "max", "float32"},
    {BIR_OP_EXPONENTIAL, 1, F32, "max_value", "float32"},
    {BIR_OP_GATHER, 1, TYPE(UINT32), "indices", "uint32"},
    {BIR_OP_INDIRECT_COPY, 1, TYPE(UINT16), "index", "uint16"},
    {BIR_OP_MAX_INDEX, OUT, TYPE(UINT16) | TYPE(UINT32), "dst", "uint16 or uint32"},
    {BIR_OP_GET_SEQUENCE_BOUNDS, 0, F32 | TYPE(INT32), "segment_ids", "float32 or int32"},
    {BIR_OP_GET_SEQUENCE_BOUNDS, OUT, F32 | TYPE(INT32), "dst", "float32 or int32"},
    {BIR_OP_NONZERO_WITH_COUNT, 0, F32 | TYPE(INT32), "src", "float32 or int32"},
    {BIR_OP_NONZERO_WITH_COUNT, OUT, TYPE(INT32), "dst", "int32"},
    {BIR_OP_RNG, OUT, INTEGERS, "dst", "an integer"},
    {BIR_OP_SET_RAND_STATE, 0, WORDS | F32, "the seed", "of 32 bits"},
    {BIR_OP_RAND_SET_STATE, 0, TYPE(UINT32), "the seeds", "uint32"},
    {BIR_OP_RAND_GET_STATE, OUT, TYPE(UINT32), "dst", "uint32"},
    {BIR_OP_QUANTIZE_MX, 0, HALVES, "src", "float16 or bfloat16"},
    {BIR_OP_QUANTIZE_MX, OUT + 1, SCALES, "dst_scale", "uint8 or float8_e8m0fnu"},
    {BIR_OP_MATMULT_MX, 2, SCALES, "moving_scale", "uint8 or float8_e8m0fnu"},
    {BIR_OP_MATMULT_MX, 3, SCALES, "stationary_scale", "uint8 or float8_e8m0fnu"},
};

static void require(rule_judge *judge, rule_id rule, type_rule wanted) {
    uint32_t slot = wanted.slot;
    const bir_operand *operand = slot < OUT                             ? judge_tile(judge, slot)
                                 : slot - OUT < judge->instr->out_count ? &judge->outs[slot - OUT]
                                                                        : NULL;
    if (operand && !(wanted.allowed >> operand->dtype & 1))
        rule_broken(judge, rule, "%s must be %s, and '%s' is %s", wanted.role, wanted.wanted,
                    judge_name(judge, operand), judge_type(operand));
}

static bool is_word(const bir_operand *operand) {
    return WORDS >> operand->dtype & 1;
}

/* Sums and products of 32-bit integers have an instruction of their own, for addresses. */
static void judge_scalars(rule_judge *judge) {
    const bir_attrs *attrs = judge->attrs;
    if (attrs->is_scalar_tensor_tensor || attrs->is_tensor_tensor_scan ||
        attrs->op0 >= BIR_ALU_BITWISE_AND || !judge_tile(judge, 0))
        return;
    bool is_address = is_word(judge->outs) && is_word(judge->ins) &&
                      (attrs->op0 == BIR_ALU_ADD || attrs->op0 == BIR_ALU_MULTIPLY) &&
                      (attrs->op1 == BIR_ALU_ADD || attrs->op1 == BIR_ALU_BYPASS);
    uint32_t allowed = F32 | (is_address ? WORDS : 0);
    require(judge, RULE_scalar_operand_type, (type_rule){0, 1, allowed, "operand0", "float32"});
    require(judge, RULE_scalar_operand_type, (type_rule){0, 2, allowed, "operand1", "float32"});
}

static void judge_activation(rule_judge *judge) {
    uint32_t biases = judge->program->is_legacy_kernel ? F32 | HALVES : ~TYPE(FLOAT32R);
    require(judge, RULE_activation_operand_type,
            (type_rule){0, 1, biases, "bias", "float32, float16 or bfloat16"});
    require(judge, RULE_activation_operand_type, (type_rule){0, 2, F32, "scale", "float32"});
}

static bool moves_bits(const rule_judge *judge) {
    switch (judge->instr->opcode) {
    case BIR_OP_COPY_PREDICATED:
    case BIR_OP_STREAM_SHUFFLE:
    case BIR_OP_GATHER:
    case BIR_OP_INDIRECT_COPY:
    case BIR_OP_DROPOUT:
        return true;
    default:
        return judge->attrs->dma_mode == BIR_DMA_TRANSPOSE || judge->attrs->is_local;
    }
}

void judge_types(rule_judge *judge) {
    bir_opcode opcode = judge->instr->opcode;
    if (judge->attrs->is_expansion)
        return;
    for (size_t i = 0; i < COUNT_OF(type_rules); i++) {
        if (type_rules[i].opcode == opcode)
            require(judge, RULE_operand_type, type_rules[i]);
    }
    const bir_operand *data = judge_tile(judge, 0);
    if (!data || !judge->instr->out_count)
        return;
    if (opcode == BIR_OP_TENSOR_SCALAR || opcode == BIR_OP_TENSOR_SCALAR_PTR)
        judge_scalars(judge);
    else if (opcode == BIR_OP_ACTIVATION)
        judge_activation(judge);
    else if (opcode == BIR_OP_QUANTIZE_MX &&
             judge_pattern(judge, data)->partitions % TARGET_PARTITION_QUADRANT)
        rule_broken(judge, RULE_microscaling_shapes,
                    "quantize_mx takes a multiple of 32 partitions");
    bool is_transpose = opcode == BIR_OP_STREAM_TRANSPOSE;
    if (data->dtype != judge->outs->dtype && (is_transpose || moves_bits(judge)))
        rule_broken(judge, is_transpose ? RULE_transpose_keeps_type : RULE_no_conversion,
                    "this instruction cannot turn %s into %s", judge_type(data),
                    judge_type(judge->outs));
}
