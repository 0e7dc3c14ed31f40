/* A tuner's life: taking a role from the options, and what each role leaves behind. */
#include "base/numeric.h"
#include "base/path.h"
#include "base/process.h"
#include "tune/config.h"
#include "tune/design_file.h"
#include "tune/job.h"
#include "tune/options.h"
#include "tune/protocol.h"
#include "tune/roles/tuner.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

static bool start_generator(trn_tuner *tuner, const tune_config *config, const json_t *command,
                            trn_error *error) {
    json_int_t processes = json_integer_value(json_object_get(command, "max_processes"));
    json_int_t most = json_integer_value(json_object_get(command, "max_design_space"));
    processes = MIN(processes > 0 ? processes : config->jobs, process_cpu_count());
    if (most <= 0)
        most = config->max_design_space ? config->max_design_space : TUNE_MOST_FORKED_DESIGNS;
    tuner->role = TRN_ROLE_GENERATOR;
    tuner->generator = tune_generator_new((int)processes, (uint64_t)most, error);
    return tuner->generator != NULL;
}

static bool follow_command(trn_tuner *tuner, json_t *command, trn_error *error) {
    static const char *const names[] = {[TRN_ROLE_GENERATOR] = "generator",
                                        [TRN_ROLE_HELPER] = "helper",
                                        [TRN_ROLE_DESIGNED] = "designed",
                                        [TRN_ROLE_BASELINE] = "baseline",
                                        [TRN_ROLE_SAMPLER] = "sampler"};
    const char *role = json_string_value(json_object_get(command, "role"));
    size_t found = 0;
    while (found < COUNT_OF(names) && !(role && names[found] && strcmp(names[found], role) == 0))
        found++;
    if (found == COUNT_OF(names))
        return error_set(error, TUNE_COMMAND_FILE ": \"role\" must be baseline, helper, designed, "
                                                  "sampler or generator");
    tuner->role = (trn_role)found;
    tuner->design = json_incref(json_object_get(command, "design"));
    tuner->preferred = json_incref(json_object_get(command, "prefer"));
    tuner->random.state = (uint64_t)json_integer_value(json_object_get(command, "seed"));
    return !tuner->design || tune_is_design(tuner->design) ||
           error_set(error, TUNE_COMMAND_FILE ": \"design\" must be a list of plan ids");
}

static bool follow_listed_ids(trn_tuner *tuner, const char *ids, trn_error *error) {
    tuner->role = TRN_ROLE_DESIGNED;
    tuner->design = json_array();
    for (const char *at = ids;; at++) {
        size_t length = strcspn(at, ",");
        if (json_array_append_new(tuner->design, json_stringn(at, length)) != 0)
            return error_usage(error, "--internal-autotune-subprocess: plan ids must be UTF-8");
        at += length;
        if (!*at)
            return true;
    }
}

static bool become_child(trn_tuner *tuner, const tune_config *config, trn_error *error) {
    const char *ids = tuner->settings.child_ids;
    tuner->role = TRN_ROLE_BASELINE;
    if (ids && *ids)
        return follow_listed_ids(tuner, ids, error);
    json_t *command = NULL;
    bool ok = !path_exists(TUNE_COMMAND_FILE) ||
              ((command = tune_object_read(TUNE_COMMAND_FILE, error)) &&
               follow_command(tuner, command, error));
    if (ok && (tuner->role == TRN_ROLE_GENERATOR || tuner->settings.lists_designs))
        ok = start_generator(tuner, config, command, error);
    json_decref(command);
    return ok;
}

static bool follow_design_file(trn_tuner *tuner, const char *path, trn_error *error) {
    json_t *file = tuner->design_file = tune_design_file_read(path, error);
    if (!file || !tune_saved_open(&tuner->saved, file, error))
        return false;
    tuner->role = TRN_ROLE_DESIGNED;
    if (!tuner->saved.plans) /* with no names, the ids go in order */
        tuner->design = json_incref(json_object_get(file, "design"));
    json_decref(tuner->passes);
    tuner->passes = json_incref(json_object_get(file, "passes"));
    return true;
}

static bool take_role(trn_tuner *tuner, const tune_config *config, trn_error *error) {
    const tune_role_settings *settings = &tuner->settings;
    tuner->passes = json_incref(config->passes);
    if (settings->is_child)
        return become_child(tuner, config, error);
    if (settings->design_path)
        return follow_design_file(tuner, settings->design_path, error);
    tuner->role = settings->searches  ? TRN_ROLE_MAIN
                  : settings->samples ? TRN_ROLE_SAMPLER
                                      : TRN_ROLE_BYPASSED;
    tuner->random.state = hash_mix(0, (uint64_t)settings->seed);
    return true;
}

