/* The table from opcode to semantics. */
#include "bir/interpret/semantics.h"

#include "bir/branch.h"
#include "bir/region.h"

static void run_nothing(machine *chip) {
    (void)chip;
}

enum {
    BY_ROWS = 1,    /* each row of its outputs comes from the same row of its inputs */
    BY_COLUMNS = 2, /* and so for columns */
    BY_ELEMENTS = BY_ROWS | BY_COLUMNS,
    IN_PART = 4, /* it leaves some of its outputs as they were */
    RANDOM = 8   /* it uses the generators */
};

static const struct {
    semantics *run;
    unsigned manner;
} table[BIR_OPCODE_COUNT] = {
    [BIR_OP_LOAD] = {run_copy, BY_ELEMENTS},
    [BIR_OP_SAVE] = {run_copy, BY_ELEMENTS},
    [BIR_OP_DMA_COPY] = {run_copy, BY_ELEMENTS},
    [BIR_OP_TENSOR_COPY] = {run_copy, BY_ELEMENTS},
    [BIR_OP_TENSOR_COPY_DYNAMIC_SRC] = {run_copy, BY_ELEMENTS},
    [BIR_OP_TENSOR_COPY_DYNAMIC_DST] = {run_copy, BY_ELEMENTS},
    [BIR_OP_STREAM_TRANSPOSE] = {run_block_transpose},
    [BIR_OP_STREAM_SHUFFLE] = {run_shuffle, BY_COLUMNS | IN_PART},
    [BIR_OP_GATHER] = {run_gather, BY_ROWS},
    [BIR_OP_INDIRECT_COPY] = {run_group_gather},
    [BIR_OP_COLLECTIVE_COMPUTE] = {run_collective},
    [BIR_OP_MATMULT] = {run_matmul},
    [BIR_OP_MATMULT_MX] = {run_matmul},
    [BIR_OP_QUANTIZE_MX] = {run_quantize, IN_PART},
    [BIR_OP_ACTIVATION] = {run_activation, BY_ELEMENTS},
    [BIR_OP_EXPONENTIAL] = {run_exponential, BY_ELEMENTS},
    [BIR_OP_RECIPROCAL] = {run_reciprocal, BY_ELEMENTS},
    [BIR_OP_TENSOR_SCALAR] = {run_tensor_scalar, BY_ELEMENTS},
    [BIR_OP_TENSOR_SCALAR_PTR] = {run_tensor_scalar, BY_ELEMENTS},
    [BIR_OP_TENSOR_SCALAR_CACHE] = {run_cumulative, BY_ROWS},
    [BIR_OP_TENSOR_TENSOR] = {run_tensor_tensor, BY_ELEMENTS},
    [BIR_OP_TENSOR_REDUCE] = {run_reduce, BY_ELEMENTS},
    [BIR_OP_MEMSET] = {run_memset, BY_ELEMENTS},
    [BIR_OP_IOTA] = {run_iota, BY_ELEMENTS},
    [BIR_OP_TENSOR_SCALAR_AFFINE_SELECT] = {run_affine_select, BY_ELEMENTS},
    [BIR_OP_RANGE_SELECT] = {run_range_select, BY_ELEMENTS},
    [BIR_OP_SELECT] = {run_select, BY_ELEMENTS},
    [BIR_OP_COPY_PREDICATED] = {run_copy_predicated, BY_ELEMENTS},
    [BIR_OP_DROPOUT] = {run_dropout, RANDOM},
    [BIR_OP_RNG] = {run_random, RANDOM},
    [BIR_OP_RAND2] = {run_random, RANDOM},
    [BIR_OP_RAND_GET_STATE] = {run_get_random_state, RANDOM},
    [BIR_OP_RAND_SET_STATE] = {run_set_random_state, RANDOM},
    [BIR_OP_SET_RAND_STATE] = {run_set_random_state, RANDOM},
    [BIR_OP_REGISTER_MOVE] = {run_register_move, BY_ELEMENTS},
    [BIR_OP_REGISTER_ALU] = {run_tensor_tensor, BY_ELEMENTS},
    [BIR_OP_TENSOR_LOAD] = {run_memset, BY_ELEMENTS},
    [BIR_OP_TENSOR_SAVE] = {run_memset, BY_ELEMENTS},
    [BIR_OP_BN_STATS] = {run_stats, BY_ROWS},
    [BIR_OP_BN_STATS_AGGREGATE] = {run_aggregate, BY_ROWS},
    [BIR_OP_MAX] = {run_max8, BY_ROWS},
    [BIR_OP_MAX_INDEX] = {run_find8, BY_ROWS},
    [BIR_OP_MATCH_REPLACE] = {run_replace8, BY_ROWS},
    [BIR_OP_MAX_INDEX_AND_MATCH_REPLACE] = {run_replace8, BY_ROWS},
    [BIR_OP_GET_SEQUENCE_BOUNDS] = {run_sequence_bounds, BY_ROWS},
    [BIR_OP_NONZERO_WITH_COUNT] = {run_nonzero, IN_PART},
    [BIR_OP_TOP_K] = {run_top_k, IN_PART},

    [BIR_OP_DECLARE] = {run_nothing, IN_PART},
    [BIR_OP_NO_OP] = {run_nothing, IN_PART},
    [BIR_OP_LOAD_ACT_FUNC_SET] = {run_nothing, IN_PART},
    [BIR_OP_EVENT_SEMAPHORE] = {run_nothing, IN_PART},
    [BIR_OP_GROUP_RESET_SEMAPHORES] = {run_nothing, IN_PART},
    [BIR_OP_ALL_ENGINE_BARRIER] = {run_nothing, IN_PART},
    [BIR_OP_CORE_BARRIER] = {run_nothing, IN_PART},
    [BIR_OP_DRAIN] = {run_nothing, IN_PART},
    [BIR_OP_DEVICE_PRINT] = {run_nothing, IN_PART},
    [BIR_OP_BRANCH_HINT] = {run_nothing, IN_PART},
    [BIR_OP_TENSOR_COMPLETION] = {run_nothing, IN_PART},
    [BIR_OP_RETURN] = {run_nothing, IN_PART},
    [BIR_OP_EXIT] = {run_nothing, IN_PART},
};

