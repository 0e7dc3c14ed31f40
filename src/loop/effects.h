/* What an instruction does beyond reading its ins and overwriting its outs. */
#ifndef TRNTUNE_LOOP_EFFECTS_H
#define TRNTUNE_LOOP_EFFECTS_H

#include "bir/program.h"

/* Whether its first result may keep or add to what was there. */
static inline bool effect_updates_result(const bir_program *program, const bir_instr *instr) {
    switch (instr->opcode) {
    case BIR_OP_COPY_PREDICATED:
    case BIR_OP_STREAM_SHUFFLE:
    case BIR_OP_NONZERO_WITH_COUNT:
    case BIR_OP_INDIRECT_SAVE_ACCUMULATE:
        return true;
    default:
        if (bir_class_of(instr) == BIR_IS_MATMUL)
            return !(bir_attrs_of(program, instr)->accumulation & BIR_ACCUMULATION_START);
        return instr->index_count > 0 && bir_attrs_of(program, instr)->skip_out_of_bounds;
    }
}

/* Whether it writes a constant, and may do so anywhere before the next use of its tile. */
static inline bool effect_is_plain_fill(const bir_program *program, const bir_instr *instr) {
    return instr->opcode == BIR_OP_MEMSET && instr->index_count == 0 && instr->edge_count == 0 &&
           bir_ins(program, instr)->kind == BIR_IMMEDIATE &&
           !bir_attrs_of(program, instr)->keep_order;
}

/* Whether it takes up the running reduction where another instruction of its engine left it. */
static inline bool effect_reads_reduction(const bir_program *program, const bir_instr *instr) {
    const bir_attrs *attrs = bir_attrs_of(program, instr);
    switch (instr->opcode) {
    case BIR_OP_READ_ACTIVATION_ACCUMULATOR:
    case BIR_OP_ACTIVATION_READ_ACCUMULATOR:
    case BIR_OP_DVE_READ_ACCUMULATOR:
        return true;
    case BIR_OP_MAX_INDEX_AND_MATCH_REPLACE:
    case BIR_OP_MATCH_REPLACE:
    case BIR_OP_QUANTIZE_MX:
        return false;
    default:
        return attrs->acc == BIR_ACC_ACCUMULATE || attrs->acc == BIR_ACC_ADD_ACCUMULATE ||
               (bir_class_of(instr) == BIR_IS_COMPUTE && instr->out_count > 1 &&
                attrs->acc == BIR_ACC_IDLE && attrs->reduce_op == BIR_ALU_BYPASS);
    }
}

static inline bool effect_uses_reduction(const bir_program *program, const bir_instr *instr) {
    return bir_attrs_of(program, instr)->acc != BIR_ACC_IDLE ||
           effect_reads_reduction(program, instr);
}

/* Whether it touches state that no operand names: random numbers, other cores, control. All such
 * instructions keep their order. */
static inline bool effect_is_hidden(const bir_instr *instr) {
    switch (instr->opcode) {
    case BIR_OP_REGISTER_ALU:
    case BIR_OP_REGISTER_MOVE:
    case BIR_OP_TENSOR_LOAD:
    case BIR_OP_TENSOR_SAVE:
        return false;
    case BIR_OP_DROPOUT:
    case BIR_OP_RAND:
    case BIR_OP_RAND2:
    case BIR_OP_RNG:
    case BIR_OP_GET_RAND_STATE:
    case BIR_OP_SET_RAND_STATE:
    case BIR_OP_RAND_GET_STATE:
    case BIR_OP_RAND_SET_STATE:
    case BIR_OP_LOAD_ACT_FUNC_SET:
    case BIR_OP_GPSIMD_SB2SB:
        return true;
    default:
        return bir_class_of(instr) > BIR_IS_DMA;
    }
}

#endif
