/* Walks from the last instruction to the first. One that writes a wanted element is needed, what it
 * overwrites is no longer wanted, and the inputs of just those elements are. */
#include "bir/interpret/demand.h"

#include "bir/interpret/bits.h"
#include "bir/interpret/liveness.h"
#include "bir/interpret/semantics.h"
#include "bir/region.h"

#include <string.h>

struct demand {
    const bir_program *program;
    liveness *live;
    need *needs;
    uint64_t accumulated[MEMORY_MOST_CORES][ENGINE_COUNT][TARGET_PARTITIONS / 64]; /* wanted rows */
    selection output, input;
    bool whole, failed;
};

demand *demand_open(const bir_program *program, bool whole) {
    demand *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->program = program;
    self->whole = whole;
    self->live = liveness_open(program);
    self->needs = calloc(program->instrs.count + 1, sizeof *self->needs);
    if (self->live && self->needs)
        return self;
    demand_close(self);
    return NULL;
}

void demand_close(demand *self) {
    if (!self)
        return;
    liveness_close(self->live);
    free(self->needs);
    free(self);
}

static void clear(selection *part, uint64_t rows, uint64_t columns) {
    part->rows = rows;
    part->columns = columns;
    bits_fill(part->row_bits, 0, rows, false);
    bits_fill(part->column_bits, 0, columns, false);
}

/* Sets bits of `to`, from `at` on, as `count` bits of `from` are set from `first` on. */
static void add_bits(uint64_t *to, uint64_t at, const uint64_t *from, uint64_t first,
                     uint64_t count) {
    BITS_FOREACH_RUN (low, high, from, first, first + count)
        bits_fill(to, at + low - first, at + high - first, true);
}

static void find_bounds(const uint64_t *bits, uint64_t count, uint32_t *first, uint32_t *length) {
    *first = (uint32_t)bits_find(bits, 0, count, true);
    *length = 0;
    BITS_FOREACH_RUN (low, high, bits, *first, count)
        *length = (uint32_t)high - *first;
}

/* The operand whose shape the first output is seen in: a store has that of its tile. */
static const bir_operand *frame_of(const bir_program *program, const bir_instr *instr) {
    const bir_operand *out = bir_outs(program, instr), *in = bir_ins(program, instr);
    bool stores = bir_is_in(program, out, BIR_DRAM) && semantics_by_rows(program, instr) &&
                  instr->in_count > 0 && bir_is_in(program, in, BIR_SBUF);
    return stores ? in : out;
}

static bool select_access(demand *self, const bir_operand *access, selection *part, uint64_t rows,
                          uint64_t columns) {
    if (!liveness_can_select(self->live, access, rows, columns))
        return false;
    clear(part, rows, columns);
    liveness_select(self->live, access, part);
    return true;
}

/* Fills `self->output` with what is wanted of the first output, and of the rows that reductions
 * come from. False if the instruction must be taken whole. */
static bool select_output(demand *self, const bir_instr *instr, const uint64_t *accumulated) {
    const bir_program *program = self->program;
    if (self->whole || instr->out_count == 0 || semantics_always_matters(program, instr))
        return false;
    const bir_operand *outs = bir_outs(program, instr);
    const bir_pattern *frame = bir_pattern_of(program, frame_of(program, instr));
    selection *output = &self->output, *other = &self->input;
    if (!select_access(self, outs, output, (uint64_t)frame->partitions, (uint64_t)frame->elements))
        return false;
    for (uint32_t i = 1; i < instr->out_count; i++) {
        uint64_t columns = (uint64_t)bir_pattern_of(program, &outs[i])->elements;
        if (!select_access(self, &outs[i], other, output->rows, columns))
            return false;
        add_bits(output->row_bits, 0, other->row_bits, 0, output->rows);
    }
    if (bir_attrs_of(program, instr)->acc != BIR_ACC_IDLE)
        add_bits(output->row_bits, 0, accumulated, 0, MIN(output->rows, TARGET_PARTITIONS));
    return true;
}

/* out[f, m, p] = in[p, m, f] */
static void select_transposed(const selection *output, selection *input) {
    for (uint64_t m = 0; m < output->columns / input->rows; m++) {
        uint64_t first = m * input->rows, end = first + input->rows;
        if (bits_find(output->column_bits, first, end, true) == end)
            continue;
        add_bits(input->row_bits, 0, output->column_bits, first, input->rows);
        add_bits(input->column_bits, m * output->rows, output->row_bits, 0, output->rows);
    }
}

/* The moving operand makes the output's columns, and the stationary one its rows. */
static void select_factor(const selection *output, bool is_moving, selection *input) {
    uint64_t width = is_moving ? output->columns : output->rows;
    bits_fill(input->row_bits, 0, input->rows, true);
    for (uint64_t at = 0; at + width <= input->columns; at += width)
        add_bits(input->column_bits, at, is_moving ? output->column_bits : output->row_bits, 0,
                 width);
}

static void select_alike(uint64_t *bits, uint64_t count, bool maps, const uint64_t *wanted) {
    if (maps)
        add_bits(bits, 0, wanted, 0, count);
    else
        bits_fill(bits, 0, count, true);
}

