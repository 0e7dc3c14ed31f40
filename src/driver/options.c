/* Gathers every module's options into one list, and checks names against it. */
#include "driver/options.h"

#include "base/json_build.h"
#include "base/numeric.h"
#include "base/path.h"
#include "base/suggest.h"
#include "check/rules/release.h"
#include "check/settings.h"
#include "cost/oracle.h"
#include "driver/settings.h"
#include "kernel/settings.h"
#include "lower/settings.h"
#include "sim/settings.h"
#include "target/target.h"
#include "tune/options.h"

#include <string.h>

static const option_spec common_options[] = {
    {.name = "output",
     .value = "DIR",
     .commands = "compile run tune fit",
     .help = "the folder to write into (short: -o)"},
    {.name = "json",
     .commands = "sim compile run check tune diff fit report score",
     .help = "print one JSON object and nothing else"},
    {.name = "verbose",
     .value = "LEVEL",
     .bare = true,
     .commands = "sim compile run check tune diff fit report",
     .help = "log each step to stderr; with sim, also print every line and finding"},
    {.name = "logfile",
     .value = "FILE",
     .commands = "compile tune",
     .help = "where the log goes (default: DIR/log-neuron-cc.txt)"},
    {0},
};

static const option_spec report_options[] = {
    {.name = "report", .value = "FILE", .commands = "sim", .help = "write an HTML report"},
    {0},
};

/* python/trntune/scoring/command.py reads these. */
static const option_spec score_options[] = {
    {.name = "function",
     .value = "NAME",
     .commands = "score",
     .help = "the kernel of a candidate that names only a file (default kernel)"},
    {.name = "findings", .commands = "score", .help = "add each candidate's findings"},
    {.name = "jobs",
     .value = "N",
     .commands = "score",
     .help = "candidates at once (default: CPUs)"},
    {.name = "child-timeout",
     .value = "SECONDS",
     .commands = "score",
     .help = "a candidate's time limit (default 120)"},
    {.name = "child-memory",
     .value = "MIB",
     .commands = "score",
     .help = "a candidate's memory limit (default 4096)"},
    {0},
};

/* src/cli/shapes.c reads these, and calls the library once for each shape. */
static const option_spec shape_options[] = {
    {.name = "shape",
     .value = "NAME=N,...",
     .commands = "sim tune",
     .repeats = true,
     .help = "one row of a table: the sizes for names in --arg, as in 'bf16[K,M]'"},
    {.name = "shapes",
     .value = "FILE",
     .commands = "sim tune",
     .help = "such rows as a CSV file, below a line of names"},
    {0},
};

/* Help lists them in this order. */
static const option_spec *const tables[] = {
    common_options, target_options, cost_options,    sim_options,  pass_options,
    check_options,  kernel_options, release_options, tune_options, lower_options,
    report_options, score_options,  shape_options,
};

const trn_option_info *trn_option_at(size_t index) {
    for (size_t table = 0; table < COUNT_OF(tables); table++) {
        for (const option_spec *spec = tables[table]; spec->name; spec++) {
            if (index-- == 0)
                return spec;
        }
    }
    return NULL;
}

static bool set(trn_options *options, const option_spec *spec, const char *value,
                trn_error *error) {
    if (!spec->value && value && value[0])
        return error_usage(error, "--%s takes no value", spec->name);
    if (spec->value && !spec->bare && (!value || !value[0]))
        return error_usage(error, "--%s needs a value: %s", spec->name, spec->value);
    return (spec->repeats ? options_add : options_replace)(options, spec->name, value, error);
}

bool trn_options_set(trn_options *options, const char *name, const char *value, trn_error *error) {
    suggestion nearest = {.typed = name};
    const option_spec *spec;
    for (size_t i = 0; (spec = trn_option_at(i)); i++) {
        if (strcmp(spec->name, name) == 0)
            return set(options, spec, value, error);
    }
    for (size_t i = 0; (spec = trn_option_at(i)); i++) {
        if (spec->help)
            suggest_consider(&nearest, spec->name);
    }
    return error_usage(error, "unknown option '--%s'%s", name, suggest_hint(&nearest, "--"));
}

const char *trn_options_get(const trn_options *options, const char *name, size_t index) {
    return option_text_at(options, name, index);
}

bool trn_option_is_for(const trn_option_info *option, const char *command) {
    size_t length = strlen(command);
    for (const char *at = option->commands; length && (at = strstr(at, command)); at += length) {
        if ((at == option->commands || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    }
    return false;
}

static bool shapes_result(const char *name, const char *command) {
    for (size_t table = 0; table < COUNT_OF(tables); table++) {
        for (const option_spec *spec = tables[table]; spec->name; spec++) {
            if (strcmp(spec->name, name) == 0 && trn_option_is_for(spec, command))
                return tables[table] != common_options;
        }
    }
    return false;
}

/* Children, and a later `report`, run in other folders. */
static const char *portable_value(const char *name, const char *value, path_buffer *path) {
    path_buffer file;
    if (strcmp(name, "kernel") == 0) {
        int before = (int)kernel_name_length(value);
        before += before > 0;
        bool is_made = path_absolute(&file, value + before, NULL) &&
                       path_format(path, NULL, "%.*s%s", before, value, file.text);
        return is_made ? path->text : value;
    }
    bool is_path = strcmp(name, "ml-model-directory") == 0;
    return is_path && path_absolute(path, value, NULL) ? path->text : value;
}

bool driver_option_flags(const trn_options *options, const char *command, const char *except,
                         words *flags) {
    path_buffer path;
    for (size_t i = 0; options && i < options->settings.count; i++) {
        const option_setting *setting = &options->settings.items[i];
        if (!shapes_result(setting->name, command) ||
            (except && strcmp(setting->name, except) == 0))
            continue;
        const char *value = portable_value(setting->name, setting->value, &path);
        words_format(flags, "--%s%s%s", setting->name, value[0] ? "=" : "", value);
    }
    return !flags->failed;
}

const char *const driver_timing_options[] = {
    "model",      "ml-model-directory", "modular-flow-runs",
    "trip-count", "stream-shares",      "collective-reflow",
    NULL};

json_t *driver_save_timing_options(const trn_options *options) {
    json_t *object = json_object();
    for (const char *const *name = driver_timing_options; *name; name++) {
        const char *value = option_text(options, *name);
        path_buffer path;
        if (value)
            json_put(&object, *name, json_text(portable_value(*name, value, &path)));
    }
    return object;
}

trn_options *driver_restore_timing_options(const json_t *saved, const trn_options *given,
                                           trn_error *error) {
    trn_options *options = options_copy(given, error);
    for (const char *const *name = driver_timing_options; options && *name; name++) {
        const char *value = json_string_value(json_object_get(saved, *name));
        if (value && !option_given(given, *name) && !options_add(options, *name, value, error)) {
            trn_options_free(options);
            return NULL;
        }
    }
    return options;
}
