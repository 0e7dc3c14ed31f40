/* The public prediction API. */
#include "driver/predict.h"

#include "base/json.h"
#include "base/json_build.h"
#include "base/ledger.h"
#include "base/numeric.h"
#include "bir/ranks.h"
#include "driver/advice.h"
#include "graph/work.h"
#include "sim/result.h"
#include "sim/trace.h"

static cost_oracle *open_oracle(const trn_program *program, const compile_settings *settings,
                                trn_error *error) {
    return cost_oracle_open(&settings->cost, compile_settings_chip(settings, program->bir->target),
                            error);
}

/* A bad option has nothing to do with the input. */
static bool blame_input(const trn_program *program, trn_error *error) {
    return error && error->status == TRN_FAILED && error_prefix(error, "%s", program->input);
}

static json_t *amount_json(double amount) {
    return amount < 0x1p63 ? json_integer((json_int_t)amount) : json_real(amount);
}

static void put_memory(trn_prediction *prediction, const compile_settings *settings) {
    const hbm_use *use = &prediction->program->hbm;
    json_t **result = &prediction->result;
    json_put(result, "hbm_parameter_bytes", amount_json(use->parameter_bytes));
    json_put(result, "hbm_peak_bytes", amount_json(hbm_peak_bytes(use)));
    json_put(result, "hbm_capacity_bytes",
             amount_json(compile_settings_hbm_bytes(settings, prediction->oracle->target)));
}

/* The least time that the graph's own work takes, at the peak rates of the cores in use. */
static bool put_bound(trn_prediction *prediction, trn_error *error) {
    graph_work work;
    if (!graph_count_work(prediction->program->graph, &work))
        return error_no_memory(error);
    const target *chip = prediction->oracle->target;
    double runs = (double)prediction->sim.runs, cores = prediction->sim.order.cores;
    /* A result that takes a few rows of a product does not need the rest of it. */
    work.flops = MIN(work.flops, prediction->why.flops / runs);
    work.bytes = MIN(work.bytes, prediction->why.hbm_bytes / runs);
    double halved = chip->double_row ? MIN(work.fp8_flops, work.flops) / 2 : 0;
    double compute_ns = (work.flops - halved) / target_flops_per_ns(chip);
    double memory_ns = work.bytes / cost_peak_dma_bytes_per_ns(prediction->oracle);
    json_put(&prediction->result, "graph_flops", amount_json(work.flops * runs));
    json_put(&prediction->result, "graph_bytes", amount_json(work.bytes * runs));
    json_put(&prediction->result, "bound_ns",
             amount_json(MAX(compute_ns, memory_ns) * runs / cores));
    return true;
}

static bool predict(trn_prediction *prediction, const compile_settings *settings,
                    trn_error *error) {
    const trn_program *program = prediction->program;
    if (!(prediction->oracle = open_oracle(program, settings, error)))
        return false;
    if (!sim_run(&prediction->sim, program->bir, prediction->oracle, &settings->sim,
                 SIM_EXPLAINABLE, error))
        return blame_input(program, error);
    prediction->sim.is_compiled = program->kind != INPUT_BIR;
    bool tried_rewrites;
    if (!sim_explain(&prediction->sim, &prediction->why, error) ||
        !advice_add_findings(program, &prediction->sim, settings, &prediction->why, &tried_rewrites,
                             error))
        return blame_input(program, error);
    cost_log_learned(prediction->oracle, program->bir, settings->options);
    prediction->result = sim_result_json(&prediction->sim, &prediction->why, program->input,
                                         input_kind_names[program->kind]);
    put_memory(prediction, settings);
    if (program->graph && !put_bound(prediction, error))
        return false;
    const char *bundle = settings->cost.bundle;
    json_put(&prediction->result, "bundle", bundle ? json_text(bundle) : json_null());
    json_put(&prediction->result, "devices",
             json_integer(program->graph ? program->graph->devices : bir_rank_count(program->bir)));
    json_put(&prediction->result, "tried_rewrites", json_boolean(tried_rewrites));
    json_put(&prediction->result, "problems", check_problems_json(&program->problems));
    prediction->result_text = json_result(json_incref(prediction->result), error);
    return prediction->result_text != NULL;
}

trn_prediction *trn_predict(const trn_program *program, const trn_options *options,
                            trn_error *error) {
    trn_prediction *prediction = calloc(1, sizeof *prediction);
    if (!prediction) {
        error_no_memory(error);
        return NULL;
    }
    prediction->program = program;
    if (options)
        trn_options_set_log(&prediction->log, options->log, options->log_context);
    compile_settings settings;
    bool ok =
        compile_settings_read(&settings, options, error) && predict(prediction, &settings, error);
    compile_settings_free(&settings);
    if (ok)
        return prediction;
    trn_prediction_free(prediction);
    return NULL;
}

void trn_prediction_free(trn_prediction *prediction) {
    if (!prediction)
        return;
    free(prediction->result_text);
    json_decref(prediction->result);
    sim_explanation_free(&prediction->why);
    sim_free(&prediction->sim);
    if (prediction->oracle)
        cost_oracle_close(prediction->oracle);
    free(prediction);
}

bool trn_predict_latency(const trn_program *program, const trn_options *options,
                         uint64_t *latency_ns, trn_error *error) {
    compile_settings settings;
    cost_oracle *oracle = NULL;
    bool ok = compile_settings_read(&settings, options, error) &&
              (oracle = open_oracle(program, &settings, error)) &&
              (sim_latency(program->bir, oracle, &settings.sim, latency_ns, error) ||
               blame_input(program, error));
    cost_oracle_close(oracle);
    compile_settings_free(&settings);
    return ok;
}

uint64_t trn_prediction_latency_ns(const trn_prediction *prediction) {
    return prediction->sim.latency_ns;
}

const char *trn_prediction_json(const trn_prediction *prediction) {
    return prediction->result_text;
}

bool trn_prediction_event(const trn_prediction *prediction, size_t index, trn_event *event) {
    const simulation *sim = &prediction->sim;
    if (index >= sim->order.count)
        return false;
    const bir_instr *instr = sim_instr(sim, index);
    const bir_source *source = bir_source_at(sim->program, instr->source);
    *event = (trn_event){
        .start_ns = sim->events[index].start,
        .duration_ns = sim->events[index].duration,
        .engine = sim_timeline_names[sim->events[index].timeline],
        .opcode = sim_opcode_name(sim->program, instr),
        .name = bir_string(sim->program, instr->name),
        .label = bir_string(sim->program, source->label),
        .file = bir_string(sim->program, source->file),
        .line = source->line,
        .instruction = sim_instr_at(&sim->order, index),
        .core = sim_segment_of(&sim->order, index)->core,
        .critical = sim_is_critical(&prediction->why, index),
    };
    return true;
}

static bool write_trace(const void *subject, const char *path, trn_error *error) {
    const trn_prediction *prediction = subject;
    return sim_write_trace(&prediction->sim, &prediction->why, path, error);
}

bool trn_prediction_write_trace(const trn_prediction *prediction, const char *path,
                                trn_error *error) {
    return ledger_write_named(path, write_trace, prediction, &prediction->log, error);
}

bool predict_write_trace_in(const trn_prediction *prediction, const char *folder,
                            trn_error *error) {
    return ledger_write_result(folder, "trace.json", write_trace, prediction, &prediction->log,
                               error);
}

char *trn_prediction_diff(const trn_prediction *before, const trn_prediction *after,
                          trn_error *error) {
    return json_result(sim_diff_json(before->result, after->result), error);
}
