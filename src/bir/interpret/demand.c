/* Liveness, from the last instruction to the first. Each tensor has a bitmap of the units of it
 * that are wanted; on chip a unit is the same bytes of every partition. An instruction that writes
 * a wanted unit is needed, what it surely overwrites is no longer wanted, and what it reads is. */
#include "bir/interpret/demand.h"

#include "base/numeric.h"
#include "bir/footprint.h"
#include "bir/interpret/semantics.h"
#include "bir/region.h"

#include <string.h>

enum { MOST_TILE_UNITS = 1 << 10, MOST_DRAM_UNITS = 1 << 22, MOST_RUNS = 1 << 12 };

typedef struct place {
    uint64_t *wanted; /* NULL while nothing is */
    uint64_t bytes;
    int unit_shift;
    bool is_written;
} place;

struct demand {
    const bir_program *program;
    /* One for each tensor. Tiles placed by hand may alias, so all of those in a space share one. */
    place *places;
    size_t place_count;
    int64_t accumulator_rows[MEMORY_MOST_CORES][ENGINE_COUNT]; /* how many are wanted */
    bool *needed;
    bool failed;
};

static bool shares_place(const bir_tensor *tensor) {
    return tensor->pinned && tensor->space != BIR_DRAM;
}

static place *place_of(const demand *self, uint32_t id) {
    const bir_tensor *tensor = &self->program->tensors.items[id];
    return &self->places[shares_place(tensor) ? self->program->tensors.count + tensor->space : id];
}

static void measure_places(demand *self) {
    const bir_program *program = self->program;
    for (uint32_t id = 0; id < program->tensors.count; id++) {
        const bir_tensor *tensor = &program->tensors.items[id];
        place *own = place_of(self, id);
        uint64_t end = bir_row_bytes(tensor) + (shares_place(tensor) ? bir_tile_start(tensor) : 0);
        uint64_t most_units = tensor->space == BIR_DRAM ? MOST_DRAM_UNITS : MOST_TILE_UNITS;
        own->bytes = MAX(own->bytes, end);
        while (own->bytes >> own->unit_shift > most_units)
            own->unit_shift++;
    }
    VEC_FOREACH (instr, &program->instrs) {
        for (const bir_operand *out = bir_outs(program, instr); out < bir_ins(program, instr);
             out++) {
            if (out->kind == BIR_ACCESS)
                place_of(self, out->tensor)->is_written = true;
        }
    }
}

demand *demand_open(const bir_program *program) {
    demand *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->program = program;
    self->places = calloc(program->tensors.count + BIR_SPACE_COUNT, sizeof *self->places);
    self->needed = calloc(program->instrs.count + 1, sizeof *self->needed);
    if (!self->places || !self->needed) {
        demand_close(self);
        return NULL;
    }
    self->place_count = program->tensors.count + BIR_SPACE_COUNT;
    measure_places(self);
    return self;
}

static void forget(demand *self) {
    for (place *own = self->places; own < self->places + self->place_count; own++) {
        free(own->wanted);
        own->wanted = NULL;
    }
}

void demand_close(demand *self) {
    if (!self)
        return;
    if (self->places)
        forget(self);
    free(self->places);
    free(self->needed);
    free(self);
}

typedef enum marking { TEST, WANT, OVERWRITE } marking;

/* Returns whether a test found a wanted unit. Only units that lie wholly inside are overwritten. */
static bool act_on_bytes(place *own, marking action, uint64_t start, uint64_t end) {
    uint64_t spare = (UINT64_C(1) << own->unit_shift) - 1;
    end = MIN(end, own->bytes);
    uint64_t first = (start + (action == OVERWRITE ? spare : 0)) >> own->unit_shift;
    uint64_t last =
        (end + (action != OVERWRITE || end == own->bytes ? spare : 0)) >> own->unit_shift;
    for (uint64_t unit = first; start < end && unit < last; unit += 64 - unit % 64) {
        uint64_t count = MIN(last - unit, 64 - unit % 64);
        uint64_t bits = UINT64_MAX >> (64 - count) << unit % 64, *word = &own->wanted[unit / 64];
        if (action == WANT)
            *word |= bits;
        else if (action == OVERWRITE)
            *word &= ~bits;
        else if (*word & bits)
            return true;
    }
    return false;
}

static bool act_on_runs(place *own, marking action, const bir_runs *runs, size_t rank,
                        uint64_t start) {
    if (rank == 0)
        return act_on_bytes(own, action, start, start + runs->length);
    for (uint64_t i = 0; i < runs->dims[rank - 1].count; i++) {
        if (act_on_runs(own, action, runs, rank - 1, start + i * runs->dims[rank - 1].step))
            return true;
    }
    return false;
}