static void free_tuner(trn_tuner *tuner) {
    trn_tuner_end(tuner);
    VEC_FREE(&tuner->plans);
    json_t *owned[] = {tuner->passes, tuner->design, tuner->preferred, tuner->design_file,
                       tuner->taken,  tuner->points, tuner->dumps,     tuner->name_uses};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        json_decref(owned[i]);
    tune_saved_free(&tuner->saved);
    words_free(&tuner->command);
    free(tuner->pass);
    free(tuner->design_path);
    trn_options_free(tuner->options);
    free(tuner);
}

trn_tuner *trn_tuner_new(const trn_options *options, trn_error *error) {
    return tune_tuner_with_design(options, tune_design_option(options), error);
}

trn_tuner *tune_tuner_with_design(const trn_options *options, const char *design_path,
                                  trn_error *error) {
    trn_tuner *tuner = calloc(1, sizeof *tuner);
    if (!tuner) {
        error_no_memory(error);
        return NULL;
    }
    *tuner = (trn_tuner){.options = options_copy(options, error),
                         .pass_enabled = true,
                         .taken = json_array(),
                         .points = json_array(),
                         .dumps = json_array(),
                         .name_uses = json_object()};
    tune_config config = {0};
    bool ok =
        tuner->options && tune_config_read(&config, options, error) &&
        (!design_path || (tuner->design_path = strdup(design_path)) || error_no_memory(error)) &&
        tune_role_settings_read(&tuner->settings, tuner->options, tuner->design_path, error) &&
        take_role(tuner, &config, error);
    tune_config_free(&config);
    if (ok)
        return tuner;
    free_tuner(tuner);
    return NULL;
}

/* A child answers beside its request. One started by hand has none, and uses its output folder. */
static bool find_answer_path(const trn_tuner *tuner, const char *name, path_buffer *path,
                             trn_error *error) {
    const char *folder = tuner->settings.folder.text;
    if (!*folder || path_exists(TUNE_COMMAND_FILE))
        return path_format(path, error, "%s", name);
    return folder_make(folder, error) && path_join(path, folder, name, error);
}

/* A metric of zero is none. */
static bool write_output(const trn_tuner *tuner, double metric, trn_error *error) {
    json_t *next = json_array_get(tuner->points, json_array_size(tuner->design));
    json_t *output = json_pack("{si,sb,sO,so,so?,so,sO,sO}", "version", TUNE_FORMAT_VERSION,
                               "complete", tuner->released, "design", tuner->taken, "next_plan_ids",
                               next ? json_incref(json_object_get(next, "ids")) : json_array(),
                               "metric", metric != 0 ? json_real(metric) : NULL, "input",
                               tune_fingerprint_json(tuner->input_fingerprint), "points",
                               tuner->points, "dumps", tuner->dumps);
    path_buffer path;
    bool ok = find_answer_path(tuner, TUNE_OUTPUT_FILE, &path, error);
    /* ext4 sends a file that replaces another to the disk, and removing the folder waits for it. */
    if (ok && metric != 0)
        unlink(path.text);
    ok = ok && json_file_write(path.text, output, error);
    json_decref(output);
    return ok;
}

bool trn_tuner_release(trn_tuner *tuner, trn_error *error) {
    if (!tuner || tuner->released)
        return true;
    if (tuner->role == TRN_ROLE_GENERATOR)
        tune_generator_finish(tuner->generator, tuner->taken);
    size_t wanted = json_array_size(tuner->design), used = json_array_size(tuner->taken);
    if (wanted > used)
        return error_set(error,
                         "the design has %zu plan ids, but the input has %zu tuning points: it "
                         "was tuned for something else",
                         wanted, used);
    if (used == 0 && tuner->saved.plans && !tune_check_saved_input(tuner, error))
        return false;
    tune_saved_warn_of_unapplied(&tuner->saved, tuner->settings.design_path, tuner->options);
    tuner->released = true;
    return !tuner->settings.is_child || write_output(tuner, 0, error);
}

bool trn_tuner_report(trn_tuner *tuner, double value, trn_error *error) {
    if (!tuner || !tuner->settings.is_child)
        return true;
    if (!trn_tuner_release(tuner, error))
        return false;
    if (!(value > 0) || isinf(value))
        return error_set(error, "the metric must be a finite number above zero, not %g", value);
    path_buffer path;
    if (!write_output(tuner, value, error) ||
        !find_answer_path(tuner, TUNE_METRIC_STORE_FILE, &path, error))
        return false;
    if (path_exists(path.text))
        return true;
    json_t *store = json_pack("{s{sf},s{s{sf}}}", "metrics", "nc_latency", value, "Sum", "backend",
                              "PostSchedEstLatency", value);
    bool ok = json_file_write(path.text, store, error);
    json_decref(store);
    return ok;
}

void trn_tuner_free(trn_tuner *tuner) {
    if (!tuner)
        return;
    if (tuner->role == TRN_ROLE_GENERATOR)
        tune_generator_finish(tuner->generator, NULL);
    if (tuner->settings.is_child && !tuner->released)
        write_output(tuner, 0, NULL);
    free_tuner(tuner);
}
