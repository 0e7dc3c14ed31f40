#include "lift/meanings.h"

#include "base/numeric.h"
#include "lift/algebra.h"
#include "lift/join.h"
#include "loop/effects.h"

static const lift_value *old_result(const lift_step *s) {
    const lift_value *old = lift_read(s, s->accesses, &(lift_seam){0});
    if (!old)
        lift_fail(s->l, "it updates a tile whose parts have different formulas");
    return old;
}

static const lift_value *apply(const lift_step *s, bir_alu op, bool is_reversed,
                               const lift_value *x, const lift_value *y) {
    return is_reversed ? lift_alu(s->l, op, y, x) : lift_alu(s->l, op, x, y);
}

static const lift_value *copy(const lift_step *s) {
    return s->ins[0];
}

static const lift_value *transfer(const lift_step *s) {
    bool is_stored = lift_tensor_of(s, s->accesses)->space == BIR_DRAM;
    const lift_value *value = s->ins[0];
    if (s->attrs->dma_mode == BIR_DMA_TRANSPOSE && s->accesses[1].rank == 2 &&
        lift_columns_of(&s->accesses[1]) == s->accesses->dims[0].count)
        return lift_swap(s->l, value, LIFT_ROWS, LIFT_COLUMNS);
    if (s->attrs->dma_mode != BIR_DMA_COPY)
        lift_fail(s->l, "its DMA adds, or transposes several dimensions");
    return is_stored ? value : lift_reshape(s->l, value, s->accesses->dims[0].count);
}

static const lift_value *transposed(const lift_step *s) {
    if (s->instr->opcode == BIR_OP_STREAM_TRANSPOSE &&
        MAX(s->accesses->dims[0].count, lift_columns_of(s->accesses)) > TARGET_PARTITION_QUADRANT)
        lift_fail(s->l, "it transposes blocks of a tile");
    return lift_swap(s->l, s->ins[0], LIFT_ROWS, LIFT_COLUMNS);
}

static const lift_value *matmul(const lift_step *s) {
    uint8_t flag = s->attrs->accumulation;
    if (s->attrs->perf_mode)
        lift_fail(s->l, "its matmul packs two rows into one");
    const lift_value *product =
        s->attrs->is_transpose ? transposed(s) : lift_matmul(s->l, s->ins[1], s->ins[0]);
    if (flag & BIR_ACCUMULATION_START || (s->attrs->is_transpose && !flag) ||
        lift_is_unwritten(&s->tensors[s->accesses->tensor], s->accesses))
        return product;
    return lift_alu(s->l, BIR_ALU_ADD, old_result(s), product);
}

static const lift_value *activation(const lift_step *s) {
    const lift_value *value = s->ins[0];
    if (s->instr->in_count > 2)
        value = lift_alu(s->l, BIR_ALU_MULTIPLY, value, s->ins[2]);
    if (s->instr->in_count > 1)
        value = apply(s, s->attrs->op1 ? s->attrs->op1 : BIR_ALU_ADD, s->attrs->reverse1, value,
                      s->ins[1]);
    return lift_function(s->l, s->attrs->func, s->attrs->alpha, value);
}

static const lift_value *exponential(const lift_step *s) {
    return lift_function(s->l, BIR_FUNC_EXP, 0,
                         lift_alu(s->l, BIR_ALU_SUBTRACT, s->ins[0], s->ins[1]));
}

static const lift_value *reciprocal(const lift_step *s) {
    return lift_function(s->l, BIR_FUNC_RECIPROCAL, 0, s->ins[0]);
}

static const lift_value *arithmetic(const lift_step *s) {
    const bir_attrs *attrs = s->attrs;
    if (attrs->is_tensor_tensor_scan) {
        if (attrs->op0 != BIR_ALU_MULTIPLY || attrs->op1 != BIR_ALU_ADD)
            lift_fail(s->l, "its scan is no linear recurrence");
        return lift_scan(s->l, s->ins[0], s->ins[2], s->ins[1]);
    }
    const lift_value *value = apply(s, attrs->op0, attrs->reverse0, s->ins[0], s->ins[1]);
    return attrs->op1 ? apply(s, attrs->op1, attrs->reverse1, value, s->ins[2]) : value;
}

