/* Moves elements between memory and scratch. */
#include "bir/interpret/machine.h"

#include "base/numeric.h"
#include "bir/element.h"
#include "bir/region.h"

#include <math.h>
#include <string.h>

enum {
    SCRATCH_ALIGNMENT = 64,
    SCRATCH_BYTES_PER_NUMBER = 48,
    SCRATCH_SPARE_BYTES = 1 << 16,
    LEAST_VIEWED_COLUMNS = 32, /* shorter rows are converted faster once they are gathered */
    FAR_FETCHED = 12345
};

static size_t rows_of(const machine *chip, const bir_pattern *pattern) {
    return chip->window.rows ? chip->window.rows : (size_t)pattern->partitions;
}

static bool is_narrowed(const machine *chip, const bir_pattern *pattern) {
    return chip->window.columns && pattern->elements > 1;
}

static size_t columns_of(const machine *chip, const bir_pattern *pattern) {
    return is_narrowed(chip, pattern) ? chip->window.columns : (size_t)pattern->elements;
}

size_t machine_count(const machine *chip, const bir_operand *access) {
    const bir_pattern *pattern = bir_pattern_of(chip->program, access);
    return rows_of(chip, pattern) * columns_of(chip, pattern);
}

size_t machine_scratch_bytes(const machine *chip) {
    size_t bytes = SCRATCH_SPARE_BYTES, operands = bir_operand_count(chip->instr);
    for (const bir_operand *operand = chip->outs; operand < chip->outs + operands; operand++) {
        size_t numbers = machine_count(chip, operand) * bir_numbers_per_element(operand->dtype);
        /* Indices are read again for each use of an indexed operand. */
        size_t uses = operand < bir_indices(chip->program, chip->instr) ? 1 : operands;
        bytes += (numbers + SCRATCH_ALIGNMENT) * SCRATCH_BYTES_PER_NUMBER * uses;
    }
    return bytes;
}

void *machine_scratch(machine *chip, size_t bytes) {
    unsigned char *aligned = chip->scratch + -(uintptr_t)chip->scratch % SCRATCH_ALIGNMENT;
    chip->scratch = aligned + bytes;
    return aligned;
}

void machine_report(machine *chip, bir_fault fault) {
    fault.instr = machine_instr_id(chip);
    if (!chip->has_fault)
        chip->fault = fault;
    chip->has_fault = true;
}

double machine_undefined(machine *chip, bir_fault fault, double plausible) {
    machine_report(chip, fault);
    return !chip->garbles ? plausible : plausible >= 1 ? -FAR_FETCHED : FAR_FETCHED;
}

/* Where the first dim starts and how it steps, as if every run-time index were 0. */
static machine_view locate(const machine *chip, const bir_operand *access) {
    const bir_pattern *pattern = bir_pattern_of(chip->program, access);
    bir_region region;
    bir_locate(chip->program, access, &region);
    int64_t row_bytes;
    unsigned char *origin = memory_origin(chip->memory, chip->core, access->tensor, &row_bytes);
    int64_t step = region.row_step * row_bytes;
    if (bir_is_in(chip->program, access, BIR_DRAM) && pattern->partitions > 1)
        step = pattern->dims[0].step * bir_dtypes[access->dtype].bytes;
    if (is_narrowed(chip, pattern))
        origin += (size_t)chip->window.first_column * bir_dtypes[access->dtype].bytes;
    return (machine_view){origin + region.row * row_bytes + region.byte +
                              (int64_t)chip->window.first_row * step,
                          step};
}

bool machine_view_of(const machine *chip, const bir_operand *access, machine_view *view) {
    const bir_pattern *pattern = bir_pattern_of(chip->program, access);
    if (pattern->run == 0 || pattern->index_kind)
        return false;
    *view = locate(chip, access);
    return ((uintptr_t)view->first | (uintptr_t)view->row_bytes) %
               bir_dtypes[access->dtype].bytes ==
           0;
}

typedef struct transfer {
    unsigned char *packed; /* advances */
    size_t size;
    bool to_memory;
} transfer;

#define COPY_STRIDED(size)                                                \
    for (int64_t i = 0; i < count; i++, to += to_step, from += from_step) \
    memcpy(to, from, size)

