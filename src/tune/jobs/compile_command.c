/* Splitting a logged command into its input, the flags to pass on, and the flags to replace. */
#include "tune/jobs/compile_command.h"

#include "base/input.h"
#include "base/numeric.h"
#include "tune/jobs/fingerprint.h"
#include "tune/protocol.h"

#include <string.h>
#include <sys/stat.h>

typedef enum flag_use {
    PASSED,  /* on to children */
    FORCED,  /* replaced, so the user may give it only once */
    DROPPED, /* it would send a child's files elsewhere, or fix its design */
    PATH,    /* passed on with its value made absolute */
    TENSORIZER
} flag_use;

typedef enum flag_values { NO_VALUE, ONE_VALUE, OPTIONAL_VALUE, MANY_VALUES } flag_values;

typedef struct known_flag {
    const char *name;
    flag_use use;
    flag_values values;
} known_flag;

/* A flag that is not listed is passed on. So is the word after it, unless that is the input. */
static const known_flag known_flags[] = {{"--internal-autotune-subprocess", FORCED, NO_VALUE},
                                         {"--no-internal-autotune", FORCED, NO_VALUE},
                                         {"--no-fork-subcommand", FORCED, NO_VALUE},
                                         {"--internal-autotune-config", FORCED, ONE_VALUE},
                                         {"--internal-autotune-extraction", FORCED, NO_VALUE},
                                         {"--internal-tensorizer-opt-level", FORCED, ONE_VALUE},
                                         {"--run-pass-list", FORCED, ONE_VALUE},
                                         {"--dump-pass-list-and-exit", FORCED, NO_VALUE},
                                         {"--verbose", FORCED, OPTIONAL_VALUE},
                                         {"--pipeline", FORCED, MANY_VALUES},
                                         {"--tensorizer-options", TENSORIZER, ONE_VALUE},
                                         {"--autotune", DROPPED, NO_VALUE},
                                         {"--internal-autotune", DROPPED, NO_VALUE},
                                         {"--design", DROPPED, ONE_VALUE},
                                         {"--random-design", DROPPED, ONE_VALUE},
                                         {"--output", DROPPED, ONE_VALUE},
                                         {"-o", DROPPED, ONE_VALUE},
                                         {"--logfile", DROPPED, ONE_VALUE},
                                         {"--json", DROPPED, NO_VALUE},
                                         {"-v", DROPPED, NO_VALUE},
                                         {"--", DROPPED, NO_VALUE},
                                         {"--ml-model-directory", PATH, ONE_VALUE},
                                         {"--framework", PASSED, ONE_VALUE},
                                         {"--target", PASSED, ONE_VALUE},
                                         {"--model", PASSED, ONE_VALUE},
                                         {"--model-type", PASSED, ONE_VALUE},
                                         {"--optlevel", PASSED, ONE_VALUE},
                                         {"--auto-cast", PASSED, ONE_VALUE},
                                         {"--auto-cast-type", PASSED, ONE_VALUE},
                                         {"--logical-nc-config", PASSED, ONE_VALUE},
                                         {"--lnc", PASSED, ONE_VALUE},
                                         {"--cache_dir", PASSED, ONE_VALUE},
                                         {"--state", PASSED, ONE_VALUE}};

static const char *find_command(const buffer *log) {
    static const char *const markers[] = {"neuronx-cc compile", "trntune compile",
                                          "neuronx-cc' compile", "trntune' compile"};
    const char *first = NULL;
    for (size_t i = 0; i < COUNT_OF(markers); i++) {
        size_t length = strlen(markers[i]);
        const char *end = log->data + log->size, *at = log->data;
        /* "neuronx-cc compiler" in a sentence is no command. */
        while ((at = memmem(at, (size_t)(end - at), markers[i], length)) &&
               !strchr(" \t\r\n", at[length]))
            at += length;
        if (at && (!first || at + length < first))
            first = at + length;
    }
    return first;
}

static bool recover_arguments(words *arguments, const char *log_path, trn_error *error) {
    buffer log = {0};
    if (!input_read_file(log_path, &log, error))
        return false;
    const char *command = find_command(&log);
    bool ok = command ? words_split(arguments, command, strcspn(command, "\r\n"), error) ||
                            error_prefix(error, "%s: the compile command", log_path)
                      : error_set(error, "No neuronx-cc compile command found in the log file %s",
                                  log_path);
    buffer_free(&log);
    return ok && (arguments->count > 0 ||
                  error_set(error, "%s: the compile command has no arguments", log_path));
}

