/* The layout is that of the vendor's perf_sim.*.json: a bare array, names of tracks first, then the
 * events track by track. Times are in microseconds, as viewers read them. Each core is a process.
 * We add the spans of the DMA queues, and arrows where the critical path changes track. */
#include "sim/trace.h"

#include "base/json_emit.h"
#include "base/numeric.h"
#include "base/output.h"
#include "bir/describe.h"
#include "bir/print.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const track_names[] = {
    "0. Unassigned", "4. POOL",       "7. ACT",        "5. PE",         "1. DMA",        "6. DVE",
    "3. SP",         "2.0 CCStream0", "2.1 CCStream1", "2.2 CCStream2", "2.3 CCStream3",
};

static const char *const edge_names[] = {"Invalid", "Ordered", "Anti", "Output", "Flow"};

typedef struct tracer {
    const simulation *sim;
    const sim_explanation *why;
    output *out;
    buffer text, quoted;
    VEC(bir_edge) edges;
    bool started, failed;
} tracer;

typedef struct microseconds {
    char text[24];
} microseconds;

/* Exact to the nanosecond, in any locale. */
static microseconds from_ns(uint64_t ns) {
    microseconds time;
    snprintf(time.text, sizeof time.text, "%" PRIu64 ".%03u", ns / 1000, (unsigned)(ns % 1000));
    return time;
}

/* Writes `"key":"text",` from the scratch text, and clears it. */
static void put_text(tracer *t, const char *key) {
    json_emit_string(&t->quoted, buffer_text(&t->text));
    output_format(t->out, "\"%s\":%s,", key, buffer_text(&t->quoted));
    t->failed |= t->text.failed || t->quoted.failed;
    buffer_clear(&t->text);
    buffer_clear(&t->quoted);
}

static void put_string(tracer *t, const char *key, const char *string) {
    buffer_add(&t->text, string);
    put_text(t, key);
}

static void open_record(tracer *t) {
    output_add(t->out, t->started ? ",\n{" : "\n{");
    t->started = true;
}

static unsigned track_of(const sim_event *event) {
    if (event->timeline == ENGINE_ALL)
        return 0;
    return event->timeline - (event->timeline >= COST_FIRST_STREAM);
}

static void name_track(tracer *t, uint32_t core, size_t track, const char *name) {
    open_record(t);
    output_format(t->out,
                  "\"name\":\"thread_name\",\"ph\":\"M\",\"pid\":%u,\"tid\":%zu,"
                  "\"args\":{\"name\":\"%s\"}}",
                  core, track, name);
}

static void put_operands(tracer *t, const bir_operand *operands, int count, const char *shapes_key,
                         const char *patterns_key) {
    const bir_program *program = t->sim->program;
    for (int i = 0; i < count; i++) {
        const bir_pattern *pattern = bir_pattern_of(program, &operands[i]);
        buffer_format(&t->text, "%s%s[", i ? ", " : "", bir_dtypes[operands[i].dtype].short_name);
        for (int k = 0; k < pattern->rank; k++)
            buffer_format(&t->text, "%s%" PRId64, k ? "," : "", pattern->dims[k].count);
        buffer_add(&t->text, "]");
    }
    put_text(t, shapes_key);
    for (int i = 0; i < count; i++) {
        buffer_add(&t->text, i ? ", " : "");
        bir_print_operand(&t->text, program, &operands[i]);
    }
    put_text(t, patterns_key);
}

static int by_producer(const void *left, const void *right) {
    const bir_edge *a = left, *b = right;
    if (a->producer != b->producer)
        return a->producer < b->producer ? -1 : 1;
    return b->kind - a->kind;
}

static void put_deps(tracer *t, uint32_t step, const sim_segment *segment) {
    const simulation *sim = t->sim;
    uint32_t count;
    const bir_edge *edges = sim_edges_at(&sim->order, sim->program, step, &count);
    t->edges.count = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (edges[i].producer >= segment->first && edges[i].producer < step)
            t->failed |= !VEC_PUSH(&t->edges, edges[i]);
    }
    if (t->edges.count > 1)
        qsort(t->edges.items, t->edges.count, sizeof(bir_edge), by_producer);
    output_add(t->out, "\"deps\":[");
    VEC_FOREACH (edge, &t->edges) {
        if (edge > t->edges.items && edge[-1].producer == edge->producer)
            continue;
        output_add(t->out, edge > t->edges.items ? ",{" : "{");
        put_string(t, "bir_name",
                   bir_instr_name(sim->program, sim_instr_at(&sim->order, edge->producer)).text);
        output_format(t->out, "\"edge_type\":\"%s\",\"end_time\":%s}", edge_names[edge->kind],
                      from_ns(sim_event_end(&sim->events[edge->producer])).text);
    }
    output_add(t->out, "]");
}

