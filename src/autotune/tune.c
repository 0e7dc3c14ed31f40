/* The `tune` command: picks the kind of run, and the program that its children run. */
#include "autotune/finish.h"
#include "autotune/kernel.h"
#include "autotune/measurements.h"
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
    words command = {0};
    trn_program *baseline = NULL;
    setup->pass = "lower";
    bool ok = own_command_make(request->program, request->input, setup->options, &command, error) &&
              (baseline = trn_program_load(request->input, setup->options, error)) &&
              autotune_judge_open(judge, setup, baseline, &command, error) &&
              (!command.failed || error_no_memory(error)) &&
              tune_run_compiler(
                  setup,
                  &(tune_compiler){command.items[0], command.items + 1, .is_compile_command = true},
                  result, error);
    words_free(&command);
    return ok;
}

static bool tune_input(tune_setup *setup, tune_result *result, trn_error *error) {
    autotune_judge judge = {0};
    setup->default_timeout_seconds = DEFAULT_SEARCH_SECONDS;
    bool ok = (kernel_is_reference(setup->request->input) ? tune_kernel : tune_graph)(
                  setup, &judge, result, error) &&
              autotune_judge_conclude(&judge, result, error) &&
              tune_finish_input(setup, judge.baseline, result, error);
    autotune_judge_close(&judge);
    return ok;
}

/* Of a run that compiled nothing of ours. */
static bool report_search(const tune_setup *setup, trn_error *error) {
    const char *folder = setup->request->folder;
    return !folder || report_finished_run(folder, setup->options, NULL, NULL, error);
}

static bool tune_logged(tune_setup *setup, tune_result *result, trn_error *error) {
    const trn_options *options = setup->options;
    words flags = {0};
    bool overridden = driver_option_flags(options, "compile", &flags) && flags.count > 0;
    if (overridden)
        error_usage(error, "%s: with --from-log, the compile's flags come from the log",
                    flags.items[0]);
    words_free(&flags);
    path_buffer program;
    tune_compiler compiler = {program.text, .is_compile_command = true, .log = setup->subject};
    bool is_ours = !option_given(options, "compiler");
    setup->default_timeout_seconds = is_ours ? DEFAULT_SEARCH_SECONDS : 0;
    return !overridden &&
           own_command_find_program(options, setup->request->program, &program, error) &&
           tune_run_compiler(setup, &compiler, result, error) &&
           (is_ours ? tune_finish_logged(setup, program.text, result, error)
                    : report_search(setup, error));
}

static bool check_request(const trn_tune_request *request, const trn_options *options,
                          trn_error *error) {
    bool has_space = option_given(options, "space"), has_table = option_given(options, "table");
    if ((request->input != NULL) + has_space + has_table + option_given(options, "from-log") != 1)
        return error_usage(error, "give one thing to tune: INPUT, --space, --table or --from-log");
    if (request->command && request->command[0] && !has_space)
        return error_usage(error, "a command after -- needs --space");
    return request->folder || has_table || error_usage(error, "name the output folder with -o DIR");
}

/* A command or a table is not compiled here. */
static void warn_of_compile_flags(const trn_options *options) {
    words flags = {0};
    driver_option_flags(options, "compile", &flags);
    if (option_given(options, "compiler"))
        words_add(&flags, "--compiler");
    for (size_t i = 0; i < flags.count; i++)
        log_message(options, TRN_LOG_WARNING, "%s has no effect with --space or --table",
                    flags.items[i]);
    words_free(&flags);
}

static bool run(const trn_tune_request *request, const trn_options *options, tune_result *result,
                trn_error *error) {
    tune_setup setup = {request, options, .subject = request->input,
                        .keep_measurement = tune_keep_measurement};
    if (request->input)
        return tune_input(&setup, result, error);
    if ((setup.subject = option_text(options, "from-log")))
        return tune_logged(&setup, result, error);
    warn_of_compile_flags(options);
    if ((setup.subject = option_text(options, "table")))
        return tune_run_table(&setup, setup.subject, result, error) && report_search(&setup, error);
    setup.subject = option_text(options, "space");
    return tune_run_space_file(&setup, setup.subject, request->command, result, error) &&
           report_search(&setup, error);
}

char *trn_tune(const trn_tune_request *request, const trn_options *options, trn_error *error) {
    tune_result result = {0};
    char *json = NULL;
    if (check_request(request, options, error) && run(request, options, &result, error)) {
        json = result.json;
        result.json = NULL;
    }
    tune_result_free(&result);
    return json;
}
