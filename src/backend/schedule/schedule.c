/* The time-aware list scheduler. It runs the simulator's timing engine as it goes: the timeline
 * that could start work soonest takes the highest of the instructions that are ready by then.
 * Like the vendor's scheduler it goes by the vendor's model, whichever will time the result. */
#include "backend/backend.h"

#include "backend/heap.h"
#include "backend/schedule/dag.h"
#include "sim/engine.h"

#include <string.h>

/* To put off loading another table or other weights, this many candidates are looked at, and one
 * may be lower than the best by this many times the cost of the load. */
enum { SETUP_CANDIDATES = 31, SETUP_PATIENCE = 32 };

/* Each so many nanoseconds of excess work make an engine seem one nanosecond later. */
enum { EXCESS_PER_LEEWAY = 7 };

typedef struct timeline {
    heap waiting; /* by the time at which they are ready */
    heap ready;   /* by height */
    uint64_t free_ns;
    uint64_t queued_ns; /* the work in both heaps */
    uint32_t setup_key;
} timeline;

typedef struct scheduler {
    bir_program *program;
    const cost_oracle *oracle;
    schedule_dag dag;
    sim_engine core;
    timeline timelines[COST_TIMELINES];
    uint64_t next_ns[COST_TIMELINES]; /* when each could start work */
    unsigned occupied;                /* bit n: timeline n has work */
    bir_instr *order;
    sim_event *events;   /* by new position */
    uint32_t *positions; /* by old position */
    uint32_t placed;
    int64_t vector_excess_ns; /* moved to the vector engine, less what was moved from it */
    trn_error *error;
} scheduler;

static bool runs_in_order(unsigned index) {
    return index != ENGINE_DMA && index != ENGINE_UNASSIGNED && index < ENGINE_ALL;
}

/* Renumbers the edges of an instruction whose producers are all placed. Of those from one engine,
 * which runs in order, only the latest matters. The latest for data is kept beside a later
 * anti-dependence, so that a run which ignores those is still right. */
static void prune_edges(scheduler *self, bir_instr *instr) {
    bir_edge *edges = bir_edges(self->program, instr), latest[ENGINE_ALL][3];
    unsigned seen = 0;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < instr->edge_count; i++) {
        bir_edge edge = {self->positions[edges[i].producer], edges[i].kind};
        unsigned from = self->events[edge.producer].timeline;
        unsigned strength = MIN(edge.kind, BIR_EDGE_OUTPUT) - BIR_EDGE_ORDERED;
        if (!runs_in_order(from)) {
            edges[kept++] = edge;
            continue;
        }
        if (edge.kind == BIR_EDGE_OUTPUT && from == instr->engine)
            strength = 1;
        unsigned bit = 1U << (3 * from + strength);
        if (!(seen & bit) || edge.producer > latest[from][strength].producer)
            latest[from][strength] = edge;
        seen |= bit;
    }
    for (unsigned last_from = ENGINE_ALL, last = 0; seen;) {
        unsigned at = 31 - (unsigned)__builtin_clz(seen), from = at / 3;
        bir_edge edge = latest[from][at % 3];
        seen ^= 1U << at;
        if (from != last_from || edge.producer > last) {
            edges[kept++] = edge;
            last = edge.producer;
        }
        last_from = from;
    }
    instr->edge_count = kept;
}

/* Within an engine only a result has to be waited for, and matmuls add at their issue rate. */
static inline bir_edge_kind kind_between(const sim_event *producer, bir_edge_kind kind,
                                         const cost_record *consumer) {
    bool is_pipelined = producer->timeline == consumer->timeline &&
                        runs_in_order(consumer->timeline) &&
                        (kind != BIR_EDGE_FLOW || consumer->traits & COST_MATMUL);
    return is_pipelined ? BIR_EDGE_ORDERED : kind;
}

