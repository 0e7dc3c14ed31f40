/* The pass lists that a compiler writes for its tuner, and reads back as a child. */
#include "tune/replay.h"

#include "tune/protocol.h"

#include <string.h>

static bool read_passes(words *passes, const char *path, trn_error *error) {
    json_t *list = json_file_read(path, error), *name;
    if (!list)
        return false;
    size_t index;
    json_array_foreach (list, index, name)
        if (json_is_string(name))
            words_add(passes, json_string_value(name));
    bool ok = passes->count > 0 && passes->count == json_array_size(list);
    json_decref(list);
    return ok || error_set(error, "%s: expected a list of pass names", path);
}

bool tune_replay_request_read(tune_replay_request *request, const words *given, trn_error *error) {
    static const char list_flag[] = "--run-pass-list=";
    *request = (tune_replay_request){0};
    words inner = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < given->count; i++)
        ok = words_split(&inner, given->items[i], strlen(given->items[i]), error) ||
             error_prefix(error, "--tensorizer-options");
    for (size_t i = 0; ok && i < inner.count; i++) {
        const char *word = inner.items[i];
        if (strcmp(word, "--dump-pass-list-and-exit") == 0)
            request->dump_and_exit = true;
        else if (strncmp(word, list_flag, strlen(list_flag)) != 0)
            words_add(&request->others, word);
        else if (request->passes.count > 0)
            ok = error_usage(error, "--run-pass-list: arg passed twice");
        else
            ok = read_passes(&request->passes, word + strlen(list_flag), error);
    }
    words_free(&inner);
    return ok;
}

void tune_replay_request_free(tune_replay_request *request) {
    words_free(&request->passes);
    words_free(&request->others);
}

bool tune_replay_describe(const char *const *passes, size_t tuned_pass, const char *ir_file,
                          const char *target, trn_error *error) {
    json_t *names = json_array();
    for (const char *const *pass = passes; *pass; pass++)
        json_array_append_new(names, json_string(*pass));
    json_t *info = json_pack("{si,ss,ss,sI,ss}", "version", TUNE_FORMAT_VERSION, "target", target,
                             "tuned_pass", passes[tuned_pass], "start_index",
                             (json_int_t)tuned_pass, "ir", ir_file);
    bool ok = json_file_write(TUNE_ALL_PASSES_FILE, names, error) &&
              json_file_write(TUNE_COMPILATION_INFO_FILE, info, error);
    json_decref(names);
    json_decref(info);
    return ok;
}
