#include "lower/plan/isolate.h"

#include "base/hash.h"
#include "base/numeric.h"
#include "lower/plan/access.h"
#include "lower/plan/export.h"

#include <stdlib.h>

/* A buffer that the node's parts touch. */
typedef struct boundary {
    uint32_t buffer;
    bool is_written;
    int64_t low, high;
} boundary;

typedef struct isolator {
    planner *planner;
    boundary *touched;
    size_t touched_count;
    const graph_id *first_slice, *next_slice; /* by node, from 1: the slices of each */
} isolator;

static void note_access(isolator *self, const part_access *access) {
    boundary *known = self->touched;
    while (known < self->touched + self->touched_count && known->buffer != access->buffer)
        known++;
    if (known == self->touched + self->touched_count)
        self->touched[self->touched_count++] =
            (boundary){access->buffer, .low = access->low, .high = access->high};
    known->is_written |= access->writes;
    known->low = MIN(known->low, access->low);
    known->high = MAX(known->high, access->high);
}

static void find_boundary(isolator *self) {
    planner *p = self->planner;
    part_accesses *accesses = SCRATCH_NEW(&p->lasting, part_accesses, p->part_count);
    size_t most = 0;
    for (size_t i = 0; i < p->part_count; i++)
        most += (accesses[i] = part_accesses_of(p, &p->parts[i], &p->lasting)).count;
    self->touched = SCRATCH_NEW(&p->lasting, boundary, most);
    self->touched_count = 0;
    for (size_t i = 0; i < p->part_count; i++)
        VEC_FOREACH (access, &accesses[i])
            note_access(self, access);
}

/* One layer's weights among those of all: a slice of the first dimension that holds all that is
 * read. It then stands for the whole array, which could fill the memory. */
static graph_id slice_around(const isolator *self, const boundary *read, int64_t *start) {
    const planner *p = self->planner;
    const graph_shape *whole = &p->graph->nodes[read->buffer].shape;
    if (p->kept.order[read->buffer] != ORDER_ROW_MAJOR)
        return GRAPH_NONE;
    for (graph_id id = self->first_slice[read->buffer]; id; id = self->next_slice[id - 1]) {
        const graph_node *slice = &p->graph->nodes[id - 1];
        int64_t row = graph_shape_elements(whole) / whole->dims[0];
        int64_t size = graph_shape_elements(&slice->shape);
        *start = slice->slice->start.at[0] * row;
        if (size == slice->shape.dims[0] * row && slice->slice->stride.at[0] == 1 &&
            read->low == *start && read->high == *start + size)
            return id - 1;
    }
    return GRAPH_NONE;
}

/* Gives the program a parameter or a result for the buffer, unless it needs neither. */
static bool expose(const isolator *self, const boundary *edge, nest_exporter *to,
                   isolated_node *one) {
    const planner *p = self->planner;
    const graph *g = p->graph;
    graph_id id = storage_buffer_node(g, edge->buffer);
    if (edge->buffer >= g->node_count ||
        (!edge->is_written && g->nodes[id].opcode == GRAPH_CONSTANT))
        return true;
    int64_t start = 0;
    graph_id slice = edge->is_written ? GRAPH_NONE : slice_around(self, edge, &start);
    graph_array array = {.node = slice == GRAPH_NONE ? id : slice};
    storage_strides(&g->nodes[array.node].shape, p->kept.order[id], array.strides);
    bir_tensor *tensor = nest_add_boundary(to, edge->buffer, slice);
    if (!tensor)
        return false;
    p->kept.homes[edge->buffer].offset = slice == GRAPH_NONE ? 0 : -start;
    *(edge->is_written ? &tensor->output : &tensor->input) =
        1 + (uint32_t)(edge->is_written ? one->results.count : one->given.count);
    return edge->is_written ? VEC_PUSH(&one->results, array) : VEC_PUSH(&one->given, array);
}

