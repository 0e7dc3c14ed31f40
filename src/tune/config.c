/* Reads the settings. Each is one row that names its key in the file and its flag. */
#include "tune/config.h"

#include "base/process.h"
#include "base/suggest.h"
#include "tune/protocol.h"

#include <math.h>
#include <string.h>

typedef enum setting_kind {
    SETTING_TEXT,
    SETTING_INTEGER,
    SETTING_SECONDS,
    SETTING_MINUTES, /* in the file; the flag and the field are in seconds */
    SETTING_NAMES,
    SETTING_SWITCHES
} setting_kind;

typedef struct setting {
    const char *section; /* the object in the file that holds the key; "" for the top */
    const char *key, *flag;
    setting_kind kind;
    size_t offset;
    double least, most;
} setting;

#define FIELD(name) offsetof(tune_config, name)
#define TOP ""
#define SEARCH "search_settings"
#define SLURM "slurm"
#define MANY 1e15
#define LONG_SECONDS 1e9

static const setting settings[] = {
    {TOP, "search_algorithm", "search", SETTING_TEXT, FIELD(search), 0, 0},
    {TOP, "search_timeout", "timeout", SETTING_MINUTES, FIELD(timeout_seconds), 1e-6, LONG_SECONDS},
    {TOP, "max_evals", "max-evals", SETTING_INTEGER, FIELD(max_evals), 1, MANY},
    {TOP, "repeats", "repeats", SETTING_INTEGER, FIELD(repeats), 1, 10000},
    {TOP, "metric_name", "metric", SETTING_TEXT, FIELD(metric), 0, 0},
    {TOP, "runner", "runner", SETTING_TEXT, FIELD(runner), 0, 0},
    {TOP, "max_processes", "jobs", SETTING_INTEGER, FIELD(jobs), 1, TUNE_MOST_JOBS},
    {TOP, "max_design_space", NULL, SETTING_INTEGER, FIELD(max_design_space), 1, 1e9},
    {TOP, "child_timeout", "child-timeout", SETTING_SECONDS, FIELD(child_timeout_seconds), 1e-3,
     LONG_SECONDS},
    {TOP, "child_memory", "child-memory", SETTING_INTEGER, FIELD(child_memory_mib), 1, 1e9},
    {TOP, "confirm_top", "confirm-top", SETTING_INTEGER, FIELD(chips.confirm_top), 1, 1000},
    {TOP, "remote_benchmark_machines", NULL, SETTING_NAMES, FIELD(chips.machines), 0, 0},
    {TOP, "max_retries", NULL, SETTING_INTEGER, FIELD(chips.max_retries), 0, 1000},
    {TOP, "cooldown_between_retries", NULL, SETTING_SECONDS, FIELD(chips.cooldown_seconds), 0,
     LONG_SECONDS},
    {TOP, "benchmark_timeout", NULL, SETTING_SECONDS, FIELD(chips.timeout_seconds), 0.1, 1e6},
    {TOP, "ssh_command", NULL, SETTING_NAMES, FIELD(chips.ssh_command), 0, 0},
    {TOP, "neuron_bench_command", NULL, SETTING_NAMES, FIELD(chips.bench_command), 0, 0},
    {TOP, "neuron_bench_flags", NULL, SETTING_NAMES, FIELD(chips.bench_flags), 0, 0},
    {TOP, "neff_command", NULL, SETTING_NAMES, FIELD(chips.neff_command), 0, 0},
    {SLURM, "partition", NULL, SETTING_TEXT, FIELD(slurm.partition), 0, 0},
    {SLURM, "account", NULL, SETTING_TEXT, FIELD(slurm.account), 0, 0},
    {SLURM, "time_limit", NULL, SETTING_TEXT, FIELD(slurm.time_limit), 0, 0},
    {SLURM, "cpus", NULL, SETTING_INTEGER, FIELD(slurm.cpus), 1, 1e4},
    {SLURM, "flags", NULL, SETTING_NAMES, FIELD(slurm.flags), 0, 0},
    {SLURM, "poll_interval", NULL, SETTING_SECONDS, FIELD(slurm.poll_seconds), 0.1, 3600},
    {SLURM, "idle_timeout", NULL, SETTING_SECONDS, FIELD(slurm.idle_seconds), 1, 1e6},
    {TOP, "passes", NULL, SETTING_SWITCHES, FIELD(passes), 0, 0},
    {SEARCH, "seed", "seed", SETTING_INTEGER, FIELD(seed), 0, 9e18},
    {SEARCH, "iterations", NULL, SETTING_INTEGER, FIELD(iterations), 1, MANY},
    {SEARCH, "max_neighbors", NULL, SETTING_INTEGER, FIELD(max_neighbors), 1, 1e6},
    {SEARCH, "min_dist", NULL, SETTING_INTEGER, FIELD(min_dist), 1, 1e6},
    {SEARCH, "max_branch_factor", NULL, SETTING_INTEGER, FIELD(max_branch_factor), 1, 1e6},
    {SEARCH, "max_simulations", NULL, SETTING_INTEGER, FIELD(max_simulations), 1, 1e6},
    {0}};

static bool holds_only(json_t *container, bool (*accepts)(const json_t *)) {
    size_t index;
    const char *key;
    json_t *item;
    json_array_foreach (container, index, item)
        if (!accepts(item))
            return false;
    json_object_foreach (container, key, item)
        if (!accepts(item))
            return false;
    return true;
}

