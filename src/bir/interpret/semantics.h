/* What each opcode does to the machine's running instruction, whose operands have been checked.
 * To add one, write a function and give it a row in semantics.c. */
#ifndef TRNTUNE_BIR_INTERPRET_SEMANTICS_H
#define TRNTUNE_BIR_INTERPRET_SEMANTICS_H

#include "bir/interpret/machine.h"

typedef void semantics(machine *chip);

/* NULL if the opcode's values cannot be computed. */
semantics *semantics_of(bir_opcode opcode);

/* A plain matmul, and a transpose by the tensor engine or by DMA. */
static inline bool semantics_multiplies(const bir_instr *instr) {
    return instr->opcode == BIR_OP_MATMULT && instr->in_count == 2;
}

static inline bool semantics_transposes(const bir_program *program, const bir_instr *instr) {
    return instr->in_count == 1 && (instr->opcode == BIR_OP_MATMULT ||
                                    (bir_class_of(instr) == BIR_IS_DMA &&
                                     bir_attrs_of(program, instr)->dma_mode == BIR_DMA_TRANSPOSE));
}

/* Whether each row of its outputs comes from the same row of the inputs that have as many; and so
 * for columns. */
bool semantics_by_rows(const bir_program *program, const bir_instr *instr);
bool semantics_by_columns(const bir_program *program, const bir_instr *instr);

/* Whether what its outputs held before can matter afterwards. */
bool semantics_keeps_output(const bir_program *program, const bir_instr *instr);

/* Whether it has an effect outside tensors: on the generators, another core or the flow. */
bool semantics_always_matters(const bir_program *program, const bir_instr *instr);

/* Whose registers hold its running reduction, and whether it goes on from what they hold. */
static inline engine semantics_accumulator(const bir_instr *instr) {
    return instr->opcode == BIR_OP_ACTIVATION ? ENGINE_ACTIVATION : ENGINE_DVE;
}

bool semantics_reads_accumulator(const bir_program *program, const bir_instr *instr);

/* elementwise.c */
semantics run_activation, run_exponential, run_reciprocal, run_tensor_scalar, run_tensor_tensor,
    run_cumulative, run_reduce, run_memset, run_iota, run_affine_select, run_range_select,
    run_select, run_copy_predicated;

/* random.c */
semantics run_dropout, run_random, run_get_random_state, run_set_random_state;

/* matmul.c */
semantics run_matmul, run_quantize;

/* movement.c */
semantics run_copy, run_block_transpose, run_shuffle, run_gather, run_group_gather;

/* collective.c */
semantics run_collective, run_register_move;

/* rows.c */
semantics run_stats, run_aggregate, run_max8, run_find8, run_replace8, run_sequence_bounds,
    run_nonzero, run_top_k;

/* Writes input 0 to output 0 with its first and last axes swapped. */
semantics run_transpose;

#endif
