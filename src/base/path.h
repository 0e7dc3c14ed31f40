/* Paths and folders. */
#ifndef TRNTUNE_BASE_PATH_H
#define TRNTUNE_BASE_PATH_H

#include "base/error.h"

#include <limits.h>

typedef struct path_buffer {
    char text[PATH_MAX];
} path_buffer;

/* These three fail if the result is too long. An argument may be `path->text`. */
bool path_format(path_buffer *path, trn_error *error, const char *format, ...) PRINTF_LIKE(3);
bool path_join(path_buffer *path, const char *folder, const char *name, trn_error *error);
bool path_absolute(path_buffer *path, const char *relative, trn_error *error);

/* What follows the last slash. */
const char *path_name(const char *path);
bool path_has_suffix(const char *path, const char *suffix);
bool path_exists(const char *path);
bool path_is_folder(const char *path);

/* Whether `reference`, a file or FILE::FUNCTION, is the file at `path` under any name. */
bool path_refers_to(const char *reference, const char *path);

/* Folds a regular file's bytes into `hash`. False if there is none that can be read. */
bool path_hash_file(const char *path, uint64_t *hash);

/* Like mkdir -p. */
bool folder_make(const char *path, trn_error *error);

/* A new private folder in `parent`, or in the system's temporary folder if that is NULL. */
bool folder_make_temporary(path_buffer *path, const char *parent, trn_error *error);

/* Like rm -rf; links are not followed. */
bool folder_remove(const char *path, trn_error *error);

#endif
