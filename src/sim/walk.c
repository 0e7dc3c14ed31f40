/* The walk. Each core runs alone up to its next meeting with the others, if the model has any. */
#include "sim/walk.h"

#include "base/numeric.h"
#include "cost/memo.h"
#include "sim/engine.h"
#include "sim/windows.h"

enum {
    REFLOW_DIVISOR = 4,
    BATCH = 128,   /* steps priced at once, where no costs are kept */
    LOOKAHEAD = 48 /* steps between fetching a record and using it */
};

typedef struct core_walk {
    sim_engine engine;
    const sim_segment *segment; /* NULL when the core has finished */
    uint32_t step;
    sim_wait origin;                     /* of the segment; at last, the core's end */
    VEC(uint32_t) streams[COST_STREAMS]; /* for reflow: the segment's steps on each */
    cost_record cost;                    /* of `step`, where it is altered or a meeting */
    sim_wait ready;
    uint64_t packed_dmas; /* when the transfers so far would end, with no gap between them */
} core_walk;

typedef struct walk {
    const simulation *sim;
    const sim_change *change;
    sim_outcome *outcome;
    bool meetings;
    cost_memo *memo;
    trn_error *error;
} walk;

/* Moves on to the first segment of `core` from `from` on. */
static void enter_segment(const walk *w, core_walk *at, const sim_segment *from, uint32_t core) {
    const sim_segment *end = w->sim->order.segments.items + w->sim->order.segments.count;
    while (from < end && from->core != core)
        from++;
    at->segment = from < end ? from : NULL;
    if (!at->segment)
        return;
    at->step = from->first;
    at->packed_dmas = at->origin.time;
    sim_engine_init(&at->engine, w->sim->oracle);
    for (int i = 0; i < COST_STREAMS; i++)
        at->streams[i].count = 0;
}

static void leave_segment(const walk *w, core_walk *at) {
    uint64_t began = at->origin.time;
    sim_wait end = sim_engine_end(&at->engine);
    sim_wait_until(&at->origin, end.time, end.blocker, end.reason);
    if (w->outcome->segment_ns)
        w->outcome->segment_ns[at->segment - w->sim->order.segments.items] =
            at->origin.time - began;
    enter_segment(w, at, at->segment + 1, at->segment->core);
}

/* The walk's inner loop. Inlining it lets constant arguments and the model's branch fall away. */
static inline __attribute__((always_inline)) sim_wait
ready_time(const core_walk *at, const cost_rules rules, const sim_event *events, uint32_t step,
           const bir_edge *edges, uint32_t count, const cost_record *cost, uint32_t ignored_edges) {
    uint32_t first = at->segment->first;
    uint64_t time = at->origin.time;
    const bir_edge *latest = NULL;
    for (const bir_edge *edge = edges; edge < edges + count; edge++) {
        if ((uint32_t)edge->producer - first >= step - first || ignored_edges >> edge->kind & 1)
            continue;
        uint64_t allowed = sim_edge_time(&rules, &events[edge->producer], edge->kind, cost);
        latest = allowed > time ? edge : latest;
        time = MAX(time, allowed);
    }
    return latest ? (sim_wait){time, latest->producer, latest->kind} : at->origin;
}

/* A stream's events never overlap one another, so they are sorted by both ends. */
static uint64_t overlap_with(const sim_event *events, const uint32_t *steps, size_t count,
                             uint64_t start, uint64_t end) {
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (sim_event_end(&events[steps[middle]]) <= start)
            low = middle + 1;
        else
            high = middle;
    }
    uint64_t overlap = 0;
    for (; low < count && events[steps[low]].start < end; low++) {
        const sim_event *other = &events[steps[low]];
        overlap += MIN(end, sim_event_end(other)) - MAX(start, other->start);
    }
    return overlap;
}

static bool reflow(const walk *w, core_walk *at, uint32_t step, cost_record *cost, sim_wait ready) {
    int own = cost->timeline - COST_FIRST_STREAM;
    uint64_t start = sim_engine_would_start(&at->engine, cost, ready).time, overlap = 0;
    for (int i = 0; cost->traits & COST_COLLECTIVE && i < COST_STREAMS; i++) {
        if (i != own)
            overlap += overlap_with(w->sim->events, at->streams[i].items, at->streams[i].count,
                                    start, start + cost->latency_ns);
    }
    cost->latency_ns += overlap / REFLOW_DIVISOR;
    cost->issue_ns += overlap / REFLOW_DIVISOR;
    return VEC_PUSH(&at->streams[own], step) || error_no_memory(w->error);
}

