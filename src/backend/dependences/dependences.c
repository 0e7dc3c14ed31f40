/* Adds the edges that any order of the instructions must respect: hazards in memory, found on
 * physical addresses by backend/dependences/history.h, and the order of effects that no operand
 * names. */
#include "backend/backend.h"

#include "backend/dependences/bins.h"
#include "backend/dependences/history.h"
#include "base/numeric.h"
#include "loop/effects.h"

#include <string.h>

/* A strided access of few, long runs is followed run by run. Others are compared as patterns. */
enum { MOST_RUNS = 32, LEAST_RUN_BYTES = 64 };

typedef struct finder {
    bir_program *program;
    footprint_cache footprints;
    edge_list edges;
    bin_grid *grids; /* by tensor */
    uint32_t bin_count;
    bool continues_reductions;
    /* The rest is of one core. An instruction is BIR_NONE until there is one. */
    history memories[BIR_REGISTER];
    uint32_t last_hidden, last_spill, last_barrier, last_core_barrier;
    uint32_t last_reduction[2]; /* of the vector and the scalar engine */
    uint32_t last_matmul[TARGET_PSUM_BANKS], last_kept[BIR_LANE_COUNT];
    VEC(uint32_t) shared_accesses; /* since the last barrier between cores */
} finder;

static bool is_on_chip(const bir_tensor *tensor) {
    return tensor->space == BIR_SBUF || tensor->space == BIR_PSUM;
}

static bool continues_reductions(const bir_program *program) {
    VEC_FOREACH (instr, &program->instrs) {
        if (bir_class_of(instr) != BIR_IS_MATMUL && effect_reads_reduction(program, instr))
            return true;
    }
    return false;
}

static void follow(finder *self, uint32_t earlier, bir_edge_kind kind) {
    if (earlier != BIR_NONE)
        edge_list_add(&self->edges, earlier, kind);
}

static void join_chain(finder *self, uint32_t *last) {
    follow(self, *last, BIR_EDGE_ORDERED);
    *last = self->edges.consumer;
}

static footprint place_on_chip(footprint bytes, const bir_tensor *tile) {
    bytes.begin += (int64_t)bir_tile_start(tile);
    bytes.end += (int64_t)bir_tile_start(tile);
    /* A tile that the backend placed owns the partitions above it, and by claiming them its writes
     * clear away the records of wider tiles. */
    if (!tile->pinned && bytes.end_partition == tile->partitions)
        bytes.end_partition = TARGET_PARTITIONS;
    bytes.first_partition += tile->base_partition;
    bytes.end_partition = MIN(bytes.end_partition + tile->base_partition, TARGET_PARTITIONS);
    return bytes;
}

/* A pattern tells its own bytes, so it can span more. Interleaved ones then share a few cells. */
static void round_out(history_access *access, const bir_tensor *tile, uint32_t size) {
    uint32_t start = (uint32_t)bir_tile_start(tile), span = access->end - access->begin;
    uint32_t grain = UINT32_C(1) << (31 - __builtin_clz(span / 2 + 1));
    access->begin -= (access->begin - start) % grain;
    uint64_t length = (uint64_t)round_up(access->end - start, grain);
    access->end = (uint32_t)MIN(start + MIN(length, tile->partition_bytes), size);
}

static void access_on_chip(history *memory, const bir_tensor *tile, history_access *access,
                           bir_edge_kind after_writer) {
    footprint whole = access->bytes;
    const footprint_shape *shape = whole.shape;
    access->on_chip = true;
    access->begin = (uint32_t)MIN(whole.begin, memory->size);
    access->end = (uint32_t)MIN(whole.end, memory->size);
    if (shape && shape->rank > 0 && shape->run_count <= MOST_RUNS &&
        shape->run >= LEAST_RUN_BYTES && whole.end <= memory->size) {
        access->is_solid = true;
        for (int64_t i = 0; i < shape->run_count; i++) {
            access->begin = (uint32_t)footprint_run_begin(&whole, i);
            access->end = access->begin + (uint32_t)shape->run;
            history_add(memory, access, after_writer);
        }
        return;
    }
    if (footprint_is_dense(&whole))
        access->is_solid = true;
    else if (whole.end <= memory->size)
        round_out(access, tile, memory->size);
    history_add(memory, access, after_writer);
}