typedef struct parser {
    tune_compile_command *command;
    const char *base_folder;
    const char *missing; /* the first word that could be the input, but names no file */
    bool seen[COUNT_OF(known_flags)];
} parser;

/* A log that was copied from another machine finds its files beside it, under the longest end of
 * their paths. */
static bool find_beside_log(const char *base, const char *word, path_buffer *path) {
    for (const char *slash = word; (slash = strchr(slash, '/')) && *++slash;)
        if (*slash != '/' && path_join(path, base, slash, NULL) && path_exists(path->text))
            return true;
    return false;
}

static bool locate(const parser *in, const char *word, path_buffer *path) {
    const char *base = in->base_folder;
    bool found =
        (base && *word != '/' && path_join(path, base, word, NULL) && path_exists(path->text)) ||
        (path_format(path, NULL, "%s", word) && path_exists(path->text)) ||
        (base && find_beside_log(base, word, path));
    return found && path_absolute(path, path->text, NULL);
}

static bool is_input(const parser *in, const char *word, path_buffer *path) {
    return !in->command->input.text[0] && locate(in, word, path) &&
           (!path_is_folder(path->text) ||
            (path_join(path, path->text, TUNE_MODEL_GRAPH_FILE, NULL) && path_exists(path->text)));
}

static const known_flag *find_flag(const char *word) {
    size_t length = strcspn(word, "=");
    for (size_t i = 0; i < COUNT_OF(known_flags); i++)
        if (strlen(known_flags[i].name) == length &&
            strncmp(known_flags[i].name, word, length) == 0)
            return &known_flags[i];
    return NULL;
}

static bool note_forced(parser *in, const known_flag *flag, trn_error *error) {
    bool *seen = &in->seen[flag - known_flags];
    if (*seen)
        return error_set(error, "%s: arg passed twice", flag->name);
    *seen = true;
    return true;
}

static bool add_tensorizer_options(parser *in, const char *value, trn_error *error) {
    words inner = {0};
    bool ok = words_split(&inner, value, strlen(value), error);
    for (size_t i = 0; ok && i < inner.count; i++) {
        const known_flag *flag = find_flag(inner.items[i]);
        if (flag && strstr(flag->name, "-pass-list"))
            ok = note_forced(in, flag, error);
        else
            words_add(&in->command->tensorizer_options, inner.items[i]);
    }
    words_free(&inner);
    return ok;
}

/* How many of the words after a flag are its values. */
static size_t count_values(const parser *in, const known_flag *flag, const char *const *at) {
    if (flag->values == NO_VALUE || (strchr(at[0], '=') && flag->values != MANY_VALUES))
        return 0;
    if (flag->values == ONE_VALUE)
        return at[1] != NULL;
    size_t count = 0, most = flag->values == OPTIONAL_VALUE ? 1 : SIZE_MAX;
    path_buffer path;
    while (count < most && at[count + 1] && *at[count + 1] != '-' &&
           !strpbrk(at[count + 1], "./") && !is_input(in, at[count + 1], &path))
        count++;
    return count;
}

static bool take_flag(parser *in, const known_flag *flag, const char *const *at, size_t values,
                      trn_error *error) {
    tune_compile_command *command = in->command;
    const char *equals = strchr(at[0], '=');
    const char *value = equals ? equals + 1 : values ? at[1] : "";
    path_buffer path;
    switch (flag->use) {
    case FORCED:
        if (strcmp(flag->name, "--internal-tensorizer-opt-level") == 0)
            command->own_opt_level =
                arena_format(&command->flags.memory, "%s=%s", flag->name, value);
        return note_forced(in, flag, error);
    case TENSORIZER:
        return add_tensorizer_options(in, value, error);
    case PATH:
        if (!locate(in, value, &path))
            return error_set(error, "%s %s: no such folder", flag->name, value);
        words_format(&command->flags, "%s=%s", flag->name, path.text);
        command->fingerprint = tune_fingerprint_path(command->fingerprint, path.text);
        return true;
    case PASSED:
        for (size_t i = 0; i <= values; i++)
            words_add(&command->flags, at[i]);
        return true;
    default:
        return true;
    }
}

