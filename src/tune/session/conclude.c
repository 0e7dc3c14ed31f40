/* Keeps or discards the winner, and writes the design, the list of designs and the result. */
#include "base/json_emit.h"
#include "base/ledger.h"
#include "base/output.h"
#include "base/staging.h"
#include "tune/design_file.h"
#include "tune/protocol.h"
#include "tune/session/session.h"

#include <math.h>

#define TREE_FILE "mcts_tree.dot"

static const char *const of_an_earlier_winner[] = {
    TREE_FILE,    TUNE_METRIC_STORE_FILE, "bir.json",         "kernel.py",
    "trace.json", "report.html",          "predictions.json", NULL};

static void log_decision(const tune_session *session, tune_winner winner) {
    double change = (winner.value - winner.baseline) / winner.baseline * 100;
    if (change < 0)
        log_message(session->log, TRN_LOG_INFO,
                    "This is an improvement of %.2f%%. Using autotuned design.", -change);
    else if (change > 0)
        log_message(session->log, TRN_LOG_INFO, "This was a regression of %.2f%%. Using baseline.",
                    change);
    else
        log_message(session->log, TRN_LOG_INFO,
                    "There was no change in the metric. Using baseline.");
}

static void write_failures(const tune_scores *scores, buffer *out) {
    buffer_add(out, ",\"failures\":[");
    VEC_FOREACH (failure, &scores->failures) {
        buffer_add(out, failure == scores->failures.items ? "{\"cause\":" : ",{\"cause\":");
        json_emit_string(out, failure->example);
        buffer_format(out, ",\"count\":%zu}", failure->count);
    }
    buffer_add(out, "]");
}

static void write_design(const tune_session *session, uint32_t evaluation, buffer *out) {
    const tune_scores *scores = &session->scores;
    tune_ids design = tune_scores_design(scores, evaluation);
    buffer_add(out, "\"design\":");
    tune_space_write_design(session->space, evaluation ? design : (tune_ids){0}, out);
    if (session->space->flat) {
        buffer_add(out, ",\"params\":");
        tune_space_write_named(session->space, design, scores->evaluations.items[0].shape, out);
    }
}

/* Whether the result's values come from a chip. */
static bool is_measured(const tune_session *session) {
    return session->chip_reward ? session->finalists.count > 0
                                : session->reward && session->reward->on_chip;
}

static void write_measurements(const tune_session *session, buffer *out) {
    buffer_format(out, ",\"measured\":%s", is_measured(session) ? "true" : "false");
    if (!session->chip_reward || !is_measured(session))
        return;
    buffer_add(out, ",\"search_unit\":");
    json_emit_string(out, session->client->unit);
    buffer_add(out, ",\"finalists\":[");
    VEC_FOREACH (finalist, &session->finalists) {
        buffer_add(out, finalist == session->finalists.items ? "{" : ",{");
        write_design(session, finalist->evaluation, out);
        buffer_add(out, ",\"predicted\":");
        tune_json_write_number(out, tune_scores_value(&session->scores, finalist->evaluation));
        buffer_add(out, ",\"measured\":");
        tune_json_write_number(out, finalist->confirmed);
        buffer_add(out, "}");
    }
    buffer_add(out, "]");
}

/* Leaves the object open. */
static void write_summary(const tune_session *session, tune_winner kept, buffer *out) {
    static const char *const endings[] = {"finished", "timeout", "interrupted"};
    const tune_scores *scores = &session->scores;
    buffer_add(out, "{\"baseline\":");
    tune_json_write_number(out, kept.baseline);
    buffer_add(out, ",\"best\":");
    tune_json_write_number(out, kept.value);
    buffer_add(out, ",\"unit\":");
    json_emit_string(out, is_measured(session) ? "ns" : session->client->unit);
    buffer_add(out, ",\"improvement_percent\":");
    tune_json_write_number(out, (kept.baseline - kept.value) / kept.baseline * 100);
    buffer_format(out, ",\"kept\":\"%s\",", kept.evaluation ? "tuned" : "baseline");
    write_design(session, kept.evaluation, out);
    write_measurements(session, out);
    buffer_format(out, ",\"search\":\"%s\",\"ended\":\"%s\",\"evaluations\":%zu,\"failed\":%zu",
                  session->strategy->short_name, endings[session->ending],
                  scores->evaluations.count, scores->failed);
    write_failures(scores, out);
}

static void write_history(const tune_scores *scores, buffer *out) {
    buffer_add(out, ",\"history\":[");
    for (uint32_t i = 0; i < scores->evaluations.count; i++) {
        buffer_add(out, i ? "," : "");
        tune_json_write_number(out, tune_scores_value(scores, i));
    }
    buffer_add(out, "]");
}

