/* Chooses a sample within a budget, by pricing what each further store would add. */
#include "bir/sample.h"

#include "base/numeric.h"
#include "base/rng.h"
#include "bir/footprint.h"
#include "bir/interpret/demand.h"
#include "bir/region.h"

/* What the interpreter spends, in the FLOPs of a matmul that take as long. */
enum {
    WORK_PER_INSTRUCTION = 30000,
    WORK_PER_MOVED_ELEMENT = 8,
    WORK_PER_COMPUTED_ELEMENT = 40,
    WORK_PER_ACTIVATION = 60
};

enum { MOST_REFUSALS = 12, MOST_STORES_TRIED_ALONE = 32, MOST_RANGES_OF_A_STORE = 1 << 16 };

static double elements_of(const bir_program *program, const bir_operand *operand) {
    const bir_pattern *pattern = bir_pattern_of(program, operand);
    return (double)pattern->partitions * (double)pattern->elements;
}

static double work_of(const bir_program *program, const bir_instr *instr) {
    const bir_operand *operands = bir_outs(program, instr);
    double elements = 0;
    for (uint32_t i = 0; i < bir_operand_count(instr); i++)
        elements += elements_of(program, &operands[i]);
    double work = WORK_PER_INSTRUCTION;
    if (bir_class_of(instr) == BIR_IS_MATMUL && instr->in_count > 1 && instr->out_count > 0)
        return work + WORK_PER_MOVED_ELEMENT * elements +
               2 * elements_of(program, bir_ins(program, instr)) *
                   (double)bir_pattern_of(program, operands)->partitions;
    if (instr->opcode == BIR_OP_ACTIVATION || instr->opcode == BIR_OP_EXPONENTIAL)
        return work + WORK_PER_ACTIVATION * elements;
    if (bir_class_of(instr) == BIR_IS_DMA)
        return work + WORK_PER_MOVED_ELEMENT * elements;
    return bir_class_of(instr) == BIR_IS_CONTROL ? 0 : work + WORK_PER_COMPUTED_ELEMENT * elements;
}

static double total_work(const bir_program *program, const bool *needed) {
    double work = 0;
    for (size_t id = 0; id < program->instrs.count; id++) {
        if (!needed || needed[id])
            work += work_of(program, &program->instrs.items[id]);
    }
    return work;
}

bool bir_sample_work(const bir_program *program, const bir_sample *sample, double *work,
                     trn_error *error) {
    demand *wanted = sample ? demand_open(program) : NULL;
    const bool *needed = wanted ? demand_trace(wanted, sample) : NULL;
    *work = total_work(program, needed);
    bool ok = !sample || needed || error_no_memory(error);
    demand_close(wanted);
    return ok;
}

typedef enum priority { AT_AN_END, FIRST_OF_ITS_KIND, ORDINARY } priority;

typedef struct store {
    const bir_operand *out;
    uint64_t kind, draw; /* a hash of its line, result and shape; a random number */
    priority priority;
} store;

typedef struct chooser {
    const bir_program *program;
    VEC(store) stores;
    demand *wanted;
    bir_sample *sample;
    bool failed;
} chooser;

static int compare_keys(uint64_t a, uint64_t b) {
    return (a > b) - (a < b);
}

static int by_kind(const void *left, const void *right) {
    const store *a = left, *b = right;
    return a->kind != b->kind ? compare_keys(a->kind, b->kind) : compare_keys(a->draw, b->draw);
}

static int by_priority(const void *left, const void *right) {
    const store *a = left, *b = right;
    return a->priority != b->priority ? compare_keys(a->priority, b->priority)
                                      : compare_keys(a->draw, b->draw);
}

static void list_stores(chooser *self, uint64_t seed) {
    const bir_program *program = self->program;
    rng random = {seed};
    VEC_FOREACH (instr, &program->instrs) {
        for (const bir_operand *out = bir_outs(program, instr); out < bir_ins(program, instr);
             out++) {
            if (bir_class_of(instr) == BIR_IS_CONTROL || out->kind != BIR_ACCESS ||
                !bir_tensor_of(program, out)->output)
                continue;
            uint64_t kind = hash_mix(hash_mix(instr->source, out->tensor), out->pattern);
            self->failed |=
                !VEC_PUSH(&self->stores, (store){out, kind, rng_next(&random), ORDINARY});
        }
    }
}

/* The last store comes before the first, since it has the longest past: under a causal mask the
 * first rows depend on little. */
