/* Which operators each instruction and engine has. */
#include "check/rules/judge.h"

#include <float.h>

#define OP(name) (UINT64_C(1) << BIR_ALU_##name)
#define SHIFTS (OP(SHIFT_LEFT) | OP(SHIFT_RIGHT) | OP(SHIFT_RIGHT_SIGNED))
#define BIT_FOLDS (OP(BITWISE_AND) | OP(BITWISE_OR) | OP(BITWISE_XOR))
#define BITWISE (BIT_FOLDS | SHIFTS | OP(BITWISE_NOT))
#define UNARY (OP(ABS) | OP(RSQRT) | OP(BITWISE_NOT))
#define FOLDS (OP(ADD) | OP(MULTIPLY) | OP(MAX) | OP(MIN))
#define LOGICAL (OP(LOGICAL_AND) | OP(LOGICAL_OR) | OP(LOGICAL_XOR))
#define ORDERINGS (OP(EQ) | OP(GT) | OP(GE) | OP(LT) | OP(LE))
#define MAGNITUDES (OP(ABS_MAX) | OP(ABS_MIN))
#define MISSING (OP(DIVIDE) | OP(MOD) | OP(POW) | OP(AVERAGE) | OP(SHIFT_RIGHT_SIGNED))

static bool is_among(bir_alu op, uint64_t set) {
    return set >> op & 1;
}

static bool is_number(const rule_judge *judge, uint32_t input, double value) {
    return input < judge->instr->in_count && judge->ins[input].kind == BIR_IMMEDIATE &&
           judge->ins[input].value == value;
}

static bool is_fused(const rule_judge *judge) {
    const bir_attrs *attrs = judge->attrs;
    return attrs->is_scalar_tensor_tensor || attrs->is_tensor_tensor_scan || attrs->reduce_op;
}

/* BIR writes the unary reciprocal as 1 / x, and square as x ** 2. */
static void judge_step(rule_judge *judge, bir_alu op, uint32_t operand, bool is_reversed) {
    bool is_tensor_tensor = judge->instr->opcode == BIR_OP_TENSOR_TENSOR;
    bool is_reciprocal = op == BIR_ALU_DIVIDE && is_reversed && is_number(judge, operand, 1);
    bool is_square = op == BIR_ALU_POW && !is_reversed && is_number(judge, operand, 2);
    if (is_square || is_among(op, MAGNITUDES))
        rule_broken(judge, RULE_newer_operator, "%s has no operator %s", judge->chip->name,
                    is_square ? "square" : bir_alu_names[op]);
    else if (is_among(op, MISSING) && !is_reciprocal && !(op == BIR_ALU_POW && is_tensor_tensor) &&
             !judge->attrs->is_expansion)
        rule_broken(judge, RULE_missing_operator, "this instruction has no operator %s",
                    bir_alu_names[op]);
    if (is_tensor_tensor ? is_among(op, UNARY) : is_fused(judge) && is_among(op, BITWISE))
        rule_broken(judge, RULE_operator_kind, "this instruction cannot apply %s",
                    bir_alu_names[op]);
}

static bool engine_has(const rule_judge *judge, bir_alu op0, bir_alu op1) {
    bool is_tensor_tensor = judge->instr->opcode == BIR_OP_TENSOR_TENSOR;
    switch (judge->instr->engine) {
    case ENGINE_ACTIVATION:
        if (op1)
            return op0 == BIR_ALU_MULTIPLY && op1 == BIR_ALU_ADD;
        return is_among(op0, OP(MULTIPLY) | OP(ADD) |
                                 (judge->program->is_legacy_kernel ? OP(RSQRT) | OP(ABS) : 0));
    case ENGINE_POOL:
        if (is_tensor_tensor)
            return !is_among(op0, BITWISE);
        return is_among(op0, OP(RSQRT) | OP(POW) | OP(ADD) | OP(MULTIPLY)) &&
               is_among(op1, OP(BYPASS) | OP(ADD) | OP(MULTIPLY));
    case ENGINE_DVE:
        return op0 != (is_tensor_tensor ? BIR_ALU_POW : BIR_ALU_RSQRT);
    default:
        return true;
    }
}

static void judge_bits(rule_judge *judge, bir_alu op) {
    for (uint32_t i = 0; i < (uint32_t)judge->instr->out_count + judge->instr->in_count; i++) {
        const bir_operand *operand = &judge->outs[i];
        if (operand->kind == BIR_ACCESS && !bir_dtype_is_integer(operand->dtype))
            rule_broken(judge, RULE_bitwise_types, "%s takes integers, and '%s' is %s",
                        bir_alu_names[op], judge_name(judge, operand), judge_type(operand));
    }
}

static bool is_word(const bir_operand *operand) {
    return operand->dtype == BIR_INT32 || operand->dtype == BIR_UINT32;
}

