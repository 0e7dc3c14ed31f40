/* Gathers what a report shows: a prediction, a tuning run, or both. */
#include "driver/report.h"

#include "base/json_build.h"
#include "base/ledger.h"
#include "base/numeric.h"
#include "base/path.h"
#include "bir/interpret.h"
#include "driver/options.h"
#include "driver/predict.h"
#include "report/report.h"
#include "trntune/trntune.h"
#include "tune/protocol.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define REPORT_FILE "report.html"
#define PREDICTIONS_FILE "predictions.json"

static json_t *new_page_data(void) {
    return json_pack("{ss}", "version", trn_version());
}

/* Any of the three may be NULL. */
static json_t *sources_of(const json_t *result, const json_t *baseline, const json_t *remarks,
                          const char *input_path) {
    json_t *wanted = json_object();
    report_want_lines(wanted, result);
    report_want_lines(wanted, baseline);
    report_want_lines(wanted, remarks);
    json_t *sources = report_sources(wanted, input_path);
    json_decref(wanted);
    return sources;
}

/* "x bf16[128,512]" */
static json_t *tensor_json(const bir_program *program, const bir_tensor *tensor) {
    npy_array form = bir_array_form(program, tensor);
    buffer text = {0};
    buffer_format(&text, "%s %s[", bir_string(program, tensor->name),
                  bir_dtypes[tensor->dtype].short_name);
    for (size_t axis = 0; axis < form.rank; axis++)
        buffer_format(&text, "%s%" PRId64, axis ? "," : "", form.shape[axis]);
    buffer_add(&text, "]");
    json_t *string = text.failed ? NULL : json_text(buffer_text(&text));
    buffer_free(&text);
    return string;
}

/* The program's tensors, and the kernel's other arguments as they were given. */
static json_t *call_json(const bir_program *program, const kernel_settings *call) {
    json_t *tensors = json_array(), *settings = json_array();
    VEC_FOREACH (tensor, &program->tensors) {
        if (tensor->input)
            json_append(&tensors, tensor_json(program, tensor));
    }
    VEC_FOREACH (argument, &call->arguments) {
        if (!isalpha((unsigned char)**argument) || !path_has_suffix(*argument, "]"))
            json_append(&settings, json_text(*argument));
    }
    VEC_FOREACH (parameter, &call->parameters)
        json_append(&settings, json_text(*parameter));
    return json_pack("{so so}", "tensors", tensors, "settings", settings);
}

static void add_prediction(json_t **data, const trn_prediction *prediction) {
    json_put(data, "result", json_deep_copy(prediction->result));
    json_put(data, "timeline", report_timeline(&prediction->sim, &prediction->why));
    json_put(data, "memory", report_memory(&prediction->sim));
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
    const trn_program *program = prediction->program;
    add_prediction(&data, prediction);
    json_put(&data, "sources", sources_of(prediction->result, NULL, NULL, program->input));
    json_put(&data, "call", call_json(program->bir, &program->call));
    bool ok = ledger_write_named(path, write_page, data, &prediction->log, error);
    json_decref(data);
    return ok;
}

/* `saved` is what predictions.json holds. It and `winner` are NULL together. */
static bool write_run(const char *folder, const tune_record *record, const json_t *saved,
                      const trn_prediction *winner, const trn_options *log, trn_error *error) {
    json_t *data = new_page_data();
    json_put(&data, "tuning", report_tuning(record));
    static const char *const kept[] = {"baseline", "call", "remarks"};
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        if (json_is_object(json_object_get(saved, kept[i])))
            json_put(&data, kept[i], json_incref(json_object_get(saved, kept[i])));
    }
    json_t *sources = json_object_get(saved, "sources");
    json_put(&data, "sources", json_is_array(sources) ? json_incref(sources) : json_array());
    if (winner)
        add_prediction(&data, winner);
    bool ok = ledger_write_result(folder, REPORT_FILE, write_page, data, log, error);
    json_decref(data);
    return ok;
}

/* What the command's answer says of the winner, beyond the summary in the store. */
static json_t *remarks_json(const char *answer) {
    static const char *const keys[] = {"checked", "changes", "left"};
    json_t *whole = answer ? json_loads(answer, 0, NULL) : NULL, *remarks = json_object();
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (json_object_get(whole, keys[i]))
            json_put(&remarks, keys[i], json_incref(json_object_get(whole, keys[i])));
    }
    json_decref(whole);
    return remarks;
}

/* The run's summary ties the predictions, and bir.json with them, to that run. The sources are kept
 * because the user goes on to edit them. */
static json_t *predictions_json(const tune_record *record, const trn_options *options,
                                const report_outcome *run) {
    kernel_settings call;
    bool has_call = kernel_settings_read(&call, options, NULL);
    json_t *remarks = remarks_json(run->answer);
    json_t *baseline = run->baseline ? run->baseline->result : NULL, *winner = run->winner->result;
    json_t *sources = sources_of(winner, baseline, remarks, record->subject);
    json_t *saved =
        json_pack("{si sO? so sO? sO so so so}", "version", TUNE_FORMAT_VERSION, "run",
                  record->summary, "options", driver_save_timing_options(options), "baseline",
                  baseline, "winner", winner, "sources", sources, "call",
                  has_call ? call_json(run->winner->sim.program, &call) : NULL, "remarks", remarks);
    kernel_settings_free(&call);
    return saved;
}

bool report_finished_run(const char *folder, const trn_options *options, const report_outcome *run,
                         trn_error *error) {
    const trn_prediction *winner = run->winner;
    tune_record record;
    bool ok = tune_record_read(&record, folder, error);
    json_t *saved = ok && winner ? predictions_json(&record, options, run) : NULL;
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
