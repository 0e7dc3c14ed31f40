/* Which engines and chips have an operation, and which memories it reaches. */
#include "check/rules/judge.h"

#include "base/numeric.h"

#include <inttypes.h>

enum { BN_STATS_MOST = 512, SEARCH_LEAST = 8, SEARCH_MOST = 16384, GATHER_MOST_INDICES = 4096 };

/* The operations that not every chip has. */
static const struct {
    const char *name;
    target_core first;
} arrivals[BIR_OPCODE_COUNT] = {
    [BIR_OP_RANGE_SELECT] = {"range_select", CORE_V3},
    [BIR_OP_NONZERO_WITH_COUNT] = {"nonzero_with_count", CORE_V3},
    [BIR_OP_TOP_K] = {"topk", CORE_V3},
    [BIR_OP_RAND_SET_STATE] = {"rand_set_state", CORE_V3},
    [BIR_OP_RAND_GET_STATE] = {"rand_get_state", CORE_V3},
    [BIR_OP_EXPONENTIAL] = {"exponential", CORE_V4},
    [BIR_OP_RAND2] = {"rand2", CORE_V4},
    [BIR_OP_QUANTIZE_MX] = {"quantize_mx", CORE_V4},
    [BIR_OP_MATMULT_MX] = {"nc_matmul_mx", CORE_V4},
};

const char *judge_engine(const rule_judge *judge) {
    static const char *const names[ENGINE_COUNT] = {[ENGINE_POOL] = "GpSimd",
                                                    [ENGINE_ACTIVATION] = "scalar",
                                                    [ENGINE_PE] = "tensor",
                                                    [ENGINE_DVE] = "vector",
                                                    [ENGINE_SP] = "sync"};
    engine unit = judge->instr->engine;
    return names[unit] ? names[unit] : engine_names[unit];
}

static void judge_random_state(rule_judge *judge) {
    enum { GPSIMD_STATE = 6, VECTOR_STATE = 24 };
    bir_opcode opcode = judge->instr->opcode;
    const bir_operand *tile = judge->outs; /* its only operand */
    if (!bir_operand_count(judge->instr) || tile->kind != BIR_ACCESS)
        return;
    const bir_pattern *pattern = judge_pattern(judge, tile);
    int wanted = judge->instr->engine == ENGINE_DVE ? VECTOR_STATE : GPSIMD_STATE;
    if (opcode == BIR_OP_SET_RAND_STATE) {
        if (pattern->partitions * pattern->elements != 1)
            rule_broken(judge, RULE_random_state, "the seed '%s' must be [1, 1]",
                        judge_name(judge, tile));
    } else if (pattern->elements != wanted) {
        rule_broken(judge, RULE_random_state,
                    "the state has %d elements in a partition, not %" PRId64, wanted,
                    pattern->elements);
    } else if (opcode == BIR_OP_RAND_SET_STATE && !bir_is_in(judge->program, tile, BIR_SBUF)) {
        rule_broken(judge, RULE_random_state, "the state '%s' is not in SBUF",
                    judge_name(judge, tile));
    }
}

static void judge_chip(rule_judge *judge) {
    bir_opcode opcode = judge->instr->opcode;
    target_core core = judge->chip->core;
    if (core < arrivals[opcode].first)
        rule_broken(judge, RULE_newer_chip, "%s needs %s or later, and the target is %s",
                    arrivals[opcode].name, arrivals[opcode].first == CORE_V3 ? "trn2" : "trn3",
                    judge->chip->name);
    engine unit = judge->instr->engine;
    if (opcode == BIR_OP_TENSOR_COPY && unit == ENGINE_ACTIVATION)
        rule_broken(judge, RULE_scalar_engine_copy, "the scalar engine of %s has no tensor_copy",
                    judge->chip->name);
    bool has_state = opcode == BIR_OP_RAND_SET_STATE || opcode == BIR_OP_RAND_GET_STATE;
    if ((opcode == BIR_OP_RNG && unit == ENGINE_POOL && core < CORE_V3) ||
        (has_state && unit == ENGINE_DVE && core < CORE_V4))
        rule_broken(judge, RULE_random_engine, "that engine of %s has no such generator",
                    judge->chip->name);
    if (has_state || opcode == BIR_OP_SET_RAND_STATE)
        judge_random_state(judge);
}

