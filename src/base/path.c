/* Builds paths in fixed buffers, and makes and removes folders. */
#include "base/path.h"

#include "base/hash.h"

#include <errno.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool path_format(path_buffer *path, trn_error *error, const char *format, ...) {
    path_buffer fresh;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(fresh.text, sizeof fresh.text, format, arguments);
    va_end(arguments);
    if (length < 0 || (size_t)length >= sizeof fresh.text)
        return error_set(error, "%.200s...: the path is too long", fresh.text);
    memcpy(path->text, fresh.text, (size_t)length + 1);
    return true;
}

bool path_join(path_buffer *path, const char *folder, const char *name, trn_error *error) {
    return path_format(path, error, "%s%s%s", folder, path_has_suffix(folder, "/") ? "" : "/",
                       name);
}

bool path_absolute(path_buffer *path, const char *relative, trn_error *error) {
    if (relative[0] == '/')
        return path_format(path, error, "%s", relative);
    path_buffer here;
    if (!getcwd(here.text, sizeof here.text))
        return error_errno(error, "%s: cannot find the current folder", relative);
    return path_join(path, here.text, relative, error);
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_has_suffix(const char *path, const char *suffix) {
    size_t length = strlen(path);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(path + length - suffix_length, suffix) == 0;
}

bool path_exists(const char *path) {
    return access(path, F_OK) == 0;
}

bool path_is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool path_refers_to(const char *reference, const char *path) {
    const char *function = strstr(reference, "::");
    int length = (int)(function ? (size_t)(function - reference) : strlen(reference));
    path_buffer file;
    struct stat first, second;
    return path_format(&file, NULL, "%.*s", length, reference) && stat(file.text, &first) == 0 &&
           stat(path, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool path_hash_file(const char *path, uint64_t *hash) {
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rbe") : NULL;
    if (!file)
        return false;
    char chunk[1 << 16];
    for (size_t size; (size = fread(chunk, 1, sizeof chunk, file)) > 0;)
        *hash = hash_bytes(*hash, chunk, size);
    bool whole = !ferror(file);
    fclose(file);
    return whole;
}

bool folder_make(const char *path, trn_error *error) {
    if (mkdir(path, 0777) == 0 || path_is_folder(path))
        return true;
    path_buffer prefix;
    if (!path_format(&prefix, error, "%s/", path))
        return false;
    for (char *slash = strchr(prefix.text + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (!path_exists(prefix.text) && mkdir(prefix.text, 0777) != 0 && errno != EEXIST)
            return error_errno(error, "%s: cannot make the folder", prefix.text);
        *slash = '/';
    }
    return path_is_folder(path) || error_set(error, "%s: is not a folder", path);
}

bool folder_make_temporary(path_buffer *path, const char *parent, trn_error *error) {
    if (!parent)
        parent = getenv("TMPDIR");
    if (!parent || !parent[0])
        parent = "/tmp";
    if (!path_join(path, parent, ".trntune-XXXXXX", error))
        return false;
    return mkdtemp(path->text) || error_errno(error, "%s: cannot write in the folder", parent);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status;
    (void)type;
    (void)walk;
    return remove(path) == 0 || errno == ENOENT ? 0 : -1;
}

bool folder_remove(const char *path, trn_error *error) {
    return nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT ||
           error_errno(error, "%s: cannot remove", path);
}
