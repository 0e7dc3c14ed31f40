/* Runs the loops of a loop program and writes down the instructions that they issue.
 * An instance of a tile becomes a tensor when it is first touched. */
#include "loop/unroll.h"

#include "base/limits.h"
#include "base/numeric.h"
#include "bir/build.h"
#include "bir/describe.h"
#include "bir/region.h"
#include "loop/unrolled_size.h"

#include <string.h>

typedef struct instance {
    uint32_t tensor;
    uint32_t generation; /* it is current while this equals its declaration's */
} instance;

/* A tensor of the loop program. */
typedef struct declaration {
    instance *blocks;
    uint32_t generation;
    uint32_t function; /* the last to touch it: cores share no tile */
} declaration;

typedef struct unroller {
    const bir_program *loops;
    bir_program *flat;
    loop_indices indices;
    arena memory;
    declaration *declarations;
    uint32_t *resolved; /* by pattern: what it came to last time, or 0 */
    uint32_t *latest;   /* by instruction: its last copy plus one */
    uint32_t function;
    VEC(bir_operand) operands;
    trn_error *error;
} unroller;

static bool has_counts(const bir_pattern *pattern, const bir_dim *dims, int rank) {
    for (int i = 0; i < rank; i++) {
        if (pattern->dims[i].count != dims[i].count)
            return false;
    }
    return true;
}

/* Returns 0 if a count comes to nothing. */
static uint32_t resolve_pattern(unroller *self, uint32_t id, const bir_pattern *pattern) {
    bir_dim dims[BIR_MAX_RANK];
    int rank = pattern->rank;
    for (int i = 0; i < rank; i++) {
        const bir_dim *dim = &pattern->dims[i];
        dims[i] = (bir_dim){.step = dim->step, .count = dim->count};
        if (dim->count_expr)
            dims[i].count = indices_evaluate(&self->indices, dim->count_expr);
        if (dims[i].count <= 0)
            return 0;
    }
    uint32_t *last = &self->resolved[id];
    if (!*last || !has_counts(intern_bytes(&self->flat->patterns, *last), dims, rank)) {
        bir_pattern extras = *pattern;
        extras.offset_expr = 0;
        *last = bir_add_pattern(self->flat, dims, pattern->rank, &extras);
    }
    return *last;
}

/* Returns false if the operand is empty, so that its instruction is skipped. */
static bool resolve_operand(unroller *self, bir_operand *operand) {
    if (operand->kind == BIR_EXPRESSION) {
        operand->kind = BIR_IMMEDIATE;
        operand->value = (double)indices_evaluate(&self->indices, operand->expr);
    }
    if (operand->kind != BIR_ACCESS)
        return true;
    const bir_pattern *pattern = bir_pattern_of(self->loops, operand);
    if (!pattern->symbolic)
        return pattern->partitions > 0 && pattern->elements > 0;
    int64_t offset = indices_evaluate(&self->indices, pattern->offset_expr);
    operand->offset = (int64_t)((uint64_t)operand->offset + (uint64_t)offset);
    operand->pattern = resolve_pattern(self, operand->pattern, pattern);
    return operand->pattern != 0;
}

static uint32_t instantiate(unroller *self, uint32_t id, uint32_t block) {
    declaration *declared = &self->declarations[id];
    const bir_tensor *origin = &self->loops->tensors.items[id];
    if (origin->space != BIR_DRAM && declared->function != self->function) {
        declared->function = self->function;
        declared->generation++;
    }
    instance *current = &declared->blocks[block];
    if (current->generation != declared->generation) {
        bir_tensor tensor = *origin;
        tensor.blocks = 0;
        tensor.buffers =
            (uint16_t)MIN((uint64_t)origin->buffers * MAX(origin->blocks, 1), UINT16_MAX);
        if (tensor.space != BIR_DRAM) {
            tensor.function = self->function;
            tensor.pinned |= tensor.allocated;
        }
        if (tensor.pinned && tensor.places) {
            size_t count;
            bir_set_place(&tensor, bir_list(self->loops, tensor.places, &count)[block]);
            tensor.places = 0;
        }
        *current = (instance){bir_add_tensor(self->flat, tensor), declared->generation};
    }
    return current->tensor;
}

static bool bind_operand(unroller *self, const bir_instr *instr, bir_operand *operand) {
    const bir_tensor *tensor = bir_tensor_of(self->loops, operand);
    int64_t block = 0;
    if (tensor->blocks > 1) {
        uint64_t pitch = tensor->partition_bytes / bir_dtypes[operand->dtype].bytes;
        int64_t block_elements = (int64_t)MAX(pitch * tensor->partitions, 1);
        block = floor_div(operand->offset, block_elements);
        if (block < 0 || block >= tensor->blocks)
            return bir_error_at(self->error, self->loops, instr->source,
                                "block %lld is outside tile '%s', which has %u", (long long)block,
                                bir_string(self->loops, tensor->name), tensor->blocks);
        operand->offset -= block * block_elements;
    }
    operand->tensor = instantiate(self, operand->tensor, (uint32_t)block);
    return true;
}