static void judge_reach(rule_judge *judge) {
    const bir_instr *instr = judge->instr;
    int psum_tiles = 0;
    for (uint32_t i = 0; i < bir_operand_count(instr); i++) {
        const bir_operand *operand = &judge->outs[i];
        if (bir_is_in(judge->program, operand, BIR_DRAM))
            rule_broken(judge, RULE_operand_memory, "'%s' is in HBM, which only a DMA can reach",
                        judge_name(judge, operand));
        if (!bir_is_in(judge->program, operand, BIR_PSUM))
            continue;
        if (instr->engine == ENGINE_POOL || bir_opcodes[instr->opcode].engines == 1U << ENGINE_POOL)
            rule_broken(judge, RULE_gpsimd_psum, "GpSimd cannot reach PSUM, where '%s' is",
                        judge_name(judge, operand));
        if (i < instr->out_count && bir_class_of(instr) == BIR_IS_COMPUTE &&
            !judge->attrs->is_expansion && operand->dtype != BIR_FLOAT32 &&
            !bir_dtype_is_integer(operand->dtype))
            rule_broken(judge, RULE_psum_type, "PSUM on %s cannot hold '%s', which is %s",
                        judge->chip->name, judge_name(judge, operand), judge_type(operand));
        psum_tiles += i >= instr->out_count && (instr->opcode == BIR_OP_TENSOR_TENSOR ||
                                                judge_pattern(judge, operand)->elements > 1);
    }
    if (psum_tiles > 1 && bir_class_of(instr) == BIR_IS_COMPUTE)
        rule_broken(judge, RULE_two_psum_inputs, "two inputs cannot both be in PSUM");
}

static void judge_length(rule_judge *judge) {
    const bir_operand *data = judge_tile(judge, 0);
    int64_t elements = data ? judge_pattern(judge, data)->elements : 0, least = 0, most;
    switch (judge->instr->opcode) {
    case BIR_OP_BN_STATS:
        most = BN_STATS_MOST;
        break;
    case BIR_OP_MAX:
    case BIR_OP_MAX_INDEX:
    case BIR_OP_MATCH_REPLACE:
    case BIR_OP_MAX_INDEX_AND_MATCH_REPLACE:
        least = SEARCH_LEAST;
        most = SEARCH_MOST;
        break;
    case BIR_OP_INDIRECT_COPY:
        elements = judge_pattern(judge, judge->outs)->elements / MAX(judge->attrs->number, 1);
        most = GATHER_MOST_INDICES;
        break;
    case BIR_OP_GET_SEQUENCE_BOUNDS:
        if (data && judge_pattern(judge, data)->partitions > 1)
            rule_broken(judge, RULE_single_partition, "'%s' has more than one partition",
                        judge_name(judge, data));
        return;
    default:
        return;
    }
    if (elements < least || elements > most)
        rule_broken(judge, RULE_operand_length,
                    "it takes at %s %" PRId64 " elements in a partition, not %" PRId64,
                    elements < least ? "least" : "most", elements < least ? least : most, elements);
}

void judge_engines(rule_judge *judge) {
    const bir_instr *instr = judge->instr;
    if (instr->engine && !(bir_opcodes[instr->opcode].engines >> instr->engine & 1))
        rule_broken(judge, RULE_engine_operation, "the %s engine cannot run %s",
                    judge_engine(judge), bir_opcodes[instr->opcode].name);
    if (instr->opcode == BIR_OP_TENSOR_REDUCE && instr->engine == ENGINE_DVE &&
        judge->attrs->axis >= BIR_AXIS_XYZWC)
        rule_broken(judge, RULE_engine_operation,
                    "the vector engine cannot reduce across partitions");
    if (bir_class_of(instr) > BIR_IS_MATMUL)
        return;
    judge_chip(judge);
    judge_reach(judge);
    judge_length(judge);
}
