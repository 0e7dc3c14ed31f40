/* A step back over one instruction: from the elements of its results that are wanted, to those of
 * its inputs that made them. bir/opcode.h says what each opcode computes. */
#ifndef TRNTUNE_CHECK_FLOW_STEP_H
#define TRNTUNE_CHECK_FLOW_STEP_H

#include "check/flow/claims.h"

/* The rows of an engine's running reduction that are claimed, and the first to read them. */
typedef struct accumulator_claim {
    bir_row_set rows;
    uint32_t reader;
} accumulator_claim;

enum { SCALAR_ACCUMULATOR, VECTOR_ACCUMULATOR, ACCUMULATOR_COUNT };

typedef struct flow_step {
    claim_table *live;
    span_budget *budget;
    const bir_program *program;
    const bir_instr *instr;
    const bir_attrs *attrs;
    const bir_operand *outs, *ins;
    element_mask wanted; /* of the first result */
    element_mask needed; /* of the input at hand */
    accumulator_claim accumulators[OUTLINE_MOST_CORES][ACCUMULATOR_COUNT];
    double matmul_products;
} flow_step;

typedef void flow_rule(flow_step *step);

static inline const bir_pattern *step_shape(const flow_step *step, const bir_operand *operand) {
    return bir_pattern_of(step->program, operand);
}

/* Without the initial value of LoadAccumulate. */
static inline size_t step_input_count(const flow_step *step) {
    return step->instr->in_count - (step->attrs->acc == BIR_ACC_LOAD_ACCUMULATE);
}

static inline void step_need(flow_step *step, rectangle elements) {
    mask_add(step->budget, &step->needed, elements);
}

/* Steps back over the write of a whole result, and adds to `wanted`. */
static inline void step_write(flow_step *step, const bir_operand *out) {
    claims_write(step->live, out, NULL, CERTAIN, &step->wanted);
}

/* Claims the `needed` elements of an input, and the indices that locate them. Empties `needed`. */
void step_read(flow_step *step, const bir_operand *in, certainty is_read);

/* The same for the elements in the place of those wanted. A scalar has one in each row. */
void step_read_alike(flow_step *step, const bir_operand *in, certainty is_read);

/* The same for all of each row that is wanted, and for all of the input if anything is. */
void step_read_rows(flow_step *step, const bir_operand *in, certainty is_read);
void step_read_all(flow_step *step, const bir_operand *in, certainty is_read);

/* Claims the indices that locate the `used` elements of an access. */
void step_read_indices(flow_step *step, const bir_operand *access, const element_mask *used);

/* streams.c */
flow_rule flow_elementwise, flow_scan, flow_select, flow_range_select, flow_copy_predicated,
    flow_affine_select, flow_reduce, flow_stats, flow_rows, flow_gather;

/* movement.c */
flow_rule flow_copy, flow_block_transpose, flow_shuffle, flow_matmul, flow_quantize,
    flow_collective, flow_unknown;

#endif