static void put_event(tracer *t, uint32_t step, const sim_segment *segment) {
    const bir_program *program = t->sim->program;
    const sim_event *event = &t->sim->events[step];
    const bir_instr *instr = sim_instr(t->sim, step);
    uint32_t index = sim_instr_at(&t->sim->order, step);
    bir_label name = bir_instr_name(program, index);
    open_record(t);
    put_string(t, "name", name.text);
    output_format(t->out,
                  "\"ph\":\"X\",\"ts\":%s,\"dur\":%s,\"pid\":%u,\"tid\":%u,"
                  "\"args\":{\"bir_id\":%u,\"critical\":%s,",
                  from_ns(event->start).text, from_ns(event->duration).text, segment->core,
                  track_of(event), index, sim_is_critical(t->why, step) ? "true" : "false");
    put_string(t, "bir_name", name.text);
    put_string(t, "opcode", sim_opcode_name(program, instr));
    put_string(t, "nki_source_location", bir_source_place(program, instr->source).text);
    put_string(t, "operator", bir_string(program, bir_source_at(program, instr->source)->label));
    put_operands(t, bir_ins(program, instr), instr->in_count, "input_shapes",
                 "input_access_patterns");
    put_operands(t, bir_outs(program, instr), instr->out_count, "output_shapes",
                 "output_access_patterns");
    bir_print_instr(&t->text, program, index);
    put_text(t, "inst_dump");
    put_deps(t, step, segment);
    output_add(t->out, "}}");
}

/* `phase` is that of an arrow's or a span's end. */
static void put_mark(tracer *t, const char *name, char phase, size_t id, uint64_t time,
                     uint32_t core, size_t track) {
    open_record(t);
    output_format(t->out,
                  "\"name\":\"%s\",\"cat\":\"%s\",\"ph\":\"%c\",%s\"id\":%zu,\"ts\":%s"
                  ",\"pid\":%u,\"tid\":%zu}",
                  name, name, phase, phase == 'f' ? "\"bp\":\"e\"," : "", id, from_ns(time).text,
                  core, track);
}

/* Transfers in one queue overlap, so they are asynchronous spans. */
static void put_queues(tracer *t, const sim_segment *segment) {
    uint32_t named = 0;
    uint64_t triggered_at = 0;
    for (uint32_t step = segment->first; step < segment->end; step++) {
        const cost_record *cost = &t->sim->costs[step];
        if (cost->traits & COST_TRIGGER)
            triggered_at = t->sim->events[step].start;
        if (!(cost->traits & COST_TRIGGERED))
            continue;
        char name[32];
        snprintf(name, sizeof name, "DMA queue %u", cost->queue);
        size_t track = COUNT_OF(track_names) + cost->queue;
        if (!(named >> cost->queue & 1))
            name_track(t, segment->core, track, name);
        named |= 1U << cost->queue;
        put_mark(t, name, 'b', step, triggered_at, segment->core, track);
        put_mark(t, name, 'e', step, sim_event_end(&t->sim->events[step]), segment->core, track);
    }
}

static void put_arrows(tracer *t) {
    const simulation *sim = t->sim;
    for (size_t i = t->why->path.count; i > 1; i--) {
        uint32_t from = t->why->path.items[i - 1].step, to = t->why->path.items[i - 2].step;
        const sim_event *before = &sim->events[from], *after = &sim->events[to];
        uint32_t from_core = sim_segment_of(&sim->order, from)->core;
        uint32_t to_core = sim_segment_of(&sim->order, to)->core;
        if (before->timeline == after->timeline && from_core == to_core)
            continue;
        /* A viewer ties each end to the event around it. */
        put_mark(t, "critical path", 's', i, before->start, from_core, track_of(before));
        put_mark(t, "critical path", 'f', i, after->start, to_core, track_of(after));
    }
}

static void put_all(tracer *t) {
    const sim_order *order = &t->sim->order;
    output_add(t->out, "[");
    for (uint32_t core = 0; core < order->cores; core++) {
        for (size_t track = 0; track < COUNT_OF(track_names); track++)
            name_track(t, core, track, track_names[track]);
    }
    for (int timeline = 0; timeline < COST_TIMELINES; timeline++) {
        VEC_FOREACH (segment, &order->segments) {
            for (uint32_t step = segment->first; step < segment->end; step++) {
                if (t->sim->events[step].timeline == timeline)
                    put_event(t, step, segment);
            }
        }
    }
    VEC_FOREACH (segment, &order->segments)
        put_queues(t, segment);
    put_arrows(t);
    output_add(t->out, "\n]\n");
}

bool sim_write_trace(const simulation *sim, const sim_explanation *why, const char *path,
                     trn_error *error) {
    tracer t = {.sim = sim, .why = why, .out = output_open(path, error)};
    if (!t.out)
        return false;
    put_all(&t);
    buffer_free(&t.quoted);
    buffer_free(&t.text);
    VEC_FREE(&t.edges);
    if (!t.failed)
        return output_commit(t.out, error);
    output_abandon(t.out);
    return error_no_memory(error);
}