/* The n-th meetings of all cores start together. */
static bool is_meeting(const simulation *sim, uint32_t step) {
    const bir_instr *instr = sim_instr(sim, step);
    if (instr->opcode != BIR_OP_COLLECTIVE_COMPUTE)
        return instr->opcode == BIR_OP_CORE_BARRIER;
    return bir_attrs_of(sim->program, instr)->is_local;
}

static bool changes(const sim_change *change, uint32_t step) {
    return !change->groups || (change->groups[step] >= change->first_group &&
                               change->groups[step] <= change->last_group);
}

/* However transfers are ordered, none starts before the work of those ahead of it is done. */
static void pack_dma(core_walk *at, const cost_record *cost, sim_wait *ready) {
    ready->time = MAX(ready->time, at->packed_dmas);
    uint32_t engines =
        cost->dma_engines ? __builtin_popcount(cost->dma_engines) : TARGET_DMA_ENGINES;
    at->packed_dmas +=
        MAX((uint64_t)cost->issue_ns * engines / TARGET_DMA_ENGINES, cost->descriptor_ns);
}

/* place_steps for the usual case, with nothing but edges and placement in its loop. */
static inline __attribute__((always_inline)) void
place_plainly(const walk *w, core_walk *at, const cost_record *cost, uint32_t end, bool vendor) {
    const bir_instr *instrs = w->sim->program->instrs.items;
    const bir_edge *edges = w->sim->program->edges.items;
    sim_event *events = w->sim->events;
    cost_rules rules = at->engine.rules;
    rules.vendor = vendor;
    uint32_t traits = 0, count = w->sim->order.count;
    for (uint32_t step = at->step; step < end; step++, cost++) {
        if (step + 2 * LOOKAHEAD < count) {
            __builtin_prefetch(&instrs[step + 2 * LOOKAHEAD]);
            __builtin_prefetch(&edges[instrs[step + LOOKAHEAD].first_edge]);
        }
        traits |= cost->traits;
        sim_wait ready = ready_time(at, rules, events, step, &edges[instrs[step].first_edge],
                                    instrs[step].edge_count, cost, 0);
        sim_engine_place(&at->engine, step, cost, ready, &events[step]);
    }
    at->step = end;
    w->outcome->traits |= traits;
}

/* Places steps until `end`, or until a meeting is next. `cost` is that of the first. */
static bool place_steps(const walk *w, core_walk *at, const cost_record *cost, uint32_t end) {
    const simulation *sim = w->sim;
    const sim_change *change = w->change;
    if (!change && !w->meetings && !sim->reflow && !sim->order.steps.count) {
        if (at->engine.rules.vendor)
            place_plainly(w, at, cost, end, true);
        else
            place_plainly(w, at, cost, end, false);
        return true;
    }
    bool prefetches = change && change->prefetched;
    uint32_t step = at->step, traits = 0;
    for (; step < end; step++, cost++) {
        traits |= cost->traits;
        const cost_record *own = cost;
        bool changed = change && changes(change, step);
        if (changed && change->reprice) {
            at->cost = *cost;
            own = &at->cost;
            change->reprice(change->context, step, &at->cost);
        }
        uint32_t count;
        const bir_edge *edges = sim_edges_at(&sim->order, sim->program, step, &count);
        sim_wait ready = ready_time(at, at->engine.rules, sim->events, step, edges, count, own,
                                    changed ? change->ignored_edges : 0);
        if (changed && change->removed) {
            /* Its consumers then wait for its producer as they would without it. */
            sim->events[step] = ready.reason == SIM_AFTER_DATA
                                    ? sim->events[ready.blocker]
                                    : sim_event_at(own, ready.time, ready, 0);
            continue;
        }
        if (prefetches && own->timeline == ENGINE_DMA) {
            pack_dma(at, own, &ready);
            if (changed) {
                sim->events[step] =
                    sim_event_at(own, ready.time, ready, own->descriptor_ns + own->latency_ns);
                continue;
            }
        }
        if (w->meetings && is_meeting(sim, step)) {
            at->cost = *own;
            at->ready = ready;
            break;
        }
        if (sim->reflow && own->timeline >= COST_FIRST_STREAM) {
            at->cost = *own;
            own = &at->cost;
            if (!reflow(w, at, step, &at->cost, ready))
                return false;
        }
        sim_engine_place(&at->engine, step, own, ready, &sim->events[step]);
    }
    at->step = step;
    w->outcome->traits |= traits;
    return true;
}