static void favour_ends(chooser *self, uint32_t tensor) {
    store *first = NULL, *last = NULL;
    VEC_FOREACH (one, &self->stores) {
        if (one->out->tensor == tensor) {
            first = first ? first : one;
            last = one;
        }
    }
    if (!first)
        return;
    first->priority = last->priority = AT_AN_END;
    first->draw = self->program->tensors.count + tensor;
    last->draw = tensor;
}

static void rank_stores(chooser *self) {
    for (uint32_t id = 0; id < self->program->tensors.count; id++) {
        if (self->program->tensors.items[id].output)
            favour_ends(self, id);
    }
    store *stores = self->stores.items;
    qsort(stores, self->stores.count, sizeof *stores, by_kind);
    for (size_t i = 0; i < self->stores.count; i++) {
        if (stores[i].priority == ORDINARY && (i == 0 || stores[i].kind != stores[i - 1].kind))
            stores[i].priority = FIRST_OF_ITS_KIND;
    }
    qsort(stores, self->stores.count, sizeof *stores, by_priority);
}

static void add_runs(chooser *self, const bir_tensor *tensor, const bir_runs *runs, size_t rank,
                     uint64_t start) {
    uint64_t size = bir_dtypes[tensor->dtype].bytes;
    if (rank == 0)
        self->failed |=
            !VEC_PUSH(self->sample, (bir_element_range){tensor->output - 1, start / size,
                                                        (runs->length + size - 1) / size});
    for (uint64_t i = 0; rank > 0 && i < runs->dims[rank - 1].count; i++)
        add_runs(self, tensor, runs, rank - 1, start + i * runs->dims[rank - 1].step);
}

static void add_stores(chooser *self, const store *stores, size_t count) {
    for (const store *one = stores; one < stores + count; one++) {
        bir_runs runs;
        bir_runs_of(self->program, one->out, false, MOST_RANGES_OF_A_STORE, &runs);
        add_runs(self, bir_tensor_of(self->program, one->out), &runs, runs.rank, runs.start);
    }
}

static void add_all_results(chooser *self) {
    VEC_FOREACH (tensor, &self->program->tensors) {
        if (tensor->output)
            add_runs(self, tensor, &(bir_runs){.length = bir_row_bytes(tensor)}, 0, 0);
    }
}

/* Stores are tried one at a time at first, then in batches that double while they fit. */
static void add_within(chooser *self, double budget, size_t most_stores) {
    const store *next = self->stores.items, *end = next + self->stores.count, *cheapest = next;
    size_t taken = 0, refusals = 0, batch = 1;
    double least_work = 0;
    while (next < end && taken < most_stores && refusals < MOST_REFUSALS && !self->failed) {
        batch = MIN(batch, MIN((size_t)(end - next), most_stores - taken));
        size_t before = self->sample->count;
        add_stores(self, next, batch);
        const bool *needed = budget > 0 ? demand_trace(self->wanted, self->sample) : NULL;
        self->failed |= budget > 0 && !needed;
        double work = needed ? total_work(self->program, needed) : 0;
        bool fits = work <= budget;
        if (refusals == 0 || work < least_work) {
            least_work = work;
            cheapest = next;
        }
        self->sample->count = fits ? self->sample->count : before;
        taken += fits ? batch : 0;
        refusals += !fits;
        next += fits || batch == 1 ? batch : 0;
        bool hurries =
            next < end && (next->priority == ORDINARY || taken >= MOST_STORES_TRIED_ALONE);
        batch = !fits ? MAX(batch / 2, 1) : hurries ? 2 * batch : 1;
    }
    if (taken == 0)
        add_stores(self, cheapest, 1);
}

bool bir_sample_choose(const bir_program *program, const bir_sample_request *request,
                       bir_sample *sample, trn_error *error) {
    chooser self = {.program = program, .wanted = demand_open(program), .sample = sample};
    if (!self.wanted)
        return error_no_memory(error);
    list_stores(&self, request->seed);
    size_t most_stores = request->stores ? request->stores : SIZE_MAX;
    bool affords_all = request->work <= 0 || total_work(program, NULL) <= request->work;
    if (self.stores.count == 0 || (affords_all && self.stores.count <= most_stores)) {
        add_all_results(&self);
    } else {
        rank_stores(&self);
        add_within(&self, affords_all ? 0 : request->work, most_stores);
    }
    VEC_FREE(&self.stores);
    demand_close(self.wanted);
    return !self.failed || error_no_memory(error);
}
