/* Instructions that stream a tile through an ALU, and the reductions fused with them. */
#include "bir/interpret/arithmetic.h"
#include "bir/interpret/semantics.h"
#include "bir/ranges.h"

#include <math.h>
#include <string.h>

/* How an instruction computes. */
typedef struct arithmetic {
    bir_dtype dtype; /* float32, or an integer type */
    bool on_bits;    /* float operands count as their bit patterns */
} arithmetic;

static const arithmetic in_float = {BIR_FLOAT32, false};

/* Without the initial value of LoadAccumulate. */
static size_t input_count(const machine *chip) {
    return chip->instr->in_count - (chip->attrs->acc == BIR_ACC_LOAD_ACCUMULATE);
}

static bir_operand viewed(bir_operand operand, arithmetic mode) {
    return mode.on_bits ? machine_as_bits(operand) : operand;
}

/* Only registers and GpSimd's tensor_tensor have integer arithmetic, and that only if every tile is
 * of 32-bit integers. All else goes by way of float32: see `tensor_tensor` and `tensor_scalar` in
 * the reference of nki.isa. */
static bool has_integer_arithmetic(const machine *chip) {
    if (chip->instr->opcode == BIR_OP_REGISTER_ALU)
        return true;
    bool exact = chip->instr->opcode == BIR_OP_TENSOR_TENSOR && chip->instr->engine == ENGINE_POOL;
    for (const bir_operand *operand = chip->outs; operand < chip->ins + input_count(chip);
         operand++)
        exact &= operand->dtype == BIR_INT32 || operand->dtype == BIR_UINT32;
    return exact;
}

static arithmetic arithmetic_of(const machine *chip) {
    arithmetic mode = {.on_bits =
                           alu_is_bitwise(chip->attrs->op0) || alu_is_bitwise(chip->attrs->op1)};
    if (!mode.on_bits && !has_integer_arithmetic(chip))
        return in_float;
    mode.dtype = viewed(chip->ins[0], mode).dtype;
    uint32_t bytes = bir_dtypes[mode.dtype].bytes;
    if (bytes < 4 && bytes < bir_dtypes[chip->outs->dtype].bytes)
        mode.dtype = BIR_INT32;
    return mode;
}

static tile read_input(machine *chip, size_t index, arithmetic mode) {
    bir_operand operand = viewed(chip->ins[index], mode);
    return (mode.dtype == BIR_FLOAT32 ? machine_read_floats : machine_read)(chip, &operand);
}

/* data = data op other, where `other` is a tile or a scalar. */
static void combine(tile data, bir_alu op, bool reverse, tile other, arithmetic mode) {
    for (size_t row = 0; row < data.rows; row++) {
        double *own = tile_row(data, row);
        const double *right = tile_row(other, row);
        if (other.columns < data.columns)
            alu_apply_scalar(op, mode.dtype, own, *right, reverse, data.columns);
        else
            alu_apply_rows(op, mode.dtype, reverse ? right : own, reverse ? own : right, own,
                           data.columns);
    }
}

/* What each row's reduction starts from: the engine's registers, or a fresh set. */
static double *start_totals(machine *chip, size_t rows) {
    const bir_attrs *attrs = chip->attrs;
    bool fresh = attrs->acc == BIR_ACC_IDLE && attrs->reduce_op != BIR_ALU_BYPASS;
    double *totals =
        chip->core->accumulators[semantics_accumulator(chip->instr)] + chip->window.first_row;
    if (fresh || rows > TARGET_PARTITIONS) {
        totals = machine_scratch(chip, rows * sizeof *totals);
        fresh = true;
    }
    if (attrs->acc == BIR_ACC_LOAD_ACCUMULATE) {
        tile initial = read_input(chip, input_count(chip), in_float);
        for (size_t row = 0; row < rows; row++)
            totals[row] = tile_at(initial, row, 0);
    } else if (fresh || attrs->acc == BIR_ACC_ZERO || attrs->acc == BIR_ACC_ZERO_ACCUMULATE) {
        for (size_t row = 0; row < rows; row++)
            totals[row] = alu_identity(attrs->reduce_op);
    }
    return totals;
}

static void write_output(machine *chip, tile result, arithmetic mode) {
    bir_operand out = viewed(chip->outs[0], mode);
    if (bir_dtype_is_integer(mode.dtype) && out.dtype != mode.dtype) {
        for (size_t i = 0; i < result.rows * result.columns; i++)
            result.numbers[i] = alu_wrap(out.dtype, result.numbers[i]);
    }
    machine_write(chip, &out, result);
}

/* Writes the result and its fused reduction, which sees the values before they are narrowed. */
static void finish(machine *chip, tile result, arithmetic mode) {
    const bir_attrs *attrs = chip->attrs;
    bool reads_out = chip->instr->out_count > 1;
    double *totals = reads_out || attrs->acc ? start_totals(chip, result.rows) : NULL;
    write_output(chip, result, mode);
    if (!totals)
        return;
    for (size_t row = 0; row < result.rows && attrs->reduce_op && attrs->acc != BIR_ACC_ZERO; row++)
        totals[row] = alu_reduce(attrs->reduce_op, mode.dtype, totals[row], tile_row(result, row),
                                 result.columns);
    if (reads_out) {
        tile reduced = machine_blank(chip, &chip->outs[1]);
        for (size_t row = 0; row < result.rows; row++)
            reduced.numbers[row] = attrs->negate ? -totals[row] : totals[row];
        machine_write(chip, &chip->outs[1], reduced);
    }
}