static const lift_value *negated_if_asked(const lift_step *s, const lift_value *value) {
    return s->attrs->negate ? lift_alu(s->l, BIR_ALU_MULTIPLY, value, lift_constant(s->l, -1))
                            : value;
}

static const lift_value *reduce(const lift_step *s) {
    if (s->attrs->axis == BIR_AXIS_XYZWC)
        lift_fail(s->l, "it reduces rows and columns at once");
    int group = s->attrs->axis == BIR_AXIS_C ? LIFT_ROWS : LIFT_COLUMNS;
    int64_t kept = group == LIFT_ROWS ? 1 : lift_columns_of(s->accesses);
    return negated_if_asked(s, lift_reduce(s->l, s->attrs->op0, s->ins[0], group,
                                           lift_size_of(s->ins[0], group) / kept));
}

static const lift_value *counting(const lift_step *s, int input) {
    size_t count;
    const int64_t *list = bir_list(s->l->program, s->attrs->list, &count);
    bir_dim dims[BIR_MAX_RANK] = {{s->attrs->channel_multiplier, s->accesses->dims[0].count, 0, 0}};
    if (count / 2 >= BIR_MAX_RANK || s->ins[input]->term->kind != LIFT_CONSTANT)
        lift_fail(s->l, "its iota is too intricate");
    for (size_t i = 0; i < count / 2; i++)
        dims[i + 1] = (bir_dim){.step = list[2 * i], .count = list[2 * i + 1]};
    const bir_operand *start = bir_ins(s->l->program, s->instr) + input;
    lift_term index = {.kind = LIFT_INDEX, .dtype = BIR_FLOAT32, .is_whole = true};
    return lift_leaf(s->l, index, (int64_t)start->value, dims, 1 + (int)count / 2);
}

static const lift_value *iota(const lift_step *s) {
    return counting(s, 0);
}

static const lift_value *affine_select(const lift_step *s) {
    const lift_value *holds = lift_alu(s->l, s->attrs->op0, counting(s, 1), lift_constant(s->l, 0));
    return lift_select(s->l, holds, s->ins[0], s->ins[2]);
}

static const lift_value *chosen(const lift_step *s, const lift_value *predicate,
                                const lift_value *yes, const lift_value *no) {
    bool is_reversed = s->attrs->reverse_predicate;
    return lift_select(s->l, predicate, is_reversed ? no : yes, is_reversed ? yes : no);
}

static const lift_value *predicated_copy(const lift_step *s) {
    return chosen(s, s->ins[1], s->ins[0], old_result(s));
}

static const lift_value *select_reduce(const lift_step *s) {
    return chosen(s, s->ins[0], s->ins[1], s->ins[2]);
}

/* Only as the broadcast of one row. */
static const lift_value *shuffle(const lift_step *s) {
    size_t count;
    const int64_t *rows = bir_list(s->l->program, s->attrs->list, &count);
    bool is_broadcast = count > 0 && s->accesses->dims[0].count <= TARGET_PARTITION_QUADRANT;
    for (size_t i = 0; i < count; i++)
        is_broadcast &= rows[i] == 0;
    if (!is_broadcast)
        lift_fail(s->l, "it shuffles partitions");
    return lift_view(s->l, s->ins[0], LIFT_ROWS, 0, &(bir_dim){.step = 1, .count = 1}, 1);
}

static const lift_value *statistics(const lift_step *s) {
    return lift_sample(s->l, s->ins[0]);
}

/* The samples of edge tiles are no one value, so each is read apart. */
static const lift_value *aggregate(const lift_step *s) {
    enum { NUMBERS_PER_SAMPLE = 6 };
    lift_access from = s->accesses[1], to = s->accesses[0];
    int64_t count = from.rank == 2 && from.dims[1].step == 1 ? from.dims[1].count : 0;
    const lift_value *all = NULL;
    from.dims[1].count = to.dims[1].count = 1;
    for (int64_t at = 0; at < count; at += NUMBERS_PER_SAMPLE, from.column += NUMBERS_PER_SAMPLE) {
        const lift_value *one = lift_read(s, &from, &(lift_seam){0});
        if (one && !lift_is(one->term, LIFT_REDUCE, BIR_ALU_AVERAGE))
            one = NULL;
        all = one && all ? lift_join(s->l, all, one, all->term->reductions - 1) : one;
        if (!all)
            break;
    }
    if (!all || to.rank != 2)
        lift_fail(s->l, "its statistics are of no one formula");
    lift_moments moments = lift_moments_of(s->l, all);
    lift_write(s, &to, moments.mean);
    to.column += to.dims[1].step;
    lift_write(s, &to, moments.variance);
    return NULL;
}

