/* Nodes are numbered depth first, so layers show as tandem repeats in the sequence of their kinds.
 * The first layer seldom does, since what all layers share is numbered among its nodes. It is
 * matched from the second, operand by operand. A wrong match costs speed, and never a value. */
#include "lower/plan/layers.h"

#include "base/hash.h"
#include "base/numeric.h"
#include "base/tandem.h"
#include "graph/build/build.h"

enum {
    LEAST_PAIRED_NODES = 32, /* a shorter stretch that comes just twice is not taken for a layer */
    /* These take part in estimates. The second layer, between two of them, stands for the rest. */
    LEADING_LAYERS = 3,
    TRAILING_LAYERS = 2
};

typedef struct matcher {
    const graph *graph;
    scratch_arena *memory;
    layers found;
    uint64_t *kind;   /* by node */
    graph_id *later;  /* by node: its mate in the next layer, or GRAPH_NONE */
    bool *is_matched; /* by node */
} matcher;

/* Layers differ in where they slice the arrays that they share. */
static uint64_t kind_of(const graph *g, graph_id id, buffer *key) {
    static const graph_slice anywhere;
    graph_node bare = g->nodes[id];
    bare.operand_count = 0;
    if (bare.opcode == GRAPH_SLICE)
        bare.slice = &anywhere;
    buffer_clear(key);
    graph_node_key(&bare, key);
    uint64_t kind = hash_bytes(0, key->data, key->size);
    for (uint32_t i = 0; i < g->nodes[id].operand_count; i++)
        kind =
            hash_mix(kind, (uint64_t)graph_shape_bytes(&graph_operand(g, &g->nodes[id], i)->shape));
    return kind;
}

/* A number comes up once, in whichever layer needs it first. */
static bool is_given(const graph *g, graph_id id) {
    double number;
    return graph_opcode_class(g->nodes[id].opcode) == GRAPH_CLASS_SOURCE ||
           graph_splat(g, id, &number);
}

static graph_id first_mate(const matcher *m, graph_id id) {
    graph_id *first = m->found.first;
    while (first[id] != id)
        id = first[id] = first[first[id]];
    return id;
}

static void match(const matcher *m, graph_id earlier, graph_id later) {
    graph_id a = first_mate(m, earlier), b = first_mate(m, later);
    m->found.first[MAX(a, b)] = MIN(a, b);
    m->is_matched[earlier] = m->is_matched[later] = true;
    if (m->later[earlier] == GRAPH_NONE)
        m->later[earlier] = later;
}

static void match_repeats(const matcher *m, const graph_id *ids, const uint64_t *kinds,
                          size_t count) {
    tandems repeats = {0};
    bool ok = tandems_find(kinds, count, &repeats);
    size_t found = repeats.count;
    tandem *kept = ok && found ? ARENA_NEW(&m->memory->memory, tandem, found) : NULL;
    if (kept)
        memcpy(kept, repeats.items, found * sizeof *kept);
    VEC_FREE(&repeats);
    if (!ok || (found && !kept))
        guard_no_memory(m->memory->guard);
    for (size_t i = 0; i < found; i++) {
        tandem repeat = kept[i];
        if (repeat.length < 3 * repeat.period && repeat.period < LEAST_PAIRED_NODES)
            continue;
        match_repeats(m, ids + repeat.first, kinds + repeat.first, repeat.period);
        for (size_t at = repeat.first; at + repeat.period < repeat.first + repeat.length; at++)
            match(m, ids[at], ids[at + repeat.period]);
    }
}

static void match_operands(const matcher *m, const graph_node *earlier, const graph_node *later) {
    const graph *g = m->graph;
    for (uint32_t i = 0; i < MIN(earlier->operand_count, later->operand_count); i++) {
        graph_id own = earlier->operands[i], theirs = later->operands[i];
        if (m->is_matched[own] || !m->is_matched[theirs] || is_given(g, own) ||
            !graph_same_shape(&g->nodes[own].shape, &g->nodes[theirs].shape))
            continue;
        m->found.is_entry[own] = m->kind[own] != m->kind[theirs];
        match(m, own, theirs);
    }
}

static void weigh(layers *all, graph_id first) {
    uint32_t count = 0, place = 0;
    FOR_MATES (mate, all, first)
        count++;
    uint32_t sampled = MIN(count, LEADING_LAYERS + TRAILING_LAYERS);
    FOR_MATES (mate, all, first) {
        all->weight[mate] = place < LEADING_LAYERS || place + TRAILING_LAYERS >= count;
        all->weight[mate] += place++ == 1 ? count - sampled : 0;
    }
    all->sample_size += sampled;
}

static void link_mates(matcher *m) {
    layers *all = &m->found;
    for (graph_id id = 0; id < m->graph->node_count; id++)
        all->first[id] = first_mate(m, id);
    for (graph_id id = m->graph->node_count; id-- > 0;) {
        graph_id first = all->first[id];
        if (first == id) {
            weigh(all, id);
            continue;
        }
        all->next[id] = all->next[first];
        all->next[first] = id;
    }
}

layers layers_of(const graph *g, scratch_arena *memory) {
    uint32_t total = g->node_count, count = 0;
    matcher m = {
        g,
        memory,
        .found = {SCRATCH_NEW(memory, graph_id, total), SCRATCH_NEW(memory, graph_id, total),
                  SCRATCH_NEW(memory, uint32_t, total), SCRATCH_NEW(memory, bool, total), 0},
        .kind = SCRATCH_NEW(memory, uint64_t, total),
        .later = SCRATCH_NEW(memory, graph_id, total),
        .is_matched = SCRATCH_NEW(memory, bool, total)};
    graph_id *ids = SCRATCH_NEW(memory, graph_id, total);
    uint64_t *kinds = SCRATCH_NEW(memory, uint64_t, total);
    buffer key = {0};
    for (graph_id id = 0; id < total; id++) {
        m.found.first[id] = id;
        m.found.next[id] = m.later[id] = GRAPH_NONE;
        if (is_given(g, id))
            continue;
        ids[count] = id;
        kinds[count++] = m.kind[id] = kind_of(g, id, &key);
    }
    buffer_free(&key);
    match_repeats(&m, ids, kinds, count);
    for (graph_id id = total; id-- > 0;)
        if (m.later[id] != GRAPH_NONE && !m.found.is_entry[id])
            match_operands(&m, &g->nodes[id], &g->nodes[m.later[id]]);
    link_mates(&m);
    return m.found;
}
