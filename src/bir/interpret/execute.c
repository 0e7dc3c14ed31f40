/* Cuts an instruction into bands for the threads. The cut does not depend on how many there are. */
#include "bir/interpret/execute.h"

#include "base/numeric.h"
#include "bir/interpret/semantics.h"

#include <math.h>

enum { BAND_BYTES = 64 << 10 };

static uint32_t source_of(const bir_program *program, const bir_fault *fault) {
    return program->instrs.items[fault->instr].source;
}

static bool same_line(const bir_program *program, uint32_t source, const bir_fault *fault) {
    const bir_source *a = bir_source_at(program, source);
    const bir_source *b = bir_source_at(program, source_of(program, fault));
    return a->file == b->file && a->line == b->line;
}

bool executor_begin(executor *self, uint32_t id) {
    machine *chip = &self->chip;
    const bir_program *program = chip->program;
    const bir_instr *instr = chip->instr = &program->instrs.items[id];
    uint32_t function = program->blocks.items[instr->block].function;
    chip->core = &chip->memory->cores[program->functions.items[function].core];
    chip->attrs = bir_attrs_of(program, instr);
    chip->outs = bir_outs(program, instr);
    chip->ins = bir_ins(program, instr);
    chip->window = (window){0};
    chip->has_fault = false;
    chip->garbles = self->watch.garbles &&
                    (!self->watch.only || same_line(program, instr->source, self->watch.only));
    for (uint32_t i = 0; i < bir_operand_count(instr); i++) {
        if (chip->outs[i].kind == BIR_ACCESS &&
            !memory_origin(chip->memory, chip->core, chip->outs[i].tensor, &(int64_t){0}))
            return error_no_memory(self->error);
    }
    size_t bytes = machine_scratch_bytes(chip);
    if (!VEC_RESERVE(&self->scratch, bytes))
        return error_no_memory(self->error);
    chip->scratch = self->scratch.items;
    return true;
}

/* Keeps the earliest in the program, so that the order of the run does not matter: of each line, or
 * of all for a value that is not finite. */
static bool note(executor *self, bir_fault fault) {
    const bir_program *program = self->chip.program;
    bool by_line = fault.kind == BIR_FAULT_RANGE || fault.kind == BIR_FAULT_INDEX;
    VEC_FOREACH (known, self->faults) {
        if (known->kind != fault.kind ||
            (by_line && !same_line(program, source_of(program, &fault), known)))
            continue;
        if (fault.instr < known->instr)
            *known = fault;
        return true;
    }
    return VEC_PUSH(self->faults, fault) || error_no_memory(self->error);
}

bool executor_end(executor *self) {
    const machine *chip = &self->chip;
    if (chip->failure)
        return error_set(self->error, "%s: %s",
                         bir_instr_place(chip->program, machine_instr_id(chip)).text,
                         chip->failure);
    return !chip->has_fault || note(self, chip->fault);
}

typedef struct bands {
    const machine *whole;
    uint32_t rows_each;
    machine *chips;
} bands;

static void run_band(void *context, size_t index, void *scratch) {
    const bands *cut = context;
    machine band = *cut->whole;
    uint32_t before = (uint32_t)index * cut->rows_each;
    band.pool = NULL;
    band.window.first_row += before;
    band.window.rows = MIN(cut->rows_each, band.window.rows - before);
    band.scratch = scratch;
    semantics_of(band.instr->opcode)(&band);
    cut->chips[index] = band;
}

static void run_in_bands(machine *chip) {
    machine whole = *chip, chips[TARGET_PARTITIONS];
    if (whole.window.rows == 0)
        whole.window.rows = (uint32_t)bir_pattern_of(chip->program, chip->outs)->partitions;
    size_t rows = whole.window.rows, widest = 1;
    for (uint32_t i = 0; i < bir_operand_count(chip->instr); i++)
        widest = MAX(widest, machine_count(&whole, &chip->outs[i]) / rows);
    size_t size = bir_class_of(chip->instr) == BIR_IS_DMA ? bir_dtypes[chip->outs->dtype].bytes
                                                          : sizeof(double);
    machine band = whole;
    band.window.rows = (uint32_t)MIN(rows, MAX(BAND_BYTES / size / widest, 1));
    bands cut = {&whole, band.window.rows, chips};
    size_t count = (rows + cut.rows_each - 1) / cut.rows_each;
    if (!parallel_for(chip->pool, count, machine_scratch_bytes(&band), run_band, &cut)) {
        chip->failure = "out of memory";
        return;
    }
    for (size_t i = 0; i < count; i++) {
        if (chips[i].has_fault)
            machine_report(chip, chips[i].fault);
    }
}