const lift_meaning lift_meanings[BIR_OPCODE_COUNT] = {
    [BIR_OP_LOAD] = {transfer, LIFT_BY_ELEMENTS},
    [BIR_OP_SAVE] = {transfer, LIFT_BY_ELEMENTS},
    [BIR_OP_DMA_COPY] = {transfer, LIFT_BY_ELEMENTS},
    [BIR_OP_TENSOR_COPY] = {copy, LIFT_BY_ELEMENTS},
    [BIR_OP_MEMSET] = {copy, LIFT_BY_ELEMENTS},
    [BIR_OP_ACTIVATION] = {activation, LIFT_BY_ELEMENTS},
    [BIR_OP_EXPONENTIAL] = {exponential, LIFT_BY_ELEMENTS},
    [BIR_OP_RECIPROCAL] = {reciprocal, LIFT_BY_ELEMENTS},
    [BIR_OP_TENSOR_TENSOR] = {arithmetic, LIFT_BY_ELEMENTS},
    [BIR_OP_TENSOR_SCALAR_PTR] = {arithmetic, LIFT_BY_ELEMENTS},
    [BIR_OP_COPY_PREDICATED] = {predicated_copy, LIFT_BY_ELEMENTS},
    [BIR_OP_SELECT] = {select_reduce, LIFT_BY_ELEMENTS},
    [BIR_OP_MATMULT] = {matmul, LIFT_WHOLE},
    [BIR_OP_STREAM_TRANSPOSE] = {transposed, LIFT_WHOLE},
    [BIR_OP_STREAM_SHUFFLE] = {shuffle, LIFT_WHOLE},
    [BIR_OP_TENSOR_REDUCE] = {reduce, LIFT_BY_ROWS},
    [BIR_OP_BN_STATS] = {statistics, LIFT_BY_ROWS},
    [BIR_OP_BN_STATS_AGGREGATE] = {aggregate, LIFT_BY_ROWS, true},
    [BIR_OP_IOTA] = {iota, LIFT_WHOLE},
    [BIR_OP_TENSOR_SCALAR_AFFINE_SELECT] = {affine_select, LIFT_WHOLE},
};

void lift_reduce_result(const lift_step *s, const lift_value *result) {
    const bir_attrs *attrs = s->attrs;
    lift_contents *registers =
        &s->tensors[s->l->program->tensors.count + (s->instr->opcode == BIR_OP_ACTIVATION)];
    int64_t rows = s->accesses->dims[0].count, columns = lift_columns_of(s->accesses);
    lift_access all = {.row = s->first_row, .rank = 1, .dims = {{.step = 1, .count = rows}}};
    const lift_value *total = NULL;
    if (attrs->acc == BIR_ACC_LOAD_ACCUMULATE)
        total = s->ins[s->instr->in_count - 1];
    else if (effect_reads_reduction(s->l->program, s->instr))
        total = lift_read_tile(s->l, registers, &all, &(lift_seam){0});
    if (attrs->acc == BIR_ACC_ZERO || (!total && effect_reads_reduction(s->l->program, s->instr)))
        lift_fail(s->l, "it carries on a reduction that it has not started");
    if (attrs->reduce_op) {
        const lift_value *own =
            lift_reduce(s->l, attrs->reduce_op, lift_spread(s->l, result, rows, columns),
                        LIFT_COLUMNS, columns);
        total = total ? lift_alu(s->l, attrs->reduce_op, total, own) : own;
    }
    if (total && s->instr->out_count > 1)
        lift_write(s, &s->accesses[1], negated_if_asked(s, total));
    if (total && attrs->acc != BIR_ACC_IDLE)
        lift_write_tile(s->l, registers, &all, lift_spread(s->l, total, rows, 1));
}
