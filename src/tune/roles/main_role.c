/* The main role: a whole tuning run, at the first tuning point of a compile. */
#include "tune/job.h"
#include "tune/protocol.h"
#include "tune/roles/tuner.h"

bool trn_tuner_set_command(trn_tuner *tuner, const char *const *argv, trn_error *error) {
    if (!argv || !argv[0])
        return error_usage(error, "the tuner's command is empty");
    tuner->is_compile_command = false;
    words_free(&tuner->command);
    words_add_all(&tuner->command, argv);
    return !tuner->command.failed || error_no_memory(error);
}

bool tune_set_compile_command(trn_tuner *tuner, const char *const *argv, trn_error *error) {
    tuner->is_compile_command = trn_tuner_set_command(tuner, argv, error);
    return tuner->is_compile_command;
}

static bool run(const trn_tuner *tuner, const tune_setup *setup, tune_result *result,
                trn_error *error) {
    if (tuner->command.count > 0) {
        tune_compiler compiler = {tuner->command.items[0], tuner->command.items + 1,
                                  .is_compile_command = tuner->is_compile_command};
        return tune_run_compiler(setup, &compiler, result, error);
    }
    const char *log = tuner->settings.log_path;
    const char *program = tuner->settings.compiler;
    path_buffer own;
    tune_compiler compiler = {program ? program : own.text, .is_compile_command = true,
                              .log = log ? log : TUNE_LOG_FILE};
    return (program || process_own_program(&own, error)) &&
           tune_run_compiler(setup, &compiler, result, error);
}

bool tune_main_search(trn_tuner *tuner, trn_error *error) {
    const char *folder = tuner->settings.folder.text;
    trn_tune_request request = {.folder = *folder ? folder : "autotune"};
    const char *pass = tuner->pass ? tuner->pass : "the program";
    tune_setup setup = {&request, tuner->options, .subject = pass, .pass = pass,
                        .fingerprint = tuner->input_fingerprint};
    tune_result result = {0};
    bool ok = run(tuner, &setup, &result, error);
    tuner->design = json_incref(json_object_get(result.design, "design"));
    tune_result_free(&result);
    return ok;
}
