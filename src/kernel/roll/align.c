/* A body starts as its longest iteration. Each other one is matched against it in order, and what
 * it has beyond that is put in. */
#include "kernel/roll/align.h"

#include "base/hash.h"
#include "base/numeric.h"
#include "kernel/roll/fit.h"

/* Of the search for like statements, in steps for each instruction and for a body. */
enum { SEARCH_PER_ITEM = 64, SEARCH_PER_BODY = 1 << 20 };

static const char differing[] = "its iterations do different things";

typedef struct item {
    uint64_t signature;
    uint32_t instr;
} item;

typedef struct aligner {
    scratch_arena *memory;
    roll_trace *trace;
    item *items; /* of one iteration */
    size_t count;
    int64_t search_left;
} aligner;

static uint32_t first_kept(const roll_run *run) {
    return run->peeling >= ROLL_PEEL_FIRST;
}

uint32_t roll_kept_trips(const roll_run *run) {
    uint32_t peeled = run->peeling == ROLL_PEEL_ALL    ? run->trips
                      : run->peeling == ROLL_PEEL_BOTH ? 2
                                                       : run->peeling != ROLL_PEEL_NONE;
    return run->trips - MIN(peeled, run->trips);
}

static uint32_t most_trips(const roll_trace *trace, const roll_statement *loop) {
    uint32_t most = 0;
    for (size_t i = 0; i < loop->count; i++)
        most = MAX(most, trace->runs[loop->instances[i].instr]->trips);
    return most;
}

static void peel(roll_trace *trace, roll_body *body, bool is_hopeless, const char *reason) {
    if (body->is_refused)
        return;
    body->is_refused = trace->has_refusals = true;
    uint32_t trips = most_trips(trace, body->loop);
    for (size_t i = 0; i < body->loop->count; i++) {
        roll_run *run = trace->runs[body->loop->instances[i].instr];
        run->peeling++;
        if (is_hopeless || trips < (run->peeling == ROLL_PEEL_BOTH ? 4U : 3U))
            run->peeling = ROLL_PEEL_ALL;
        run->reason = run->reason ? run->reason : reason;
    }
}

void roll_refuse(roll_trace *trace, roll_body *body, const char *reason) {
    peel(trace, body, false, reason);
}

static void gather(aligner *a, uint32_t first, uint32_t end, uint64_t place);

/* `place` tells apart the iterations that stand in one body. */
static void gather_run(aligner *a, const roll_run *run, uint64_t place) {
    uint32_t kept = roll_kept_trips(run);
    place = hash_mix(place, run->source);
    for (uint32_t trip = 0; trip < run->trips; trip++) {
        if (kept && trip == first_kept(run)) {
            a->items[a->count++] = (item){place, run->marks[0]};
            trip += kept - 1;
            continue;
        }
        bool is_last = run->peeling != ROLL_PEEL_ALL && trip >= first_kept(run);
        gather(a, run->marks[trip] + 1, run->marks[trip + 1],
               hash_mix(place, is_last ? UINT32_MAX : trip));
    }
}

static void gather(aligner *a, uint32_t first, uint32_t end, uint64_t place) {
    for (uint32_t at = first; at < end; at++) {
        const roll_run *run = a->trace->runs[at];
        if (run) {
            gather_run(a, run, place);
            at = run->end - 1;
        } else if (!roll_is_mark(&a->trace->program->instrs.items[at])) {
            a->items[a->count++] = (item){a->trace->signatures[at] ^ place, at};
        }
    }
}

static void gather_iteration(aligner *a, const roll_iteration *iteration) {
    a->count = 0;
    gather(a, iteration->first, iteration->end, 0);
}

static void add_instance(aligner *a, roll_statement *statement, const roll_iteration *iteration,
                         const item *it) {
    if (!iteration)
        return;
    ROLL_GROW(a->memory, statement->instances, statement->count);
    statement->instances[statement->count++] = (roll_instance){iteration, it->instr};
}

/* Makes statements of the items from `first` to `end` at `link`, and gives the link after them. */
static roll_statement **insert(aligner *a, roll_statement **link, size_t first, size_t end,
                               const roll_iteration *iteration) {
    for (const item *it = a->items + first; it < a->items + end; it++) {
        roll_statement made = {.next = *link, .signature = it->signature};
        *link = scratch_copy(a->memory, &made, sizeof made);
        add_instance(a, *link, iteration, it);
        link = &(*link)->next;
    }
    return link;
}