/* What `self->output` needs of an input; NULL for all of it. */
static const selection *select_input(demand *self, const bir_instr *instr, uint32_t index) {
    const bir_program *program = self->program;
    const bir_operand *in = bir_ins(program, instr) + index;
    const selection *output = &self->output;
    selection *input = &self->input;
    bool by_rows = semantics_by_rows(program, instr);
    if (by_rows && bir_is_in(program, in, BIR_DRAM))
        return semantics_by_columns(program, instr) &&
                       liveness_can_select(self->live, in, output->rows, output->columns)
                   ? output
                   : NULL;
    const bir_pattern *pattern = bir_pattern_of(program, in);
    uint64_t rows = (uint64_t)pattern->partitions, columns = (uint64_t)pattern->elements;
    if (!liveness_can_select(self->live, in, rows, columns))
        return NULL;
    clear(input, rows, columns);
    if (semantics_multiplies(instr)) {
        select_factor(output, index == 0, input);
    } else if (semantics_transposes(program, instr)) {
        if (rows * columns != output->rows * output->columns || output->columns % rows != 0)
            return NULL;
        select_transposed(output, input);
    } else {
        select_alike(input->row_bits, rows, by_rows && rows == output->rows, output->row_bits);
        select_alike(input->column_bits, columns,
                     semantics_by_columns(program, instr) && columns == output->columns,
                     output->column_bits);
    }
    return input;
}

static void trace_accumulator(const demand *self, const bir_instr *instr, bool selected,
                              uint64_t *accumulated) {
    const bir_program *program = self->program;
    int64_t partitions = bir_pattern_of(program, bir_outs(program, instr))->partitions;
    uint64_t rows = (uint64_t)MIN(partitions, TARGET_PARTITIONS);
    if (semantics_reads_accumulator(program, instr))
        select_alike(accumulated, rows, selected, self->output.row_bits);
    else if (bir_attrs_of(program, instr)->acc != BIR_ACC_IDLE)
        bits_fill(accumulated, 0, rows, false);
}

static bool is_needed(demand *self, const bir_instr *instr, const uint64_t *accumulated) {
    const bir_program *program = self->program;
    const bir_attrs *attrs = bir_attrs_of(program, instr);
    if (instr->opcode == BIR_OP_DECLARE || instr->opcode == BIR_OP_CORE_BARRIER)
        return false;
    bool needed = semantics_always_matters(program, instr);
    if (attrs->acc != BIR_ACC_IDLE && instr->out_count > 0) {
        int64_t partitions = bir_pattern_of(program, bir_outs(program, instr))->partitions;
        uint64_t rows = (uint64_t)MIN(partitions, TARGET_PARTITIONS);
        needed |= bits_find(accumulated, 0, rows, true) < rows;
    }
    for (uint32_t i = 0; !needed && i < instr->out_count; i++)
        needed = liveness_touches(self->live, bir_outs(program, instr) + i);
    return needed;
}

static need trace_instr(demand *self, uint32_t id) {
    const bir_program *program = self->program;
    const bir_instr *instr = &program->instrs.items[id];
    uint32_t core = program->functions.items[bir_block_of(program, id)->function].core;
    uint64_t *accumulated =
        self->accumulated[core % MEMORY_MOST_CORES][semantics_accumulator(instr)];
    if (!is_needed(self, instr, accumulated))
        return (need){0};
    bool selected = select_output(self, instr, accumulated);
    window wanted = {0};
    if (selected) {
        find_bounds(self->output.row_bits, self->output.rows, &wanted.first_row, &wanted.rows);
        find_bounds(self->output.column_bits, self->output.columns, &wanted.first_column,
                    &wanted.columns);
        if (wanted.rows == 0)
            return (need){0};
        wanted = window_around(program, instr, wanted);
    }
    if (instr->out_count > 0)
        trace_accumulator(self, instr, selected, accumulated);
    for (uint32_t i = 0; i < instr->out_count && !semantics_keeps_output(program, instr); i++)
        liveness_overwrite(self->live, bir_outs(program, instr) + i);
    for (uint32_t i = 0; i < (uint32_t)instr->in_count + instr->index_count; i++) {
        const selection *part =
            selected && i < instr->in_count ? select_input(self, instr, i) : NULL;
        self->failed |= !liveness_want(self->live, bir_ins(program, instr) + i, part);
    }
    return (need){wanted, true};
}

static void want_sample(demand *self, const bir_sample *sample) {
    const bir_program *program = self->program;
    for (uint32_t id = 0; id < program->tensors.count; id++) {
        const bir_tensor *tensor = &program->tensors.items[id];
        if (!tensor->output)
            continue;
        uint64_t size = bir_dtypes[tensor->dtype].bytes, count = bir_row_bytes(tensor) / size;
        VEC_FOREACH (range, sample) {
            if (range->result == tensor->output - 1 && range->first < count)
                self->failed |=
                    !liveness_want_bytes(self->live, id, range->first * size,
                                         (range->first + MIN(range->count, count)) * size);
        }
    }
}

const need *demand_trace(demand *self, const bir_sample *sample) {
    liveness_reset(self->live);
    memset(self->accumulated, 0, sizeof self->accumulated);
    want_sample(self, sample);
    /* A core can read what a core later in the program writes. */
    for (liveness_shared_grew(self->live); !self->failed;) {
        for (uint32_t id = (uint32_t)self->program->instrs.count; id-- > 0;)
            self->needs[id] = trace_instr(self, id);
        if (!liveness_shared_grew(self->live))
            break;
    }
    return self->failed ? NULL : self->needs;
}
