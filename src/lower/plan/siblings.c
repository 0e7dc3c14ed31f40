/* Each part in turn may join an earlier one, its *host*, which loads or writes much of what it
 * loads: a norm joins the matmul that it follows, a bias's gradient the nest that computes its
 * rows, and attention's three gradients one another. The nest runs in the host's place if all else
 * that the part loads is ready by then, or in the part's if nothing has needed the host yet. */
#include "lower/plan/siblings.h"

#include "base/hash.h"
#include "base/numeric.h"
#include "lower/plan/access.h"
#include "lower/plan/cores.h"
#include "lower/plan/search.h"

#include <math.h>
#include <stdio.h>

enum {
    RECENT_READERS = 3,
    /* As in tiling.c: a nest of so many instructions is not offered. */
    WASTEFUL_FACTOR = 3,
    MANY_INSTRUCTIONS = 20000
};

/* The least share of the lesser part's traffic that the two must have in common. */
#define WORTH_SHARING 0.2

/* Places are numbers of parts, plus 1. */
typedef struct buffer_use {
    uint32_t writer, readers[RECENT_READERS]; /* the latest first */
    uint32_t last_reader;
    uint32_t reader_count; /* in the whole graph */
} buffer_use;

/* The parts that one nest does, in the graph's order. */
typedef struct family {
    part nest;
    int count;
    const part *members[FORMULA_STORES];
} family;

typedef struct merging {
    buffer_use *uses;
    family *families;
    part *result;
    size_t room;
    uint32_t count, barrier; /* no part moves to before the place `barrier` */
} merging;

static bool loads(const formula *f, uint32_t buffer, int term_count) {
    for (int i = 0; i < term_count; i++)
        if (f->terms[i]->kind == TERM_LOAD && f->terms[i]->buffer == buffer)
            return true;
    return false;
}

static bool is_first_load(const formula *f, int id) {
    return f->terms[id]->kind == TERM_LOAD && !loads(f, f->terms[id]->buffer, id);
}

static bool touches(const formula *f, uint32_t buffer) {
    for (int i = 0; i < f->store_count; i++)
        if (f->stores[i].buffer == buffer)
            return true;
    return loads(f, buffer, f->term_count);
}

/* The bytes that `f` loads; with `other`, only from the arrays which that one touches too. */
static double loaded_bytes(const formula *f, const formula *other) {
    double bytes = 0;
    for (int i = 0; i < f->term_count; i++) {
        const term *t = f->terms[i];
        if (t->kind == TERM_LOAD && (!other || touches(other, t->buffer)))
            bytes += formula_size_of(f, t->axes) * bir_dtypes[t->dtype].bytes;
    }
    return bytes;
}

/* Whether `f` has a matmul; with `other`, one which that has too. */
static bool multiplies(const formula *f, const formula *other) {
    for (int i = 0; i < f->term_count; i++) {
        for (int j = 0; term_is_matmul(f->terms[i]) && j < (other ? other->term_count : 1); j++)
            if (!other ||
                (other->terms[j]->kind == TERM_DOT && other->terms[j]->node == f->terms[i]->node))
                return true;
    }
    return false;
}

static bool can_merge(const part *one) {
    return one->formula && one->work.kind == JOB_WHOLE && !part_copied(one);
}

static uint32_t earliest_place(const merging *m, const formula *f) {
    uint32_t place = m->barrier + 1;
    for (int i = 0; i < f->term_count; i++)
        if (f->terms[i]->kind == TERM_LOAD)
            place = MAX(place, m->uses[f->terms[i]->buffer].writer);
    for (int i = 0; i < f->store_count; i++) {
        const buffer_use *use = &m->uses[f->stores[i].buffer];
        place = MAX(place, MAX(use->writer, use->last_reader) + 1);
    }
    return place;
}

static bool can_wait(const merging *m, uint32_t place) {
    const formula *f = m->families[place - 1].nest.formula;
    if (place <= m->barrier || !f)
        return false;
    for (int i = 0; i < f->term_count; i++)
        if (f->terms[i]->kind == TERM_LOAD && m->uses[f->terms[i]->buffer].writer > place)
            return false;
    for (int i = 0; i < f->store_count; i++) {
        const buffer_use *use = &m->uses[f->stores[i].buffer];
        if (MAX(use->writer, use->last_reader) > place)
            return false;
    }
    return true;
}