static void access_operand(finder *self, uint32_t index, bir_edge_kind after_writer) {
    const bir_operand *operand = &self->program->operands.items[index];
    if (operand->kind != BIR_ACCESS)
        return;
    const bir_tensor *tensor = bir_tensor_of(self->program, operand);
    const bin_grid *grid = &self->grids[operand->tensor];
    if (!is_on_chip(tensor) && !grid->last_write)
        return;
    history *memory = &self->memories[is_on_chip(tensor) ? tensor->space : BIR_DRAM];
    history_access access = {.bytes = footprint_of(&self->footprints, operand)};
    if (is_on_chip(tensor))
        access.bytes = place_on_chip(access.bytes, tensor);
    access.first_partition = (uint8_t)access.bytes.first_partition;
    access.end_partition = (uint8_t)access.bytes.end_partition;
    if (is_on_chip(tensor)) {
        access_on_chip(memory, tensor, &access, after_writer);
        return;
    }
    access.is_final = grid->last_write <= self->edges.consumer;
    bin_stretches bins = bins_of(grid, &access.bytes);
    for (uint32_t i = 0; i < bins.count; i++) {
        access.begin = bins.begin + i * bins.step;
        access.end = access.begin + bins.length;
        history_add(memory, &access, after_writer);
    }
    if (self->program->functions.count > 1 && (tensor->shared || tensor->input || tensor->output)) {
        follow(self, self->last_core_barrier, BIR_EDGE_FLOW);
        self->edges.failed |= !VEC_PUSH(&self->shared_accesses, self->edges.consumer);
    }
}

static void add_memory_edges(finder *self, const bir_instr *instr) {
    for (uint32_t i = instr->out_count; i < bir_operand_count(instr); i++)
        access_operand(self, instr->first_operand + i, 0);
    for (uint32_t i = 0; i < instr->out_count; i++) {
        bool updates = i == 0 && effect_updates_result(self->program, instr);
        access_operand(self, instr->first_operand + i, updates ? BIR_EDGE_FLOW : BIR_EDGE_OUTPUT);
    }
}

/* A start clears its whole bank's record of what is written, so groups in a bank keep their order.
 */
static void order_in_bank(finder *self, const bir_operand *result) {
    const bir_tensor *tile = bir_tensor_of(self->program, result);
    uint64_t byte = tile->address;
    if (tile->partition_bytes > TARGET_PSUM_BANK_BYTES)
        byte += (uint64_t)footprint_of(&self->footprints, result).begin;
    uint64_t bank = tile->bank + byte / TARGET_PSUM_BANK_BYTES;
    join_chain(self, &self->last_matmul[bank % TARGET_PSUM_BANKS]);
}

static void add_barrier_edges(finder *self, const bir_instr *instr) {
    uint32_t at = self->edges.consumer;
    follow(self, self->last_barrier, BIR_EDGE_FLOW);
    if (instr->opcode == BIR_OP_ALL_ENGINE_BARRIER) {
        uint32_t first = self->program->blocks.items[instr->block].first;
        for (uint32_t i = self->last_barrier == BIR_NONE ? first : self->last_barrier; i < at; i++)
            follow(self, i, BIR_EDGE_FLOW);
        self->last_barrier = at;
    } else if (instr->opcode == BIR_OP_CORE_BARRIER) {
        VEC_FOREACH (access, &self->shared_accesses)
            follow(self, *access, BIR_EDGE_FLOW);
        self->shared_accesses.count = 0;
        self->last_core_barrier = at;
    }
}

