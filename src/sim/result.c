/* Builds the result object. A NULL from any part makes json_pack or json_append fail in turn. */
#include "sim/result.h"

#include "base/json.h"
#include "base/json_build.h"
#include "base/numeric.h"
#include "bir/describe.h"
#include "sim/scopes.h"

enum { MOST_SHARES = 10000 };

static json_t *count_json(uint64_t value) {
    return json_integer((json_int_t)MIN(value, INT64_MAX));
}

static json_t *amount_json(double value) {
    return value < 0x1p63 ? json_integer((json_int_t)value) : json_real(value);
}

static json_t *engines_json(const sim_explanation *why) {
    json_t *engines = json_object();
    for (int i = 0; i < COST_TIMELINES; i++) {
        if (why->instructions[i] || (i > ENGINE_UNASSIGNED && i < ENGINE_ALL))
            json_put(&engines, sim_timeline_names[i],
                     json_pack("{so so}", "busy_ns", count_json(why->busy_ns[i]), "instructions",
                               count_json(why->instructions[i])));
    }
    return engines;
}

static json_t *nonzero_json(const char *const *names, const uint64_t *values, int count) {
    json_t *object = json_object();
    for (int i = 0; i < count; i++) {
        if (values[i])
            json_put(&object, names[i], count_json(values[i]));
    }
    return object;
}

static json_t *findings_json(const bir_program *program, const sim_explanation *why) {
    json_t *findings = json_array();
    VEC_FOREACH (finding, &why->findings) {
        const bir_source *source = bir_source_at(program, finding->source);
        json_append(&findings,
                    json_pack("{ss so so so so so}", "kind", finding->kind, "message",
                              json_text(finding->message), "where", json_text(finding->where),
                              "saving_ns", count_json(finding->saving_ns), "operator",
                              json_text(bir_string(program, source->label)), "called_from",
                              json_text(bir_source_place(program, source->caller).text)));
    }
    return findings;
}

static json_t *share_json(const bir_program *program, const sim_share *share, bool by_line) {
    const bir_source *source = bir_source_at(program, share->source);
    json_t *entry = json_object();
    if (!by_line)
        json_put(&entry, "name", json_text(bir_string(program, source->label)));
    json_put(&entry, "file", json_text(bir_string(program, source->file)));
    json_put(&entry, "line", count_json(source->line));
    json_put(&entry, "critical_ns", count_json(share->critical_ns));
    json_put(&entry, "busy_ns", nonzero_json(sim_timeline_names, share->busy_ns, COST_TIMELINES));
    json_put(&entry, "instructions", count_json(share->instructions));
    json_put(&entry, "flops", amount_json(share->flops));
    json_put(&entry, "hbm_bytes", amount_json(share->hbm_bytes));
    return entry;
}

static json_t *shares_json(const bir_program *program, const sim_shares *shares, bool by_line) {
    json_t *list = json_array();
    for (size_t i = 0; i < MIN(shares->count, MOST_SHARES); i++)
        json_append(&list, share_json(program, &shares->items[i], by_line));
    return list;
}

/* A block may run as several segments: once for each call, and around each call that it makes. */
static json_t *blocks_json(const simulation *sim, const sim_explanation *why) {
    const bir_program *program = sim->program;
    struct {
        uint64_t latency_ns, ideal_ns;
        bool ran;
    } *totals = calloc(program->blocks.count + 1, sizeof *totals);
    if (!totals)
        return NULL;
    for (size_t i = 0; i < sim->order.segments.count; i++) {
        uint32_t block = sim->order.segments.items[i].block;
        totals[block].latency_ns += sim->segment_ns[i] * sim->runs;
        totals[block].ideal_ns += why->ideal_segment_ns[i] * sim->runs;
        totals[block].ran = true;
    }
    json_t *blocks = json_array();
    for (size_t i = 0; i < program->blocks.count; i++) {
        const bir_block *block = &program->blocks.items[i];
        const bir_function *function = &program->functions.items[block->function];
        if (totals[i].ran)
            json_append(&blocks, json_pack("{so so so so so}", "function",
                                           json_text(bir_string(program, function->name)), "name",
                                           json_text(bir_string(program, block->name)), "core",
                                           count_json(function->core), "latency_ns",
                                           count_json(totals[i].latency_ns), "ideal_latency_ns",
                                           count_json(totals[i].ideal_ns)));
    }
    free(totals);
    return blocks;
}