static bool are_alike(const planner *p, const part *one, const part *other) {
    const graph_node *nodes = p->graph->nodes;
    return memcmp(nodes[one->work.node].shape.dims, nodes[other->work.node].shape.dims,
                  sizeof nodes->shape.dims) == 0;
}

/* Parts with matmuls each want loops of their own, unless they have a matmul in common, or are
 * alike and have an operand in common. */
static bool suits(const planner *p, const part *joiner, const family *host) {
    const formula *f = joiner->formula, *theirs = host->nest.formula;
    if (!multiplies(f, NULL) || !multiplies(theirs, NULL) || multiplies(f, theirs))
        return true;
    for (int i = 0; i < theirs->store_count; i++)
        if (loads(f, theirs->stores[i].buffer, f->term_count) &&
            theirs->stores[i].value->axes == theirs->outputs)
            return false;
    return are_alike(p, joiner, &host->nest);
}

static double bytes_in_common(const planner *p, const part *joiner, const family *host) {
    const formula *f = joiner->formula, *theirs = host->nest.formula;
    if (!can_merge(&host->nest) || host->count == FORMULA_STORES || !suits(p, joiner, host))
        return 0;
    double bytes = loaded_bytes(f, theirs);
    return bytes >= WORTH_SHARING * fmin(loaded_bytes(f, NULL), loaded_bytes(theirs, NULL)) ? bytes
                                                                                            : 0;
}

/* The place of the family with the most in common, and the latest of equals; or 0. */
static uint32_t find_host(const planner *p, const part *joiner) {
    const merging *m = p->merging;
    const formula *f = joiner->formula;
    uint32_t earliest = earliest_place(m, f), best = 0;
    double most = 0;
    for (int i = 0; i < f->term_count; i++) {
        if (f->terms[i]->kind != TERM_LOAD || !f->terms[i]->axes)
            continue;
        const buffer_use *use = &m->uses[f->terms[i]->buffer];
        for (int n = 0; n <= RECENT_READERS; n++) {
            uint32_t place = n < RECENT_READERS ? use->readers[n] : use->writer;
            if (!place || place == best || !m->families[place - 1].count ||
                (place < earliest && !can_wait(m, place)))
                continue;
            double bytes = bytes_in_common(p, joiner, &m->families[place - 1]);
            if (bytes > most || (bytes == most && best && place > best)) {
                most = bytes;
                best = place;
            }
        }
    }
    return best;
}

static bool is_needed_outside(const planner *p, const family *all, graph_id id) {
    uint32_t inside = 0;
    for (int i = 0; i < all->count; i++)
        inside += loads(all->members[i]->formula, id, all->members[i]->formula->term_count);
    return p->pinned[id] || !inside || inside < p->merging->uses[id].reader_count;
}

/* A window that a member pads on chip may need a padded copy in the merged nest, which no part
 * writes. */
static bool reads_only_what_members_do(const family *all, const formula *merged) {
    for (int i = 0; i < merged->term_count; i++) {
        bool is_known = merged->terms[i]->kind != TERM_LOAD;
        for (int member = 0; !is_known && member < all->count; member++)
            is_known = touches(all->members[member]->formula, merged->terms[i]->buffer);
        if (!is_known)
            return false;
    }
    return true;
}

/* Its formula is NULL if there is none. The members' own formulas stand for all that it reads. */
static part nest_led_by(planner *p, const family *all, int leader) {
    job work = {.kind = JOB_WHOLE, .node = all->members[leader]->work.node};
    uint64_t key = 0;
    for (int i = 0; i < all->count; i++) {
        graph_id id = all->members[i]->work.node;
        if (i != leader)
            work.siblings[work.sibling_count++] = id;
        if (!is_needed_outside(p, all, id))
            work.unwritten |= 1U << (i == leader ? 0 : work.sibling_count);
        key = hash_mix(key, (uintptr_t)all->members[i]->formula);
    }
    void **slot = planner_memo(p, hash_bytes(key, &work, sizeof work));
    if (!*slot) {
        graph_id wanted;
        part made = {.work = work,
                     .formula = job_formula(&p->kept, &work, &p->reading, &p->lasting, &wanted)};
        if (made.formula && !reads_only_what_members_do(all, made.formula))
            made.formula = NULL;
        *slot = scratch_copy(&p->lasting, &made, sizeof made);
    }
    return *(const part *)*slot;
}

