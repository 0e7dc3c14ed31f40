/* The `tune` command: picks the kind of run, and the program that its children run. */
#include "autotune/finish.h"
#include "autotune/kernel.h"
#include "autotune/measurements.h"
#include "autotune/rewrite.h"
#include "driver/compile.h"
#include "driver/options.h"
#include "driver/own_command.h"
#include "driver/report.h"
#include "kernel/trace.h"
#include "trntune/program.h"
#include "tune/options.h"

#include <string.h>

/* With the baseline and the last compile, a run that is given no budget takes about a minute. */
#define DEFAULT_SEARCH_SECONDS 45

/* Compiling the baseline here finds a bad input before anything is written. */
static bool tune_graph(tune_setup *setup, autotune_judge *judge, tune_result *result,
                       trn_error *error) {
    const trn_tune_request *request = setup->request;
    const compile_settings *settings = &judge->settings->compile;
    words command = {0};
    trn_program *baseline = NULL;
    setup->pass = "lower";
    bool ok = own_command_make(request->program, request->input, settings, &command, error) &&
              (baseline = program_load(request->input, settings, error)) &&
              autotune_judge_open(judge, setup, baseline, &command, error) &&
              (!command.failed || error_no_memory(error)) &&
              tune_run_compiler(
                  setup,
                  &(tune_compiler){command.items[0], command.items + 1, .is_compile_command = true},
                  result, error);
    words_free(&command);
    return ok;
}

static bool tune_input(tune_setup *setup, const autotune_settings *settings, tune_result *result,
                       trn_error *error) {
    autotune_judge judge = {.settings = settings};
    setup->default_timeout_seconds = DEFAULT_SEARCH_SECONDS;
    bool is_kernel = kernel_is_reference(setup->request->input);
    bool rewrites = is_kernel && (settings->rewrites || !settings->compile.kernel.parameters.count);
    if (!compile_has_room_for_kernel(setup->request->input, setup->request->folder,
                                     &settings->compile, rewrites, error))
        return false;
    bool ok = rewrites
                  ? tune_rewrites(setup, &judge, result, error)
                  : (is_kernel ? tune_kernel : tune_graph)(setup, &judge, result, error) &&
                        autotune_judge_conclude(&judge, result, error) &&
                        tune_finish_input(setup, settings->compile, judge.baseline, result, error);
    autotune_judge_close(&judge);
    return ok;
}

/* Of a run that compiled nothing of ours. */
static bool report_search(const tune_setup *setup, trn_error *error) {
    const char *folder = setup->request->folder;
    return !folder || report_finished_run(folder, setup->options, &(report_outcome){0}, error);
}

static bool tune_logged(tune_setup *setup, const compile_settings *settings, tune_result *result,
                        trn_error *error) {
    words flags = {0};
    bool overridden =
        driver_option_flags(settings->options, "compile", NULL, &flags) && flags.count > 0;
    if (overridden)
        error_usage(error, "%s: with --from-log, the compile's flags come from the log",
                    flags.items[0]);
    words_free(&flags);
    path_buffer program;
    tune_compiler compiler = {program.text, .is_compile_command = true, .log = setup->subject};
    bool is_ours = !settings->compiler;
    setup->default_timeout_seconds = is_ours ? DEFAULT_SEARCH_SECONDS : 0;
    return !overridden &&
           own_command_find_program(settings, setup->request->program, &program, error) &&
           tune_run_compiler(setup, &compiler, result, error) &&
           (is_ours ? tune_finish_logged(setup, program.text, result, error)
                    : report_search(setup, error));
}

static bool check_request(const trn_tune_request *request, const autotune_settings *settings,
                          trn_error *error) {
    bool has_space = settings->space_file, has_table = settings->table_file;
    if ((request->input != NULL) + has_space + has_table + (settings->log_file != NULL) != 1)
        return error_usage(error, "give one thing to tune: INPUT, --space, --table or --from-log");
    if (settings->rewrites && !(request->input && kernel_is_reference(request->input)))
        return error_usage(error, "--rewrite is for a kernel, given as FILE.py::FUNCTION");
    if (request->command && request->command[0] && !has_space)
        return error_usage(error, "a command after -- needs --space");
    return request->folder || has_table || error_usage(error, "name the output folder with -o DIR");
}

/* A command or a table is not compiled here. */
static void warn_of_compile_flags(const compile_settings *settings) {
    words flags = {0};
    driver_option_flags(settings->options, "compile", NULL, &flags);
    if (settings->compiler)
        words_add(&flags, "--compiler");
    for (size_t i = 0; i < flags.count; i++)
        log_message(settings->options, TRN_LOG_WARNING, "%s has no effect with --space or --table",
                    flags.items[i]);
    words_free(&flags);
}

static bool run(const trn_tune_request *request, const autotune_settings *settings,
                tune_result *result, trn_error *error) {
    tune_setup setup = {request, settings->compile.options, .subject = request->input,
                        .keep_measurement = tune_keep_measurement};
    if (request->input)
        return tune_input(&setup, settings, result, error);
    if ((setup.subject = settings->log_file))
        return tune_logged(&setup, &settings->compile, result, error);
    warn_of_compile_flags(&settings->compile);
    if ((setup.subject = settings->table_file))
        return tune_run_table(&setup, setup.subject, settings->objective, result, error) &&
               report_search(&setup, error);
    setup.subject = settings->space_file;
    return tune_run_space_file(&setup, setup.subject, request->command, result, error) &&
           report_search(&setup, error);
}

char *trn_tune(const trn_tune_request *request, const trn_options *options, trn_error *error) {
    tune_result result = {0};
    char *json = NULL;
    autotune_settings settings;
    if (autotune_settings_read(&settings, options, error) &&
        check_request(request, &settings, error) && run(request, &settings, &result, error)) {
        json = result.json;
        result.json = NULL;
    }
    tune_result_free(&result);
    autotune_settings_free(&settings);
    return json;
}
