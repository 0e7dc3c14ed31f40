/* Cuts an instruction into bands for the threads. The cut does not depend on how many there are. */
#include "bir/interpret/execute.h"

#include "base/numeric.h"
#include "bir/interpret/semantics.h"
#include "bir/region.h"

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

/* Whether no two steps of the first dim share an element. */
static bool rows_are_apart(const bir_pattern *pattern) {
    int64_t span = 0;
    for (size_t i = 1; i < pattern->rank; i++)
        span += llabs(pattern->dims[i].step) * (pattern->dims[i].count - 1);
    return llabs(pattern->dims[0].step) > span;
}

/* Whether row i of any output can meet only row i of the other operands: tiles all lie on the same
 * partitions, and an output in DRAM is the only operand there. */
static bool has_bands(const machine *chip) {
    const bir_program *program = chip->program;
    if (!semantics_by_rows(program, chip->instr) || chip->instr->index_count)
        return false;
    int64_t rows = bir_pattern_of(program, chip->outs)->partitions, first_row = -1;
    size_t in_dram = 0, written_in_dram = 0;
    for (uint32_t i = 0; i < bir_operand_count(chip->instr); i++) {
        const bir_operand *operand = &chip->outs[i];
        if (operand->kind != BIR_ACCESS)
            continue;
        const bir_pattern *pattern = bir_pattern_of(program, operand);
        const bir_tensor *tensor = bir_tensor_of(program, operand);
        bool is_output = i < chip->instr->out_count;
        if (pattern->partitions != rows || (is_output && !rows_are_apart(pattern)))
            return false;
        if (tensor->space == BIR_DRAM) {
            in_dram++;
            written_in_dram += is_output;
            continue;
        }
        bir_region region;
        bir_locate(program, operand, &region);
        int64_t row = region.row + (tensor->allocated ? tensor->base_partition : 0);
        if (region.row_step != 1 || (first_row >= 0 && row != first_row))
            return false;
        first_row = row;
    }
    return rows > 1 && rows <= TARGET_PARTITIONS && (written_in_dram == 0 || in_dram == 1);
}

typedef struct bands {
    const machine *whole;
    size_t rows, rows_each;
    machine *chips;
} bands;

static void run_band(void *context, size_t index, void *scratch) {
    const bands *cut = context;
    machine band = *cut->whole;
    band.pool = NULL;
    band.first_row = index * cut->rows_each;
    band.rows = MIN(cut->rows_each, cut->rows - band.first_row);
    band.scratch = scratch;
    semantics_of(band.instr->opcode)(&band);
    cut->chips[index] = band;
}

static void run_in_bands(machine *chip) {
    size_t rows = (size_t)bir_pattern_of(chip->program, chip->outs)->partitions, widest = 1;
    for (uint32_t i = 0; i < bir_operand_count(chip->instr); i++)
        widest = MAX(widest, (size_t)bir_pattern_of(chip->program, &chip->outs[i])->elements);
    size_t size = bir_class_of(chip->instr) == BIR_IS_DMA ? bir_dtypes[chip->outs->dtype].bytes
                                                          : sizeof(double);
    machine band = *chip, chips[TARGET_PARTITIONS];
    band.rows = MIN(rows, MAX(BAND_BYTES / size / widest, 1));
    bands cut = {chip, rows, band.rows, chips};
    size_t count = (rows + band.rows - 1) / band.rows;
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

bool executor_run(executor *self, uint32_t id) {
    if (!executor_begin(self, id))
        return false;
    bool by_rows = has_bands(&self->chip);
    if (self->watch.non_finite && can_make_values(&self->chip))
        return run_watched(self, by_rows) && executor_end(self);
    run_semantics(&self->chip, by_rows);
    return executor_end(self);
}