/* Places steps until the segment ends or a meeting is next. */
static bool advance(const walk *w, core_walk *at) {
    const simulation *sim = w->sim;
    if (sim->costs)
        return place_steps(w, at, &sim->costs[at->step], at->segment->end);
    for (uint32_t end = at->step; at->step == end && end < at->segment->end;) {
        cost_record costs[BATCH];
        end = MIN(at->step + BATCH, at->segment->end);
        uint32_t priced = cost_of_range(w->memo, sim->oracle, sim->program, at->step, end, costs);
        if (priced < end) /* priced again, for its message */
            return cost_of(sim->oracle, sim->program, priced, costs, w->error);
        if (!place_steps(w, at, costs, end))
            return false;
    }
    return true;
}

/* Every core that has not finished stands before a meeting. Returns whether there was any. */
static bool meet(const walk *w, core_walk *cores) {
    core_walk *end = cores + w->sim->order.cores;
    sim_wait latest = {0};
    bool any = false;
    for (core_walk *at = cores; at < end; at++) {
        if (!at->segment)
            continue;
        sim_wait start = sim_engine_would_start(&at->engine, &at->cost, at->ready);
        sim_wait_until(&latest, start.time, start.blocker, start.reason);
        any = true;
    }
    for (core_walk *at = cores; at < end; at++) {
        if (!at->segment)
            continue;
        sim_wait_until(&at->ready, latest.time, latest.blocker, latest.reason);
        sim_engine_place(&at->engine, at->step, &at->cost, at->ready, &w->sim->events[at->step]);
        at->step++;
    }
    return any;
}

static bool walk_cores(const walk *w, core_walk *cores) {
    const simulation *sim = w->sim;
    for (uint32_t core = 0; core < sim->order.cores; core++) {
        cores[core].origin.time = sim->oracle->rules.launch_ns;
        if (sim->order.segments.count)
            enter_segment(w, &cores[core], sim->order.segments.items, core);
    }
    do {
        for (core_walk *at = cores; at < cores + sim->order.cores; at++) {
            while (at->segment) {
                if (!advance(w, at))
                    return false;
                if (at->step < at->segment->end)
                    break;
                leave_segment(w, at);
            }
        }
    } while (meet(w, cores));
    for (core_walk *at = cores; at < cores + sim->order.cores; at++)
        sim_wait_until(&w->outcome->end, at->origin.time, at->origin.blocker, at->origin.reason);
    return true;
}

/* A program that was shortened has one segment for each core. */
static void count_repeats(const simulation *sim, sim_outcome *outcome) {
    sim_windows_measure(sim);
    outcome->run_ns = sim_whole_time(sim, outcome->end.time);
    uint64_t launch_ns = sim->oracle->rules.launch_ns;
    for (size_t i = 0; sim->window_count && outcome->segment_ns && i < sim->order.segments.count;
         i++)
        outcome->segment_ns[i] =
            sim_whole_time(sim, launch_ns + outcome->segment_ns[i]) - launch_ns;
}

bool sim_walk(const simulation *sim, const sim_change *change, sim_outcome *outcome,
              trn_error *error) {
    *outcome = (sim_outcome){.segment_ns = outcome->segment_ns};
    core_walk *cores = calloc(sim->order.cores, sizeof *cores);
    if (!cores)
        return error_no_memory(error);
    bool meetings = sim->order.cores > 1 && !sim->oracle->rules.vendor;
    cost_memo memo = {0};
    bool ok = walk_cores(&(walk){sim, change, outcome, meetings, &memo, error}, cores);
    for (uint32_t core = 0; core < sim->order.cores; core++) {
        for (int i = 0; i < COST_STREAMS; i++)
            VEC_FREE(&cores[core].streams[i]);
    }
    free(cores);
    if (ok)
        count_repeats(sim, outcome);
    return ok;
}