/* The nests that a part and its host could become. */
typedef struct proposal {
    planner *planner;
    const formula *host, *joiner;
    size_t count;
    part nests[FORMULA_STORES];
} proposal;

static int64_t size_of(const planner *p, const part *one) {
    return graph_shape_elements(&p->graph->nodes[one->work.node].shape);
}

/* The largest result leads. Among matmuls it is not plain which should, so each may. */
static void propose(proposal *made, const family *all) {
    planner *p = made->planner;
    int largest = 0;
    for (int i = 0; i < all->count; i++)
        largest = size_of(p, all->members[i]) >= size_of(p, all->members[largest]) ? i : largest;
    double most = fmax(WASTEFUL_FACTOR * (search_start(p, made->host)->instructions +
                                          search_start(p, made->joiner)->instructions),
                       MANY_INSTRUCTIONS);
    for (int i = 0; i < all->count; i++) {
        if (i != largest && !multiplies(all->members[i]->formula, made->joiner))
            continue;
        part nest = nest_led_by(p, all, i);
        double instructions = nest.formula ? search_start(p, nest.formula)->instructions : INFINITY;
        if (isfinite(instructions) && instructions <= most)
            made->nests[made->count++] = nest;
    }
}

/* Plan 0 leaves the two apart. */
static size_t pick_cheapest(void *context, const trn_plan *plans, size_t count) {
    (void)plans;
    (void)count;
    const proposal *made = context;
    planner *p = made->planner;
    const part *best = made->nests;
    for (const part *nest = made->nests; nest < made->nests + made->count; nest++)
        if (search_start(p, nest->formula)->time_ns < search_start(p, best->formula)->time_ns)
            best = nest;
    double apart_ns =
        cores_rough_ns(p, made->host) + search_gap_ns(p) + cores_rough_ns(p, made->joiner);
    return cores_rough_ns(p, best->formula) < apart_ns ? (size_t)(best - made->nests) + 1 : 0;
}

static bool offer(proposal *made, graph_id id, size_t *chosen) {
    char ids[FORMULA_STORES][NEST_NAME_SIZE];
    trn_plan plans[FORMULA_STORES + 1] = {{.id = "apart"}};
    for (size_t i = 0; i < made->count; i++) {
        const graph_origin *leader = &made->planner->graph->nodes[made->nests[i].work.node].origin;
        snprintf(ids[i], sizeof ids[i], "led-by:%s.%u", graph_opcode_name(leader->opcode),
                 leader->number);
        plans[i + 1] = (trn_plan){.id = ids[i]};
    }
    return planner_offer(made->planner, id, "siblings", plans, made->count + 1,
                         (trn_baseline){.pick = pick_cheapest, .context = made}, chosen);
}

/* Equal layers share the point. */
static bool offer_once(proposal *made, const family *all, size_t *chosen) {
    planner *p = made->planner;
    uint64_t key = hash_mix(hash_mix(made->host->shape_hash, MEMO_SIBLINGS), made->count);
    key = hash_mix(key, made->joiner->shape_hash);
    for (int i = 0; i < all->count; i++)
        key = hash_mix(key, p->layers.first[all->members[i]->work.node]);
    size_t **taken = (size_t **)planner_memo(p, key);
    if (!*taken) {
        *taken = SCRATCH_NEW(&p->lasting, size_t, 1);
        if (!offer(made, all->members[all->count - 1]->work.node, *taken))
            return false;
    }
    *chosen = **taken;
    return true;
}

/* Elementwise results of one shape, as those of an optimiser's step, always gain. */
static bool is_one_pass(const planner *p, const family *all) {
    for (int i = 0; i < all->count; i++) {
        const graph_node *node = &p->graph->nodes[all->members[i]->work.node];
        if (graph_opcode_class(node->opcode) != GRAPH_CLASS_ELEMENTWISE ||
            multiplies(all->members[i]->formula, NULL) ||
            !are_alike(p, all->members[i], all->members[0]))
            return false;
    }
    return true;
}

