/* A kernel's parameters are a flat space, and each child is `trntune compile` with one value of
 * each. A value stays the text that the user typed. */
#include "autotune/kernel.h"

#include "bir/print.h"
#include "driver/kernel_design.h"
#include "driver/options.h"
#include "driver/own_command.h"
#include "kernel/trace.h"
#include "tune/design_file.h"
#include "tune/jobs/fingerprint.h"
#include "tune/protocol.h"
#include "tune/space/flat.h"

#include <string.h>

/* Up to the next comma outside brackets and quotes. */
static size_t value_length(const char *text) {
    int depth = 0;
    char quote = 0;
    const char *at = text;
    for (; *at && (quote || depth > 0 || *at != ','); at++) {
        if (quote && *at == '\\' && at[1])
            at++;
        else if (quote)
            quote = *at == quote ? 0 : quote;
        else if (*at == '\'' || *at == '"')
            quote = *at;
        else
            depth += (strchr("([{", *at) != NULL) - (strchr(")]}", *at) != NULL);
    }
    return (size_t)(at - text);
}

static bool add_parameter(tune_space *space, const char *setting, trn_error *error) {
    size_t name_length = strcspn(setting, "=");
    if (name_length == 0 || !setting[name_length])
        return error_usage(error, "--param takes NAME=V1,V2,..., not '%s'", setting);
    arena text = {0};
    tune_id_list values = {0};
    bool ok = true;
    for (const char *at = setting + name_length; ok && *at;) {
        at += 1 + strspn(at + 1, " ");
        size_t length = value_length(at), trimmed = length;
        while (trimmed > 0 && at[trimmed - 1] == ' ')
            trimmed--;
        const char *word = arena_copy(&text, at, trimmed);
        uint32_t symbol = word ? tune_space_add_word(space, word) : 0;
        ok = (trimmed > 0 || error_usage(error, "--param %s: a value is empty", setting)) &&
             ((word && VEC_PUSH(&values, symbol)) || error_no_memory(error));
        at += length;
    }
    const char *name = arena_copy(&text, setting, name_length);
    ok = ok && (name || error_no_memory(error)) &&
         tune_flat_add_parameter(space, name, TUNE_IDS(&values), error);
    VEC_FREE(&values);
    arena_free(&text);
    return ok;
}

static bool make_space(tune_space *space, const words *parameters, trn_error *error) {
    if (!tune_space_init(space, error))
        return false;
    VEC_FOREACH (setting, parameters)
        if (!add_parameter(space, *setting, error))
            return false;
    return tune_flat_finish(space, error);
}

/* Children run in their own folders, so a variable's relative paths are made absolute. */
static void anchor_variable(words *environment, const char *name, bool is_list) {
    const char *value = getenv(name);
    if (!value || !*value || (!is_list && !strchr(value, '/')))
        return;
    buffer setting = {0};
    buffer_format(&setting, "%s=", name);
    for (const char *at = value;; at++) {
        int length = (int)(is_list ? strcspn(at, ":") : strlen(at));
        path_buffer path;
        if (path_format(&path, NULL, "%.*s", length, at) && path_absolute(&path, path.text, NULL))
            buffer_format(&setting, "%s%s", at == value ? "" : ":", path.text);
        at += length;
        if (!*at)
            break;
    }
    words_add(environment, buffer_text(&setting));
    buffer_free(&setting);
}

static bool make_command(tune_setup *setup, const compile_settings *settings, words *argv,
                         trn_error *error) {
    path_buffer program, reference;
    if (!own_command_find_program(settings, setup->request->program, &program, error) ||
        !path_absolute(&reference, setup->request->input, error))
        return false;
    if (settings->cost.bundle)
        setup->fingerprint = tune_fingerprint_path(setup->fingerprint, settings->cost.bundle);
    words_add_all(argv, (const char *[]){program.text, "compile", reference.text, "--output=.",
                                         "--internal-autotune-subprocess", NULL});
    return driver_option_flags(settings->options, "compile", "param", argv) ||
           error_no_memory(error);
}

