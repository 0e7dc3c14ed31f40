/* Each tensor lists its claims. A write to a placed tile also meets those of the tiles that it
 * overlaps. If such a tile wrote the same bytes earlier it was overwritten; if not, it is a view.
 */
#include "check/flow/claims.h"

#include "bir/region.h"

enum { BUCKET_BYTES = 2048 };

static const bir_program *program_of(const claim_table *live) {
    return live->layout->program;
}

static bool is_placed(const claim_table *live, uint32_t tensor) {
    return bir_is_placed(program_of(live)->target, &program_of(live)->tensors.items[tensor]);
}

static size_t buckets_per_memory(const bir_program *program) {
    return bir_space_bytes(program->target, BIR_SBUF) / BUCKET_BYTES + 1;
}

static tile_bucket *bucket_at(claim_table *live, uint32_t tensor, uint64_t byte) {
    size_t memory = 2 * live->core + (program_of(live)->tensors.items[tensor].space == BIR_PSUM);
    return &live->buckets
                .items[memory * buckets_per_memory(program_of(live)) + byte / BUCKET_BYTES];
}

static void list_tile(claim_table *live, uint32_t id) {
    const bir_tensor *tile = &program_of(live)->tensors.items[id];
    listed_tile entry = {id, ++live->tensors[id].listing};
    tile_bucket *last = bucket_at(live, id, bir_tile_start(tile) + tile->partition_bytes - 1);
    for (tile_bucket *bucket = bucket_at(live, id, bir_tile_start(tile)); bucket <= last; bucket++)
        budget_allocated(&live->layout->budget, VEC_PUSH(bucket, entry));
}

static bool is_same_line(const claim_table *live, uint32_t a, uint32_t b) {
    const bir_instr *instrs = program_of(live)->instrs.items;
    if (a == BIR_NONE || b == BIR_NONE)
        return a == b;
    return live->mode == MAY_REACH || instrs[a].source == instrs[b].source;
}

/* The claim of `tensor` that is like `wanted`, or 0 when memory runs out. */
static uint32_t find_claim(claim_table *live, uint32_t tensor, claim wanted) {
    uint32_t id = live->tensors[tensor].first;
    for (; id; id = live->claims.items[id].next, live->layout->budget.steps--) {
        const claim *old = &live->claims.items[id];
        if (old->kind == wanted.kind && is_same_line(live, old->reader, wanted.reader) &&
            is_same_line(live, old->overwriter, wanted.overwriter))
            return id;
    }
    if ((id = live->free_claims))
        live->free_claims = live->claims.items[id].next;
    else if (budget_allocated(&live->layout->budget, VEC_PUSH(&live->claims, (claim){0})))
        id = (uint32_t)live->claims.count - 1;
    else
        return 0;
    live->claims.items[id].next = live->tensors[tensor].first;
    return live->tensors[tensor].first = id;
}

static void add_claim(claim_table *live, uint32_t tensor, claim wanted, const span_list *bytes) {
    uint32_t id = bytes->count ? find_claim(live, tensor, wanted) : 0;
    if (!id)
        return;
    claim *found = &live->claims.items[id];
    found->kind = wanted.kind;
    found->reader = wanted.reader;
    found->overwriter = wanted.overwriter;
    byte_set_add(&live->layout->budget, &found->bytes, bytes);
    if (live->tensors[tensor].listing % 2 == 0 && is_placed(live, tensor))
        list_tile(live, tensor);
}

static void drop_settled_claims(claim_table *live, uint32_t tensor) {
    tensor_claims *own = &live->tensors[tensor];
    bool is_open = false;
    for (uint32_t *link = &own->first; *link;) {
        uint32_t id = *link;
        claim *each = &live->claims.items[id];
        if (each->bytes.span_count) {
            is_open |= each->overwriter == BIR_NONE;
            link = &each->next;
            continue;
        }
        byte_set_clear(&each->bytes);
        *link = each->next;
        each->next = live->free_claims;
        live->free_claims = id;
    }
    own->listing += !is_open && own->listing % 2;
}

void claims_read(claim_table *live, const bir_operand *in, const element_mask *read,
                 certainty is_read, claim_kind kind) {
    if (in->kind != BIR_ACCESS || !read->count || live->outline->tensors[in->tensor].is_opaque)
        return;
    bool is_indexed = bir_pattern_of(program_of(live), in)->index_kind;
    /* Whichever bytes the values choose, a tensor that nothing writes has none to give. */
    bool is_blank = !live->outline->tensors[in->tensor].writer && !is_placed(live, in->tensor);
    if (live->mode == MUST_REACH && (is_indexed || is_read == VALUES_DECIDE) && !is_blank)
        return;
    if (is_indexed)
        layout_tensor_bytes(live->layout, in->tensor, &live->accessed);
    else
        layout_access_bytes(live->layout, in, read, &live->accessed);
    add_claim(live, in->tensor,
              (claim){.kind = kind, .reader = live->instr, .overwriter = BIR_NONE},
              &live->accessed);
}

static void note_overwrite(claim_table *live, uint32_t tensor, const claim *lost) {
    /* The backend drops the zeroes before a sum, whose first matmul then overwrites. */
    if (lost->kind == CLAIM_SUM &&
        program_of(live)->instrs.items[live->instr].opcode == BIR_OP_MEMSET)
        return;
    overwrite found = {tensor, lost->overwriter, lost->reader};
    budget_allocated(&live->layout->budget, VEC_PUSH(&live->overwrites, found));
}

