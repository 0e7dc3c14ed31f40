/* Cores that are not told apart do the same work, and store the same values in the same place.
 * Such *twin* stores are no race. They are found by value numbering: a hash of all that went into
 * a tensor. Cores that have shared their data may reach the same values in different ways, as in
 * a + b and b + a, so all that follows from such data has one number. */
#include "check/races.h"

#include "base/hash.h"
#include "bir/describe.h"
#include "bir/region.h"

enum { FROM_BOTH_CORES = 1 };

static uint64_t combine(uint64_t a, uint64_t b) {
    return a == FROM_BOTH_CORES || b == FROM_BOTH_CORES ? FROM_BOTH_CORES : hash_mix(a, b);
}

typedef struct shared_access {
    const bir_operand *operand;
    uint64_t value; /* of a write: the number of what it stores, and where */
    uint32_t instr, epoch, core;
    bool writes;
    bool is_twin;   /* another core makes the same write in this epoch */
    bool is_repeat; /* its own core made it before */
} shared_access;

typedef struct value_number {
    uint64_t hash;
    uint32_t epoch, core; /* of the write that set it, the epoch plus one */
} value_number;

typedef struct race_finder {
    byte_layout *layout;
    const program_outline *outline;
    check_problems *problems;
    value_number *values; /* of each tensor */
    uint64_t totals[OUTLINE_MOST_CORES][2];
    VEC(shared_access) accesses;
    /* Of one tensor in one epoch, by core. */
    byte_set own_writes[OUTLINE_MOST_CORES]; /* those that have no twin */
    byte_set twins_so_far[OUTLINE_MOST_CORES];
    byte_set twins, rewritten;
    span_list bytes, common, written;
    bool *reported; /* by source */
} race_finder;

static bool is_shared(const race_finder *self, uint32_t tensor) {
    const tensor_outline *use = &self->outline->tensors[tensor];
    return use->cores & (use->cores - 1) &&
           self->layout->program->tensors.items[tensor].space == BIR_DRAM;
}

/* A shared tensor starts each epoch the same for every core. */
static uint64_t value_of(const race_finder *self, const stretch *at, uint32_t id) {
    const bir_tensor *tensor = &self->layout->program->tensors.items[id];
    value_number number = self->values[id];
    if (!is_shared(self, id))
        return number.epoch ? number.hash : hash_mix(tensor->input, tensor->contents);
    if (number.epoch == at->epoch + 1 && number.core == at->core)
        return number.hash;
    return self->outline->tensors[id].writer && at->epoch > 0 ? FROM_BOTH_CORES : hash_mix(0, ~id);
}

static uint64_t hash_place(const bir_operand *operand) {
    uint64_t form = operand->kind | operand->dtype << 3 | (uint64_t)operand->pattern << 8;
    return hash_mix(hash_mix(0, form), (uint64_t)operand->offset);
}

static uint64_t number_instr(race_finder *self, const stretch *at, const bir_instr *instr) {
    const bir_program *program = self->layout->program;
    const bir_attrs *attrs = bir_attrs_of(program, instr);
    uint64_t hash =
        at->is_meeting ? FROM_BOTH_CORES : hash_mix(hash_mix(0, instr->opcode), instr->attrs);
    for (uint32_t i = instr->out_count; i < bir_operand_count(instr); i++) {
        const bir_operand *in = &bir_outs(program, instr)[i];
        hash = combine(hash, hash_place(in));
        if (in->kind == BIR_ACCESS)
            hash = combine(hash, value_of(self, at, in->tensor));
    }
    uint64_t *total = &self->totals[at->core][instr->opcode == BIR_OP_ACTIVATION];
    if (attrs->acc == BIR_ACC_ZERO || attrs->acc == BIR_ACC_ZERO_ACCUMULATE)
        *total = hash;
    else if (attrs->acc)
        hash = *total = combine(hash, *total);
    else if (instr->out_count > 1 && !attrs->reduce_op)
        hash = combine(hash, *total);
    return hash;
}

static bool replaces_tensor(const bir_program *program, const bir_instr *instr,
                            const bir_operand *out) {
    const bir_tensor *tensor = bir_tensor_of(program, out);
    const bir_pattern *pattern = bir_pattern_of(program, out);
    return tensor->space != BIR_DRAM && pattern->partitions == tensor->partitions &&
           (uint64_t)pattern->run * bir_dtypes[out->dtype].bytes == tensor->partition_bytes &&
           !bir_reads_output(program, instr);
}