static json_t *first_values(const tune_space *space) {
    buffer text = {0};
    tune_space_write_named(space, tune_space_design(space, space->flat->baseline),
                           space->flat->shape, &text);
    json_t *parameters = json_loads(buffer_text(&text), 0, NULL);
    buffer_free(&text);
    return parameters;
}

/* An imported file counts even if only another choice than the baseline uses it. */
static trn_program *load_noting_imports(tune_setup *setup, compile_settings settings,
                                        const tune_space *space, trn_error *error) {
    path_buffer folder, digest;
    if (!folder_make_temporary(&folder, NULL, error))
        return NULL;
    settings.kernel.imports_digest_file = digest.text;
    json_t *parameters = first_values(space);
    trn_program *program = NULL;
    if (path_join(&digest, folder.text, "digest", error) &&
        (program = autotune_load_kernel(setup->request->input, settings, parameters, error)))
        setup->fingerprint = tune_fingerprint_path(setup->fingerprint, digest.text);
    json_decref(parameters);
    (void)folder_remove(folder.text, NULL);
    return program;
}

/* Compiling the baseline here finds a bad kernel before anything is written. Its program also
 * shows a change in anything else that the kernel reads. */
static trn_program *load_baseline(tune_setup *setup, const compile_settings *settings,
                                  const tune_space *space, trn_error *error) {
    trn_program *program = load_noting_imports(setup, *settings, space, error);
    if (!program) {
        if (settings->kernel.parameters.count)
            error_prefix(error, "the baseline, which takes the first values");
        return NULL;
    }
    buffer text = {0};
    bir_print_program(&text, program->bir);
    setup->fingerprint = hash_string(setup->fingerprint, buffer_text(&text));
    buffer_free(&text);
    return program;
}

bool kernel_tuning_open(kernel_tuning *tuning, const words *parameters, tune_setup *setup,
                        autotune_judge *judge, trn_error *error) {
    const compile_settings *settings = &judge->settings->compile;
    *tuning = (kernel_tuning){0};
    if (!make_space(&tuning->space, parameters, error) ||
        !kernel_fingerprint_call(setup->request->input, settings, &setup->fingerprint, error))
        return false;
    tuning->call = tune_fingerprint_json(setup->fingerprint);
    setup->input_fingerprint = json_string_value(tuning->call);
    anchor_variable(&tuning->environment, "PYTHONPATH", true);
    anchor_variable(&tuning->environment, "TRNTUNE_PYTHON", false);
    trn_program *baseline = NULL;
    return make_command(setup, settings, &tuning->argv, error) &&
           (baseline = load_baseline(setup, settings, &tuning->space, error)) &&
           autotune_judge_open(judge, setup, baseline, &tuning->argv, error) &&
           (!tuning->argv.failed || error_no_memory(error));
}

void kernel_tuning_close(kernel_tuning *tuning) {
    json_decref(tuning->call);
    words_free(&tuning->environment);
    words_free(&tuning->argv);
    tune_space_free(&tuning->space);
}

tune_command kernel_tuning_command(kernel_tuning *tuning) {
    return (tune_command){&tuning->space, tuning->argv.items, tuning->environment.items,
                          .parameter_flag = "--param=", .unit = "ns"};
}

json_t *kernel_tuning_first_values(const kernel_tuning *tuning) {
    return first_values(&tuning->space);
}

bool tune_kernel(tune_setup *setup, autotune_judge *judge, tune_result *result, trn_error *error) {
    kernel_tuning tuning;
    bool ok = kernel_tuning_open(&tuning, &judge->settings->compile.kernel.parameters, setup, judge,
                                 error);
    tune_command command = kernel_tuning_command(&tuning);
    ok = ok && tune_run_command(setup, &command, result, error);
    setup->input_fingerprint = NULL;
    kernel_tuning_close(&tuning);
    return ok;
}