static void activate(machine *chip, tile data, bir_func func) {
    activation_apply(func, chip->attrs->alpha, data.numbers, data.rows * data.columns);
    finish(chip, data, in_float);
}

/* An operand outside the range gets the function's true value, which the chip may not give. */
static void activate_in_range(machine *chip, tile data, bir_func func, bir_range range) {
    size_t count = data.rows * data.columns;
    double *operands = machine_scratch(chip, count * sizeof *operands);
    memcpy(operands, data.numbers, count * sizeof *operands);
    activation_apply(func, chip->attrs->alpha, data.numbers, count);
    bir_fault fault = {.kind = BIR_FAULT_RANGE, .least = range.least, .most = range.most};
    for (size_t i = 0; i < count; i++) {
        if (bir_range_holds(range, operands[i]))
            continue;
        fault.value = operands[i];
        data.numbers[i] = machine_undefined(chip, fault, data.numbers[i]);
    }
    finish(chip, data, in_float);
}

void run_activation(machine *chip) {
    tile data = read_input(chip, 0, in_float);
    if (input_count(chip) > 2)
        combine(data, BIR_ALU_MULTIPLY, false, read_input(chip, 2, in_float), in_float);
    bir_alu bias_op = chip->attrs->op1 == BIR_ALU_SUBTRACT ? BIR_ALU_SUBTRACT : BIR_ALU_ADD;
    if (input_count(chip) > 1)
        combine(data, bias_op, chip->attrs->reverse1, read_input(chip, 1, in_float), in_float);
    bir_range range = bir_func_range(chip->attrs->func);
    if (range.text)
        activate_in_range(chip, data, chip->attrs->func, range);
    else
        activate(chip, data, chip->attrs->func);
}

void run_exponential(machine *chip) {
    tile data = read_input(chip, 0, in_float);
    if (input_count(chip) > 1)
        combine(data, BIR_ALU_SUBTRACT, false, read_input(chip, 1, in_float), in_float);
    activate(chip, data, BIR_FUNC_EXP);
}

void run_reciprocal(machine *chip) {
    activate(chip, read_input(chip, 0, in_float), BIR_FUNC_RECIPROCAL);
}

static double apply(bir_alu op, bool reverse, bir_dtype dtype, double left, double right) {
    return reverse ? alu_apply(op, dtype, right, left) : alu_apply(op, dtype, left, right);
}

static void scan(const bir_attrs *attrs, tile data, tile initial, tile other, bir_dtype dtype) {
    for (size_t row = 0; row < data.rows; row++) {
        double state = tile_at(initial, row, 0), *own = tile_row(data, row);
        for (size_t i = 0; i < data.columns; i++) {
            state = apply(attrs->op0, attrs->reverse0, dtype, own[i], state);
            state = apply(attrs->op1, attrs->reverse1, dtype, state, tile_at(other, row, i));
            own[i] = state;
        }
    }
}

void run_tensor_scalar(machine *chip) {
    const bir_attrs *attrs = chip->attrs;
    arithmetic mode = arithmetic_of(chip);
    tile data = read_input(chip, 0, mode), first = read_input(chip, 1, mode);
    if (attrs->is_tensor_tensor_scan && input_count(chip) > 2) {
        scan(attrs, data, first, read_input(chip, 2, mode), mode.dtype);
    } else {
        combine(data, attrs->op0, attrs->reverse0, first, mode);
        if (attrs->op1 != BIR_ALU_BYPASS)
            combine(data, attrs->op1, attrs->reverse1,
                    input_count(chip) > 2 ? read_input(chip, 2, mode) : first, mode);
    }
    finish(chip, data, mode);
}

void run_tensor_tensor(machine *chip) {
    arithmetic mode = arithmetic_of(chip);
    tile data = read_input(chip, 0, mode);
    combine(data, chip->attrs->op0, chip->attrs->reverse0, read_input(chip, 1, mode), mode);
    finish(chip, data, mode);
}

void run_cumulative(machine *chip) {
    const bir_attrs *attrs = chip->attrs;
    tile data = read_input(chip, 0, in_float);
    combine(data, attrs->op0, attrs->reverse0, read_input(chip, 1, in_float), in_float);
    double *totals = start_totals(chip, data.rows);
    FOR_EACH_ELEMENT(data) {
        double *value = &tile_row(data, row)[column];
        *value = totals[row] = alu_apply(attrs->reduce_op, BIR_FLOAT32, *value, totals[row]);
    }
    write_output(chip, data, in_float);
}