/* Kernels copy a tensor onto itself to wait for the stores before it. */
static bool changes_nothing(const bir_program *program, const bir_instr *instr) {
    if (instr->opcode != BIR_OP_DMA_COPY || instr->in_count != 1)
        return !outline_touches_operands(instr);
    const bir_operand *out = bir_outs(program, instr), *in = bir_ins(program, instr);
    return bir_attrs_of(program, instr)->dma_mode == BIR_DMA_COPY && out->tensor == in->tensor &&
           hash_place(out) == hash_place(in);
}

static void note_instr(race_finder *self, const stretch *at, uint32_t id) {
    const bir_program *program = self->layout->program;
    const bir_instr *instr = &program->instrs.items[id];
    uint64_t hash = number_instr(self, at, instr);
    for (uint32_t i = bir_operand_count(instr); i-- > 0;) {
        const bir_operand *operand = &bir_outs(program, instr)[i];
        if (operand->kind != BIR_ACCESS)
            continue;
        shared_access access = {operand,  hash_mix(hash, hash_place(operand)), id, at->epoch,
                                at->core, .writes = i < instr->out_count};
        if (access.writes) {
            bool replaces = replaces_tensor(program, instr, operand);
            uint64_t before = replaces ? 0 : value_of(self, at, operand->tensor);
            self->values[operand->tensor] = (value_number){
                combine(before, combine(hash, hash_place(operand))), at->epoch + 1, at->core};
        }
        if (!at->is_meeting && is_shared(self, operand->tensor) &&
            self->outline->tensors[operand->tensor].writer &&
            !bir_pattern_of(program, operand)->index_kind)
            budget_allocated(&self->layout->budget, VEC_PUSH(&self->accesses, access));
    }
}

static int compare_keys(uint64_t a, uint64_t b) {
    return (a > b) - (a < b);
}

static int compare_groups(const shared_access *a, const shared_access *b) {
    return a->epoch != b->epoch ? compare_keys(a->epoch, b->epoch)
                                : compare_keys(a->operand->tensor, b->operand->tensor);
}

/* An instruction reads before it writes. */
static int by_order(const void *left, const void *right) {
    const shared_access *a = left, *b = right;
    int group = compare_groups(a, b);
    return group ? group
                 : compare_keys((uint64_t)a->instr << 1 | a->writes,
                                (uint64_t)b->instr << 1 | b->writes);
}

static int by_value(const void *left, const void *right) {
    const shared_access *a = left, *b = right;
    int group = compare_groups(a, b);
    return group ? group : a->value != b->value ? compare_keys(a->value, b->value) : by_order(a, b);
}

static void mark_twins(shared_access *first, shared_access *end) {
    for (shared_access *next; first < end; first = next) {
        uint32_t cores = 0;
        for (next = first;
             next < end && !compare_groups(first, next) && next->value == first->value; next++) {
            next->is_repeat = next->writes && cores >> next->core & 1;
            cores |= (uint32_t)next->writes << next->core;
        }
        for (shared_access *each = first; each < next; each++)
            each->is_twin = each->writes && cores & (cores - 1);
    }
}

static bool meets(race_finder *self, const byte_set *set, const span_list *bytes) {
    byte_set_intersect(&self->layout->budget, set, bytes, &self->common);
    return self->common.count > 0;
}

static void collect_writes(race_finder *self, const shared_access *first,
                           const shared_access *end) {
    span_budget *budget = &self->layout->budget;
    for (const shared_access *each = first; each < end; each++) {
        if (!each->writes || each->is_repeat)
            continue;
        layout_access_bytes(self->layout, each->operand, NULL, &self->bytes);
        if (!each->is_twin) {
            byte_set_add(budget, &self->own_writes[each->core], &self->bytes);
            continue;
        }
        if (meets(self, &self->twins_so_far[each->core], &self->bytes))
            byte_set_add(budget, &self->rewritten, &self->common);
        byte_set_add(budget, &self->twins_so_far[each->core], &self->bytes);
        byte_set_add(budget, &self->twins, &self->bytes);
    }
    for (size_t core = 0; core < OUTLINE_MOST_CORES; core++)
        byte_set_clear(&self->twins_so_far[core]);
}

