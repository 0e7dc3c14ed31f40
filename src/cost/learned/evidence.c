/* Tells the kinds of sample file by their content. */
#include "cost/learned/evidence.h"

#include "base/input.h"
#include "base/path.h"

#include <ctype.h>
#include <dirent.h>
#include <string.h>
#include <strings.h>

typedef enum file_kind { FILE_TABLE, FILE_PROFILE, FILE_MEASUREMENTS } file_kind;

static bool holds(const char *bytes, size_t size, const char *text) {
    return memmem(bytes, size, text, strlen(text)) != NULL;
}

static bool find_kind(const char *path, file_kind *kind, trn_error *error) {
    input *in = input_open(path, error);
    const char *bytes;
    size_t size, at = 0;
    bool seen = in && input_peek(in, &bytes, &size, error);
    if (seen) {
        while (at < size && isspace((unsigned char)bytes[at]))
            at++;
        if (at == size || (bytes[at] != '{' && bytes[at] != '['))
            *kind = FILE_TABLE;
        else
            *kind = holds(bytes, size, "\"measurements\"") ? FILE_MEASUREMENTS : FILE_PROFILE;
    }
    if (in)
        input_close(in);
    return seen;
}

static bool read_file(const char *path, const trn_options *options, evidence *found,
                      trn_error *error) {
    file_kind kind;
    if (!find_kind(path, &kind, error))
        return false;
    if (kind == FILE_MEASUREMENTS)
        return measurements_read(path, &found->strings, &found->kernels, error);
    if (kind == FILE_PROFILE)
        return samples_read_profile(path, &found->instructions, error);
    return samples_read_table(path, options, &found->instructions, error);
}

static int may_hold_samples(const struct dirent *entry) {
    const char *name = entry->d_name;
    return name[0] != '.' &&
           (strcasestr(name, ".json") || strcasestr(name, ".tsv") || strcasestr(name, ".csv"));
}

/* A folder may hold other files too, so one that cannot be read is only warned of. */
static void try_file(const char *folder, const char *name, const trn_options *options,
                     evidence *found) {
    size_t instructions = found->instructions.list.count, kernels = found->kernels.count;
    path_buffer path;
    trn_error cause;
    if (path_join(&path, folder, name, &cause) && read_file(path.text, options, found, &cause))
        return;
    found->instructions.list.count = instructions;
    found->kernels.count = kernels;
    log_message(options, TRN_LOG_WARNING, "skipped: %s", cause.message);
}

/* A tuning run's folder stands for its measurements alone. */
static bool read_folder(const char *folder, const trn_options *options, evidence *found,
                        trn_error *error) {
    path_buffer path;
    if (!path_join(&path, folder, MEASUREMENTS_FILE, error))
        return false;
    if (path_exists(path.text))
        return read_file(path.text, options, found, error);
    struct dirent **entries;
    int count = scandir(folder, &entries, may_hold_samples, alphasort);
    if (count < 0)
        return error_errno(error, "cannot list %s", folder);
    for (int i = 0; i < count; i++) {
        try_file(folder, entries[i]->d_name, options, found);
        free(entries[i]);
    }
    free(entries);
    return true;
}

static const target *commonest_chip(const evidence *found) {
    const target *best = NULL, *chip;
    size_t most = 0;
    for (size_t i = 0; (chip = target_at(i)); i++) {
        size_t count = 0;
        VEC_FOREACH (sample, &found->instructions.list)
            count += sample->chip == chip;
        VEC_FOREACH (kernel, &found->kernels)
            count += kernel->chip == chip;
        if (count > most) {
            most = count;
            best = chip;
        }
    }
    return best;
}

static void keep_one_chip(evidence *found) {
    target_core core = found->chip->core;
    size_t samples = 0, kernels = 0;
    VEC_FOREACH (sample, &found->instructions.list) {
        if (!sample->chip || sample->chip->core == core)
            found->instructions.list.items[samples++] = *sample;
    }
    VEC_FOREACH (kernel, &found->kernels) {
        if (kernel->chip->core == core)
            found->kernels.items[kernels++] = *kernel;
    }
    found->other_chips = found->instructions.list.count - samples + found->kernels.count - kernels;
    found->instructions.list.count = samples;
    found->kernels.count = kernels;
}

bool evidence_read(const char *path, const target *chosen, const trn_options *options,
                   evidence *found, trn_error *error) {
    *found = (evidence){0};
    if (path_is_folder(path) ? !read_folder(path, options, found, error)
                             : !read_file(path, options, found, error))
        return false;
    if (found->instructions.list.count + found->kernels.count == 0)
        return error_set(error, "%s holds no timing of a known instruction or of a kernel", path);
    if (!(found->chip = chosen ? chosen : commonest_chip(found)))
        return error_usage(error, "%s does not say which chip it is from; give --target", path);
    keep_one_chip(found);
    if (found->instructions.list.count + found->kernels.count == 0)
        return error_set(error, "%s holds no timing from %s", path, found->chip->name);
    return true;
}

void evidence_free(evidence *found) {
    VEC_FREE(&found->instructions.list);
    VEC_FREE(&found->kernels);
    arena_free(&found->strings);
}