static bool try_joining(planner *p, family *host, const part *joiner, bool offers, bool *joined) {
    family all = *host;
    all.members[all.count++] = joiner;
    if (all.count == 2 && !is_needed_outside(p, &all, host->nest.work.node))
        return true; /* it is stored to keep the two apart */
    if (is_one_pass(p, &all)) {
        all.nest = nest_led_by(p, &all, all.count - 1);
    } else {
        proposal made = {.planner = p, .host = host->nest.formula, .joiner = joiner->formula};
        propose(&made, &all);
        size_t chosen = made.count && !offers ? pick_cheapest(&made, NULL, 0) : 0;
        if (offers && !offer_once(&made, &all, &chosen))
            return false;
        all.nest = chosen ? made.nests[chosen - 1] : (part){0};
    }
    *joined = all.nest.formula != NULL;
    if (*joined)
        *host = all;
    return true;
}

static void note_place(merging *m, const formula *f, uint32_t place) {
    for (int i = 0; i < f->store_count; i++)
        m->uses[f->stores[i].buffer].writer = place;
    for (int i = 0; i < f->term_count; i++) {
        buffer_use *use = f->terms[i]->kind == TERM_LOAD ? &m->uses[f->terms[i]->buffer] : NULL;
        if (!use || use->readers[0] == place)
            continue;
        memmove(use->readers + 1, use->readers, (RECENT_READERS - 1) * sizeof *use->readers);
        use->readers[0] = place;
        use->last_reader = MAX(use->last_reader, place);
    }
}

static merging *start(planner *p) {
    size_t buffers = storage_output_buffer(p->graph, p->graph->output_count);
    if (!p->merging) {
        p->merging = SCRATCH_NEW(&p->lasting, merging, 1);
        p->merging->uses = SCRATCH_NEW(&p->lasting, buffer_use, buffers);
    }
    merging *m = p->merging;
    if (m->room < p->part_count) {
        m->room = 2 * p->part_count;
        m->families = SCRATCH_NEW(&p->lasting, family, m->room);
        m->result = SCRATCH_NEW(&p->lasting, part, 2 * m->room);
    }
    m->count = m->barrier = 0;
    memset(m->uses, 0, buffers * sizeof *m->uses);
    for (const part *one = p->parts; one < p->parts + p->part_count; one++)
        for (int i = 0; one->formula && i < one->formula->term_count; i++)
            if (is_first_load(one->formula, i))
                m->uses[one->formula->terms[i]->buffer].reader_count++;
    return m;
}

/* A prime number of elements cannot be dealt evenly to the partitions, so a tail goes by itself. */
static void add_evenly(planner *p, const part *nest) {
    const formula *f = nest->formula;
    int axis = f ? space_uneven_axis(f) : NO_AXIS;
    part *head = &p->parts[p->part_count++];
    *head = *nest;
    if (axis < 0)
        return;
    int64_t even = (f->extent[axis] - 2) / TARGET_PARTITIONS * TARGET_PARTITIONS;
    head->formula = formula_slice(f, axis, 0, even, &p->lasting);
    part *tail = &p->parts[p->part_count++];
    *tail = *nest;
    tail->formula = formula_slice(f, axis, even, f->extent[axis] - even, &p->lasting);
    tail->is_tail = true;
}

static uint32_t move_to_end(merging *m, uint32_t place) {
    family *moved = &m->families[m->count++];
    *moved = m->families[place - 1];
    m->families[place - 1].count = 0;
    for (int i = 0; i < moved->count; i++)
        note_place(m, moved->members[i]->formula, m->count);
    return m->count;
}

static bool merge(planner *p, bool offers) {
    merging *m = start(p);
    for (const part *one = p->parts; one < p->parts + p->part_count; one++) {
        uint32_t place = can_merge(one) ? find_host(p, one) : 0;
        bool joined = false;
        if (place && !try_joining(p, &m->families[place - 1], one, offers, &joined))
            return false;
        if (joined && place < earliest_place(m, one->formula)) {
            place = move_to_end(m, place);
        } else if (!joined) {
            m->families[m->count] = (family){.nest = *one, .count = 1, .members = {one}};
            place = ++m->count;
        }
        if (one->formula)
            note_place(m, one->formula, place);
        else
            m->barrier = place;
    }
    p->parts = m->result;
    p->part_count = 0;
    for (uint32_t i = 0; i < m->count; i++)
        if (m->families[i].count)
            add_evenly(p, &m->families[i].nest);
    return true;
}

bool siblings_choose(planner *p) {
    return merge(p, true);
}

void siblings_merge_by_estimate(planner *p) {
    merge(p, false);
}