static json_t *warnings_json(const simulation *sim, const cost_range *range) {
    json_t *list = json_array();
    for (uint32_t id = 0; id < intern_count(&sim->program->warnings); id++)
        json_append(&list, json_text(intern_bytes(&sim->program->warnings, id)));
    VEC_FOREACH (warning, &sim->warnings)
        json_append(&list, json_text(*warning));
    for (size_t i = 0; i < range->warning_count; i++)
        json_append(&list, json_text(range->warnings[i]));
    return list;
}

static void put_times(json_t **result, const simulation *sim, const sim_explanation *why) {
    cost_prediction prediction = {
        .latency_ns = sim->latency_ns,
        .roofline_ns = MAX(why->compute_bound_ns, why->memory_bound_ns),
        .launch_ns = why->causes_ns[SIM_CAUSE_LAUNCH],
        .guessed_ns = why->guessed_ns,
        .spill_ns = why->spill_ns,
    };
    for (int i = 0; i < COST_TIMELINES; i++)
        prediction.busiest_ns = MAX(prediction.busiest_ns, why->busy_ns[i]);
    cost_range range = cost_confidence(sim->oracle, sim->program, prediction);
    uint64_t latency = sim->latency_ns, ideal = why->ideal_latency_ns;
    json_put(result, "latency_ns", count_json(latency));
    json_put(result, "range_ns",
             json_pack("[oo]", count_json(range.low_ns), count_json(range.high_ns)));
    json_put(result, "ideal_latency_ns", count_json(ideal));
    json_put(result, "slack", json_real(ideal ? (double)latency / (double)ideal : 1));
    json_put(result, "slack_ns", json_integer((json_int_t)latency - (json_int_t)ideal));
    json_put(result, "guessed_ns", count_json(why->guessed_ns));
    json_put(result, "spill_ns", count_json(why->spill_ns));
    json_put(result, "profiler_ns", count_json(sim->oracle->rules.profiler_ns * sim->runs));
    json_put(result, "warnings", warnings_json(sim, &range));
}

static void put_usage(json_t **result, const simulation *sim, const sim_explanation *why) {
    json_put(result, "flops", amount_json(why->flops));
    json_put(result, "hbm_bytes", amount_json(why->hbm_bytes));
    json_put(result, "roofline_ns", count_json(MAX(why->compute_bound_ns, why->memory_bound_ns)));
    json_put(result, "bound",
             json_string(why->compute_bound_ns > why->memory_bound_ns ? "compute" : "memory"));
    json_put(result, "compute_bound_ns", count_json(why->compute_bound_ns));
    json_put(result, "memory_bound_ns", count_json(why->memory_bound_ns));
    json_put(result, "sbuf_bytes_per_partition", count_json(why->sbuf_bytes_per_partition));
    json_put(result, "sbuf_capacity_bytes", count_json(sim->oracle->target->sbuf_partition_bytes));
    json_put(result, "psum_banks", count_json(why->psum_banks));
    json_put(result, "engines", engines_json(why));
}

json_t *sim_result_json(const simulation *sim, const sim_explanation *why, const char *input,
                        const char *input_kind) {
    uint64_t instructions = 0;
    for (int i = 0; i < COST_TIMELINES; i++)
        instructions += why->instructions[i];
    json_t *result =
        json_pack("{so ss ss ss so so}", "input", json_text(input), "input_kind", input_kind,
                  "target", sim->oracle->target->name, "model", sim->oracle->name, "cores",
                  count_json(sim->order.cores), "instructions", count_json(instructions));
    json_put(&result, "timed_instructions", count_json(sim->order.count));
    put_times(&result, sim, why);
    put_usage(&result, sim, why);
    json_put(&result, "critical_path",
             nonzero_json(sim_cause_names, why->causes_ns, SIM_CAUSE_COUNT));
    json_put(&result, "findings", findings_json(sim->program, why));
    json_put(&result, "lines", shares_json(sim->program, &why->lines, true));
    json_put(&result, "operators", shares_json(sim->program, &why->operators, false));
    json_put(&result, "scopes", sim_scopes_json(sim->program, &why->operators, SCOPES_APART));
    json_put(&result, "layers", sim_scopes_json(sim->program, &why->operators, SCOPES_TOGETHER));
    json_put(&result, "blocks", blocks_json(sim, why));
    return result;
}
