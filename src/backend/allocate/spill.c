/* Turns placed ranges into tensors, and cuts into transfers. PSUM spills to SBUF, and SBUF to DRAM.
 * A tile that one load or fill made is not stored: that instruction is issued again. */
#include "backend/allocate/allocation.h"

#include "backend/footprint.h"
#include "bir/build.h"
#include "loop/effects.h"

#include <stdio.h>

typedef struct spiller {
    allocation *memory;
    program_edit *edit;
    footprint_cache footprints;
    uint32_t attrs; /* of a transfer */
} spiller;

/* The homes in SBUF of one site's PSUM tiles make a site too. */
#define SPILLED_SITE (UINT32_C(1) << 31)

static void set_address(const allocation *memory, uint32_t tensor, uint32_t address) {
    bir_tensor *tile = &memory->program->tensors.items[tensor];
    bool is_psum = memory->space == BIR_PSUM;
    tile->bank = is_psum ? (uint8_t)(address / TARGET_PSUM_BANK_BYTES) : 0;
    tile->address = is_psum ? 0 : address;
    tile->base_partition = 0;
    tile->allocated = true;
}

static uint32_t add_home(const allocation *memory, uint32_t tile) {
    bir_program *program = memory->program;
    const bir_tensor *spilled = &program->tensors.items[tile];
    char name[256];
    snprintf(name, sizeof name, "%.240s_spill", bir_string(program, spilled->name));
    bir_tensor home = {
        .partition_bytes = spilled->partition_bytes,
        .partitions = spilled->partitions,
        .name = bir_add_string(program, name),
        .source = spilled->source,
        .site = spilled->site | SPILLED_SITE,
        .function = spilled->function,
        .space = memory->space == BIR_PSUM ? BIR_SBUF : BIR_DRAM,
        .dtype = spilled->dtype,
    };
    return bir_add_tensor(program, home);
}

/* Copies a whole tile, before or after the instruction `at`, on whose source line it counts. */
static void transfer(spiller *self, uint32_t to, uint32_t from, uint32_t at, bool is_store) {
    bir_program *program = self->memory->program;
    bir_operand operands[] = {bir_whole(program, to), bir_whole(program, from)};
    bir_instr copy = {
        .opcode = self->memory->space == BIR_PSUM ? BIR_OP_TENSOR_COPY
                  : is_store                      ? BIR_OP_SAVE
                                                  : BIR_OP_LOAD,
        .engine = self->memory->space == BIR_PSUM ? ENGINE_DVE : ENGINE_DMA,
        .out_count = 1,
        .in_count = 1,
        .attrs = self->attrs,
        .source = program->instrs.items[at].source,
    };
    (is_store ? edit_insert_after : edit_insert_before)(self->edit, at, copy, operands);
}

static void repeat(spiller *self, uint32_t recipe, uint32_t tile, uint32_t before, bool is_extra) {
    bir_program *program = self->memory->program;
    bir_instr again = program->instrs.items[recipe];
    bir_operand operands[] = {*bir_outs(program, &again), *bir_ins(program, &again)};
    bir_attrs attrs = *bir_attrs_of(program, &again);
    attrs.is_spill = is_extra;
    again.attrs = bir_add_attrs(program, &attrs);
    operands[0].tensor = tile;
    edit_insert_before(self->edit, before, again, operands);
}

static bool needs_old_value(spiller *self, const tile_range *range) {
    const tile_uses *uses = &self->memory->uses;
    const bir_operand *operand = use_operand(uses, range->first_use);
    if (!use_writes(uses, range->first_use) ||
        effect_updates_result(uses->program, use_instr(uses, range->first_use)))
        return true;
    footprint written = footprint_of(&self->footprints, operand);
    return !footprint_fills(&written, bir_tensor_of(uses->program, operand));
}

/* Points the uses in a range at `tensor`. Returns whether one of them writes. */
static bool rename_uses(const tile_uses *uses, const tile_range *range, uint32_t tensor) {
    bool writes = false;
    for (uint32_t use = range->first_use; use != BIR_NONE && uses->links[use].instr <= range->last;
         use = uses->links[use].next) {
        use_operand(uses, use)->tensor = tensor;
        writes |= use_writes(uses, use);
    }
    return writes;
}

static void spill_tile(spiller *self, const tile_range *range) {
    allocation *memory = self->memory;
    bir_program *program = memory->program;
    uint32_t tile = range->tile, tensor = tile, recipe = allocation_recipe(memory, tile);
    uint32_t home = recipe == BIR_NONE ? add_home(memory, tile) : BIR_NONE;
    bool is_idle_load = recipe == range->last;
    while (!program->failure) {
        set_address(memory, tensor, range->address);
        bool is_dirty = rename_uses(&memory->uses, range, tensor) || tensor == tile;
        if (range->next == BIR_NONE)
            break;
        const tile_range *next = &memory->ranges.items[range->next];
        uint32_t next_tensor = bir_add_tensor(program, program->tensors.items[tile]);
        if (is_idle_load && tensor == tile) {
            edit_drop(self->edit, recipe);
            repeat(self, recipe, next_tensor, next->first, false);
        } else if (recipe != BIR_NONE) {
            repeat(self, recipe, next_tensor, next->first, true);
        } else if (needs_old_value(self, next)) {
            if (is_dirty)
                transfer(self, home, tensor, range->last, true);
            transfer(self, next_tensor, home, next->first, false);
        }
        tensor = next_tensor;
        range = next;
    }
}

void allocation_commit(allocation *self, program_edit *edit) {
    spiller state = {.memory = self, .edit = edit, .footprints = {.program = self->program}};
    if (self->ranges.count > self->tile_count)
        state.attrs = bir_add_attrs(self->program, &(bir_attrs){.is_spill = true});
    for (uint32_t id = 0; id < self->tile_count; id++) {
        const tile_range *range = &self->ranges.items[id];
        if (range->next == BIR_NONE)
            set_address(self, range->tile, range->address);
        else
            spill_tile(&state, range);
    }
    footprint_cache_free(&state.footprints);
}
