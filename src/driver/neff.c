/* launch.json says which function to compile and how to call it, as docs/chips.md describes. */
#include "driver/neff.h"

#include "base/json_build.h"
#include "base/numeric.h"
#include "base/output.h"
#include "base/process.h"
#include "bir/ranks.h"
#include "driver/rewritten.h"
#include "kernel/python.h"
#include "tune/config.h"
#include "tune/failure.h"
#include "tune/protocol.h"

#include <string.h>

bool neff_is_requested(const compile_settings *settings) {
    return settings->is_child && path_exists(TUNE_NEFF_REQUEST_FILE);
}

static bool has_collectives(const bir_program *program) {
    VEC_FOREACH (instr, &program->instrs) {
        if (bir_lane_of(program, instr) == BIR_LANE_COLLECTIVE)
            return true;
    }
    return false;
}

static uint32_t count_cores(const bir_program *program) {
    uint32_t cores = 1;
    VEC_FOREACH (function, &program->functions)
        cores = MAX(cores, function->core + 1);
    return cores;
}

static json_t *kernel_call(const char *reference, const kernel_settings *call) {
    json_t *arguments = json_array(), *parameters = json_object();
    VEC_FOREACH (argument, &call->arguments)
        json_append(&arguments, json_text(*argument));
    VEC_FOREACH (parameter, &call->parameters) {
        const char *text = *parameter;
        size_t length = strcspn(text, "=");
        json_object_setn_new(parameters, text, length, json_text(text + length + 1));
    }
    const char *function = strrchr(reference, ':') + 1;
    return json_pack("{ss% ss so so ss*}", "file", reference,
                     (size_t)(function - reference) - strlen("::"), "function", function, "args",
                     arguments, "params", parameters, "grid",
                     call->grid.count ? call->grid.items[0] : NULL);
}

static bool write_launch(const compilation *job, trn_error *error) {
    if (job->kind != INPUT_KERNEL && job->kernel_source.size == 0)
        return error_set(error, "there is no kernel.py to build a NEFF from");
    kernel_settings printed = {0};
    json_t *launch = NULL;
    if (job->kind == INPUT_KERNEL && !job->is_rewritten)
        launch = kernel_call(job->input, &job->call);
    else if (rewritten_call(job->bir, &printed, error))
        launch = kernel_call(REWRITTEN_FILE "::kernel", &printed);
    kernel_settings_free(&printed);
    json_put(&launch, "version", json_integer(TUNE_FORMAT_VERSION));
    json_put(&launch, "target", json_string(job->chip->name));
    json_put(&launch, "lnc", json_integer(count_cores(job->bir)));
    json_put(&launch, "collectives", json_boolean(has_collectives(job->bir)));
    json_put(&launch, "ranks", json_integer(bir_rank_count(job->bir)));
    bool ok = json_file_write(TUNE_LAUNCH_FILE, launch, error);
    json_decref(launch);
    return ok;
}

/* The package's neff.py, under the Python that traces kernels. */
static bool add_default_command(words *argv, trn_error *error) {
    path_buffer python, tracer;
    if (!kernel_find_python(&python, error) || !kernel_find_tracer(&tracer, error))
        return false;
    words_add(argv, python.text);
    words_format(argv, "%.*s../neff.py", (int)(path_name(tracer.text) - tracer.text), tracer.text);
    return true;
}

static bool read_command(words *argv, trn_error *error) {
    json_t *request = tune_object_read(TUNE_NEFF_REQUEST_FILE, error);
    if (!request)
        return false;
    tune_config_add_words(argv, json_object_get(request, "command"), NULL);
    json_decref(request);
    return (argv->count > 0 || add_default_command(argv, error)) &&
           (!argv->failed || error_no_memory(error));
}

/* It stays in the child's process group, and so under the child's limits. */
static bool run_command(const words *argv, trn_error *error) {
    process_spec spec = {
        .argv = argv->items, .out = PROCESS_TO_STDERR, .err = PROCESS_CAPTURE, .foreground = true};
    process_result result;
    bool ok = process_run(&spec, &result, error);
    if (ok && !process_succeeded(&result)) {
        buffer cause = {0};
        tune_describe_failure(&result, &cause);
        ok = error_set(error, "the NEFF build failed (%s)", buffer_text(&cause));
        buffer_free(&cause);
    }
    ok = output_write_file("neff_build.log", buffer_text(&result.err), result.err.size,
                           ok ? error : NULL) &&
         ok;
    process_result_free(&result);
    return ok;
}

bool neff_build(const compilation *job, trn_error *error) {
    words argv = {0};
    bool ok = write_launch(job, error) && read_command(&argv, error) && run_command(&argv, error) &&
              (path_exists(TUNE_NEFF_FILE) ||
               error_set(error,
                         "%s left no " TUNE_NEFF_FILE ": \"neff_command\" must write it in "
                         "its working folder",
                         argv.items[0]));
    words_free(&argv);
    return ok;
}
