/* Online softmax: attention over rows of keys too long to hold. Each block of keys is weighed
 * against the largest score so far, and the running sums are scaled down when that grows. Without
 * it the maximum, the sum and the product would each compute the scores again. */
#include "lower/tile/tiler.h"

#include <float.h>

bool tiler_goes_online(tiler *t, const term *x, int partition) {
    const attention *parts = x->attention;
    return parts && tiler_streams(t, x->bound) && partition == t->plan->operand_partition &&
           axis_in(partition, parts->largest->axes) &&
           tiler_matmul_axis(t, parts->product, partition) == partition &&
           !tiler_recall(t, parts->weights->sum, partition);
}

static const value *filled(tiler *t, const layout *shape, const char *role, double number) {
    const value *v = tiler_new_value(t, shape, BIR_SBUF, BIR_FLOAT32, role);
    tiler_fill(t, v, number);
    return v;
}

/* Takes this block into the running maximum, which is kept negated as the exponential's bias.
 * Returns what the earlier blocks' weights must be multiplied by. */
static const value *raise_maximum(tiler *t, const attention *parts, const value *bias) {
    const layout *rows = &bias->layout;
    const value *largest = tiler_reduce_block(t, parts->largest, rows->partition, BIR_FLOAT32);
    const value *lowered = tiler_new_value(t, rows, BIR_SBUF, BIR_FLOAT32, "bias");
    const value *factor = tiler_new_value(t, rows, BIR_SBUF, BIR_FLOAT32, "rescale");
    action lower = action_scale_and_add(largest, NULL, bias);
    lower.in[1].term = parts->shift->arg[1];
    lower.attrs.op1 = BIR_ALU_MIN;
    tiler_apply(t, &lower, lowered);
    action change = action_combine(BIR_ALU_SUBTRACT, bias, lowered);
    tiler_apply(t, &change, factor);
    action exponential = {.opcode = BIR_OP_ACTIVATION,
                          .engine = ENGINE_ACTIVATION,
                          .attrs.func = BIR_FUNC_EXP,
                          .count = 1,
                          .in = {{.value = factor}}};
    tiler_apply(t, &exponential, factor);
    tiler_copy(t, bias, lowered);
    tiler_remember(t, parts->shift, lowered);
    return factor;
}

const value *tiler_online(tiler *t, term *x, int partition) {
    const attention *parts = x->attention;
    term *product = parts->product, *sum = parts->weights->sum;
    layout rows = layout_of(partition, sum->axes), shape = tiler_matmul_layout(product, partition);
    /* A finite start, so that a block of masked scores gives weights of 0 rather than NaN. */
    const value *bias = filled(t, &rows, "running_bias", FLT_MAX);
    const value *row_sum = filled(t, &rows, "running_sum", 0);
    const value *total = filled(t, &shape, "acc", 0);

    scope *outer = t->scope;
    tiler_reopen(t, product->bound);
    FOR_AXES (axis, product->bound)
        tiler_stage(t, axis);
    const value *factor = raise_maximum(t, parts, bias);
    action add =
        action_scale_and_add(row_sum, factor, tiler_reduce_block(t, sum, partition, BIR_FLOAT32));
    tiler_apply(t, &add, row_sum);
    add = action_scale_and_add(total, factor, NULL);
    tiler_matmul_block(t, product, partition, &add, 2, BIR_FLOAT32, &total);
    tiler_leave(t, outer);

    tiler_remember(t, x == sum ? product : sum, x == sum ? total : row_sum);
    return x == sum ? row_sum : total;
}
