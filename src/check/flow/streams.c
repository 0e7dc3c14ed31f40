/* Instructions that keep to each partition's row, and reductions. */
#include "base/numeric.h"
#include "check/flow/step.h"

#include <math.h>

enum { STATS_PER_GROUP = 6 };

/* Given the rows whose totals are read, returns those whose totals are wanted at all. */
static bir_row_set read_totals(flow_step *step, bir_row_set rows) {
    bir_acc mode = step->attrs->acc;
    if (mode == BIR_ACC_IDLE && step->attrs->reduce_op != BIR_ALU_BYPASS)
        return rows;
    bool is_scalar = step->instr->opcode == BIR_OP_ACTIVATION;
    accumulator_claim *claimed =
        &step->accumulators[step->live->core][is_scalar ? SCALAR_ACCUMULATOR : VECTOR_ACCUMULATOR];
    int64_t count = MIN(step_shape(step, step->outs)->partitions, TARGET_PARTITIONS);
    bir_row_set own = bir_row_range(0, (uint64_t)count);
    rows |= claimed->rows & own;
    if (mode == BIR_ACC_ZERO || mode == BIR_ACC_ZERO_ACCUMULATE || mode == BIR_ACC_LOAD_ACCUMULATE)
        claimed->rows &= ~own;
    else if (rows)
        *claimed = (accumulator_claim){claimed->rows | rows, step->live->instr};
    if (mode == BIR_ACC_LOAD_ACCUMULATE) {
        mask_add_rows(step->budget, &step->needed, rows, 0, 0, 1);
        step_read(step, &step->ins[step_input_count(step)], CERTAIN);
    }
    return rows;
}

/* Steps back over the result and its fused reduction, which wants whole rows of it. */
static void write_results(flow_step *step) {
    bir_row_set rows = 0;
    if (step->instr->out_count > 1) {
        step_write(step, &step->outs[1]);
        rows = mask_rows(&step->wanted);
        step->wanted.count = 0;
    }
    step_write(step, step->outs);
    if (step->instr->out_count == 1 && step->attrs->acc == BIR_ACC_IDLE)
        return;
    rows = read_totals(step, rows);
    if (step->attrs->reduce_op != BIR_ALU_BYPASS && step->attrs->acc != BIR_ACC_ZERO)
        mask_add_rows(step->budget, &step->wanted, rows, 0, 0,
                      step_shape(step, step->outs)->elements);
}

static bool is_bypassed(const flow_step *step, size_t input) {
    const bir_attrs *attrs = step->attrs;
    return step->instr->opcode == BIR_OP_TENSOR_TENSOR && attrs->op0 == BIR_ALU_BYPASS &&
           input != attrs->reverse0;
}

void flow_elementwise(flow_step *step) {
    if (step->attrs->is_tensor_tensor_scan) {
        flow_scan(step);
        return;
    }
    write_results(step);
    for (size_t i = 0; i < step_input_count(step); i++) {
        if (!is_bypassed(step, i))
            step_read_alike(step, &step->ins[i], CERTAIN);
    }
}

/* An element depends on all those before it in its row. */
void flow_scan(flow_step *step) {
    if (step->attrs->is_tensor_tensor_scan) {
        write_results(step);
    } else {
        step_write(step, step->outs);
        bir_row_set own = mask_rows(&step->wanted);
        mask_add_rows(step->budget, &step->wanted, read_totals(step, own) & ~own, 0, 0,
                      step_shape(step, step->outs)->elements);
    }
    VEC_FOREACH (part, &step->wanted)
        part->column = 0;
    for (size_t i = 0; i < step_input_count(step); i++)
        step_read_alike(step, &step->ins[i], CERTAIN);
}

void flow_select(flow_step *step) {
    write_results(step);
    for (size_t i = 0; i < step_input_count(step); i++)
        step_read_alike(step, &step->ins[i], i == 0 ? CERTAIN : VALUES_DECIDE);
}

void flow_range_select(flow_step *step) {
    write_results(step);
    for (size_t i = 0; i < step_input_count(step); i++)
        step_read_alike(step, &step->ins[i], i == 0 || i == 4 ? VALUES_DECIDE : CERTAIN);
}

/* It is a select between the source and what the result held. */
void flow_copy_predicated(flow_step *step) {
    step_write(step, step->outs);
    step_read_alike(step, step->outs, VALUES_DECIDE);
    step_read_alike(step, &step->ins[0], VALUES_DECIDE);
    step_read_alike(step, &step->ins[1], CERTAIN);
}

