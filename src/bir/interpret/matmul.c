/* The tensor engine. Products are summed in float32, in the order of the contraction. */
#include "base/gemm.h"
#include "base/numeric.h"
#include "bir/element.h"
#include "bir/interpret/semantics.h"
#include "bir/region.h"

#include <math.h>

enum { MX_GROUP_ROWS = 8, MX_PACKED = 4, E8M0_BIAS = 127 };

static float *read_floats(machine *chip, const bir_operand *access) {
    size_t count = machine_count(chip, access);
    float *values = machine_scratch(chip, count * sizeof *values);
    if (access->dtype == BIR_FLOAT32) {
        machine_gather(chip, access, values);
        return values;
    }
    tile numbers = machine_read(chip, access);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)numbers.numbers[i];
    return values;
}

/* The scales of a quadrant's four groups lie in its first four partitions. */
static size_t scale_row_of(size_t row) {
    return row - row % TARGET_PARTITION_QUADRANT + row % TARGET_PARTITION_QUADRANT / MX_GROUP_ROWS;
}

static bir_operand as_exponents(bir_operand scales) {
    scales.dtype = BIR_UINT8;
    return scales;
}

static float *read_scaled(machine *chip, const bir_operand *data, const bir_operand *scales) {
    bir_operand exponents = as_exponents(*scales);
    tile values = machine_read(chip, data), powers = machine_read(chip, &exponents);
    size_t depth = values.rows * MX_PACKED, width = values.columns / MX_PACKED;
    float *result = machine_scratch(chip, depth * width * sizeof *result);
    for (size_t k = 0; k < depth; k++) {
        for (size_t i = 0; i < width; i++) {
            int power = (int)tile_at(powers, scale_row_of(k / MX_PACKED), i) - E8M0_BIAS;
            double value = tile_at(values, k / MX_PACKED, i * MX_PACKED + k % MX_PACKED);
            result[k * width + i] = (float)ldexp(value, power);
        }
    }
    return result;
}

/* An input, with a row for each step of the contraction. The common dtypes stay where they lie. */
static gemm_matrix read_matrix(machine *chip, const bir_operand *access, int64_t width) {
    gemm_matrix matrix = {.row_step = width, .column_step = 1};
    size_t size = bir_dtypes[access->dtype].bytes;
    machine_view view;
    if (chip->instr->opcode == BIR_OP_MATMULT_MX) {
        matrix.values = read_scaled(chip, access, access + 2);
    } else if (access->dtype != BIR_BFLOAT16 && access->dtype != BIR_FLOAT32) {
        matrix.values = read_floats(chip, access);
    } else if (bir_pattern_of(chip->program, access)->elements == width &&
               !bir_is_in(chip->program, access, BIR_PSUM) &&
               machine_view_of(chip, access, &view)) {
        matrix.values = view.first;
        matrix.row_step = view.row_bytes / (ptrdiff_t)size;
    } else {
        void *elements = machine_scratch(chip, machine_count(chip, access) * size);
        machine_gather(chip, access, elements);
        matrix.values = elements;
    }
    matrix.is_bfloat16 = access->dtype == BIR_BFLOAT16 && chip->instr->opcode != BIR_OP_MATMULT_MX;
    return matrix;
}

static bool sum_in_place(machine *chip, gemm_problem *problem) {
    machine_view view;
    if (chip->outs->dtype != BIR_FLOAT32 || !bir_is_in(chip->program, chip->outs, BIR_PSUM) ||
        !machine_view_of(chip, chip->outs, &view) || (view.row_bytes == 0 && problem->rows > 1))
        return false;
    problem->result = (float *)view.first;
    problem->result_row_step = view.row_bytes / (ptrdiff_t)sizeof(float);
    return true;
}

static void write_sums(machine *chip, const float *sums) {
    tile result = machine_blank(chip, chip->outs);
    for (size_t i = 0; i < machine_count(chip, chip->outs); i++)
        result.numbers[i] = sums[i];
    machine_write(chip, chip->outs, result);
}

void run_matmul(machine *chip) {
    if (chip->instr->in_count == 1) {
        run_transpose(chip);
        return;
    }
    /* Its operands' rows and columns are not the output's, so it applies the window itself. */
    window part = chip->window;
    chip->window = (window){0};
    const bir_pattern *shape = bir_pattern_of(chip->program, chip->outs);
    gemm_matrix stationary = read_matrix(chip, &chip->ins[1], shape->partitions);
    size_t packed = chip->instr->opcode == BIR_OP_MATMULT_MX ? MX_PACKED : 1;
    gemm_problem problem = {
        .rows = (size_t)shape->partitions,
        .columns = (size_t)shape->elements,
        .depth = machine_count(chip, chip->ins) * packed / (size_t)shape->elements,
        .left = {stationary.values, 1, stationary.row_step, stationary.is_bfloat16},
        .right = read_matrix(chip, &chip->ins[0], shape->elements),
        .result_row_step = shape->elements,
        .accumulate = bir_reads_output(chip->program, chip->instr),
    };
    bool in_place = sum_in_place(chip, &problem);
    if (!in_place)
        problem.result = read_floats(chip, chip->outs);
    gemm_problem narrowed =
        part.rows ? gemm_part(&problem, part.first_row, part.rows, part.first_column, part.columns)
                  : problem;
    if (!gemm(chip->pool, &narrowed))
        chip->failure = "out of memory";
    else if (!in_place)
        write_sums(chip, problem.result);
}

/* Scales one group so that its largest value lies a binade under the dtype's largest. */
static int scale_group(tile data, size_t first_row, size_t first_column, int largest_exponent) {
    size_t count = MIN(MX_GROUP_ROWS, data.rows - first_row) * MX_PACKED;
    double *corner = tile_row(data, first_row) + first_column, largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = fmax(largest, fabs(corner[i / MX_PACKED * data.columns + i % MX_PACKED]));
    int power = largest > 0 ? ilogb(fmin(largest, 0x1p128)) - (largest_exponent - 1) : -E8M0_BIAS;
    power = MAX(power, -E8M0_BIAS);
    for (size_t i = 0; i < count; i++)
        corner[i / MX_PACKED * data.columns + i % MX_PACKED] *= ldexp(1, -power);
    return power;
}

void run_quantize(machine *chip) {
    bir_operand exponents = as_exponents(chip->outs[1]);
    tile data = machine_read(chip, chip->ins), powers = machine_read(chip, &exponents);
    bir_dtype dtype = chip->outs->dtype;
    int largest_exponent = dtype == BIR_FLOAT8_E5M2_X4 ? 15 : dtype == BIR_FLOAT8_E4M3FN_X4 ? 8 : 2;
    for (size_t row = 0; row < data.rows; row += MX_GROUP_ROWS) {
        for (size_t i = 0; i < powers.columns; i++)
            tile_row(powers, scale_row_of(row))[i] =
                scale_group(data, row, i * MX_PACKED, largest_exponent) + E8M0_BIAS;
    }
    machine_write(chip, chip->outs, data);
    machine_write(chip, &exponents, powers);
}
