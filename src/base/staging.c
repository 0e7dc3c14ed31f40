/* Moves finished files out of the hidden folder. */
#include "base/staging.h"

#include "base/ledger.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool staging_open(staging *stage, trn_error *error) {
    stage->made_folder = !path_exists(stage->folder);
    return folder_make(stage->folder, error) &&
           folder_make_temporary(&stage->hidden, stage->folder, error);
}

bool staging_path(const staging *stage, const char *name, path_buffer *path, trn_error *error) {
    return path_join(path, stage->hidden.text, name, error);
}

static bool is_input(const staging *stage, const char *path) {
    for (const char *const *input = stage->inputs; input && *input; input++)
        if (path_refers_to(*input, path))
            return true;
    return false;
}

static bool move_file(const staging *stage, const char *name, trn_error *error) {
    path_buffer from;
    ledger_entry to;
    if (!staging_path(stage, name, &from, error) ||
        !ledger_find_result(&to, stage->folder, name, error))
        return false;
    if (is_input(stage, to.path.text))
        to.owner = LEDGER_UNKNOWN;
    return ledger_protect(&to, error) &&
           ledger_commit(&to,
                         rename(from.text, to.path.text) == 0 ||
                             error_errno(error, "%s: cannot write", to.path.text),
                         stage->log);
}

/* What is the user's stays. Within a numbered series it would pass for a result, so say so. */
static bool remove_if_superseded(const staging *stage, const char *name, trn_error *error) {
    const char *const *pattern = stage->superseded;
    while (*pattern && fnmatch(*pattern, name, 0) != 0)
        pattern++;
    path_buffer fresh;
    if (!*pattern || (staging_path(stage, name, &fresh, NULL) && path_exists(fresh.text)))
        return true;
    ledger_entry old;
    if (!ledger_find_result(&old, stage->folder, name, error))
        return false;
    if (old.owner == LEDGER_OURS && !old.was_named && !is_input(stage, old.path.text))
        return unlink(old.path.text) == 0 || error_errno(error, "%s: cannot remove", old.path.text);
    if (strchr(*pattern, '*'))
        log_message(stage->log, TRN_LOG_WARNING,
                    "%s is no result of this command; it may be your own, so it stays",
                    old.path.text);
    return true;
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

static bool for_each_file(const staging *stage, const char *folder,
                          bool (*act)(const staging *, const char *name, trn_error *),
                          trn_error *error) {
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, alphasort);
    if (count < 0)
        return error_errno(error, "%s: cannot read the folder", folder);
    bool ok = true;
    for (int i = 0; i < count; i++) {
        ok = ok && act(stage, entries[i]->d_name, error);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

/* The user knows a file by its final path. */
static void unhide(const staging *stage, trn_error *error) {
    size_t length = strlen(stage->hidden.text);
    if (error && strncmp(error->message, stage->hidden.text, length) == 0)
        error_set(error, "%s%s", stage->folder, error->message + length);
}

bool staging_close(staging *stage, bool written, trn_error *error) {
    bool ok =
        written &&
        (!stage->superseded || for_each_file(stage, stage->folder, remove_if_superseded, error)) &&
        for_each_file(stage, stage->hidden.text, move_file, error);
    folder_remove(stage->hidden.text, NULL);
    if (!ok)
        unhide(stage, error);
    if (!ok && stage->made_folder)
        rmdir(stage->folder);
    return ok;
}