/* False if nothing writes there, so that there is nothing to trace. */
static bool make_bitmap(demand *self, place *own) {
    if (own->is_written && !own->wanted) {
        own->wanted = calloc((own->bytes >> own->unit_shift) / 64 + 1, sizeof *own->wanted);
        self->failed |= !own->wanted;
    }
    return own->wanted;
}

static bool act(demand *self, marking action, const bir_operand *access) {
    if (access->kind != BIR_ACCESS)
        return false;
    place *own = place_of(self, access->tensor);
    if (!(action == WANT ? make_bitmap(self, own) : own->wanted != NULL))
        return false;
    bir_runs runs;
    bir_runs_of(self->program, access, shares_place(bir_tensor_of(self->program, access)),
                MOST_RUNS, &runs);
    return act_on_runs(own, action, &runs, runs.rank, runs.start);
}

/* Whether nothing that its units held before can be read after it. Program order says nothing
 * about a place that several cores use. */
static bool surely_overwrites(const bir_program *program, const bir_operand *out) {
    if (out->kind != BIR_ACCESS)
        return false;
    const bir_tensor *tensor = bir_tensor_of(program, out);
    const bir_pattern *pattern = bir_pattern_of(program, out);
    if (pattern->run == 0 || pattern->index_kind || pattern->symbolic ||
        (program->functions.count > 1 && (tensor->space == BIR_DRAM || tensor->pinned)))
        return false;
    if (tensor->space == BIR_DRAM)
        return pattern->partitions <= MOST_RUNS;
    return pattern->partitions == (tensor->pinned ? TARGET_PARTITIONS : tensor->partitions) &&
           (pattern->partitions == 1 || pattern->dims[0].step != 0);
}

static void trace_accumulator(const bir_program *program, const bir_instr *instr, int64_t *wanted) {
    if (instr->out_count == 0)
        return;
    int64_t rows = bir_pattern_of(program, bir_outs(program, instr))->partitions;
    if (semantics_reads_accumulator(program, instr))
        *wanted = MAX(*wanted, rows);
    else if (bir_attrs_of(program, instr)->acc != BIR_ACC_IDLE && rows >= *wanted)
        *wanted = 0;
}

/* Returns whether the instruction is needed. */
static bool trace_instr(demand *self, uint32_t id) {
    const bir_program *program = self->program;
    const bir_instr *instr = &program->instrs.items[id];
    const bir_attrs *attrs = bir_attrs_of(program, instr);
    const bir_operand *outs = bir_outs(program, instr);
    uint32_t core = program->functions.items[bir_block_of(program, id)->function].core;
    int64_t *accumulated =
        &self->accumulator_rows[core % MEMORY_MOST_CORES][semantics_accumulator(instr)];
    /* An exchange between cores passes values outside tensors. */
    bool needed = self->needed[id] || attrs->is_local || (attrs->acc && *accumulated > 0);
    for (uint32_t i = 0; !needed && i < instr->out_count; i++)
        needed = act(self, TEST, &outs[i]);
    if (!needed || instr->opcode == BIR_OP_DECLARE || instr->opcode == BIR_OP_CORE_BARRIER)
        return false;
    trace_accumulator(program, instr, accumulated);
    for (uint32_t i = 0; i < instr->out_count && !semantics_keeps_output(program, instr); i++) {
        if (surely_overwrites(program, &outs[i]))
            act(self, OVERWRITE, &outs[i]);
    }
    for (uint32_t i = instr->out_count; i < bir_operand_count(instr); i++)
        act(self, WANT, &outs[i]);
    return true;
}

static void want_sample(demand *self, const bir_sample *sample) {
    const bir_program *program = self->program;
    for (uint32_t id = 0; id < program->tensors.count; id++) {
        const bir_tensor *tensor = &program->tensors.items[id];
        if (!tensor->output || !make_bitmap(self, place_of(self, id)))
            continue;
        uint64_t size = bir_dtypes[tensor->dtype].bytes, count = bir_row_bytes(tensor) / size;
        VEC_FOREACH (range, sample) {
            if (range->result == tensor->output - 1 && range->first < count)
                act_on_bytes(place_of(self, id), WANT, range->first * size,
                             (range->first + MIN(range->count, count)) * size);
        }
    }
}

const bool *demand_trace(demand *self, const bir_sample *sample) {
    const bir_program *program = self->program;
    forget(self);
    memset(self->needed, false, program->instrs.count);
    memset(self->accumulator_rows, 0, sizeof self->accumulator_rows);
    want_sample(self, sample);
    /* A core can read what a core later in the program writes. */
    bool grew;
    do {
        grew = false;
        for (uint32_t id = (uint32_t)program->instrs.count; id-- > 0;) {
            if (trace_instr(self, id) && !self->needed[id])
                grew = self->needed[id] = true;
        }
    } while (grew && program->functions.count > 1);
    return self->failed ? NULL : self->needed;
}
