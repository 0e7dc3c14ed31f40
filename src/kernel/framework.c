#include "kernel/framework.h"

#include "base/input.h"
#include "base/output.h"
#include "base/path.h"
#include "kernel/child.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

/* A zip archive lists its entries at its end, and PyTorch writes this one among the last. */
static bool lists_format_entry(FILE *file) {
    static const char entry[] = "archive_format";
    char tail[1 << 14];
    if (fseek(file, -(long)sizeof tail, SEEK_END) != 0 && fseek(file, 0, SEEK_SET) != 0)
        return false;
    return memmem(tail, fread(tail, 1, sizeof tail, file), entry, strlen(entry)) != NULL;
}

bool framework_is_exported_program(const char *path) {
    struct stat status; /* a pipe can be read only once */
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rbe") : NULL;
    if (!file)
        return false;
    char magic[4];
    const char *suffix = strrchr(path, '.');
    bool is_exported = fread(magic, sizeof magic, 1, file) == 1 &&
                       memcmp(magic, "PK\3\4", sizeof magic) == 0 &&
                       ((suffix && strcasecmp(suffix, ".pt2") == 0) || lists_format_entry(file));
    (void)fclose(file);
    return is_exported;
}

/* `given` ends with NULL. */
static bool ask(const char *job, const char *folder, const char *const *given, buffer *text,
                trn_error *error) {
    path_buffer answer;
    if (!path_join(&answer, folder, "answer", error))
        return false;
    words arguments = {0};
    words_add_all(&arguments, (const char *[]){job, answer.text, NULL});
    words_add_all(&arguments, given);
    bool ok = kernel_child_run(&arguments, error) && input_read_file(answer.text, text, error);
    words_free(&arguments);
    return ok;
}

bool framework_translate(const char *path, buffer *text, trn_error *error) {
    path_buffer folder;
    if (!folder_make_temporary(&folder, NULL, error))
        return false;
    bool ok = ask("pytorch", folder.text, (const char *[]){path, NULL}, text, error);
    (void)folder_remove(folder.text, NULL);
    return ok || error_prefix(error, "%s", path);
}

bool framework_save_weights(const char *path, const char *folder, words *files, trn_error *error) {
    buffer answer = {0};
    bool ok = ask("weights", folder, (const char *[]){path, folder, NULL}, &answer, error);
    for (long i = 0, count = ok ? strtol(buffer_text(&answer), NULL, 10) : 0; i < count; i++)
        words_format(files, "%s/%ld.npy", folder, i);
    buffer_free(&answer);
    return ok || error_prefix(error, "%s", path);
}

bool framework_partition(const char *module, size_t size, const char *format, int64_t devices,
                         buffer *text, trn_error *error) {
    path_buffer folder, path;
    if (!folder_make_temporary(&folder, NULL, error))
        return false;
    char count[24];
    snprintf(count, sizeof count, "%lld", (long long)devices);
    bool ok = path_join(&path, folder.text, "module", error) &&
              output_write_file(path.text, module, size, error) &&
              ask("partition", folder.text, (const char *[]){path.text, format, count, NULL}, text,
                  error);
    (void)folder_remove(folder.text, NULL);
    return ok;
}