/* Meets the claims of `tensor` with a write of the accessed bytes through `written`. */
static void settle_claims(claim_table *live, uint32_t tensor, uint32_t written,
                          certainty is_written) {
    span_budget *budget = &live->layout->budget;
    bool is_own = tensor == written;
    for (uint32_t id = live->tensors[tensor].first; id; id = live->claims.items[id].next) {
        claim *each = &live->claims.items[id];
        bool is_lost = each->overwriter != BIR_NONE;
        if (is_lost && !is_own)
            continue;
        byte_set_intersect(budget, &each->bytes, &live->accessed, &live->common);
        if (live->common.count == 0)
            continue;
        if (is_written == CERTAIN || (live->mode == MUST_REACH && each->kind != CLAIM_RESULT))
            byte_set_remove(budget, &each->bytes, &live->common);
        if (is_lost)
            note_overwrite(live, tensor, each);
        /* Of a write that the values decide, only one to a result is sure to matter. */
        bool matters =
            is_written == CERTAIN || live->mode == MAY_REACH || each->kind == CLAIM_RESULT;
        if (matters && !is_lost && (is_own || each->kind != CLAIM_SUM))
            budget_allocated(budget,
                             VEC_APPEND(&live->settled, live->common.items, live->common.count));
        if (!is_own && is_written == CERTAIN)
            add_claim(
                live, tensor,
                (claim){.kind = each->kind, .reader = each->reader, .overwriter = live->instr},
                &live->common);
    }
    drop_settled_claims(live, tensor);
}

static void settle_overlapping(claim_table *live, uint32_t written, certainty is_written) {
    uint64_t start = live->accessed.items->start, end = VEC_LAST(&live->accessed).end;
    tile_bucket *first = bucket_at(live, written, start), *last = bucket_at(live, written, end - 1);
    for (tile_bucket *bucket = first; bucket <= last; bucket++) {
        for (size_t i = bucket->count; i-- > 0; live->layout->budget.steps--) {
            listed_tile entry = bucket->items[i];
            const bir_tensor *tile = &program_of(live)->tensors.items[entry.tensor];
            uint64_t from = bir_tile_start(tile);
            /* A tile that lies in several buckets is met in the first. */
            bool is_new = bucket == first || bucket == bucket_at(live, written, from);
            if (entry.listing != live->tensors[entry.tensor].listing)
                bucket->items[i] = bucket->items[--bucket->count];
            else if (is_new && entry.tensor != written && from < end &&
                     start < from + tile->partition_bytes)
                settle_claims(live, entry.tensor, written, is_written);
        }
    }
}

void claims_write(claim_table *live, const bir_operand *out, const element_mask *written,
                  certainty is_written, element_mask *wanted) {
    if (out->kind != BIR_ACCESS)
        return;
    const bir_pattern *pattern = bir_pattern_of(program_of(live), out);
    bool placed = is_placed(live, out->tensor);
    if (pattern->index_kind)
        is_written = VALUES_DECIDE;
    live->tensors[out->tensor].is_scattered |= is_written == VALUES_DECIDE;
    if (!live->tensors[out->tensor].first && !placed)
        return;
    if (pattern->index_kind)
        layout_tensor_bytes(live->layout, out->tensor, &live->accessed);
    else
        layout_access_bytes(live->layout, out, written, &live->accessed);
    live->settled.count = 0;
    settle_claims(live, out->tensor, out->tensor, is_written);
    if (placed && live->accessed.count)
        settle_overlapping(live, out->tensor, is_written);
    spans_sort(&live->layout->budget, &live->settled);
    if (pattern->index_kind ? live->settled.count > 0
                            : !written && spans_equal(&live->settled, &live->accessed))
        mask_add(&live->layout->budget, wanted, rectangle_of(pattern));
    else if (!pattern->index_kind)
        layout_find_elements(live->layout, out, &live->settled, wanted);
}

bool claims_open(claim_table *live, byte_layout *layout, const program_outline *outline,
                 reach_mode mode) {
    const bir_program *program = layout->program;
    *live = (claim_table){
        .layout = layout,
        .outline = outline,
        .mode = mode,
        .tensors = calloc(program->tensors.count + 1, sizeof(tensor_claims)),
    };
    size_t buckets = buckets_per_memory(program) * 2 * OUTLINE_MOST_CORES;
    if (!budget_allocated(&layout->budget, live->tensors && VEC_PUSH(&live->claims, (claim){0}) &&
                                               VEC_RESIZE(&live->buckets, buckets)))
        return false;
    for (uint32_t id = 0; id < program->tensors.count; id++) {
        const bir_tensor *tensor = &program->tensors.items[id];
        if (tensor->space != BIR_DRAM || outline->tensors[id].is_opaque ||
            !(tensor->output || (tensor->input && outline->tensors[id].writer)))
            continue;
        layout_tensor_bytes(layout, id, &live->accessed);
        add_claim(live, id,
                  (claim){.kind = CLAIM_RESULT, .reader = BIR_NONE, .overwriter = BIR_NONE},
                  &live->accessed);
    }
    return true;
}

void claims_close(claim_table *live) {
    VEC_FOREACH (each, &live->claims)
        byte_set_free(&each->bytes);
    VEC_FOREACH (bucket, &live->buckets)
        VEC_FREE(bucket);
    free(live->tensors);
    VEC_FREE(&live->claims);
    VEC_FREE(&live->overwrites);
    VEC_FREE(&live->buckets);
    VEC_FREE(&live->accessed);
    VEC_FREE(&live->common);
    VEC_FREE(&live->settled);
}