static bool is_text(const json_t *value) {
    return json_is_string(value);
}

static bool is_switch(const json_t *value) {
    return json_is_boolean(value);
}

static bool set_number(const setting *row, const json_t *value, void *field, trn_error *error) {
    double number = json_number_value(value);
    bool whole = row->kind == SETTING_INTEGER;
    if (!json_is_number(value) || number < row->least || number > row->most ||
        (whole && number != floor(number)))
        return error_set(error, "\"%s\" must be a %snumber from %g to %g", row->key,
                         whole ? "whole " : "", row->least, row->most);
    if (whole)
        *(int64_t *)field = json_is_integer(value) ? json_integer_value(value) : (int64_t)number;
    else
        *(double *)field = number * (row->kind == SETTING_MINUTES ? 60 : 1);
    return true;
}

static bool set_from_file(tune_config *config, const setting *row, json_t *value,
                          trn_error *error) {
    void *field = (char *)config + row->offset;
    switch (row->kind) {
    case SETTING_TEXT:
        *(const char **)field = json_string_value(value);
        return is_text(value) || error_set(error, "\"%s\" must be a string", row->key);
    case SETTING_NAMES:
        *(json_t **)field = value;
        return (json_is_array(value) && holds_only(value, is_text)) ||
               error_set(error, "\"%s\" must be a list of strings", row->key);
    case SETTING_SWITCHES:
        *(json_t **)field = value;
        return (json_is_object(value) && holds_only(value, is_switch)) ||
               error_set(error, "\"%s\" must map names to true or false", row->key);
    default:
        return set_number(row, value, field, error);
    }
}

static bool read_key(tune_config *config, const char *section, const char *key, json_t *value,
                     trn_error *error) {
    suggestion nearest = {.typed = key};
    for (const setting *row = settings; row->key; row++) {
        if (!*section && strcmp(row->section, key) == 0 && *key) {
            if (!json_is_object(value))
                return error_set(error, "\"%s\" must be an object", key);
            const char *inner_key;
            json_t *inner_value;
            json_object_foreach (value, inner_key, inner_value)
                if (!read_key(config, key, inner_key, inner_value, error))
                    return false;
            return true;
        }
        if (strcmp(row->section, section) == 0 && strcmp(row->key, key) == 0)
            return set_from_file(config, row, value, error);
        if (strcmp(row->key, key) == 0 && *row->section)
            return error_set(error, "\"%s\" belongs in \"%s\"", key, row->section);
        suggest_consider(&nearest, strcmp(row->section, section) == 0 ? row->key : row->section);
    }
    return error_set(error, "unknown setting \"%s\"%s", key, suggest_hint(&nearest, ""));
}

static bool read_file(tune_config *config, const char *path, trn_error *error) {
    config->file = tune_object_read(path, error);
    const char *key;
    json_t *value;
    json_object_foreach (config->file, key, value)
        if (strcmp(key, "version") != 0 && !read_key(config, TOP, key, value, error))
            return error_prefix(error, "%s", path);
    return config->file != NULL;
}

static bool set_from_flag(tune_config *config, const setting *row, const trn_options *options,
                          trn_error *error) {
    void *field = (char *)config + row->offset;
    if (row->kind == SETTING_INTEGER)
        return option_integer(options, row->flag, (int64_t)row->least, (int64_t)row->most, field,
                              error);
    if (row->kind != SETTING_TEXT)
        return option_number(options, row->flag, row->least, row->most, field, error);
    *(const char **)field = option_text(options, row->flag);
    return true;
}

bool tune_config_read(tune_config *config, const trn_options *options, trn_error *error) {
    *config =
        (tune_config){.max_neighbors = 3,
                      .min_dist = 1,
                      .max_branch_factor = 2,
                      .max_simulations = 4,
                      .metric = "PostSchedMetric",
                      .runner = "local",
                      .chips = {.max_retries = 3, .cooldown_seconds = 5, .timeout_seconds = 120},
                      .slurm = {.poll_seconds = 5, .idle_seconds = 30}};
    const char *path = option_text(options, "config");
    if (!path)
        path = option_text(options, "internal-autotune-config");
    if (path && !read_file(config, path, error))
        return false;
    for (const setting *row = settings; row->key; row++)
        if (row->flag && option_given(options, row->flag) &&
            !set_from_flag(config, row, options, error))
            return false;
    if ((option_given(options, "minimize") || option_given(options, "maximize")) &&
        !option_given(options, "table"))
        return error_usage(error, "--minimize and --maximize name a column of --table");
    config->jobs_given = config->jobs > 0;
    if (!config->jobs_given)
        config->jobs = process_cpu_count();
    config->csv_path = option_text(options, "csv");
    config->search_is_flag = option_given(options, "search");
    config->timeout_is_flag = option_given(options, "timeout");
    config->budget_given = config->timeout_is_flag || config->max_evals > 0;
    return true;
}

void tune_config_free(tune_config *config) {
    json_decref(config->file);
    *config = (tune_config){0};
}

void tune_config_add_words(words *list, const json_t *texts, const char *otherwise) {
    for (size_t i = 0; i < json_array_size(texts); i++)
        words_add(list, json_string_value(json_array_get(texts, i)));
    if (otherwise && json_array_size(texts) == 0)
        words_add(list, otherwise);
}
