/* Packs the events small enough for a million of them to fit in a page. page/events.js unpacks
 * them.
 *
 * Each event is a run of variable-length integers; all are deflated, and then written in base64:
 *
 *     lane, start - the lane's last start, duration, duration - time that it holds its engine,
 *     kind, 2 * reason + is critical, step - blocker, step - instruction, length of name, name
 *
 * A difference that can be negative keeps its sign in its lowest bit. */
#include "base/buffer.h"
#include "base/json_build.h"
#include "base/numeric.h"
#include "bir/describe.h"
#include "bir/fields.h"
#include "report/report.h"

#include <string.h>
#include <zlib.h>

enum { SHOWN_OPERANDS = 4, MOST_FINDINGS = 64, DEFLATE_LEVEL = 3 };

/* Where every tile has a name of its own, names would make a kind of nearly every event. */
enum { MOST_NAMED_KINDS = 20000 };

/* What many events have in common. */
typedef struct event_kind {
    uint64_t findings; /* bit n: finding n would change it */
    uint32_t opcode, text, source;
    uint16_t out_count, dma_engines; /* how many it holds, or 0 if it holds all of its lane */
    struct {
        uint32_t name, pattern, dtype, space;
    } operands[SHOWN_OPERANDS];
} event_kind;

static event_kind kind_of(const bir_program *program, const bir_instr *instr, bool named) {
    event_kind kind = {.opcode = instr->opcode, .source = instr->source};
    if (instr->opcode == BIR_OP_UNKNOWN)
        kind.text = bir_attrs_of(program, instr)->text;
    for (uint32_t i = 0, shown = 0; i < bir_operand_count(instr) && shown < SHOWN_OPERANDS; i++) {
        const bir_operand *operand = bir_outs(program, instr) + i;
        if (operand->kind != BIR_ACCESS)
            continue;
        const bir_tensor *tensor = bir_tensor_of(program, operand);
        kind.out_count += i < instr->out_count;
        kind.operands[shown].name = named ? tensor->name : 0;
        kind.operands[shown].pattern = operand->pattern;
        kind.operands[shown].dtype = operand->dtype;
        kind.operands[shown++].space = tensor->space;
    }
    return kind;
}

static json_t *kind_json(const bir_program *program, const event_kind *kind) {
    const bir_source *source = bir_source_at(program, kind->source);
    json_t *operands = json_array();
    for (uint32_t i = 0; i < SHOWN_OPERANDS && kind->operands[i].pattern; i++) {
        const bir_pattern *pattern = intern_bytes(&program->patterns, kind->operands[i].pattern);
        json_append(&operands,
                    json_pack("[b o s s I I]", i < kind->out_count,
                              json_text(bir_string(program, kind->operands[i].name)),
                              bir_space_names[kind->operands[i].space],
                              bir_dtypes[kind->operands[i].dtype].short_name,
                              (json_int_t)pattern->partitions, (json_int_t)pattern->elements));
    }
    const char *opcode =
        kind->text ? bir_string(program, kind->text) : bir_opcodes[kind->opcode].name;
    json_t *findings = json_array();
    for (int i = 0; i < MOST_FINDINGS; i++) {
        if (kind->findings >> i & 1)
            json_append(&findings, json_integer(i));
    }
    double share = kind->dma_engines ? (double)kind->dma_engines / TARGET_DMA_ENGINES : 1;
    return json_pack("{so so sI so so so so sf}", "opcode", json_text(opcode), "file",
                     json_text(bir_string(program, source->file)), "line", (json_int_t)source->line,
                     "label", json_text(bir_string(program, source->label)), "called_from",
                     json_text(bir_source_place(program, source->caller).text), "operands",
                     operands, "findings", findings, "share", share);
}

static void put_unsigned(buffer *out, uint64_t value) {
    unsigned char bytes[10];
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (unsigned char)(value | 0x80);
    bytes[size++] = (unsigned char)value;
    buffer_append(out, bytes, size);
}

static void put_difference(buffer *out, uint64_t value, uint64_t origin) {
    put_unsigned(out, value >= origin ? 2 * (value - origin) : 2 * (origin - value) + 1);
}

typedef struct packer {
    const simulation *sim;
    const sim_explanation *why;
    buffer bytes;
    intern_table kinds;
    uint64_t *last_starts; /* by lane */
} packer;