/* Twins may be read once the reader's own has run, unless the bytes take several values. */
static bool is_racing(race_finder *self, const shared_access *access) {
    span_budget *budget = &self->layout->budget;
    layout_access_bytes(self->layout, access->operand, NULL, &self->bytes);
    if (access->is_twin) {
        byte_set_add(budget, &self->twins_so_far[access->core], &self->bytes);
        return false;
    }
    for (size_t core = 0; core < OUTLINE_MOST_CORES; core++) {
        if (core != access->core && meets(self, &self->own_writes[core], &self->bytes))
            return true;
    }
    if (access->writes)
        return meets(self, &self->twins, &self->bytes);
    if (meets(self, &self->rewritten, &self->bytes))
        return true;
    byte_set_intersect(budget, &self->twins_so_far[access->core], &self->bytes, &self->written);
    return meets(self, &self->twins, &self->bytes) && !spans_equal(&self->common, &self->written);
}

/* A write of another core to the bytes at hand. */
static const shared_access *find_rival(race_finder *self, const shared_access *access,
                                       const shared_access *first, const shared_access *end) {
    byte_set contested = {0};
    byte_set_add(&self->layout->budget, &contested, &self->common);
    for (; first < end; first++) {
        if (!first->writes || first->core == access->core)
            continue;
        layout_access_bytes(self->layout, first->operand, NULL, &self->written);
        if (meets(self, &contested, &self->written))
            break;
    }
    byte_set_free(&contested);
    return first < end ? first : NULL;
}

static void report(race_finder *self, const shared_access *access, const shared_access *rival) {
    const bir_program *program = self->layout->program;
    check_add(self->problems, CHECK_RACE, NULL, bir_instr_line(program, access->instr).text,
              "core %u %s bytes of '%s' that core %u writes at %s, with no barrier between them",
              access->core, access->writes ? "writes" : "reads",
              bir_string(program, bir_tensor_of(program, access->operand)->name), rival->core,
              bir_instr_line(program, rival->instr).text);
}

static bool check_group(race_finder *self, const shared_access *first, const shared_access *end) {
    bool has_race = false;
    collect_writes(self, first, end);
    for (const shared_access *each = first; each < end; each++) {
        if (!is_racing(self, each))
            continue;
        has_race = true;
        bool *reported = &self->reported[self->layout->program->instrs.items[each->instr].source];
        const shared_access *rival = *reported ? NULL : find_rival(self, each, first, end);
        if (rival)
            report(self, each, rival);
        *reported = true;
    }
    for (size_t core = 0; core < OUTLINE_MOST_CORES; core++) {
        byte_set_clear(&self->own_writes[core]);
        byte_set_clear(&self->twins_so_far[core]);
    }
    byte_set_clear(&self->twins);
    byte_set_clear(&self->rewritten);
    return has_race;
}

static void find_races(race_finder *self, bool *raced) {
    VEC_FOREACH (part, &self->outline->stretches) {
        for (uint32_t id = part->first; id < part->end; id++) {
            if (!changes_nothing(self->layout->program, &self->layout->program->instrs.items[id]))
                note_instr(self, part, id);
        }
    }
    if (self->accesses.count == 0)
        return;
    shared_access *first = self->accesses.items, *end = first + self->accesses.count;
    qsort(first, self->accesses.count, sizeof *first, by_value);
    mark_twins(first, end);
    qsort(first, self->accesses.count, sizeof *first, by_order);
    for (shared_access *next; first < end && !budget_is_spent(&self->layout->budget);
         first = next) {
        for (next = first; next < end && !compare_groups(first, next);)
            next++;
        raced[first->operand->tensor] |= check_group(self, first, next);
    }
}

void check_races(byte_layout *layout, const program_outline *outline, bool *raced,
                 check_problems *problems) {
    const bir_program *program = layout->program;
    if (program->functions.count < 2)
        return;
    race_finder self = {
        .layout = layout,
        .outline = outline,
        .problems = problems,
        .values = calloc(program->tensors.count + 1, sizeof(value_number)),
        .reported = calloc(intern_count(&program->sources), sizeof(bool)),
    };
    if (budget_allocated(&layout->budget, self.values && self.reported))
        find_races(&self, raced);
    for (size_t core = 0; core < OUTLINE_MOST_CORES; core++) {
        byte_set_free(&self.own_writes[core]);
        byte_set_free(&self.twins_so_far[core]);
    }
    byte_set_free(&self.twins);
    byte_set_free(&self.rewritten);
    VEC_FREE(&self.accesses);
    VEC_FREE(&self.bytes);
    VEC_FREE(&self.common);
    VEC_FREE(&self.written);
    free(self.values);
    free(self.reported);
}
