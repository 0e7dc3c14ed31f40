/* Gives each piece of a tile a tensor of its own.
 *
 * - A write that nothing sees becomes a tile that nothing reads, for `simplify` to drop.
 * - Where a memory overflows, tiles are cut by bytes, so that each part lives and spills alone.
 *   A DMA that covers several parts is cut with them.
 * - In a legacy kernel they are cut in time too, so that one that is filled anew gets a fresh
 *   buffer. With the current API, a tile that the author reuses stays one buffer. */
#include "backend/backend.h"

#include "backend/edit.h"
#include "backend/split/pieces.h"
#include "backend/split/transfers.h"
#include "base/numeric.h"
#include "bir/build.h"
#include "bir/region.h"
#include "loop/effects.h"

typedef struct splitter {
    bir_program *program;
    program_edit edit;
    tile_uses uses;
    tile_pieces pieces;
} splitter;

static bool is_too_big(const bir_program *program, const bir_tensor *tile) {
    return tile->partition_bytes > bir_tile_capacity(program->target, tile->space);
}

/* Sets whether more is ever live than fits. Returns false when memory runs out. */
static bool find_overflow(const tile_uses *uses, bir_space space, bool *overflows) {
    const bir_program *program = uses->program;
    int64_t *changes = calloc(program->instrs.count + 1, sizeof *changes);
    if (!changes)
        return false;
    int64_t capacity = bir_tile_capacity(program->target, space), live = 0;
    for (uint32_t id = 0; id < uses->tensor_count; id++) {
        const bir_tensor *tile = &program->tensors.items[id];
        if (uses->ends[id].first == BIR_NONE || tile->allocated)
            continue;
        int64_t bytes = (int64_t)MIN(tile->partition_bytes, (uint64_t)capacity + 1);
        bytes = space == BIR_PSUM ? round_up(bytes, TARGET_PSUM_BANK_BYTES) : bytes;
        changes[uses->links[uses->ends[id].first].instr] += bytes;
        changes[uses->links[uses->ends[id].last].instr + 1] -= bytes;
    }
    for (size_t at = 0; at < program->instrs.count && live <= capacity; at++)
        live += changes[at];
    *overflows = live > capacity;
    free(changes);
    return true;
}

/* A quick test: all that one write begins is one piece. */
static bool may_split(const splitter *self, uint32_t id) {
    const bir_tensor *tile = &self->program->tensors.items[id];
    if (tile->allocated || tile->buffers || self->uses.ends[id].first == BIR_NONE)
        return false;
    int beginnings = is_too_big(self->program, tile);
    USES_FOREACH (use, &self->uses, id) {
        const bir_instr *instr = use_instr(&self->uses, use);
        if (use_writes(&self->uses, use) && !effect_updates_result(self->program, instr) &&
            ++beginnings > 1)
            return true;
    }
    return false;
}

/* Makes the tensors. The first piece that is read keeps the tile's own. */
static void name_pieces(splitter *self, uint32_t id, const bir_tensor *whole) {
    piece_member *members = self->pieces.members.items, *keeper = NULL;
    bool shrinks = is_too_big(self->program, whole);
    for (uint32_t i = 0; i < self->pieces.members.count; i++) {
        if (members[i].leader == i && members[i].is_read) {
            shrinks |= keeper != NULL;
            keeper = keeper ? keeper : &members[i];
        }
    }
    if (keeper && !shrinks) {
        keeper->begin = 0;
        keeper->end = (uint32_t)whole->partition_bytes;
    }
    for (uint32_t i = 0; i < self->pieces.members.count; i++) {
        if (members[i].leader != i)
            continue;
        bir_tensor part = *whole;
        part.partition_bytes = members[i].end - members[i].begin;
        if (part.partition_bytes != whole->partition_bytes)
            part.shape = 0;
        if (&members[i] == keeper)
            self->program->tensors.items[id] = part;
        members[i].tensor = &members[i] == keeper ? id : bir_add_tensor(self->program, part);
    }
}

static int compare_fill_reads(const void *left, const void *right) {
    const fill_read *a = left, *b = right;
    if (a->fill != b->fill)
        return a->fill < b->fill ? -1 : 1;
    return (a->reader > b->reader) - (a->reader < b->reader);
}

