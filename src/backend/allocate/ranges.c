/* Finds the sites and live ranges of a core's tiles, and prices spilling them. */
#include "backend/allocate/allocation.h"

#include "base/numeric.h"
#include "bir/describe.h"

#include <string.h>

enum { SBUF_ALIGNMENT = 8 };

typedef struct site_key {
    uint64_t partition_bytes;
    uint64_t site;
    uint32_t partitions, buffers;
} site_key;

static bool refuse_size(const allocation *self, const bir_tensor *tile, uint32_t instr) {
    const bir_program *program = self->program;
    uint32_t source = tile->source ? tile->source : program->instrs.items[instr].source;
    const char *name = bir_string(program, tile->name);
    unsigned long long bytes = tile->partition_bytes;
    if (self->space == BIR_PSUM)
        return bir_error_at(self->error, program, source,
                            "tile '%s' is too big for PSUM: it needs %llu banks of the %d", name,
                            (bytes - 1) / TARGET_PSUM_BANK_BYTES + 1, TARGET_PSUM_BANKS);
    return bir_error_at(self->error, program, source,
                        "tile '%s' is too big for SBUF: it needs %llu bytes in each partition, "
                        "and %s has %u for tiles",
                        name, bytes, program->target->name, self->capacity);
}

static bool find_site(allocation *self, intern_table *keys, const bir_tensor *tile,
                      uint32_t *site) {
    site_key key = {tile->partition_bytes, tile->site, tile->partitions, tile->buffers};
    *site = intern_add(keys, &key, sizeof key);
    if (*site != self->sites.count)
        return *site != INTERN_NONE;
    int64_t alignment = self->space == BIR_PSUM ? TARGET_PSUM_BANK_BYTES : SBUF_ALIGNMENT;
    uint32_t bytes = (uint32_t)round_up((int64_t)MAX(tile->partition_bytes, 1), alignment);
    return VEC_PUSH(&self->sites, (tile_site){.bytes = bytes, .buffers = tile->buffers});
}

static bool note_pinned(allocation *self, const bir_tensor *tile) {
    uint64_t begin = tile->address + (uint64_t)tile->bank * TARGET_PSUM_BANK_BYTES;
    int64_t alignment = self->space == BIR_PSUM ? TARGET_PSUM_BANK_BYTES : SBUF_ALIGNMENT;
    if (begin >= self->capacity)
        return true;
    int64_t end = round_up((int64_t)MIN(begin + tile->partition_bytes, self->capacity), alignment);
    byte_span span = {(uint32_t)(begin - begin % (uint64_t)alignment), (uint32_t)end};
    return VEC_PUSH(&self->pinned, span);
}

static bool add_tile(allocation *self, intern_table *keys, uint32_t id) {
    const bir_tensor *tile = &self->program->tensors.items[id];
    use_ends ends = self->uses.ends[id];
    tile_range range = {
        .tile = id,
        .first = self->uses.links[ends.first].instr,
        .last = self->uses.links[ends.last].instr,
        .first_use = ends.first,
        .next = BIR_NONE,
        .next_start = BIR_NONE,
        .last_seen = BIR_NONE,
    };
    if (range.first < self->first || range.first >= self->end)
        return true;
    if (tile->allocated) {
        self->pinned_first = MIN(self->pinned_first, range.first);
        self->pinned_end = MAX(self->pinned_end, range.last + 1);
        return note_pinned(self, tile) || error_no_memory(self->error);
    }
    if (tile->partition_bytes > self->capacity)
        return refuse_size(self, tile, range.first);
    return (find_site(self, keys, tile, &range.site) && VEC_PUSH(&self->ranges, range)) ||
           error_no_memory(self->error);
}

static int compare_ranges(const void *left, const void *right) {
    const tile_range *a = left, *b = right;
    if (a->first != b->first)
        return a->first < b->first ? -1 : 1;
    return a->tile < b->tile ? -1 : 1;
}

/* Tensors were made at their first touch, so they are mostly in order already. */
static void sort_ranges(range_list *ranges) {
    for (size_t i = 1; i < ranges->count; i++) {
        if (ranges->items[i - 1].first > ranges->items[i].first) {
            qsort(ranges->items, ranges->count, sizeof(tile_range), compare_ranges);
            return;
        }
    }
}

static int compare_spans(const void *left, const void *right) {
    const byte_span *a = left, *b = right;
    return (a->begin > b->begin) - (a->begin < b->begin);
}

static void merge_pinned(allocation *self) {
    byte_span *spans = self->pinned.items;
    size_t kept = 0;
    if (self->pinned.count > 0)
        qsort(spans, self->pinned.count, sizeof *spans, compare_spans);
    VEC_FOREACH (span, &self->pinned) {
        if (kept > 0 && span->begin <= spans[kept - 1].end)
            spans[kept - 1].end = MAX(spans[kept - 1].end, span->end);
        else
            spans[kept++] = *span;
    }
    self->pinned.count = kept;
    self->free_bytes = self->capacity;
    VEC_FOREACH (span, &self->pinned)
        self->free_bytes -= span->end - span->begin;
}

