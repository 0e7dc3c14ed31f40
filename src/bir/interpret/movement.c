/* Instructions that move elements: copies, transposes, gathers and collectives. */
#include "base/numeric.h"
#include "bir/element.h"
#include "bir/interpret/arithmetic.h"
#include "bir/interpret/semantics.h"

#include <math.h>
#include <string.h>

enum { QUADRANT = TARGET_PARTITION_QUADRANT, GPSIMD_CORE_PARTITIONS = 16, STRIP_ROWS = 16 };

static size_t output_size(const machine *chip) {
    return bir_dtypes[chip->outs->dtype].bytes;
}

/* Other copies go by way of float32, as all do on the scalar engine of NeuronCore-v2. */
static bool keeps_bits(const machine *chip) {
    const target *named = chip->program->target;
    bool lacks_copy = chip->instr->engine == ENGINE_ACTIVATION &&
                      bir_class_of(chip->instr) == BIR_IS_COMPUTE && named &&
                      named->core == CORE_V2;
    return chip->ins->dtype == chip->outs->dtype && !lacks_copy;
}

/* Input 0 as elements of the output's dtype. */
static unsigned char *read_converted(machine *chip) {
    size_t count = machine_count(chip, chip->ins);
    unsigned char *elements = machine_scratch(chip, count * output_size(chip));
    if (!keeps_bits(chip)) {
        bir_elements_encode(chip->outs->dtype, machine_read_floats(chip, chip->ins).numbers, count,
                            elements);
        return elements;
    }
    if (chip->attrs->skip_out_of_bounds && count == machine_count(chip, chip->outs))
        machine_gather(chip, chip->outs, elements);
    machine_gather(chip, chip->ins, elements);
    return elements;
}

/* to[column][row] = from[row][column], in strips so that both sides use whole cache lines. */
#define TRANSPOSE(type)                                                    \
    for (size_t strip = 0; strip < rows; strip += STRIP_ROWS) {            \
        size_t end = MIN(rows, strip + STRIP_ROWS);                        \
        for (size_t column = 0; column < columns; column++) {              \
            for (size_t row = strip; row < end; row++)                     \
                ((type *)to)[column * planes * rows + row] =               \
                    ((const type *)from)[row * planes * columns + column]; \
        }                                                                  \
    }                                                                      \
    break

/* One of `planes` matrices whose rows take turns, on both sides. */
static void transpose(const void *restrict from, void *restrict to, size_t size, size_t rows,
                      size_t planes, size_t columns) {
    switch (size) {
    case 1:
        TRANSPOSE(uint8_t);
    case 2:
        TRANSPOSE(uint16_t);
    case 4:
        TRANSPOSE(uint32_t);
    default:
        TRANSPOSE(uint64_t);
    }
}

void run_transpose(machine *chip) {
    size_t size = output_size(chip), count = machine_count(chip, chip->outs);
    size_t first = (size_t)bir_pattern_of(chip->program, chip->ins)->partitions;
    size_t last = (size_t)bir_pattern_of(chip->program, chip->outs)->partitions;
    size_t middle = count / first / last;
    const unsigned char *from = read_converted(chip);
    unsigned char *result = machine_scratch(chip, count * size);
    for (size_t m = 0; m < middle; m++)
        transpose(from + m * last * size, result + m * first * size, size, first, middle, last);
    machine_scatter(chip, chip->outs, result);
}

/* The rows of a band can go straight to their places: none is in the way of another. */
static bool copy_directly(machine *chip) {
    machine_view from, to;
    if (!chip->window.rows || !keeps_bits(chip) || !machine_view_of(chip, chip->ins, &from) ||
        !machine_view_of(chip, chip->outs, &to))
        return false;
    size_t bytes = machine_count(chip, chip->outs) / chip->window.rows * output_size(chip);
    for (ptrdiff_t row = 0; row < (ptrdiff_t)chip->window.rows; row++)
        memmove(to.first + row * to.row_bytes, from.first + row * from.row_bytes, bytes);
    return true;
}

static void reduce_inputs(machine *chip) {
    tile total = machine_read_floats(chip, chip->ins);
    for (size_t i = 1; i < chip->instr->in_count; i++)
        alu_apply_rows(chip->attrs->op0, BIR_FLOAT32, total.numbers,
                       machine_read_floats(chip, &chip->ins[i]).numbers, total.numbers,
                       total.rows * total.columns);
    machine_write(chip, chip->outs, total);
}

void run_copy(machine *chip) {
    if (chip->instr->in_count > 1)
        reduce_inputs(chip);
    else if (semantics_transposes(chip->program, chip->instr))
        run_transpose(chip);
    else if (!copy_directly(chip))
        machine_scatter(chip, chip->outs, read_converted(chip));
}

void run_block_transpose(machine *chip) {
    tile data = machine_read(chip, chip->ins), result = machine_blank(chip, chip->outs);
    for (size_t row = 0; row < result.rows; row++) {
        for (size_t column = 0; column < result.columns; column++)
            tile_row(result, row)[column] = tile_at(data, row - row % QUADRANT + column % QUADRANT,
                                                    column - column % QUADRANT + row % QUADRANT);
    }
    machine_write(chip, chip->outs, result);
}

void run_shuffle(machine *chip) {
    tile data = machine_read(chip, chip->ins), result = machine_read(chip, chip->outs);
    size_t length;
    const int64_t *mask = bir_list(chip->program, chip->attrs->list, &length);
    for (size_t row = 0; row < result.rows; row++) {
        uint64_t lane = row % QUADRANT < length ? (uint64_t)mask[row % QUADRANT] : QUADRANT;
        size_t from = row - row % QUADRANT + lane;
        for (size_t i = 0; lane < QUADRANT && i < result.columns; i++)
            tile_row(result, row)[i] = from < data.rows ? tile_at(data, from, i) : NAN;
    }
    machine_write(chip, chip->outs, result);
}

/* Of input 0. The chip leaves an index out of range undefined. */
static double element_at(machine *chip, tile data, size_t row, double index) {
    if (index >= 0 && index < (double)data.columns)
        return tile_at(data, row, (size_t)index);
    if (isnan(index))
        return NAN;
    bir_fault fault = {.kind = BIR_FAULT_INDEX,
                       .tensor = chip->ins->tensor,
                       .value = index,
                       .most = (double)data.columns - 1};
    return machine_undefined(chip, fault, 0);
}

void run_gather(machine *chip) {
    tile data = machine_read(chip, &chip->ins[0]), result = machine_read(chip, &chip->ins[1]);
    for (size_t i = 0; i < result.rows * result.columns; i++)
        result.numbers[i] = element_at(chip, data, i / result.columns, result.numbers[i]);
    machine_write(chip, chip->outs, result);
}

void run_group_gather(machine *chip) {
    tile data = machine_read(chip, &chip->ins[0]), indices = machine_read(chip, &chip->ins[1]);
    tile result = machine_blank(chip, chip->outs);
    size_t run = MAX(chip->attrs->number, 1);
    for (size_t row = 0; row < result.rows; row++) {
        for (size_t i = 0; i < result.columns; i++) {
            size_t holder = row - row % GPSIMD_CORE_PARTITIONS + i / run % GPSIMD_CORE_PARTITIONS;
            size_t slot = i / run / GPSIMD_CORE_PARTITIONS;
            double index = holder < indices.rows && slot < indices.columns
                               ? tile_at(indices, holder, slot)
                               : NAN;
            tile_row(result, row)[i] = element_at(chip, data, row, index + (double)(i % run));
        }
    }
    machine_write(chip, chip->outs, result);
}