static void add_order_edges(finder *self, const bir_instr *instr) {
    const bir_program *program = self->program;
    for (uint32_t i = 0; i < instr->edge_count; i++)
        follow(self, bir_edges(program, instr)[i].producer, bir_edges(program, instr)[i].kind);
    if (bir_class_of(instr) == BIR_IS_MATMUL && instr->out_count > 0 &&
        bir_is_in(program, bir_outs(program, instr), BIR_PSUM))
        order_in_bank(self, bir_outs(program, instr));
    if (effect_is_hidden(instr))
        join_chain(self, &self->last_hidden);
    if (self->continues_reductions && effect_uses_reduction(program, instr))
        join_chain(self, &self->last_reduction[instr->engine == ENGINE_ACTIVATION]);
    /* Published timings show that the vendor's spills do not overtake one another. */
    if (bir_class_of(instr) == BIR_IS_DMA && bir_attrs_of(program, instr)->is_spill)
        join_chain(self, &self->last_spill);
    if (bir_attrs_of(program, instr)->keep_order)
        join_chain(self, &self->last_kept[bir_lane_of(program, instr)]);
    add_barrier_edges(self, instr);
}

static bool start_core(finder *self) {
    self->last_hidden = self->last_spill = self->last_barrier = self->last_core_barrier = BIR_NONE;
    memset(self->last_reduction, 0xFF, sizeof self->last_reduction);
    memset(self->last_matmul, 0xFF, sizeof self->last_matmul);
    memset(self->last_kept, 0xFF, sizeof self->last_kept);
    self->shared_accesses.count = 0;
    const uint32_t sizes[] = {[BIR_DRAM] = self->bin_count,
                              [BIR_SBUF] = self->program->target->sbuf_partition_bytes,
                              [BIR_PSUM] = TARGET_PSUM_BANKS * TARGET_PSUM_BANK_BYTES};
    bool ok = true;
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        ok &= history_init(&self->memories[i], sizes[i], &self->edges);
    return ok;
}

static bool find_in_block(finder *self, const bir_block *block) {
    bool ok = start_core(self);
    for (uint32_t at = block->first; ok && at < block->end; at++) {
        bir_instr *instr = &self->program->instrs.items[at];
        self->edges.consumer = at;
        self->edges.first = (uint32_t)self->edges.edges.count;
        add_memory_edges(self, instr);
        add_order_edges(self, instr);
        instr->first_edge = self->edges.first;
        instr->edge_count = (uint32_t)self->edges.edges.count - self->edges.first;
        ok = !self->edges.failed;
    }
    for (size_t i = 0; i < COUNT_OF(self->memories); i++)
        history_free(&self->memories[i]);
    return ok;
}

bool backend_find_dependences(bir_program **program, const backend_context *context,
                              trn_error *error) {
    (void)context;
    size_t count = (*program)->instrs.count;
    finder self = {
        .program = *program,
        .footprints = {.program = *program},
        .edges = {.latest = calloc(count + 1, sizeof(uint32_t))},
        .grids = calloc((*program)->tensors.count + 1, sizeof *self.grids),
        .continues_reductions = continues_reductions(*program),
    };
    bool ok = self.edges.latest && self.grids && VEC_RESERVE(&self.edges.edges, 6 * count + 1);
    if (ok)
        self.bin_count = bins_lay_out(self.grids, &self.footprints);
    VEC_FOREACH (block, &(*program)->blocks)
        ok = ok && find_in_block(&self, block);
    VEC_FREE(&(*program)->edges);
    (*program)->edges.items = self.edges.edges.items;
    (*program)->edges.count = self.edges.edges.count;
    (*program)->edges.capacity = self.edges.edges.capacity;
    footprint_cache_free(&self.footprints);
    free(self.edges.latest);
    free(self.grids);
    VEC_FREE(&self.shared_accesses);
    return ok || error_no_memory(error);
}
