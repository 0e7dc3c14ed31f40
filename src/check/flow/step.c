/* The usual ways in which an input follows from the result. */
#include "check/flow/step.h"

#include "base/numeric.h"

void step_read_indices(flow_step *step, const bir_operand *access, const element_mask *used) {
    const bir_pattern *pattern = step_shape(step, access);
    if (!pattern->index_kind)
        return;
    const bir_operand *indices = bir_indices(step->program, step->instr) + pattern->index_slot;
    int64_t rows = step_shape(step, indices)->partitions;
    element_mask read = {0};
    VEC_FOREACH (part, used) {
        bool is_vector = pattern->index_kind == BIR_INDEX_VECTOR;
        int64_t first = is_vector ? part->row : 0, end = is_vector ? part->row_end : 1;
        for (int64_t until; rows > 0 && first < end && !budget_is_spent(step->budget);
             first = until) {
            int64_t column = first / rows;
            until = MIN(end, (column + 1) * rows);
            mask_add(step->budget, &read,
                     (rectangle){first % rows, until - column * rows, column, column + 1});
        }
    }
    claims_read(step->live, indices, &read, CERTAIN, CLAIM_READ);
    VEC_FREE(&read);
}

void step_read(flow_step *step, const bir_operand *in, certainty is_read) {
    claims_read(step->live, in, &step->needed, is_read, CLAIM_READ);
    if (is_read == CERTAIN || step->live->mode == MAY_REACH)
        step_read_indices(step, in, &step->needed);
    step->needed.count = 0;
}

void step_read_alike(flow_step *step, const bir_operand *in, certainty is_read) {
    if (in->kind != BIR_ACCESS)
        return;
    bool is_scalar = step_shape(step, in)->elements == 1;
    VEC_FOREACH (part, &step->wanted)
        step_need(step, is_scalar ? (rectangle){part->row, part->row_end, 0, 1} : *part);
    step_read(step, in, is_read);
}

void step_read_rows(flow_step *step, const bir_operand *in, certainty is_read) {
    VEC_FOREACH (part, &step->wanted)
        step_need(step, (rectangle){part->row, part->row_end, 0, step_shape(step, in)->elements});
    step_read(step, in, is_read);
}

void step_read_all(flow_step *step, const bir_operand *in, certainty is_read) {
    if (step->wanted.count)
        step_need(step, rectangle_of(step_shape(step, in)));
    step_read(step, in, is_read);
}