bool allocation_find_ranges(allocation *self) {
    intern_table keys = {0};
    bool ok = true;
    self->sites.count = self->ranges.count = self->pinned.count = 0;
    self->pinned_first = self->end;
    self->pinned_end = self->first;
    for (uint32_t id = 0; ok && id < self->uses.tensor_count; id++)
        ok = self->uses.ends[id].first == BIR_NONE || add_tile(self, &keys, id);
    intern_free(&keys);
    sort_ranges(&self->ranges);
    merge_pinned(self);
    self->tile_count = (uint32_t)self->ranges.count;
    return ok;
}

static void see_use(const allocation *self, tile_range *range, uint32_t use) {
    const bir_instr *instr = use_instr(&self->uses, use);
    range->last_seen = use;
    if (!use_writes(&self->uses, use))
        return;
    range->is_written = true;
    if (bir_class_of(instr) != BIR_IS_MATMUL)
        return;
    uint8_t flag = bir_attrs_of(self->program, instr)->accumulation;
    if (flag & BIR_ACCUMULATION_START || range->open_groups == 0)
        range->open_groups++;
    if (flag & BIR_ACCUMULATION_STOP)
        range->open_groups--;
}

uint32_t allocation_next_use(allocation *self, tile_range *range, uint32_t now) {
    const use_link *links = self->uses.links;
    uint32_t use = range->last_seen == BIR_NONE ? range->first_use : links[range->last_seen].next;
    for (; links[use].instr < now; use = links[use].next)
        see_use(self, range, use);
    return links[use].instr;
}

uint64_t allocation_spill_ns(allocation *self, const tile_range *range) {
    tile_site *site = &self->sites.items[range->site];
    if (range->open_groups > 0 || range->last_seen == BIR_NONE)
        return 0;
    if (!site->spill_ns) {
        const bir_tensor *tile = &self->program->tensors.items[range->tile];
        cost_shape here = {self->space, tile->dtype, tile->partitions,
                           (int64_t)(tile->partition_bytes / bir_dtypes[tile->dtype].bytes), 0};
        cost_sketch reload = {
            .opcode = BIR_OP_LOAD, .engine = ENGINE_DMA, .out = here, .ins = {here}};
        reload.ins[0].space = self->space == BIR_PSUM ? BIR_SBUF : BIR_DRAM;
        if (self->space == BIR_PSUM) {
            reload.opcode = BIR_OP_TENSOR_COPY;
            reload.engine = ENGINE_DVE;
        }
        cost_record cost = cost_estimate(self->oracle, &reload);
        site->spill_ns = MAX(MAX(cost.issue_ns, cost.descriptor_ns), 1);
    }
    bool stores = range->is_written && allocation_recipe(self, range->tile) == BIR_NONE;
    return (uint64_t)site->spill_ns * (1 + stores);
}

/* `recipes` holds 0 for a tile not yet looked at, and else an instruction plus one. For a DRAM
 * tensor it holds BIR_NONE if anything writes it. */
static bool find_written_tensors(allocation *self) {
    const bir_program *program = self->program;
    self->recipes = calloc(self->uses.tensor_count + 1, sizeof *self->recipes);
    if (!self->recipes)
        return false;
    VEC_FOREACH (instr, &program->instrs) {
        for (uint32_t i = 0; i < instr->out_count; i++) {
            if (bir_is_in(program, &bir_outs(program, instr)[i], BIR_DRAM))
                self->recipes[bir_outs(program, instr)[i].tensor] = BIR_NONE;
        }
    }
    return true;
}

static bool is_repeatable(const allocation *self, const bir_instr *instr) {
    if (instr->out_count != 1 || instr->in_count != 1 || instr->index_count || instr->edge_count)
        return false;
    const bir_operand *source = bir_ins(self->program, instr);
    if (instr->opcode == BIR_OP_MEMSET)
        return source->kind == BIR_IMMEDIATE;
    return bir_class_of(instr) == BIR_IS_DMA && bir_is_in(self->program, source, BIR_DRAM) &&
           self->recipes[source->tensor] != BIR_NONE;
}

static uint32_t find_recipe(const allocation *self, uint32_t tile) {
    uint32_t first = self->uses.ends[tile].first;
    USES_FOREACH (use, &self->uses, tile) {
        if (use_writes(&self->uses, use) != (use == first))
            return BIR_NONE;
    }
    return is_repeatable(self, use_instr(&self->uses, first)) ? self->uses.links[first].instr + 1
                                                              : BIR_NONE;
}

uint32_t allocation_recipe(allocation *self, uint32_t tile) {
    if (!self->recipes && !find_written_tensors(self))
        return BIR_NONE;
    if (!self->recipes[tile])
        self->recipes[tile] = find_recipe(self, tile);
    return self->recipes[tile] == BIR_NONE ? BIR_NONE : self->recipes[tile] - 1;
}
