/* Tunes a program that offers plans through the facade.
 *
 * The run's "bundle" folder holds what every child needs: the saved IR, the pass lists, the config
 * and replay.sh. Each child's folder gets hard links to them, and so is a whole bundle itself. */
#include "base/output.h"
#include "base/suggest.h"
#include "tune/design_file.h"
#include "tune/failure.h"
#include "tune/jobs/compile_command.h"
#include "tune/jobs/fingerprint.h"
#include "tune/protocol.h"
#include "tune/session/session.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

typedef struct compiler_client {
    tune_client base;
    const tune_compiler *compiler;
    path_buffer program, bundle;
    tune_compile_command command;
    bool has_config;
    words argv;         /* of every child */
    words bundle_files; /* their names */
} compiler_client;

static void add_tuner_flags(const compiler_client *client, words *argv) {
    words_add_all(
        argv, (const char *[]){"--no-internal-autotune", "--internal-autotune-subprocess", NULL});
    if (client->has_config)
        words_add_all(argv, (const char *[]){"--internal-autotune-config", TUNE_CONFIG_FILE, NULL});
}

static bool link_or_copy(const char *from, const char *to, trn_error *error) {
    if (linkat(AT_FDCWD, from, AT_FDCWD, to, AT_SYMLINK_FOLLOW) == 0 || errno == EEXIST)
        return true;
    FILE *source = fopen(from, "rbe");
    if (!source)
        return error_errno(error, "%s: cannot read", from);
    output *out = output_open(to, error);
    char chunk[1 << 16];
    for (size_t size; out && (size = fread(chunk, 1, sizeof chunk, source)) > 0;)
        output_write(out, chunk, size);
    fclose(source);
    return out && output_commit(out, error);
}

static bool share_files(const words *names, const char *from, const char *to, trn_error *error) {
    path_buffer source, target;
    for (size_t i = 0; i < names->count; i++)
        if (!path_join(&source, from, names->items[i], error) ||
            !path_join(&target, to, names->items[i], error) ||
            !link_or_copy(source.text, target.text, error))
            return false;
    return true;
}

static bool list_files(const char *folder, bool (*wanted)(const char *name), words *names,
                       trn_error *error) {
    DIR *listing = opendir(folder);
    if (!listing)
        return error_errno(error, "%s: cannot list the folder", folder);
    path_buffer path;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (wanted(entry->d_name) && path_join(&path, folder, entry->d_name, NULL) &&
            !path_is_folder(path.text))
            words_add(names, entry->d_name);
    closedir(listing);
    return !names->failed || error_no_memory(error);
}

/* Anything but what a child writes itself: the link would let it change the bundle's copy. */
static bool belongs_in_child(const char *name) {
    return strcmp(name, TUNE_LOG_FILE) != 0 && strcmp(name, TUNE_METRIC_STORE_FILE) != 0 &&
           strcmp(name, TUNE_OUTPUT_FILE) != 0 && strcmp(name, TUNE_COMMAND_FILE) != 0 &&
           strcmp(name, TUNE_NEFF_FILE) != 0;
}

static bool is_weight_or_kernel(const char *name) {
    return (path_has_suffix(name, ".npy") || path_has_suffix(name, ".neff")) &&
           belongs_in_child(name);
}

/* The vendor's IR names its weights and kernels by file. */
static bool copy_weights(const compiler_client *client, trn_error *error) {
    path_buffer folder = client->command.input;
    folder.text[path_name(folder.text) - folder.text] = '\0';
    words names = {0};
    bool ok = list_files(folder.text, is_weight_or_kernel, &names, error) &&
              share_files(&names, folder.text, client->bundle.text, error);
    words_free(&names);
    return ok;
}