/* Which rows hold what. If an instruction mixes rows, all count as the first. */
typedef struct survey {
    bool nan[TARGET_PARTITIONS], infinite[TARGET_PARTITIONS];
} survey;

static void add_to_survey(machine *chip, const bir_operand *operands, size_t count, bool by_rows,
                          survey *found) {
    unsigned char *mark = chip->scratch;
    for (size_t i = 0; i < count; i++, chip->scratch = mark) {
        tile values = machine_read(chip, &operands[i]);
        size_t rows =
            by_rows ? (size_t)bir_pattern_of(chip->program, chip->outs)->partitions : values.rows;
        for (size_t row = 0; row < rows; row++) {
            const double *numbers = tile_row(values, row);
            for (size_t column = 0; column < values.columns; column++) {
                if (!isfinite(numbers[column]))
                    (isnan(numbers[column]) ? found->nan : found->infinite)[by_rows ? row : 0] =
                        true;
            }
        }
    }
}

static bool note_non_finite(executor *self, const survey *before, const survey *after) {
    bool nan = false, infinite = false;
    for (size_t row = 0; row < TARGET_PARTITIONS; row++) {
        nan |= after->nan[row] && !before->nan[row];
        infinite |= after->infinite[row] && !before->infinite[row] && !before->nan[row];
    }
    uint32_t id = machine_instr_id(&self->chip);
    return (!nan || note(self, (bir_fault){BIR_FAULT_NAN, id, .value = NAN})) &&
           (!infinite || note(self, (bir_fault){BIR_FAULT_INFINITY, id, .value = INFINITY}));
}

static void run_semantics(machine *chip, bool by_rows) {
    if (by_rows)
        run_in_bands(chip);
    else
        semantics_of(chip->instr->opcode)(chip);
}

static bool run_watched(executor *self, bool by_rows) {
    machine *chip = &self->chip;
    const bir_instr *instr = chip->instr;
    /* A running reduction may bring in what an earlier instruction made. */
    size_t outs = semantics_reads_accumulator(chip->program, instr) ? 1 : instr->out_count;
    survey before = {0}, after = {0};
    add_to_survey(chip, chip->ins, instr->in_count, by_rows, &before);
    if (semantics_keeps_output(chip->program, instr))
        add_to_survey(chip, chip->outs, outs, by_rows, &before);
    run_semantics(chip, by_rows);
    chip->scratch = self->scratch.items;
    add_to_survey(chip, chip->outs, outs, by_rows, &after);
    return note_non_finite(self, &before, &after);
}

/* A copy that keeps the dtype makes nothing, and nor does an instruction without a result. */
static bool can_make_values(const machine *chip) {
    semantics *run = semantics_of(chip->instr->opcode);
    bool copies = chip->instr->in_count == 1 && (run == run_copy || run == run_matmul);
    return chip->instr->out_count > 0 && bir_class_of(chip->instr) != BIR_IS_CONTROL &&
           !(copies && chip->ins->dtype == chip->outs->dtype);
}

static bool run_branch(executor *self) {
    machine *chip = &self->chip;
    double value = *machine_read(chip, &chip->ins[0]).numbers;
    double assumed = *machine_read(chip, &chip->ins[1]).numbers;
    bir_branch branch = {machine_instr_id(chip),
                         (value == assumed) == (chip->attrs->op0 == BIR_ALU_EQ), value};
    if (self->watch.branches)
        return VEC_PUSH(self->watch.branches, branch) || error_no_memory(self->error);
    if (!branch.was_assumed)
        chip->failure = "these inputs give this loop another length than it was compiled with; "
                        "run the kernel itself, so that it can be traced again";
    return executor_end(self);
}

static bool run_print(executor *self) {
    machine *chip = &self->chip;
    if (!self->watch.shown || chip->rank > 0 || chip->instr->in_count == 0 ||
        chip->ins->kind != BIR_ACCESS)
        return true;
    tile values = machine_read(chip, chip->ins);
    return bir_shown_add(self->watch.shown, chip->program, machine_instr_id(chip), values.numbers,
                         values.rows * values.columns, self->error);
}

bool executor_run(executor *self, uint32_t id, window part) {
    if (!executor_begin(self, id))
        return false;
    if (bir_is_branch(self->chip.program, self->chip.instr))
        return run_branch(self);
    if (self->chip.instr->opcode == BIR_OP_DEVICE_PRINT)
        return run_print(self);
    self->chip.window = part;
    bool by_rows = window_has_bands(self->chip.program, self->chip.instr);
    if (self->watch.non_finite && can_make_values(&self->chip))
        return run_watched(self, by_rows) && executor_end(self);
    run_semantics(&self->chip, by_rows);
    return executor_end(self);
}