semantics *semantics_of(bir_opcode opcode) {
    return table[opcode].run;
}

bool semantics_by_rows(const bir_program *program, const bir_instr *instr) {
    return table[instr->opcode].manner & BY_ROWS && !semantics_transposes(program, instr);
}

bool semantics_by_columns(const bir_program *program, const bir_instr *instr) {
    const bir_attrs *attrs = bir_attrs_of(program, instr);
    bool reduces = instr->out_count != 1 || attrs->acc != BIR_ACC_IDLE;
    if (instr->opcode == BIR_OP_TENSOR_REDUCE && !reduces && instr->in_count > 0)
        reduces = bir_pattern_of(program, bir_outs(program, instr))->elements !=
                  bir_pattern_of(program, bir_ins(program, instr))->elements;
    return table[instr->opcode].manner & BY_COLUMNS && !reduces && !attrs->is_tensor_tensor_scan &&
           !semantics_transposes(program, instr);
}

bool semantics_keeps_output(const bir_program *program, const bir_instr *instr) {
    return table[instr->opcode].manner & IN_PART || bir_reads_output(program, instr);
}

bool semantics_always_matters(const bir_program *program, const bir_instr *instr) {
    return table[instr->opcode].manner & RANDOM || bir_attrs_of(program, instr)->is_local ||
           bir_is_branch(program, instr);
}

bool semantics_reads_accumulator(const bir_program *program, const bir_instr *instr) {
    const bir_attrs *attrs = bir_attrs_of(program, instr);
    if (attrs->acc != BIR_ACC_IDLE)
        return attrs->acc == BIR_ACC_ACCUMULATE || attrs->acc == BIR_ACC_ADD_ACCUMULATE;
    return attrs->reduce_op == BIR_ALU_BYPASS &&
           (instr->out_count > 1 || instr->opcode == BIR_OP_TENSOR_SCALAR_CACHE);
}