static bool run_extraction(compiler_client *client, tune_session *session, trn_error *error) {
    words argv = {0};
    words_add(&argv, client->program.text);
    tune_compile_command_write(&client->command, TUNE_CHILD_EXTRACTION, client->command.input.text,
                               &argv);
    add_tuner_flags(client, &argv);
    words_add(&argv, "--internal-autotune-extraction");
    process_result result = {0};
    bool ok = (!argv.failed || error_no_memory(error)) &&
              tune_session_launch(session, argv.items, client->bundle.text, session->child_seconds,
                                  &result, error);
    if (ok && !process_succeeded(&result)) {
        buffer cause = {0};
        tune_describe_failure(&result, &cause);
        ok = error_set(error, "Partial compilation extraction failed. (%s)", buffer_text(&cause));
        buffer_free(&cause);
    }
    process_result_free(&result);
    words_free(&argv);
    return ok;
}

static json_t *read_from_bundle(const compiler_client *client, const char *name, trn_error *error) {
    path_buffer path;
    return path_join(&path, client->bundle.text, name, error) ? json_file_read(path.text, error)
                                                              : NULL;
}

static bool write_to_bundle(const compiler_client *client, const char *name, const json_t *value,
                            trn_error *error) {
    path_buffer path;
    return path_join(&path, client->bundle.text, name, error) &&
           json_file_write(path.text, value, error);
}

static bool bundle_has(const compiler_client *client, const char *name) {
    path_buffer path;
    return path_join(&path, client->bundle.text, name, NULL) && path_exists(path.text);
}

static bool check_pass_names(json_t *switches, const json_t *passes, trn_error *error) {
    const char *name;
    json_t *enabled;
    json_object_foreach (switches, name, enabled) {
        suggestion nearest = {.typed = name};
        bool is_known = false;
        for (size_t i = 0; !is_known && i < json_array_size(passes); i++) {
            const char *known = json_string_value(json_array_get(passes, i));
            is_known = known && strcmp(known, name) == 0;
            suggest_consider(&nearest, known ? known : "");
        }
        if (!is_known)
            return error_set(error, "the config's \"passes\": the compiler has no pass \"%s\"%s",
                             name, suggest_hint(&nearest, ""));
    }
    return true;
}

/* Cuts the pass list at the tuned pass, and makes children start there. */
static bool resume_children(compiler_client *client, const tune_config *config, trn_error *error) {
    json_t *passes = read_from_bundle(client, TUNE_ALL_PASSES_FILE, error);
    if (passes && !check_pass_names(config->passes, passes, error)) {
        json_decref(passes);
        return false;
    }
    json_t *info = passes ? read_from_bundle(client, TUNE_COMPILATION_INFO_FILE, error) : NULL;
    const char *ir = json_string_value(json_object_get(info, "ir"));
    size_t start = (size_t)json_integer_value(json_object_get(info, "start_index"));
    json_decref(client->base.source);
    client->base.source = tune_source_fingerprint(
        client->command.input.text, json_string_value(json_object_get(info, "target")));
    ir = ir ? ir : "penguin.py";
    bool ok = info && ((start < json_array_size(passes) && bundle_has(client, ir)) ||
                       error_set(error, "the saved IR or the tuned pass is missing from %s",
                                 client->bundle.text));
    for (size_t i = 0; ok && i < start; i++)
        json_array_remove(passes, 0);
    ok = ok && write_to_bundle(client, TUNE_REMAINING_PASSES_FILE, passes, error);
    if (ok)
        tune_compile_command_write(&client->command, TUNE_CHILD_RESUMED, ir, &client->argv);
    json_decref(passes);
    json_decref(info);
    return ok || error_prefix(error, "Partial compilation extraction failed. The bundle");
}

