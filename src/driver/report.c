/* Gathers what a report shows: a prediction, a tuning run, or both. */
#include "driver/report.h"

#include "base/json_build.h"
#include "base/ledger.h"
#include "base/path.h"
#include "driver/options.h"
#include "driver/predict.h"
#include "report/report.h"
#include "trntune/trntune.h"
#include "tune/protocol.h"

#include <string.h>

#define REPORT_FILE "report.html"
#define PREDICTIONS_FILE "predictions.json"

static json_t *new_page_data(void) {
    return json_pack("{ss}", "version", trn_version());
}

static json_t *sources_of(const trn_prediction *prediction, const char *input_path) {
    return report_sources(prediction->sim.program, &prediction->why, input_path);
}

/* Takes `sources` over. */
static void add_prediction(json_t **data, const trn_prediction *prediction, json_t *sources) {
    json_put(data, "result", json_deep_copy(prediction->result));
    json_put(data, "timeline", report_timeline(&prediction->sim, &prediction->why));
    json_put(data, "sources", sources);
}

static bool write_page(const void *data, const char *path, trn_error *error) {
    return report_write(path, data, error);
}

static bool write_json(const void *value, const char *path, trn_error *error) {
    return json_file_write(path, value, error);
}

bool trn_prediction_write_report(const trn_prediction *prediction, const char *path,
                                 trn_error *error) {
    json_t *data = new_page_data();
    add_prediction(&data, prediction, sources_of(prediction, prediction->program->input));
    bool ok = ledger_write_named(path, write_page, data, &prediction->log, error);
    json_decref(data);
    return ok;
}

/* `saved` is what predictions.json holds. It and `winner` are NULL together. */
static bool write_run(const char *folder, const tune_record *record, const json_t *saved,
                      const trn_prediction *winner, const trn_options *log, trn_error *error) {
    json_t *data = new_page_data();
    json_put(&data, "tuning", report_tuning(record));
    json_t *baseline = json_object_get(saved, "baseline");
    json_t *sources = json_object_get(saved, "sources");
    if (json_is_object(baseline))
        json_put(&data, "baseline", json_incref(baseline));
    if (winner)
        add_prediction(&data, winner, json_is_array(sources) ? json_incref(sources) : json_array());
    bool ok = ledger_write_result(folder, REPORT_FILE, write_page, data, log, error);
    json_decref(data);
    return ok;
}

/* The run's summary ties the predictions, and bir.json with them, to that run. The sources are kept
 * because the user goes on to edit them. */
static json_t *predictions_json(const tune_record *record, const trn_options *options,
                                const trn_prediction *baseline, const trn_prediction *winner) {
    return json_pack("{si sO? so sO? sO so}", "version", TUNE_FORMAT_VERSION, "run",
                     record->summary, "options", driver_save_timing_options(options), "baseline",
                     baseline ? baseline->result : NULL, "winner", winner->result, "sources",
                     sources_of(winner, record->subject));
}

bool report_finished_run(const char *folder, const trn_options *options,
                         const trn_prediction *baseline, const trn_prediction *winner,
                         trn_error *error) {
    tune_record record;
    bool ok = tune_record_read(&record, folder, error);
    json_t *saved = ok && winner ? predictions_json(&record, options, baseline, winner) : NULL;
    ok = ok &&
         (!winner ||
          ledger_write_result(folder, PREDICTIONS_FILE, write_json, saved, options, error)) &&
         write_run(folder, &record, saved, winner, options, error);
    json_decref(saved);
    tune_record_free(&record);
    return ok;
}

static input_kind kind_of(const json_t *result) {
    const char *name = json_string_value(json_object_get(result, "input_kind"));
    for (input_kind kind = 0; name && kind < INPUT_KINDS; kind++) {
        if (strcmp(name, input_kind_names[kind]) == 0)
            return kind;
    }
    return INPUT_BIR;
}

/* Times the winner again. The saved baseline stays beside it only if that gives the same time. */
static bool write_with_winner(const char *folder, const tune_record *record, json_t *saved,
                              const trn_options *given, trn_error *error) {
    const json_t *earlier = json_object_get(saved, "winner");
    trn_options *options =
        driver_restore_timing_options(json_object_get(saved, "options"), given, error);
    trn_program *program =
        options ? program_load_compiled(folder, kind_of(earlier), options, error) : NULL;
    trn_prediction *winner = program ? trn_predict(program, options, error) : NULL;
    if (winner && !json_equal(json_object_get(earlier, "latency_ns"),
                              json_object_get(winner->result, "latency_ns"))) {
        log_message(given, TRN_LOG_WARNING,
                    "bir.json or the cost model has changed since the run, so the baseline is not "
                    "shown beside the winner");
        json_object_del(saved, "baseline");
    }
    bool ok = winner && write_run(folder, record, saved, winner, given, error);
    trn_prediction_free(winner);
    trn_program_free(program);
    trn_options_free(options);
    return ok;
}

static bool is_of_run(const json_t *saved, const tune_record *record) {
    const json_t *run = json_object_get(saved, "run");
    return json_equal(json_object_get(run, "design"), json_object_get(record->summary, "design")) &&
           json_equal(json_object_get(run, "unit"), json_object_get(record->summary, "unit")) &&
           (float)json_number_value(json_object_get(run, "best")) ==
               (float)json_number_value(json_object_get(record->summary, "best"));
}

static bool write_again(const char *folder, const tune_record *record, const trn_options *options,
                        trn_error *error) {
    path_buffer path;
    json_t *saved = NULL;
    if (!path_join(&path, folder, PREDICTIONS_FILE, error) ||
        (path_exists(path.text) && !(saved = tune_object_read(path.text, error))))
        return false;
    bool ok = is_of_run(saved, record) ? write_with_winner(folder, record, saved, options, error)
                                       : write_run(folder, record, NULL, NULL, options, error);
    json_decref(saved);
    return ok;
}

char *trn_report(const char *folder, const trn_options *options, trn_error *error) {
    tune_record record;
    path_buffer path;
    bool ok = tune_record_read(&record, folder, error) &&
              write_again(folder, &record, options, error) &&
              path_join(&path, folder, REPORT_FILE, error);
    tune_record_free(&record);
    return ok ? json_result(json_pack("{so}", "report", json_text(path.text)), error) : NULL;
}