static event_kind kind_of_step(const packer *state, uint32_t step, bool named) {
    const simulation *sim = state->sim;
    event_kind kind = kind_of(sim->program, sim_instr(sim, step), named);
    for (size_t i = 0; i < MIN(state->why->findings.count, MOST_FINDINGS); i++)
        kind.findings |= (uint64_t)sim_finding_has(&state->why->findings.items[i], step) << i;
    if (!sim->oracle->rules.vendor)
        kind.dma_engines = (uint16_t)__builtin_popcount(sim->costs[step].dma_engines);
    return kind;
}

static void pack_event(packer *state, uint32_t step, uint32_t core) {
    const simulation *sim = state->sim;
    const sim_event *event = &sim->events[step];
    const cost_record *cost = &sim->costs[step];
    const bir_instr *instr = sim_instr(sim, step);
    uint32_t lane = core * COST_TIMELINES + event->timeline;
    event_kind kind = kind_of_step(state, step, true);
    if (intern_count(&state->kinds) >= MOST_NAMED_KINDS &&
        intern_find(&state->kinds, &kind, sizeof kind) == INTERN_NONE)
        kind = kind_of_step(state, step, false);
    uint32_t kind_id = intern_add(&state->kinds, &kind, sizeof kind);
    uint32_t tail = cost->latency_ns - MIN(cost->issue_ns, cost->latency_ns);
    const char *name = bir_string(sim->program, instr->name);
    buffer *out = &state->bytes;
    out->failed |= kind_id == INTERN_NONE;
    put_unsigned(out, lane);
    put_difference(out, event->start, state->last_starts[lane]);
    put_unsigned(out, event->duration);
    put_unsigned(out, sim->oracle->rules.vendor ? 0 : MIN(tail, event->duration));
    put_unsigned(out, kind_id);
    put_unsigned(out, 2U * event->reason + sim_is_critical(state->why, step));
    put_difference(out, step, event->reason == SIM_AFTER_NOTHING ? step : event->blocker);
    put_difference(out, step, sim_instr_at(&sim->order, step));
    put_unsigned(out, strlen(name));
    buffer_add(out, name);
    state->last_starts[lane] = event->start;
}

static json_t *base64_json(const unsigned char *bytes, size_t size) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    buffer text = {0};
    for (size_t i = 0; i < size; i += 3) {
        size_t count = MIN(3, size - i);
        uint32_t group = 0;
        char quad[4];
        for (size_t k = 0; k < count; k++)
            group |= (uint32_t)bytes[i + k] << (16 - 8 * k);
        for (size_t k = 0; k < 4; k++)
            quad[k] = digits[group >> (18 - 6 * k) & 63];
        buffer_append(&text, quad, count + 1);
    }
    json_t *string = text.failed ? NULL : json_string(buffer_text(&text));
    buffer_free(&text);
    return string;
}

static json_t *deflated_json(const buffer *bytes) {
    uLongf size = compressBound(bytes->size);
    unsigned char *deflated = bytes->failed ? NULL : malloc(size);
    bool ok = deflated && compress2(deflated, &size, (const Bytef *)buffer_text(bytes), bytes->size,
                                    DEFLATE_LEVEL) == Z_OK;
    json_t *string = ok ? base64_json(deflated, size) : NULL;
    free(deflated);
    return string;
}

static json_t *timeline_json(packer *state) {
    const simulation *sim = state->sim;
    json_t *kinds = json_array(), *engines = json_array();
    for (uint32_t id = 0; id < intern_count(&state->kinds); id++)
        json_append(&kinds, kind_json(sim->program, intern_bytes(&state->kinds, id)));
    for (size_t i = 0; i < COST_TIMELINES; i++)
        json_append(&engines, json_string(sim_timeline_names[i]));
    return json_pack("{sI sI so so so}", "count", (json_int_t)sim->order.count, "end_ns",
                     (json_int_t)sim->end.time, "events", deflated_json(&state->bytes), "kinds",
                     kinds, "engines", engines);
}

json_t *report_timeline(const simulation *sim, const sim_explanation *why) {
    packer state = {
        .sim = sim,
        .why = why,
        .last_starts = calloc((size_t)sim->order.cores * COST_TIMELINES, sizeof(uint64_t)),
    };
    json_t *timeline = NULL;
    if (state.last_starts) {
        VEC_FOREACH (segment, &sim->order.segments) {
            for (uint32_t step = segment->first; step < segment->end; step++)
                pack_event(&state, step, segment->core);
        }
        timeline = timeline_json(&state);
    }
    free(state.last_starts);
    buffer_free(&state.bytes);
    intern_free(&state.kinds);
    return timeline;
}