static void move_innermost(transfer *move, unsigned char *place, int64_t step, int64_t count) {
    int64_t size = (int64_t)move->size;
    unsigned char *to = move->to_memory ? place : move->packed;
    const unsigned char *from = move->to_memory ? move->packed : place;
    int64_t to_step = move->to_memory ? step : size, from_step = move->to_memory ? size : step;
    move->packed += count * size;
    if (step == size)
        memcpy(to, from, (size_t)(count * size));
    else if (size == 2)
        COPY_STRIDED(2);
    else if (size == 4)
        COPY_STRIDED(4);
    else
        COPY_STRIDED(move->size);
}

static void move_dims(transfer *move, unsigned char *place, const bir_dim *dims, size_t rank) {
    int64_t count = rank ? dims->count : 1;
    int64_t step = (count > 1 ? dims->step : 1) * (int64_t)move->size;
    if (rank <= 1) {
        move_innermost(move, place, step, count);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        move_dims(move, place + i * step, dims + 1, rank - 1);
}

/* Where one step of the first dim lies, once its index is added. */
static bool locate_row(const machine *chip, const bir_operand *access, int64_t row, double index,
                       bir_region *region) {
    const bir_pattern *pattern = bir_pattern_of(chip->program, access);
    bir_dim dims[BIR_MAX_RANK];
    memcpy(dims, pattern->dims, pattern->rank * sizeof *dims);
    double offset = (double)access->offset + (double)row * (double)dims[0].step +
                    trunc(index) * (double)pattern->index_step;
    dims[0].count = 1;
    return fabs(offset) < 0x1p53 &&
           bir_locate_dims(bir_tensor_of(chip->program, access), access->dtype, (int64_t)offset,
                           dims, pattern->rank, region);
}

/* The fault of an index that leads a row outside its tensor, with the indices that would not. */
static bir_fault index_fault(const machine *chip, const bir_operand *access, int64_t row,
                             double index) {
    const bir_pattern *pattern = bir_pattern_of(chip->program, access);
    const bir_tensor *tensor = bir_tensor_of(chip->program, access);
    double size = bir_dtypes[access->dtype].bytes, step = (double)pattern->index_step;
    double extent = floor((double)bir_row_bytes(tensor) / size);
    double low = (double)access->offset + (double)row * (double)pattern->dims[0].step;
    if (fabs(step) >= extent) /* it steps over partitions */
        extent *= bir_row_count(tensor);
    double high = low = fmod(low, extent);
    for (size_t i = 1; i < pattern->rank; i++) {
        double span = (double)pattern->dims[i].step * (double)(pattern->dims[i].count - 1);
        *(span < 0 ? &low : &high) += span;
    }
    double first = -low / step, last = (extent - 1 - high) / step;
    return (bir_fault){.kind = BIR_FAULT_INDEX,
                       .tensor = access->tensor,
                       .value = index,
                       .least = ceil(fmin(first, last)) + 0.0, /* not -0 */
                       .most = floor(fmax(first, last))};
}

static void move_indexed(machine *chip, const bir_operand *access, transfer *move) {
    const bir_pattern *pattern = bir_pattern_of(chip->program, access);
    tile indices =
        machine_read(chip, bir_indices(chip->program, chip->instr) + pattern->index_slot);
    int64_t row_bytes;
    unsigned char *origin = memory_origin(chip->memory, chip->core, access->tensor, &row_bytes);
    for (int64_t row = 0; row < pattern->partitions; row++) {
        size_t at = pattern->index_kind == BIR_INDEX_VECTOR ? (size_t)row : 0;
        double index = tile_at(indices, at % indices.rows, at / indices.rows);
        bir_region region;
        if (locate_row(chip, access, row, index, &region)) {
            move_dims(move, origin + region.row * row_bytes + region.byte, pattern->dims + 1,
                      pattern->rank - 1U);
            continue;
        }
        size_t bytes = (size_t)pattern->elements * move->size;
        if (!chip->attrs->skip_out_of_bounds) {
            machine_report(chip, index_fault(chip, access, row, index));
            if (!move->to_memory)
                memset(move->packed, 0, bytes);
        }
        move->packed += bytes;
    }
}

static void move_access(machine *chip, const bir_operand *access, transfer move) {
    const bir_pattern *pattern = bir_pattern_of(chip->program, access);
    if (pattern->index_kind) {
        move_indexed(chip, access, &move);
        return;
    }
    machine_view view = locate(chip, access);
    int64_t rows = (int64_t)rows_of(chip, pattern);
    if (pattern->elements == 1) {
        move_innermost(&move, view.first, view.row_bytes, rows);
        return;
    }
    bir_dim run = {.step = 1, .count = (int64_t)columns_of(chip, pattern)};
    for (int64_t row = 0; row < rows; row++)
        move_dims(&move, view.first + row * view.row_bytes, pattern->run ? &run : pattern->dims + 1,
                  pattern->run ? 1 : pattern->rank - 1U);
}

void machine_gather(machine *chip, const bir_operand *access, void *elements) {
    move_access(chip, access, (transfer){elements, bir_dtypes[access->dtype].bytes, false});
}

void machine_scatter(machine *chip, const bir_operand *access, const void *elements) {
    move_access(chip, access, (transfer){(void *)elements, bir_dtypes[access->dtype].bytes, true});
}

tile machine_blank(machine *chip, const bir_operand *operand) {
    const bir_pattern *pattern = bir_pattern_of(chip->program, operand);
    tile blank = {.rows = 1, .columns = 1};
    if (operand->kind == BIR_ACCESS) {
        blank.rows = rows_of(chip, pattern);
        blank.columns = columns_of(chip, pattern) * bir_numbers_per_element(operand->dtype);
    }
    blank.numbers = machine_scratch(chip, blank.rows * blank.columns * sizeof(double));
    return blank;
}

tile machine_read(machine *chip, const bir_operand *operand) {
    tile values = machine_blank(chip, operand);
    if (operand->kind != BIR_ACCESS) {
        values.numbers[0] = operand->value;
        return values;
    }
    size_t count = machine_count(chip, operand);
    machine_view view;
    if (values.columns >= LEAST_VIEWED_COLUMNS && machine_view_of(chip, operand, &view)) {
        for (size_t row = 0; row < values.rows; row++)
            bir_elements_decode(operand->dtype, view.first + (ptrdiff_t)row * view.row_bytes,
                                count / values.rows, tile_row(values, row));
        return values;
    }
    unsigned char *mark = chip->scratch;
    size_t bytes = count * bir_dtypes[operand->dtype].bytes;
    void *elements = machine_scratch(chip, bytes);
    if (bir_pattern_of(chip->program, operand)->index_kind)
        memset(elements, 0, bytes);
    machine_gather(chip, operand, elements);
    bir_elements_decode(operand->dtype, elements, count, values.numbers);
    chip->scratch = mark;
    return values;
}

tile machine_read_floats(machine *chip, const bir_operand *operand) {
    tile values = machine_read(chip, operand);
    bool is_wide = bir_dtype_is_integer(operand->dtype) && bir_dtypes[operand->dtype].bytes >= 4;
    if (is_wide || operand->kind != BIR_ACCESS) {
        for (size_t i = 0; i < values.rows * values.columns; i++)
            values.numbers[i] = (float)values.numbers[i];
    }
    return values;
}

bir_operand machine_as_bits(bir_operand operand) {
    if (operand.kind == BIR_ACCESS && !bir_dtype_is_integer(operand.dtype)) {
        uint32_t bytes = bir_dtypes[operand.dtype].bytes;
        operand.dtype = bytes == 1 ? BIR_UINT8 : bytes == 2 ? BIR_UINT16 : BIR_UINT32;
    }
    return operand;
}

void machine_write(machine *chip, const bir_operand *access, tile values) {
    const bir_pattern *pattern = bir_pattern_of(chip->program, access);
    size_t count = machine_count(chip, access), columns = columns_of(chip, pattern);
    machine_view view;
    if (columns >= LEAST_VIEWED_COLUMNS && machine_view_of(chip, access, &view)) {
        size_t row_numbers = columns * bir_numbers_per_element(access->dtype);
        for (size_t row = 0; row < rows_of(chip, pattern); row++)
            bir_elements_encode(access->dtype, values.numbers + row * row_numbers, columns,
                                view.first + (ptrdiff_t)row * view.row_bytes);
        return;
    }
    unsigned char *mark = chip->scratch;
    void *elements = machine_scratch(chip, count * bir_dtypes[access->dtype].bytes);
    bir_elements_encode(access->dtype, values.numbers, count, elements);
    machine_scatter(chip, access, elements);
    chip->scratch = mark;
}
