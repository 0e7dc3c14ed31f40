/* Tensors are of one family if some statement uses them in turn. Those that one iteration of their
 * home uses are its blocks, in the order of their first use. */
#include "kernel/roll/families.h"

#include "base/numeric.h"
#include "bir/build.h"
#include "bir/region.h"

typedef struct finder {
    scratch_arena *memory;
    const bir_program *trace;
    uint32_t *parents;             /* by tensor, of a union-find */
    const roll_iteration **scopes; /* by tensor: the innermost that holds all its uses */
    roll_member *members;
} finder;

static uint32_t root_of(finder *f, uint32_t tensor) {
    while (f->parents[tensor] != tensor)
        tensor = f->parents[tensor] = f->parents[f->parents[tensor]];
    return tensor;
}

/* A tensor that both cores use has the first one's scope. */
static const roll_iteration *common_iteration(const roll_iteration *a, const roll_iteration *b) {
    while (a != b && (a->outer || b->outer)) {
        if (a->outer && a->body->depth >= b->body->depth)
            a = a->outer;
        else if (b->outer)
            b = b->outer;
    }
    return a;
}

static const roll_body *common_body(const roll_body *a, const roll_body *b) {
    while (a != b && (a->outer || b->outer)) {
        if (a->outer && a->depth >= b->depth)
            a = a->outer;
        else if (b->outer)
            b = b->outer;
    }
    return a;
}

static void join_uses(finder *f, const roll_statement *statement) {
    const bir_instr *instrs = f->trace->instrs.items, *first = &instrs[statement->instances->instr];
    for (uint32_t i = 0; i < bir_operand_count(first); i++) {
        const bir_operand *model = &bir_outs(f->trace, first)[i];
        for (size_t n = 0; model->kind == BIR_ACCESS && n < statement->count; n++) {
            const roll_instance *use = &statement->instances[n];
            uint32_t tensor = bir_outs(f->trace, &instrs[use->instr])[i].tensor;
            uint32_t one = root_of(f, tensor), other = root_of(f, model->tensor);
            f->parents[MAX(one, other)] = MIN(one, other);
            const roll_iteration **scope = &f->scopes[tensor];
            *scope = *scope ? common_iteration(*scope, use->iteration) : use->iteration;
        }
    }
}

static void join_in(finder *f, const roll_body *body) {
    for (const roll_statement *statement = body->first; statement; statement = statement->next) {
        if (statement->body)
            join_in(f, statement->body);
        else
            join_uses(f, statement);
    }
}

static void add_member(finder *f, uint32_t id) {
    const bir_tensor *tensor = &f->trace->tensors.items[id];
    roll_family *family = f->members[root_of(f, id)].family;
    if (!family) {
        roll_family first = {.tensor = *tensor, .home = f->scopes[id]->body, .id = BIR_NONE};
        family = scratch_copy(f->memory, &first, sizeof first);
    }
    f->members[id].family = family;
    ROLL_GROW(f->memory, family->members, family->count);
    family->members[family->count++] = id;
    family->home = common_body(family->home, f->scopes[id]->body);
    family->tensor.partitions = MAX(family->tensor.partitions, tensor->partitions);
    family->tensor.partition_bytes = MAX(family->tensor.partition_bytes, tensor->partition_bytes);
}

/* Returns false if a block that is placed by hand would move from one iteration to the next. */
static bool number_blocks(finder *f, roll_family *family, int64_t *places) {
    const roll_iteration *current = NULL;
    uint32_t block = 0;
    family->tensor.blocks = 0;
    for (const uint32_t *id = family->members; id < family->members + family->count; id++) {
        const roll_iteration *scope = f->scopes[*id];
        while (scope->body->depth > family->home->depth)
            scope = scope->outer;
        block = scope == current ? block + 1 : 0;
        current = scope;
        f->members[*id].block = block;
        bool is_new = block == family->tensor.blocks;
        family->tensor.blocks += is_new;
        if (!places)
            continue;
        int64_t place = bir_place_of(&f->trace->tensors.items[*id]);
        if (!is_new && places[block] != place)
            return false;
        places[block] = place;
    }
    return true;
}

static void settle(finder *f, roll_family *family, bir_program *rolled) {
    bir_tensor *tensor = &family->tensor;
    int64_t *places = tensor->pinned ? SCRATCH_NEW(f->memory, int64_t, family->count) : NULL;
    while (!number_blocks(f, family, places))
        family->home = family->home->outer;
    if (tensor->blocks == 1)
        tensor->blocks = 0;
    else if (places)
        tensor->places = bir_add_list(rolled, places, tensor->blocks);
    if (tensor->space != BIR_DRAM && family->count > 1) {
        size_t rank;
        const int64_t *shape = bir_list(f->trace, tensor->shape, &rank);
        const bir_tensor *first = &f->trace->tensors.items[family->members[0]];
        if (rank &&
            (shape[0] != tensor->partitions || first->partition_bytes != tensor->partition_bytes))
            tensor->shape = 0;
    }
}

roll_member *roll_find_families(scratch_arena *memory, const bir_program *trace,
                                roll_body *const *functions, bir_program *rolled) {
    uint32_t count = (uint32_t)trace->tensors.count;
    finder f = {memory, trace, SCRATCH_NEW(memory, uint32_t, count),
                SCRATCH_NEW(memory, const roll_iteration *, count),
                SCRATCH_NEW(memory, roll_member, count)};
    for (uint32_t id = 0; id < count; id++)
        f.parents[id] = id;
    for (size_t i = 0; i < trace->functions.count; i++)
        join_in(&f, functions[i]);
    for (uint32_t id = 0; id < count; id++)
        if (f.scopes[id])
            add_member(&f, id);
    for (uint32_t id = 0; id < count; id++)
        if (f.scopes[id] && f.parents[id] == id)
            settle(&f, f.members[id].family, rolled);
    return f.members;
}