/* Without an `iteration`, the items only shape the body. */
static void merge(aligner *a, roll_body *body, const roll_iteration *iteration) {
    roll_statement **cursor = &body->first;
    size_t unmatched = 0;
    a->search_left += SEARCH_PER_ITEM * (int64_t)a->count;
    for (size_t i = 0; i < a->count && a->search_left > 0; i++) {
        roll_statement **link = cursor;
        for (; *link && (*link)->signature != a->items[i].signature; link = &(*link)->next)
            a->search_left--;
        if (!*link)
            continue;
        link = insert(a, link, unmatched, i, iteration);
        add_instance(a, *link, iteration, &a->items[i]);
        cursor = &(*link)->next;
        unmatched = i + 1;
    }
    while (unmatched < a->count && *cursor)
        cursor = &(*cursor)->next;
    insert(a, cursor, unmatched, a->count, iteration);
}

static roll_body *body_of(aligner *a, roll_body *outer, const roll_statement *loop) {
    roll_body *body = SCRATCH_NEW(a->memory, roll_body, 1);
    *body = (roll_body){.outer = outer, .loop = loop, .depth = outer->depth + 1};
    size_t count = 0, depth = (size_t)body->depth;
    for (size_t i = 0; i < loop->count; i++)
        count += roll_kept_trips(a->trace->runs[loop->instances[i].instr]);
    body->iterations = SCRATCH_NEW(a->memory, roll_iteration, count);
    int32_t *indices = SCRATCH_NEW(a->memory, int32_t, count * depth);
    for (const roll_instance *at = loop->instances; at < loop->instances + loop->count; at++) {
        const roll_run *run = a->trace->runs[at->instr];
        const uint32_t *marks = run->marks + first_kept(run);
        for (uint32_t trip = 0; trip < roll_kept_trips(run); trip++, indices += depth) {
            for (size_t level = 0; level + 1 < depth; level++)
                indices[level] = at->iteration->indices[level];
            indices[depth - 1] = (int32_t)trip;
            body->iterations[body->iteration_count++] =
                (roll_iteration){body, at->iteration, indices, marks[trip] + 1, marks[trip + 1]};
        }
    }
    return body;
}

static void align_body(aligner *a, roll_body *body) {
    const roll_iteration *all = body->iterations, *longest = all;
    for (const roll_iteration *it = all; it < all + body->iteration_count; it++)
        longest = it->end - it->first > longest->end - longest->first ? it : longest;
    a->search_left = SEARCH_PER_BODY;
    gather_iteration(a, longest);
    merge(a, body, NULL);
    for (size_t i = 0; i < body->iteration_count && a->search_left > 0; i++) {
        gather_iteration(a, &all[i]);
        merge(a, body, &all[i]);
    }
    if (body->loop && (a->search_left <= 0 || body->depth > ROLL_MOST_DEPTH)) {
        peel(a->trace, body, true, a->search_left > 0 ? "it is nested too deeply" : differing);
        return;
    }
    for (roll_statement **link = &body->first; *link;) {
        roll_statement *statement = *link;
        if (statement->count == 0) {
            *link = statement->next;
            continue;
        }
        if (a->trace->runs[statement->instances->instr]) {
            statement->body = body_of(a, body, statement);
            align_body(a, statement->body);
        }
        link = &statement->next;
    }
}

typedef struct sharing {
    size_t statements;
    size_t lonely; /* those that run for just one value of the index */
} sharing;

static void count_sharing(const roll_body *body, int level, sharing *found) {
    for (const roll_statement *statement = body->first; statement; statement = statement->next) {
        if (statement->body) {
            count_sharing(statement->body, level, found);
            continue;
        }
        int32_t first = statement->instances->iteration->indices[level];
        size_t same = 1;
        while (same < statement->count &&
               statement->instances[same].iteration->indices[level] == first)
            same++;
        found->statements++;
        found->lonely += same == statement->count;
    }
}

/* A loop whose iterations share little would be a chain of `if`. */
static void refuse_unshared(roll_trace *trace, const roll_body *outer) {
    for (const roll_statement *loop = outer->first; loop; loop = loop->next) {
        if (!loop->body || loop->body->is_refused)
            continue;
        sharing found = {0};
        count_sharing(loop->body, outer->depth, &found);
        if (found.lonely == found.statements)
            peel(trace, loop->body, true, most_trips(trace, loop) > 1 ? differing : NULL);
        else if (found.lonely > 2 && 3 * found.lonely > 2 * found.statements)
            roll_refuse(trace, loop->body, differing);
        else
            refuse_unshared(trace, loop->body);
    }
}

roll_body *roll_align(scratch_arena *memory, roll_trace *trace, uint32_t block) {
    const bir_block *all = &trace->program->blocks.items[block];
    aligner a = {memory, trace, SCRATCH_NEW(memory, item, all->end - all->first), 0, 0};
    roll_body *body = SCRATCH_NEW(memory, roll_body, 1);
    roll_iteration once = {.body = body, .first = all->first, .end = all->end};
    body->iterations = scratch_copy(memory, &once, sizeof once);
    body->iteration_count = 1;
    align_body(&a, body);
    if (!trace->has_refusals)
        refuse_unshared(trace, body);
    return body;
}