/* Issues a fill again, for the bytes that it has in `piece`. */
static void repeat_fill(splitter *self, uint32_t use, const piece_member *piece) {
    bir_program *program = self->program;
    bir_instr fill = *use_instr(&self->uses, use);
    bir_operand operands[] = {*bir_outs(program, &fill), *bir_ins(program, &fill)};
    footprint bytes = footprint_of(&self->pieces.footprints, operands);
    int64_t size = bir_dtypes[operands->dtype].bytes, pitch = (piece->end - piece->begin) / size;
    int64_t begin = MAX(bytes.begin, piece->begin), end = MIN(bytes.end, piece->end);
    bir_dim dims[] = {{.step = pitch, .count = bytes.end_partition - bytes.first_partition},
                      {.step = 1, .count = (end - begin) / size}};
    operands->tensor = piece->tensor;
    operands->offset = bytes.first_partition * pitch + (begin - piece->begin) / size;
    operands->pattern = bir_add_pattern(program, dims, COUNT_OF(dims), NULL);
    edit_insert_after(&self->edit, self->uses.links[use].instr, fill, operands);
}

static void repeat_fills(splitter *self) {
    const piece_member *members = self->pieces.members.items;
    fill_read *reads = self->pieces.fill_reads.items;
    size_t count = self->pieces.fill_reads.count;
    for (size_t i = 0; i < count; i++)
        reads[i].reader = members[reads[i].reader].leader;
    if (count > 0)
        qsort(reads, count, sizeof *reads, compare_fill_reads);
    for (size_t i = 0; i < count; i++) {
        const piece_member *fill = &members[reads[i].fill];
        if (fill->leader != reads[i].reader &&
            (i == 0 || compare_fill_reads(&reads[i - 1], &reads[i]) != 0))
            repeat_fill(self, fill->use, &members[reads[i].reader]);
    }
}

static bool split_tile(splitter *self, uint32_t id) {
    bir_program *program = self->program;
    bir_tensor whole = program->tensors.items[id];
    if (!pieces_find(&self->pieces, id))
        return false;
    name_pieces(self, id, &whole);
    /* The fills are still measured against the whole tile. */
    bir_tensor kept = program->tensors.items[id];
    program->tensors.items[id] = whole;
    repeat_fills(self);
    program->tensors.items[id] = kept;
    VEC_FOREACH (member, &self->pieces.members) {
        const piece_member *piece = &self->pieces.members.items[member->leader];
        edit_redirect(&self->edit, use_operand(&self->uses, member->use), whole.partition_bytes,
                      piece->tensor, -(int64_t)piece->begin);
    }
    return true;
}

static bool split_memory(bir_program *program, bir_space space, bool cuts_time, trn_error *error) {
    splitter self = {.program = program, .edit = {.program = program}};
    self.pieces = (tile_pieces){
        .uses = &self.uses, .footprints = {.program = program}, .cuts_time = cuts_time};
    bool ok = uses_find(&self.uses, program, space) &&
              find_overflow(&self.uses, space, &self.pieces.cuts_bytes);
    if (ok && space == BIR_SBUF && self.pieces.cuts_bytes) {
        ok = split_transfers(program, &self.uses, error);
        uses_free(&self.uses);
        if (!ok)
            return false;
        ok = uses_find(&self.uses, program, space);
    }
    for (uint32_t id = 0; ok && id < self.uses.tensor_count && !program->failure; id++)
        ok = !may_split(&self, id) || split_tile(&self, id);
    pieces_free(&self.pieces);
    uses_free(&self.uses);
    if (!ok)
        edit_discard(&self.edit);
    return ok ? edit_apply(&self.edit, error) : error_no_memory(error);
}

bool backend_split(bir_program **program, const backend_context *context, trn_error *error) {
    (void)context;
    return split_memory(*program, BIR_PSUM, false, error) &&
           split_memory(*program, BIR_SBUF, false, error);
}

bool backend_split_and_rename(bir_program **program, const backend_context *context,
                              trn_error *error) {
    (void)context;
    return split_memory(*program, BIR_PSUM, true, error) &&
           split_memory(*program, BIR_SBUF, true, error);
}