static bool write_child_command(compiler_client *client, tune_session *session, trn_error *error) {
    words_add(&client->argv, client->program.text);
    if (!client->compiler->is_compile_command) {
        words_add_all(&client->argv, client->compiler->arguments);
    } else if (!bundle_has(client, TUNE_ALL_PASSES_FILE)) {
        log_message(session->log, TRN_LOG_INFO,
                    "The compiler saved no pass list, so children compile from the input");
        tune_compile_command_write(&client->command, TUNE_CHILD_WHOLE, client->command.input.text,
                                   &client->argv);
    } else if (!resume_children(client, &session->config, error)) {
        return false;
    }
    add_tuner_flags(client, &client->argv);
    return !client->argv.failed || error_no_memory(error);
}

/* replay.sh is written last, so a bundle that has it is whole and a resumed run keeps it. */
static bool set_up(tune_client *base, tune_session *session, trn_error *error) {
    compiler_client *client = (compiler_client *)base;
    const json_t *config = session->config.file;
    client->has_config = config != NULL;
    words_free(&client->argv);
    words_free(&client->bundle_files);
    if (!path_join(&client->bundle, session->run_folder.text, "bundle", error))
        return false;
    bool is_whole = bundle_has(client, "replay.sh");
    bool extracts = !is_whole && client->compiler->is_compile_command;
    return (is_whole || tune_folders_make_fresh(client->bundle.text, error)) &&
           (!config || write_to_bundle(client, TUNE_CONFIG_FILE, config, error)) &&
           (!extracts || (run_extraction(client, session, error) &&
                          (!client->compiler->log || copy_weights(client, error)))) &&
           write_child_command(client, session, error) &&
           tune_write_replay_script(client->bundle.text, client->argv.items, error) &&
           list_files(client->bundle.text, belongs_in_child, &client->bundle_files, error);
}

static bool prepare(const tune_client *base, json_t *request, const char *folder, words *argv,
                    trn_error *error) {
    const compiler_client *client = (const compiler_client *)base;
    words_add_all(argv, client->argv.items);
    if (strcmp(json_string_value(json_object_get(request, "role")), "generator") == 0)
        words_add(argv, "--internal-autotune-extraction");
    json_t *command = json_pack("{si,s[]}", "version", TUNE_FORMAT_VERSION, "argv");
    for (size_t i = 0; i < argv->count; i++)
        json_array_append_new(json_object_get(command, "argv"), json_text(argv->items[i]));
    path_buffer path;
    bool ok =
        ((!argv->failed && json_object_update(command, request) == 0) || error_no_memory(error)) &&
        share_files(&client->bundle_files, client->bundle.text, folder, error) &&
        path_join(&path, folder, TUNE_COMMAND_FILE, error) &&
        json_file_write(path.text, command, error);
    json_decref(command);
    return ok;
}

static bool describe(compiler_client *client, trn_error *error) {
    const tune_compiler *compiler = client->compiler;
    if (!process_find_program(&client->program, compiler->program, error))
        return false;
    if (compiler->is_compile_command &&
        !(compiler->log
              ? tune_compile_command_from_log(&client->command, compiler->log, error)
              : tune_compile_command_parse(&client->command, compiler->arguments, NULL, error)))
        return false;
    uint64_t hash = client->command.fingerprint;
    for (size_t i = 0; !compiler->is_compile_command && compiler->arguments[i]; i++)
        hash = hash_string(hash, compiler->arguments[i]);
    client->base.fingerprint = tune_fingerprint_path(hash, client->program.text);
    return true;
}

bool tune_run_compiler(const tune_setup *setup, const tune_compiler *compiler, tune_result *result,
                       trn_error *error) {
    tune_space space;
    compiler_client client = {.base = {.space = &space,
                                       .unit = compiler->is_compile_command ? "ns" : "",
                                       .set_up = set_up,
                                       .prepare = prepare},
                              .compiler = compiler};
    bool ok = tune_space_init(&space, error) && describe(&client, error) &&
              tune_session_run(setup, &client.base, result, error);
    json_decref(client.base.source);
    tune_compile_command_free(&client.command);
    words_free(&client.argv);
    words_free(&client.bundle_files);
    tune_space_free(&space);
    return ok;
}
