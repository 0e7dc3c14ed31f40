#include "driver/kernel_design.h"

#include "base/hash.h"
#include "base/path.h"
#include "target/target.h"
#include "tune/design_file.h"
#include "tune/jobs/fingerprint.h"
#include "tune/protocol.h"

#include <string.h>

bool kernel_fingerprint_call(const char *reference, const compile_settings *settings,
                             uint64_t *hash, trn_error *error) {
    path_buffer file;
    const char *separator = strstr(reference, "::");
    size_t length = separator ? (size_t)(separator - reference) : strlen(reference);
    const target *chip = compile_settings_chip(settings, NULL);
    if (!path_format(&file, error, "%.*s", (int)length, reference))
        return false;
    *hash = hash_string(tune_fingerprint_path(0, file.text), reference + length);
    *hash = hash_string(*hash, chip->codename);
    VEC_FOREACH (argument, &settings->kernel.arguments)
        *hash = hash_string(*hash, *argument);
    return true;
}

bool kernel_with_parameters(const kernel_settings *given, json_t *parameters, kernel_settings *call,
                            trn_error *error) {
    if (!kernel_settings_copy(given, call, error))
        return false;
    words_free(&call->parameters);
    VEC_FOREACH (text, &given->parameters) {
        if (!json_object_getn(parameters, *text, strcspn(*text, "=")))
            words_add(&call->parameters, *text);
    }
    buffer word = {0};
    const char *name;
    json_t *value;
    json_object_foreach (parameters, name, value) {
        buffer_clear(&word);
        tune_json_write_word(&word, value);
        words_format(&call->parameters, "%s=%s", name, buffer_text(&word));
    }
    bool ok = (!word.failed && !call->parameters.failed) || error_no_memory(error);
    buffer_free(&word);
    return ok;
}

static void warn_of_overridden(const compile_settings *settings, const json_t *parameters) {
    buffer chosen = {0};
    VEC_FOREACH (given, &settings->kernel.parameters) {
        const char *text = *given;
        size_t length = strcspn(text, "=");
        json_t *value = json_object_getn(parameters, text, length);
        if (!value)
            continue;
        buffer_clear(&chosen);
        buffer_format(&chosen, "%.*s=", (int)length, text);
        tune_json_write_word(&chosen, value);
        if (strcmp(buffer_text(&chosen), text) != 0)
            log_message(settings->options, TRN_LOG_WARNING,
                        "--param %s is not used: the design has %s", text, buffer_text(&chosen));
    }
    buffer_free(&chosen);
}

bool kernel_design_apply(const char *reference, const compile_settings *settings,
                         kernel_settings *call, trn_error *error) {
    const char *path = settings->design_file;
    if (!path)
        return kernel_with_parameters(&settings->kernel, NULL, call, error);
    json_t *file = tune_design_file_read(path, error);
    json_t *parameters = json_object_get(file, "params");
    uint64_t fingerprint = 0;
    bool ok = file && kernel_fingerprint_call(reference, settings, &fingerprint, error) &&
              ((tune_design_file_check_input(file, fingerprint, error) &&
                (json_is_object(parameters) ||
                 error_set(error, "not a kernel's design: it has no \"params\""))) ||
               error_prefix(error, "%s", path));
    if (ok)
        warn_of_overridden(settings, parameters);
    ok = ok && kernel_with_parameters(&settings->kernel, parameters, call, error);
    json_decref(file);
    return ok;
}