static void take_word(parser *in, const char *word) {
    path_buffer path;
    if (*word != '-' && is_input(in, word, &path)) {
        in->command->input = path;
        return;
    }
    if (*word != '-' && (!in->missing || (strpbrk(word, "./") && !strpbrk(in->missing, "./"))))
        in->missing = word;
    words_add(&in->command->flags, word);
}

bool tune_compile_command_parse(tune_compile_command *command, const char *const *arguments,
                                const char *base_folder, trn_error *error) {
    *command = (tune_compile_command){0};
    parser in = {.command = command, .base_folder = base_folder};
    for (const char *const *at = arguments; *at; at++) {
        const known_flag *flag = find_flag(*at);
        size_t values = flag ? count_values(&in, flag, at) : 0;
        if (!flag)
            take_word(&in, *at);
        else if (!take_flag(&in, flag, at, values, error))
            return false;
        at += values;
    }
    if (!command->input.text[0] && in.missing && strstr(in.missing, ".py::"))
        return error_set(error, "%s is a kernel: give it to `tune` itself, with --param NAME=V1,V2",
                         in.missing);
    if (!command->input.text[0])
        return in.missing ? error_set(error, "the compile command's input %s does not exist%s",
                                      in.missing, base_folder ? ", nor is it beside the log" : "")
                          : error_set(error, "the compile command names no input file");
    struct stat status;
    if (stat(command->input.text, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(error, "%s: children cannot read a pipe or a device; save it as a file",
                         command->input.text);
    buffer text = {0};
    words_join(&text, command->flags.items);
    words_join(&text, command->tensorizer_options.items);
    command->fingerprint = tune_fingerprint_path(
        hash_string(command->fingerprint, buffer_text(&text)), command->input.text);
    buffer_free(&text);
    return !(command->flags.failed || command->tensorizer_options.failed) || error_no_memory(error);
}

bool tune_compile_command_from_log(tune_compile_command *command, const char *log_path,
                                   trn_error *error) {
    *command = (tune_compile_command){0};
    words arguments = {0};
    path_buffer folder;
    bool ok =
        recover_arguments(&arguments, log_path, error) &&
        path_format(&folder, error, "%.*s.", (int)(path_name(log_path) - log_path), log_path) &&
        (tune_compile_command_parse(command, arguments.items, folder.text, error) ||
         error_prefix(error, "%s", log_path));
    words_free(&arguments);
    return ok;
}

const char *tune_compile_command_flag(const tune_compile_command *command, const char *name) {
    const char *value = NULL;
    size_t length = strlen(name);
    for (size_t i = 0; i < command->flags.count; i++) {
        const char *word = command->flags.items[i];
        if (strncmp(word, "--", 2) == 0 && strcspn(word + 2, "=") == length &&
            strncmp(word + 2, name, length) == 0)
            value = word[2 + length]              ? word + 3 + length
                    : command->flags.items[i + 1] ? command->flags.items[i + 1]
                                                  : ""; /* a switch, at the end */
    }
    return value;
}

void tune_compile_command_free(tune_compile_command *command) {
    words_free(&command->flags);
    words_free(&command->tensorizer_options);
}

void tune_compile_command_write(const tune_compile_command *command, tune_child_kind kind,
                                const char *source, words *argv) {
    words_add_all(argv, (const char *[]){"compile", source, NULL});
    words_add_all(argv, command->flags.items);
    buffer inner = {0};
    words_join(&inner, command->tensorizer_options.items);
    if (kind != TUNE_CHILD_WHOLE)
        buffer_format(&inner, "%s%s", inner.size ? " " : "",
                      kind == TUNE_CHILD_RESUMED ? "--run-pass-list=" TUNE_REMAINING_PASSES_FILE
                                                 : "--dump-pass-list-and-exit");
    if (inner.size > 0)
        words_format(argv, "--tensorizer-options=%s", inner.data);
    argv->failed |= inner.failed;
    buffer_free(&inner);
    if (kind == TUNE_CHILD_RESUMED)
        words_add(argv, "--internal-tensorizer-opt-level=nki");
    else if (command->own_opt_level)
        words_add(argv, command->own_opt_level);
    static const char log_flag[] = "--logfile=" TUNE_LOG_FILE;
    words_add_all(argv,
                  (const char *[]){"--pipeline", "compile", "--verbose=info", "--output=file.neff",
                                   log_flag, "--no-fork-subcommand", NULL});
}