static bool copy_instr(unroller *self, uint32_t at) {
    const bir_instr *instr = &self->loops->instrs.items[at];
    uint32_t count = bir_operand_count(instr);
    if (!VEC_RESERVE(&self->operands, count))
        return error_no_memory(self->error);
    bir_operand *operands = self->operands.items;
    for (uint32_t i = 0; i < count; i++) {
        operands[i] = bir_outs(self->loops, instr)[i];
        if (!resolve_operand(self, &operands[i]))
            return true;
    }
    for (uint32_t i = 0; i < count; i++) {
        if (operands[i].kind == BIR_ACCESS && !bind_operand(self, instr, &operands[i]))
            return false;
    }
    bir_instr copy = *instr;
    copy.predicate = 0;
    if (self->latest[at]) /* names must stay unique */
        copy.name = 0;
    uint32_t id = bir_add_instr(self->flat, copy, operands);
    for (uint32_t i = 0; i < instr->edge_count; i++) {
        bir_edge edge = bir_edges(self->loops, instr)[i];
        if (self->latest[edge.producer])
            bir_add_edge(self->flat, self->latest[edge.producer] - 1, edge.kind);
    }
    self->latest[at] = id + 1;
    return !self->flat->failure || bir_built(self->flat, self->error);
}

static bool run_block(unroller *self, uint32_t id);

static bool run_loop(unroller *self, uint32_t id) {
    const bir_block *body = &self->loops->blocks.items[id];
    int64_t first;
    uint64_t trips = indices_trip_count(&self->indices, body, &first);
    for (uint64_t trip = 0; trip < trips; trip++) {
        indices_set(&self->indices, id, indices_at_trip(body, first, trip));
        if (!run_block(self, id))
            return false;
    }
    return true;
}

static bool run_block(unroller *self, uint32_t id) {
    const bir_program *loops = self->loops;
    const bir_block *block = &loops->blocks.items[id];
    for (uint32_t at = block->first; at < block->end; at++) {
        const bir_instr *instr = &loops->instrs.items[at];
        bool runs = !instr->predicate || indices_evaluate(&self->indices, instr->predicate) >= 0;
        if (bir_class_of(instr) == BIR_IS_LOOP) {
            uint32_t body = bir_attrs_of(loops, instr)->body;
            if (runs && !run_loop(self, body))
                return false;
            at = MAX(at, loops->blocks.items[body].end - 1);
        } else if (runs && instr->opcode == BIR_OP_DECLARE) {
            self->declarations[bir_outs(loops, instr)->tensor].generation++;
        } else if (runs && !copy_instr(self, at)) {
            return false;
        }
    }
    return true;
}

/* Parameters and results exist even if nothing touches them. */
static bool declare_tensors(unroller *self) {
    uint64_t block_count = 0;
    for (uint32_t id = 0; id < self->loops->tensors.count; id++) {
        const bir_tensor *tensor = &self->loops->tensors.items[id];
        block_count += tensor->blocks;
        if (block_count > LIMIT_INSTRUCTIONS)
            return bir_error_at(self->error, self->loops, tensor->source,
                                "tile '%s' has more blocks than a program may have instructions",
                                bir_string(self->loops, tensor->name));
        instance *blocks = ARENA_NEW(&self->memory, instance, MAX(tensor->blocks, 1));
        if (!blocks)
            return error_no_memory(self->error);
        self->declarations[id] = (declaration){.blocks = blocks, .generation = 1};
        if (tensor->input || tensor->output)
            instantiate(self, id, 0);
    }
    return true;
}

static bool run_functions(unroller *self) {
    const bir_program *loops = self->loops;
    for (uint32_t function = 0; function < loops->functions.count; function++) {
        const bir_function *origin = &loops->functions.items[function];
        self->function =
            bir_begin_function(self->flat, bir_string(loops, origin->name), origin->core);
        for (uint32_t id = 0; id < loops->blocks.count; id++) {
            const bir_block *block = &loops->blocks.items[id];
            if (block->function == function && block->owner == BIR_NONE && !run_block(self, id))
                return false;
        }
        bir_end_block(self->flat);
    }
    return bir_built(self->flat, self->error);
}

static bool prepare(unroller *self) {
    const bir_program *loops = self->loops;
    self->flat = bir_program_derive(loops);
    self->declarations = ARENA_NEW(&self->memory, declaration, loops->tensors.count + 1);
    self->resolved = ARENA_NEW(&self->memory, uint32_t, intern_count(&loops->patterns));
    self->latest = ARENA_NEW(&self->memory, uint32_t, loops->instrs.count + 1);
    if (!self->flat || !self->declarations || !self->resolved || !self->latest ||
        !indices_init(&self->indices, loops))
        return error_no_memory(self->error);
    unrolled_size size;
    if (!unrolled_size_of(loops, &self->indices, &size, self->error))
        return false;
    return (VEC_RESERVE(&self->flat->instrs, size.instrs) &&
            VEC_RESERVE(&self->flat->operands, size.operands)) ||
           error_set(self->error, "out of memory: the loops unroll to %llu instructions",
                     (unsigned long long)size.instrs);
}

bool loop_unroll(bir_program **program, trn_error *error) {
    unroller self = {.loops = *program, .error = error};
    bool ok = prepare(&self) && declare_tensors(&self) && run_functions(&self);
    indices_free(&self.indices);
    arena_free(&self.memory);
    VEC_FREE(&self.operands);
    bir_program_free(ok ? *program : self.flat);
    if (ok)
        *program = self.flat;
    return ok;
}