/* Whether a comparison with 0 holds for a number that is below, at and above it. */
static const bool signs_passed[BIR_ALU_COUNT][3] = {
    [BIR_ALU_LT] = {1, 0, 0}, [BIR_ALU_LE] = {1, 1, 0}, [BIR_ALU_EQ] = {0, 1, 0},
    [BIR_ALU_NE] = {1, 0, 1}, [BIR_ALU_GE] = {0, 1, 1}, [BIR_ALU_GT] = {0, 0, 1},
};

static int64_t clamp_to(double value, int64_t most) {
    return (int64_t)fmin(fmax(value, 0), (double)most);
}

/* Needs the elements of `line`, a piece of one row, at which value + slope * i passes. */
static void need_passing(flow_step *step, rectangle line, double value, double slope) {
    const bool *passes = signs_passed[step->attrs->op0];
    int64_t count = line.column_end - line.column;
    double zero = slope != 0 ? -value / slope : value == 0 ? 0 : -value * INFINITY;
    int64_t ends[] = {0, clamp_to(ceil(zero), count),
                      slope == 0 && value == 0 ? count : clamp_to(floor(zero) + 1, count), count};
    for (int i = 0; i < 3; i++) {
        if (passes[slope < 0 ? 2 - i : i] && ends[i] < ends[i + 1])
            step_need(step, (rectangle){line.row, line.row_end, line.column + ends[i],
                                        line.column + ends[i + 1]});
    }
}

/* The iota at a column of row 0. It rises by `slope` up to the column `until`. */
static double iota_at(const flow_step *step, int64_t column, double *slope, int64_t *until) {
    size_t length;
    const int64_t *pairs = bir_list(step->program, step->attrs->list, &length);
    double value = step->ins[1].value;
    int64_t rest = column;
    *slope = 0;
    *until = INT64_MAX;
    for (size_t i = length / 2; i-- > 0 && pairs[2 * i + 1] > 0;) {
        int64_t count = pairs[2 * i + 1];
        if (count > 1 && *until == INT64_MAX) {
            *slope = (double)pairs[2 * i];
            *until = column - column % count + count;
        }
        value += (double)pairs[2 * i] * (double)(rest % count);
        rest /= count;
    }
    return value;
}

static void need_selected(flow_step *step, rectangle part) {
    int64_t multiplier = step->attrs->channel_multiplier;
    int64_t rows = multiplier ? 1 : part.row_end - part.row;
    for (int64_t column = part.column, until; column < part.column_end; column = until) {
        double slope, value = iota_at(step, column, &slope, &until);
        until = MIN(until, part.column_end);
        for (int64_t row = part.row; row < part.row_end; row += rows) {
            if (--step->budget->steps < 0)
                return;
            need_passing(step, (rectangle){row, row + rows, column, until},
                         value + (double)row * (double)multiplier, slope);
        }
    }
}

/* Its mask is known without values, unless the base is a tile. */
void flow_affine_select(flow_step *step) {
    const bool *passes = signs_passed[step->attrs->op0];
    step_write(step, step->outs);
    if (step->ins[1].kind == BIR_IMMEDIATE && (passes[0] || passes[1] || passes[2])) {
        VEC_FOREACH (part, &step->wanted)
            need_selected(step, *part);
        step_read(step, step->ins, CERTAIN);
    } else {
        step_read_alike(step, step->ins, VALUES_DECIDE);
    }
    step_read_alike(step, &step->ins[1], CERTAIN);
    step_read_alike(step, &step->ins[2], VALUES_DECIDE);
}

/* Each `results` successive elements of a row are made from an equal share of the input's. */
static void read_groups(flow_step *step, int64_t results) {
    const bir_pattern *in = step_shape(step, step->ins), *out = step_shape(step, step->outs);
    int64_t share = in->elements / (out->elements / results);
    step_write(step, step->outs);
    VEC_FOREACH (part, &step->wanted)
        step_need(step,
                  (rectangle){part->row, out->partitions == 1 ? in->partitions : part->row_end,
                              part->column / results * share,
                              ceil_div(part->column_end, results) * share});
    step_read(step, step->ins, CERTAIN);
}

void flow_reduce(flow_step *step) {
    read_groups(step, 1);
}

void flow_stats(flow_step *step) {
    read_groups(step, STATS_PER_GROUP);
}

void flow_rows(flow_step *step) {
    for (size_t i = 0; i < step->instr->out_count; i++)
        step_write(step, &step->outs[i]);
    for (size_t i = 0; i < step_input_count(step); i++)
        step_read_rows(step, &step->ins[i], CERTAIN);
}

void flow_gather(flow_step *step) {
    step_write(step, step->outs);
    step_read_rows(step, &step->ins[0], VALUES_DECIDE);
    step_read_alike(step, &step->ins[1], CERTAIN);
}