static sim_wait ready_time(const scheduler *self, const bir_instr *instr, const cost_record *cost) {
    sim_wait ready = {0};
    for (uint32_t i = 0; i < instr->edge_count; i++) {
        bir_edge edge = bir_edges(self->program, instr)[i];
        const sim_event *producer = &self->events[edge.producer];
        sim_engine_after(&self->core, &ready, producer, edge.producer,
                         kind_between(producer, edge.kind, cost), cost);
    }
    return ready;
}

static uint64_t likely_end(const scheduler *self, const cost_record *cost, uint64_t ready_ns) {
    const timeline *line = &self->timelines[cost->timeline];
    return MAX(ready_ns, line->free_ns + line->queued_ns) + cost->issue_ns;
}

/* Overrules the balance of work when the other engine would be done before this one could start.
 * An engine that has been given more than its share in this way gives work up more readily. */
static bool reconsider_engine(scheduler *self, uint32_t id, uint64_t *ready_ns) {
    bir_instr *instr = &self->program->instrs.items[id];
    cost_record *cost = &self->dag.costs[id], other;
    int64_t side = cost->timeline == ENGINE_DVE ? 1 : -1;
    uint64_t leeway_ns = (uint64_t)MAX(side * self->vector_excess_ns, 0) / EXCESS_PER_LEEWAY;
    uint64_t start = likely_end(self, cost, *ready_ns) - cost->issue_ns + leeway_ns;
    if (start <= *ready_ns)
        return true;
    if (!schedule_swap_engine(self->program, self->oracle, id, &other, self->error))
        return false;
    uint64_t other_ready_ns = ready_time(self, instr, &other).time;
    if (likely_end(self, &other, other_ready_ns) <= start) {
        int64_t moved_ns = ((int64_t)cost->issue_ns + other.issue_ns) / 2;
        self->vector_excess_ns = schedule_recent(self->vector_excess_ns - side * moved_ns);
        *cost = other;
        *ready_ns = other_ready_ns;
    }
    instr->engine = cost->timeline;
    return true;
}

static void update_timeline(scheduler *self, unsigned index) {
    const timeline *line = &self->timelines[index];
    self->occupied |= 1U << index;
    if (line->ready.count > 0)
        self->next_ns[index] = line->free_ns;
    else if (line->waiting.count > 0)
        self->next_ns[index] = MAX(line->free_ns, line->waiting.items[0].key);
    else
        self->occupied ^= 1U << index;
}

static bool release(scheduler *self, uint32_t id) {
    bir_instr *instr = &self->program->instrs.items[id];
    const schedule_node *node = &self->dag.nodes[id];
    const cost_record *cost = &self->dag.costs[id];
    prune_edges(self, instr);
    uint64_t ready_ns = ready_time(self, instr, cost).time;
    if (node->is_flexible && !reconsider_engine(self, id, &ready_ns))
        return false;
    timeline *line = &self->timelines[cost->timeline];
    line->queued_ns += cost->issue_ns;
    if (!(ready_ns <= line->free_ns ? heap_push(&line->ready, ~node->height, id)
                                    : heap_push(&line->waiting, ready_ns, id)))
        return error_no_memory(self->error);
    update_timeline(self, cost->timeline);
    return true;
}

static bool needs_setup(const timeline *line, const cost_record *cost) {
    return cost->setup_key && cost->setup_key != line->setup_key;
}

/* Returns a place in the heap of ready instructions. */
static size_t choose(const scheduler *self, const timeline *line) {
    const heap_entry *ready = line->ready.items;
    const cost_record *first = &self->dag.costs[ready[0].item];
    size_t best = 0;
    if (!needs_setup(line, first) || first->setup_ns == 0)
        return best;
    uint64_t patience = (uint64_t)first->setup_ns * SETUP_PATIENCE;
    for (size_t i = 1; i < MIN(line->ready.count, SETUP_CANDIDATES); i++) {
        if (ready[i].key - ready[0].key <= patience &&
            self->dag.costs[ready[i].item].setup_key == line->setup_key &&
            (best == 0 || heap_precedes(ready[i], ready[best])))
            best = i;
    }
    return best;
}