void run_reduce(machine *chip) {
    bool averages = chip->attrs->op0 == BIR_ALU_AVERAGE;
    bir_alu op = averages ? BIR_ALU_ADD : chip->attrs->op0;
    arithmetic mode = averages ? in_float : arithmetic_of(chip);
    tile data = read_input(chip, 0, mode), result = machine_blank(chip, chip->outs);
    for (size_t row = 1; result.rows == 1 && row < data.rows; row++)
        alu_apply_rows(op, mode.dtype, data.numbers, tile_row(data, row), data.numbers,
                       data.columns);
    size_t group = data.columns / result.columns;
    for (size_t i = 0; i < result.rows * result.columns; i++) {
        const double *values = data.numbers + i * group;
        double first = op == BIR_ALU_ABS_MAX || op == BIR_ALU_ABS_MIN ? fabs(*values) : *values;
        double total = alu_reduce(op, mode.dtype, first, values + 1, group - 1);
        if (averages)
            total /= (double)group * (double)data.rows / (double)result.rows;
        result.numbers[i] = chip->attrs->negate ? -total : total;
    }
    write_output(chip, result, mode);
}

void run_memset(machine *chip) {
    tile value = machine_read(chip, chip->ins), result = machine_blank(chip, chip->outs);
    FOR_EACH_ELEMENT(result) {
        tile_row(result, row)[column] = tile_at(value, row, 0);
    }
    machine_write(chip, chip->outs, result);
}

/* In the shape of the output. The [step, count] pairs repeat if they are too few. */
static tile iota_of(machine *chip, const bir_operand *base) {
    tile result = machine_blank(chip, chip->outs), bases = machine_read(chip, base);
    size_t length;
    const int64_t *pairs = bir_list(chip->program, chip->attrs->list, &length);
    for (size_t column = 0; column < result.columns; column++) {
        double sum = 0;
        size_t rest = chip->window.first_column + column;
        for (size_t i = length / 2; i-- > 0 && pairs[2 * i + 1] > 0;) {
            sum += (double)pairs[2 * i] * (double)(rest % (size_t)pairs[2 * i + 1]);
            rest /= (size_t)pairs[2 * i + 1];
        }
        result.numbers[column] = sum;
    }
    for (size_t row = result.rows; row-- > 0;) {
        double start = tile_at(bases, row, 0) + (double)(chip->window.first_row + row) *
                                                    (double)chip->attrs->channel_multiplier;
        for (size_t column = 0; column < result.columns; column++)
            tile_row(result, row)[column] = start + result.numbers[column];
    }
    return result;
}

void run_iota(machine *chip) {
    bir_operand zero = {.kind = BIR_IMMEDIATE};
    machine_write(chip, chip->outs, iota_of(chip, input_count(chip) ? chip->ins : &zero));
}

/* Fills `result`, which may be any of the others. */
static void choose(tile result, tile predicate, bool reverse, tile on_true, tile on_false) {
    FOR_EACH_ELEMENT(result) {
        bool holds = (tile_at(predicate, row, column) != 0) != reverse;
        tile_row(result, row)[column] = tile_at(holds ? on_true : on_false, row, column);
    }
}

/* An input that has the output's dtype keeps every bit. */
static tile read_chosen(machine *chip, size_t index) {
    const bir_operand *in = &chip->ins[index];
    bool is_cast = in->kind == BIR_ACCESS && in->dtype != chip->outs->dtype;
    return (is_cast ? machine_read_floats : machine_read)(chip, in);
}

void run_affine_select(machine *chip) {
    tile mask = iota_of(chip, &chip->ins[1]);
    combine(mask, chip->attrs->op0, false, (tile){&(double){0}, 1, 1}, in_float);
    choose(mask, mask, false, read_chosen(chip, 0), machine_read_floats(chip, &chip->ins[2]));
    machine_write(chip, chip->outs, mask);
}

void run_range_select(machine *chip) {
    tile data = read_input(chip, 0, in_float), start = read_input(chip, 3, in_float);
    tile bound0 = read_input(chip, 1, in_float), bound1 = read_input(chip, 2, in_float);
    tile fill = read_input(chip, 4, in_float);
    FOR_EACH_ELEMENT(data) {
        double index = tile_at(start, row, 0) + (double)(chip->window.first_column + column);
        if (alu_apply(chip->attrs->op0, BIR_FLOAT32, index, tile_at(bound0, row, 0)) == 0 ||
            alu_apply(chip->attrs->op1, BIR_FLOAT32, index, tile_at(bound1, row, 0)) == 0)
            tile_row(data, row)[column] = tile_at(fill, row, 0);
    }
    finish(chip, data, in_float);
}

void run_select(machine *chip) {
    tile result = machine_blank(chip, chip->outs);
    choose(result, machine_read(chip, &chip->ins[0]), chip->attrs->reverse_predicate,
           read_chosen(chip, 1), read_chosen(chip, 2));
    finish(chip, result, in_float);
}

void run_copy_predicated(machine *chip) {
    tile result = machine_read(chip, chip->outs);
    choose(result, machine_read(chip, &chip->ins[1]), chip->attrs->reverse_predicate,
           read_chosen(chip, 0), result);
    machine_write(chip, chip->outs, result);
}
