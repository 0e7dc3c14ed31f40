/* Tunes any command over a flat space, by putting the values into its arguments. */
#include "tune/jobs/fingerprint.h"
#include "tune/protocol.h"
#include "tune/session/session.h"
#include "tune/space/flat.h"

#include <math.h>
#include <string.h>

typedef struct command_client {
    tune_client base;
    const tune_command *command;
    words names; /* a copy for the workers, as the space grows under them */
} command_client;

/* The parameter that the {NAME} at `text` stands for, or the number of parameters. */
static size_t placeholder_at(const words *names, const char *text) {
    for (size_t i = 0; *text == '{' && i < names->count; i++) {
        size_t length = strlen(names->items[i]);
        if (strncmp(text + 1, names->items[i], length) == 0 && text[length + 1] == '}')
            return i;
    }
    return names->count;
}

static void substitute(const words *names, const json_t *design, const char *text, buffer *out) {
    while (*text) {
        size_t parameter = placeholder_at(names, text);
        if (parameter == names->count) {
            buffer_append(out, text++, 1);
            continue;
        }
        tune_json_write_word(out, json_array_get(design, parameter));
        text += strlen(names->items[parameter]) + 2;
    }
}

static bool prepare(const tune_client *base, json_t *request, const char *folder, words *argv,
                    trn_error *error) {
    (void)folder;
    const command_client *client = (const command_client *)base;
    const char *flag = client->command->parameter_flag;
    const json_t *design = json_object_get(request, "design");
    buffer word = {0};
    for (const char *const *text = client->command->argv; *text; text++) {
        buffer_clear(&word);
        if (flag)
            buffer_add(&word, *text);
        else
            substitute(&client->names, design, *text, &word);
        words_add(argv, buffer_text(&word));
    }
    for (size_t i = 0; flag && i < client->names.count; i++) {
        buffer_clear(&word);
        tune_json_write_word(&word, json_array_get(design, i));
        words_format(argv, "%s%s=%s", flag, client->names.items[i], buffer_text(&word));
    }
    bool ok = !(word.failed || argv->failed) || error_no_memory(error);
    buffer_free(&word);
    return ok;
}

static double look_up(tune_client *base, uint32_t design, const char **failure) {
    const tune_command *command = ((const command_client *)base)->command;
    uint32_t row = tune_ids_find(TUNE_IDS(&command->space->listed), design);
    return row == TUNE_NONE ? INFINITY : command->known_value(command->context, row, failure);
}

static void warn_of_unused(const command_client *client, const trn_options *options) {
    for (size_t i = 0; i < client->names.count; i++) {
        bool used = false;
        for (const char *const *text = client->command->argv; *text; text++)
            for (const char *at = *text; *at; at++)
                used |= placeholder_at(&client->names, at) == i;
        if (!used)
            log_message(options, TRN_LOG_WARNING, "no argument of the command holds {%s}",
                        client->names.items[i]);
    }
}

static uint64_t fingerprint(const tune_command *command) {
    const tune_flat *flat = command->space->flat;
    buffer text = {0};
    words_join(&text, command->argv);
    tune_space_write_shape(command->space, flat->shape, &text);
    VEC_FOREACH (rule, &flat->restrictions.all)
        buffer_format(&text, "\n%s", rule->text);
    uint64_t hash = hash_string(0, buffer_text(&text));
    buffer_free(&text);
    return tune_fingerprint_path(hash, command->argv[0]);
}

bool tune_run_command(const tune_setup *setup, const tune_command *command, tune_result *result,
                      trn_error *error) {
    command_client client = {.base = {.space = command->space,
                                      .fingerprint = fingerprint(command),
                                      .unit = command->unit,
                                      .environment = command->environment,
                                      .make_reward = command->make_reward,
                                      .look_up = command->known_value ? look_up : NULL,
                                      .prepare = prepare},
                             .command = command};
    buffer name = {0};
    VEC_FOREACH (point, &command->space->flat->points) {
        buffer_clear(&name);
        tune_space_write_word(command->space, tune_space_point(command->space, *point).name, &name);
        words_add(&client.names, buffer_text(&name));
    }
    buffer_free(&name);
    if (!command->parameter_flag)
        warn_of_unused(&client, setup->options);
    bool ok = (!client.names.failed || error_no_memory(error)) &&
              tune_session_run(setup, &client.base, result, error);
    words_free(&client.names);
    return ok;
}