static void place(scheduler *self, timeline *line, uint32_t id) {
    bir_instr *instr = &self->program->instrs.items[id];
    const cost_record *cost = &self->dag.costs[id];
    sim_event *event = &self->events[self->placed];
    sim_engine_place(&self->core, self->placed, cost, ready_time(self, instr, cost), event);
    for (uint32_t i = 0; i < instr->edge_count; i++) {
        bir_edge *edge = &bir_edges(self->program, instr)[i];
        edge->kind = kind_between(&self->events[edge->producer], edge->kind, cost);
    }
    /* The next transfer is chosen just in time to have its descriptors made. */
    uint64_t free_ns = sim_event_end(event) + schedule_busy_ns(cost);
    free_ns -= MIN(free_ns, (uint64_t)cost->latency_ns + cost->descriptor_ns);
    line->free_ns = MAX(line->free_ns, free_ns);
    line->queued_ns -= cost->issue_ns;
    if (cost->setup_key)
        line->setup_key = cost->setup_key;
    self->positions[id] = self->placed;
    self->order[self->placed++] = *instr;
}

static unsigned soonest_timeline(const scheduler *self) {
    unsigned best = (unsigned)__builtin_ctz(self->occupied);
    for (unsigned rest = self->occupied & (self->occupied - 1); rest; rest &= rest - 1) {
        unsigned index = (unsigned)__builtin_ctz(rest);
        if (self->next_ns[index] < self->next_ns[best])
            best = index;
    }
    return best;
}

static bool step(scheduler *self) {
    schedule_node *nodes = self->dag.nodes;
    unsigned index = soonest_timeline(self);
    timeline *line = &self->timelines[index];
    while (line->waiting.count > 0 && line->waiting.items[0].key <= self->next_ns[index]) {
        uint32_t id = heap_pop(&line->waiting).item;
        if (!heap_push(&line->ready, ~nodes[id].height, id))
            return error_no_memory(self->error);
    }
    uint32_t id = heap_remove(&line->ready, choose(self, line)).item;
    place(self, line, id);
    update_timeline(self, index);
    for (uint32_t at = nodes[id].first_successor; at < nodes[id + 1].first_successor; at++) {
        uint32_t successor = self->dag.successors[at];
        if (--nodes[successor].unplaced_producers == 0 && !release(self, successor))
            return false;
    }
    return true;
}

static bool schedule_block(scheduler *self, const bir_block *block) {
    bool ok = true;
    sim_engine_init(&self->core, self->oracle);
    for (uint32_t id = block->first; ok && id < block->end; id++)
        ok = self->dag.nodes[id].unplaced_producers > 0 || release(self, id);
    while (ok && self->occupied)
        ok = step(self);
    for (int i = 0; i < COST_TIMELINES; i++) {
        VEC_FREE(&self->timelines[i].waiting);
        VEC_FREE(&self->timelines[i].ready);
    }
    memset(self->timelines, 0, sizeof self->timelines);
    return ok && (self->placed == block->end ||
                  error_set(self->error, "an instruction depends on one of another core"));
}

bool backend_schedule(bir_program **program, const backend_context *context, trn_error *error) {
    size_t capacity = (*program)->instrs.count + 1;
    cost_oracle oracle = cost_scheduling_oracle(context->oracle);
    scheduler self = {
        .program = *program,
        .oracle = &oracle,
        .order = malloc(capacity * sizeof *self.order),
        .events = malloc(capacity * sizeof *self.events),
        .positions = malloc(capacity * sizeof *self.positions),
        .error = error,
    };
    bool ok = ((self.order && self.events && self.positions) || error_no_memory(error)) &&
              schedule_dag_build(&self.dag, *program, &oracle, error);
    VEC_FOREACH (block, &(*program)->blocks)
        ok = ok && schedule_block(&self, block);
    schedule_dag_free(&self.dag);
    free(self.events);
    free(self.positions);
    free(ok ? (*program)->instrs.items : self.order);
    if (ok) {
        (*program)->instrs.items = self.order;
        (*program)->instrs.capacity = capacity;
    }
    return ok;
}