/* A tree's winner has its plans' dumps and its input's fingerprint in the store. */
static bool read_details(tune_session *session, uint32_t evaluation, json_t **details,
                         trn_error *error) {
    const char *given = session->setup->input_fingerprint;
    if (session->space->flat) {
        *details = json_pack("{ss*}", "input", given);
        return true;
    }
    buffer design = {0};
    tune_outcome outcome;
    tune_space_write_design(session->space, tune_scores_design(&session->scores, evaluation),
                            &design);
    bool ok = tune_store_find_design(session->store, buffer_text(&design), &outcome, error);
    *details = json_loads(outcome.details, 0, NULL);
    tune_outcome_free(&outcome);
    buffer_free(&design);
    return ok;
}

static bool make_design_file(tune_session *session, tune_winner kept, const char *summary_text,
                             json_t **file, trn_error *error) {
    json_t *details = NULL;
    if (!read_details(session, kept.evaluation, &details, error))
        return false;
    buffer shape = {0};
    tune_space_write_shape(session->space, session->scores.evaluations.items[kept.evaluation].shape,
                           &shape);
    json_t *points = json_loads(buffer_text(&shape), 0, NULL);
    json_t *summary = json_loads(summary_text, 0, NULL);
    *file = tune_design_file_make(json_object_get(summary, "design"), points,
                                  json_object_get(details, "dumps"),
                                  json_object_get(details, "input"), session->config.passes);
    json_object_set(*file, "source", session->client->source);
    const char *const copied[] = {"params", "baseline", "best", "unit"};
    for (size_t i = 0; i < sizeof copied / sizeof *copied; i++)
        json_object_set(*file, copied[i], json_object_get(summary, copied[i]));
    json_decref(summary);
    json_decref(points);
    json_decref(details);
    buffer_free(&shape);
    return *file || error_no_memory(error);
}

static bool save_tree(const tune_session *session, const staging *stage, trn_error *error) {
    buffer graphviz = {0};
    path_buffer path;
    tune_search_draw(session->search, &graphviz);
    bool ok = !graphviz.data || (staging_path(stage, TREE_FILE, &path, error) &&
                                 output_write_file(path.text, graphviz.data, graphviz.size, error));
    buffer_free(&graphviz);
    return ok;
}

static bool write_files(const tune_session *session, const json_t *design, const staging *stage,
                        trn_error *error) {
    path_buffer path;
    return staging_path(stage, TUNE_DESIGN_FILE, &path, error) &&
           json_file_write(path.text, design, error) &&
           staging_path(stage, "designs.csv", &path, error) &&
           tune_scores_export(&session->scores, path.text, error) &&
           save_tree(session, stage, error);
}

static bool save(tune_session *session, const char *summary, tune_result *result,
                 trn_error *error) {
    const tune_setup *setup = session->setup;
    words inputs = {0};
    words_add(&inputs, setup->subject ? setup->subject : "");
    if (setup->request->command)
        words_add_all(&inputs, setup->request->command);
    staging stage = {setup->request->folder, session->log, of_an_earlier_winner,
                     .inputs = inputs.items};
    bool ok = (!inputs.failed || error_no_memory(error)) &&
              path_join(&result->design_path, session->folder.text, TUNE_DESIGN_FILE, error) &&
              staging_open(&stage, error) &&
              staging_close(&stage, write_files(session, result->design, &stage, error), error) &&
              tune_store_set_summary(session->store, summary, error);
    if (ok)
        log_message(session->log, TRN_LOG_INFO, "Saving autotuned design to %s",
                    result->design_path.text);
    words_free(&inputs);
    return ok;
}

static bool export_scores(const void *scores, const char *path, trn_error *error) {
    return tune_scores_export(scores, path, error);
}

bool tune_session_conclude(tune_session *session, tune_winner winner, tune_result *result,
                           trn_error *error) {
    log_decision(session, winner);
    if (!(winner.value < winner.baseline))
        winner = (tune_winner){0, winner.baseline, winner.baseline};
    buffer summary = {0}, whole = {0};
    write_summary(session, winner, &summary);
    buffer_add(&whole, buffer_text(&summary));
    write_history(&session->scores, &whole);
    buffer_add(&summary, "}");
    buffer_add(&whole, "}");
    result->json = whole.data;

    const char *csv = session->config.csv_path;
    bool ok =
        (!(summary.failed || whole.failed) || error_no_memory(error)) &&
        make_design_file(session, winner, summary.data, &result->design, error) &&
        (!session->store || save(session, summary.data, result, error)) &&
        (!csv || ledger_write_named(csv, export_scores, &session->scores, session->log, error));
    buffer_free(&summary);
    return ok;
}