static void judge_arithmetic(rule_judge *judge) {
    const bir_attrs *attrs = judge->attrs;
    bir_alu op0 = attrs->op0, op1 = attrs->op1;
    judge_step(judge, op0, 1, attrs->reverse0);
    judge_step(judge, op1, 2, attrs->reverse1);
    if (op1 && is_among(op0, BITWISE) != is_among(op1, BITWISE))
        rule_broken(judge, RULE_operator_kind, "one instruction cannot apply both %s and %s",
                    bir_alu_names[op0], bir_alu_names[op1]);
    else if (is_among(op0, BITWISE))
        judge_bits(judge, op0);
    if (!engine_has(judge, op0, op1))
        rule_broken(judge, RULE_operator_engine, "the %s engine cannot apply %s%s%s",
                    judge_engine(judge), bir_alu_names[op0], op1 ? " and " : "",
                    op1 ? bir_alu_names[op1] : "");
    if (attrs->reverse0 && attrs->reduce_op && judge->instr->opcode != BIR_OP_TENSOR_SCALAR_CACHE)
        rule_broken(judge, RULE_reversed_reduction, "tensor_scalar_reduce ignores reverse0");
    if (op0 == BIR_ALU_MULTIPLY && judge->instr->engine != ENGINE_POOL && judge_tile(judge, 0) &&
        judge->ins->dtype == BIR_UINT32 && is_word(judge->outs))
        rule_broken(judge, RULE_integer_product,
                    "this product of 32-bit integers is computed in float32, and rounded above "
                    "2^24");
}

static uint64_t reductions_of(const rule_judge *judge) {
    switch (judge->instr->opcode) {
    case BIR_OP_TENSOR_REDUCE:
        if (judge->attrs->axis >= BIR_AXIS_XYZWC)
            return OP(ADD) | OP(AVERAGE) | OP(MAX) | OP(BITWISE_OR) | OP(BITWISE_AND);
        return FOLDS | OP(SUBTRACT) | LOGICAL | BIT_FOLDS;
    case BIR_OP_ACTIVATION: /* trn3 has the others in activate2 */
        return OP(ADD) | (judge->chip->core >= CORE_V4 ? OP(MAX) | OP(MIN) | MAGNITUDES : 0);
    case BIR_OP_SELECT:
    case BIR_OP_RANGE_SELECT:
        return OP(MAX);
    case BIR_OP_TENSOR_SCALAR_CACHE:
        return FOLDS | OP(SUBTRACT);
    default:
        return FOLDS;
    }
}

static void judge_reduction(rule_judge *judge) {
    bool is_plain = judge->instr->opcode == BIR_OP_TENSOR_REDUCE;
    bir_alu op = is_plain ? judge->attrs->op0 : judge->attrs->reduce_op;
    if (op && !is_among(op, reductions_of(judge)))
        rule_broken(judge, RULE_reduction_operator, "this instruction cannot reduce by %s",
                    bir_alu_names[op]);
    else if (is_among(op, BITWISE) && judge->attrs->negate)
        rule_broken(judge, RULE_operator_kind, "a reduction by %s cannot be negated",
                    bir_alu_names[op]);
    else if (is_among(op, BITWISE))
        judge_bits(judge, op);
}

/* A scale alone comes with a bias of 0, which no kernel need have written. */
static void judge_activation(rule_judge *judge) {
    const bir_attrs *attrs = judge->attrs;
    if (attrs->func == BIR_FUNC_PRELU)
        rule_broken(judge, RULE_newer_operator, "%s has no function prelu", judge->chip->name);
    if (judge->instr->in_count < 2 || is_number(judge, 1, 0))
        return;
    if (attrs->func == BIR_FUNC_RECIPROCAL)
        rule_broken(judge, RULE_reciprocal_bias, "on %s reciprocal takes no bias",
                    judge->chip->name);
    if (attrs->func == BIR_FUNC_COPY)
        rule_broken(judge, RULE_copy_with_bias, "nl.copy has dropped its bias on trn1");
}

static void judge_range_select(rule_judge *judge) {
    enum { FILL = 4 };
    if (!is_among(judge->attrs->op0, ORDERINGS) || !is_among(judge->attrs->op1, ORDERINGS))
        rule_broken(judge, RULE_range_select_form, "range_select cannot compare by %s and %s",
                    bir_alu_names[judge->attrs->op0], bir_alu_names[judge->attrs->op1]);
    if (judge->instr->in_count > FILL && judge->ins[FILL].kind == BIR_IMMEDIATE &&
        judge->ins[FILL].value > -FLT_MAX * (1 - 1e-6))
        rule_broken(judge, RULE_range_select_form, "range_select cannot fill with %g",
                    judge->ins[FILL].value);
}

void judge_operators(rule_judge *judge) {
    if (!judge->instr->out_count)
        return;
    judge_reduction(judge);
    switch (judge->instr->opcode) {
    case BIR_OP_TENSOR_TENSOR:
    case BIR_OP_TENSOR_SCALAR:
    case BIR_OP_TENSOR_SCALAR_PTR:
    case BIR_OP_TENSOR_SCALAR_CACHE:
        judge_arithmetic(judge);
        break;
    case BIR_OP_ACTIVATION:
        judge_activation(judge);
        break;
    case BIR_OP_RANGE_SELECT:
        judge_range_select(judge);
        break;
    case BIR_OP_TENSOR_SCALAR_AFFINE_SELECT:
        if (!is_among(judge->attrs->op0, ORDERINGS | OP(NE)))
            rule_broken(judge, RULE_operator_kind, "affine_select cannot compare by %s",
                        bir_alu_names[judge->attrs->op0]);
        break;
    case BIR_OP_MEMSET:
        if (bir_dtypes[judge->outs->dtype].class == BIR_CLASS_PACKED && !is_number(judge, 0, 0))
            rule_broken(judge, RULE_memset_packed, "memset can fill %s only with 0",
                        judge_type(judge->outs));
        break;
    default:
        break;
    }
}
