/* Finds the borders in each tile that only its DMAs and fills reach across, and cuts the DMAs. */
#include "backend/split/transfers.h"

#include "backend/edit.h"
#include "backend/footprint.h"
#include "base/numeric.h"
#include "bir/build.h"
#include "loop/effects.h"

/* In each partition. A DMA of this much still runs at the full rate. */
enum { LEAST_PART_BYTES = 4096, ALIGNMENT = 8 };

typedef struct span {
    int64_t begin, end;
} span;

typedef struct cutter {
    const tile_uses *uses;
    program_edit edit;
    footprint_cache footprints;
    VEC(span) spans;      /* of the tile's other accesses */
    VEC(int64_t) borders; /* rising */
} cutter;

/* A plain copy to or from DRAM, with one run in each partition at both ends. */
static bool is_divisible(const bir_program *program, const bir_instr *instr) {
    const bir_attrs *attrs = bir_attrs_of(program, instr);
    if (bir_class_of(instr) != BIR_IS_DMA || instr->out_count != 1 ||
        bir_operand_count(instr) != 2 || attrs->dma_mode != BIR_DMA_COPY || attrs->keep_order)
        return false;
    const bir_operand *ends = bir_outs(program, instr);
    const bir_pattern *to = bir_pattern_of(program, &ends[0]);
    const bir_pattern *from = bir_pattern_of(program, &ends[1]);
    bool rows_overlap = to->partitions > 1 && to->dims[0].step < to->run;
    return bir_is_in(program, &ends[0], BIR_DRAM) != bir_is_in(program, &ends[1], BIR_DRAM) &&
           to->run > 0 && to->run == from->run && to->partitions == from->partitions &&
           !rows_overlap;
}

static int compare_spans(const void *left, const void *right) {
    const span *a = left, *b = right;
    return (a->begin > b->begin) - (a->begin < b->begin);
}

/* Returns false when memory runs out. */
static bool find_borders(cutter *self, uint32_t tile) {
    const bir_program *program = self->uses->program;
    self->spans.count = self->borders.count = 0;
    USES_FOREACH (use, self->uses, tile) {
        const bir_instr *instr = use_instr(self->uses, use);
        if (is_divisible(program, instr) || effect_is_plain_fill(program, instr))
            continue;
        footprint bytes = footprint_of(&self->footprints, use_operand(self->uses, use));
        if (!VEC_PUSH(&self->spans, (span){bytes.begin - bytes.begin % ALIGNMENT, bytes.end}))
            return false;
    }
    if (self->spans.count > 0)
        qsort(self->spans.items, self->spans.count, sizeof(span), compare_spans);
    int64_t size = (int64_t)program->tensors.items[tile].partition_bytes, reach = 0, border = 0;
    VEC_FOREACH (next, &self->spans) {
        if (next->begin >= reach &&
            MIN(next->begin - border, size - next->begin) >= LEAST_PART_BYTES) {
            border = next->begin;
            if (!VEC_PUSH(&self->borders, border))
                return false;
        }
        reach = MAX(reach, next->end);
    }
    return true;
}

/* Issues the transfer for `count` elements of each partition, from `first` on. */
static void add_part(cutter *self, uint32_t at, int64_t first, int64_t count) {
    bir_program *program = self->edit.program;
    bir_instr part = program->instrs.items[at];
    bir_operand ends[] = {*bir_outs(program, &part), *bir_ins(program, &part)};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        bir_dim dims[] = {bir_pattern_of(program, &ends[i])->dims[0], {.step = 1, .count = count}};
        ends[i].pattern = bir_add_pattern(program, dims, COUNT_OF(dims), NULL);
        ends[i].offset += first;
    }
    edit_insert_before(&self->edit, at, part, ends);
}

static void cut_transfer(cutter *self, uint32_t use) {
    const bir_operand *operand = use_operand(self->uses, use);
    footprint bytes = footprint_of(&self->footprints, operand);
    int64_t size = bir_dtypes[operand->dtype].bytes, done = bytes.begin;
    uint32_t at = self->uses->links[use].instr;
    VEC_FOREACH (border, &self->borders) {
        if (*border <= bytes.begin || *border >= bytes.end)
            continue;
        add_part(self, at, (done - bytes.begin) / size, (*border - done) / size);
        done = *border;
    }
    if (done > bytes.begin) {
        add_part(self, at, (done - bytes.begin) / size, (bytes.end - done) / size);
        edit_drop(&self->edit, at);
    }
}

static bool cut_tile(cutter *self, uint32_t id) {
    const bir_program *program = self->uses->program;
    const bir_tensor *tile = &program->tensors.items[id];
    if (tile->allocated || tile->buffers || tile->partition_bytes / 2 < LEAST_PART_BYTES)
        return true;
    if (!find_borders(self, id))
        return false;
    USES_FOREACH (use, self->uses, id) {
        if (is_divisible(program, use_instr(self->uses, use)))
            cut_transfer(self, use);
    }
    return true;
}

bool split_transfers(bir_program *program, const tile_uses *uses, trn_error *error) {
    if (program->edges.count > 0) /* an order set by hand names whole instructions */
        return true;
    cutter self = {.uses = uses, .edit = {.program = program}, .footprints = {.program = program}};
    bool ok = true;
    for (uint32_t id = 0; ok && id < uses->tensor_count && !program->failure; id++)
        ok = cut_tile(&self, id);
    footprint_cache_free(&self.footprints);
    VEC_FREE(&self.spans);
    VEC_FREE(&self.borders);
    if (!ok)
        edit_discard(&self.edit);
    return ok ? edit_apply(&self.edit, error) : error_no_memory(error);
}