static bool isolate(isolator *self, isolated_nodes *all) {
    planner *p = self->planner;
    if (!VEC_PUSH(&all->list, (isolated_node){0}))
        return error_no_memory(p->error);
    isolated_node *one = &VEC_LAST(&all->list);
    if (!(one->loops = bir_program_new(p->oracle->target)))
        return error_no_memory(p->error);
    find_boundary(self);
    nest_exporter to = nest_exporter_new(one->loops, &p->kept, &p->lasting);
    for (size_t i = 0; i < self->touched_count; i++)
        if (!expose(self, &self->touched[i], &to, one))
            return error_no_memory(p->error);
    bool ok = planner_export(p, &to);
    for (size_t i = 0; i < self->touched_count; i++)
        p->kept.homes[self->touched[i].buffer].offset = 0;
    return ok;
}

static void list_slices(isolator *self) {
    const graph *g = self->planner->graph;
    graph_id *first = SCRATCH_NEW(&self->planner->lasting, graph_id, g->node_count);
    graph_id *next = SCRATCH_NEW(&self->planner->lasting, graph_id, g->node_count);
    for (graph_id id = 0; id < g->node_count; id++) {
        if (g->nodes[id].opcode == GRAPH_SLICE) {
            next[id] = first[g->nodes[id].operands[0]];
            first[g->nodes[id].operands[0]] = id + 1;
        }
    }
    self->first_slice = first;
    self->next_slice = next;
}

/* A copy to a result goes with no other part. */
static uint64_t group_of(const part *which) {
    const job *work = &which->work;
    return work->kind == JOB_OUTPUT ? (uint64_t)(work->part + 1) << 32 : work->node;
}

static int by_group_and_order(const void *left, const void *right) {
    const part *a = *(const part *const *)left, *b = *(const part *const *)right;
    if (group_of(a) != group_of(b))
        return group_of(a) < group_of(b) ? -1 : 1;
    return a < b ? -1 : 1;
}

bool planner_isolate(planner *p, const part *unshared, size_t count, isolated_nodes *all) {
    isolator self = {.planner = p};
    list_slices(&self);
    bool *runs = SCRATCH_NEW(&p->lasting, bool, p->graph->node_count);
    for (size_t i = 0; i < p->part_count; i++)
        runs[p->parts[i].work.node] |= p->parts[i].formula && p->parts[i].work.kind != JOB_OUTPUT;
    for (uint32_t buffer = 0; buffer < storage_buffer_count(p->graph); buffer++)
        p->kept.homes[buffer] = (storage_home){buffer, 0};
    const part **sorted = SCRATCH_NEW(&p->lasting, const part *, count);
    for (size_t i = 0; i < count; i++)
        sorted[i] = &unshared[i];
    qsort((void *)sorted, count, sizeof(const part *), by_group_and_order);

    lower_settings quiet = {.cores = p->settings->cores};
    const lower_settings *given = p->settings;
    p->settings = &quiet;
    bool ok = true;
    p->tuner = NULL; /* a copy that was made needless has no decisions yet, and is offered none */
    p->parts = SCRATCH_NEW(&p->lasting, part, count);
    for (size_t first = 0; ok && first < count; first += p->part_count) {
        uint64_t kind = MEMO_ISOLATED;
        for (p->part_count = 0; first + p->part_count < count &&
                                group_of(sorted[first + p->part_count]) == group_of(sorted[first]);
             p->part_count++) {
            const part *which = sorted[first + p->part_count];
            p->parts[p->part_count] = *which;
            kind = hash_mix(kind, which->formula ? which->formula->shape_hash : 0);
        }
        if (p->parts->work.kind == JOB_OUTPUT || !runs[p->parts->work.node])
            continue;
        void **is_known = planner_memo(p, kind);
        ok = *is_known || isolate(&self, all);
        *is_known = all;
    }
    p->settings = given;
    return ok;
}
