/* Compiles the winner, predicts it once more in full, and writes the trace and the report. */
#include "autotune/finish.h"

#include "autotune/judge.h"
#include "base/json_build.h"
#include "check/settings.h"
#include "driver/compilation.h"
#include "driver/compile.h"
#include "driver/options.h"
#include "driver/predict.h"
#include "driver/report.h"
#include "tune/jobs/compile_command.h"
#include "tune/protocol.h"

/* For the program in the folder. `baseline` may be NULL. */
static bool explain_winner(const char *folder, input_kind kind, const trn_options *options,
                           const trn_program *baseline, const tune_result *result,
                           trn_error *error) {
    trn_program *program = NULL;
    trn_prediction *winner = NULL, *before = NULL;
    bool ok = (program = program_load_compiled(folder, kind, options, error)) &&
              (winner = trn_predict(program, options, error)) &&
              predict_write_trace_in(winner, folder, error) &&
              (!baseline || (before = trn_predict(baseline, options, error))) &&
              report_finished_run(folder, options, &(report_outcome){before, winner, result->json},
                                  error);
    trn_prediction_free(before);
    trn_prediction_free(winner);
    trn_program_free(program);
    return ok;
}

bool tune_finish_input(const tune_setup *setup, compile_settings settings,
                       const trn_program *baseline, const tune_result *result, trn_error *error) {
    const trn_tune_request *request = setup->request;
    log_message(setup->options, TRN_LOG_PROGRESS, "Compiling the winner");
    input_kind kind = baseline->kind;
    if (kind == INPUT_BIR)
        log_message(setup->options, TRN_LOG_WARNING,
                    "%s is already scheduled, and so offers no choices: tune the graph or kernel "
                    "that it came from",
                    request->input);
    bool is_tuned = json_array_size(json_object_get(result->design, "design")) > 0;
    settings.kernel.parameters = (words){0}; /* the design holds one value of each list */
    settings.design_file = result->design_path.text;
    char *summary = NULL;
    bool ok =

        (summary = compile_into(request->input, request->folder, &settings, error)) &&
        explain_winner(request->folder, kind, setup->options, is_tuned ? baseline : NULL, result,
                       error);
    free(summary);
    return ok;
}

/* The logged flags are the command line's to parse, so the last compile is a child too. */
bool tune_finish_logged(const tune_setup *setup, const char *program, tune_result *result,
                        trn_error *error) {
    const char *log = setup->subject, *folder = setup->request->folder;
    tune_compile_command command;
    words argv = {0};
    process_result ran = {0};
    bool ok = tune_compile_command_from_log(&command, log, error);
    words_add_all(&argv, (const char *[]){program, "compile", command.input.text, NULL});
    words_add_all(&argv, command.flags.items);
    words_add_all(&argv, (const char *[]){"--design=" TUNE_DESIGN_FILE, "--output=.",
                                          "--logfile=/dev/null", "--json", "--" CHECK_WINNER_OPTION,
                                          NULL});
    ok = ok && (!argv.failed || error_no_memory(error)) &&
         process_run(&(process_spec){argv.items, .folder = folder, .out = PROCESS_CAPTURE,
                                     .err = PROCESS_CAPTURE, .foreground = true},
                     &ran, error) &&
         (process_succeeded(&ran) ||
          error_set(error, "the winner did not compile: %s", buffer_text(&ran.err)));

    json_t *summary = ok ? json_loads(buffer_text(&ran.out), 0, NULL) : NULL;
    const char *checked = json_string_value(json_object_get(summary, "checked"));
    ok = ok && (!checked || autotune_say_checked(result, checked, error));
    json_decref(summary);

    /* The trace is made by the model that scored the designs. */
    json_t *logged = json_object();
    for (const char *const *name = driver_timing_options; ok && *name; name++) {
        const char *value = tune_compile_command_flag(&command, *name);
        if (value)
            json_put(&logged, *name, json_text(value));
    }
    trn_options *options = ok ? driver_restore_timing_options(logged, setup->options, error) : NULL;
    json_decref(logged);
    ok = options && explain_winner(folder, compilation_kind_of(command.input.text), options, NULL,
                                   result, error);
    trn_options_free(options);
    process_result_free(&ran);
    words_free(&argv);
    tune_compile_command_free(&command);
    return ok;
}
