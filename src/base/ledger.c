/* The ledger is JSON: {"version": 1, "files": {NAME: {"digest": ..., "named": true}}}. */
#include "base/ledger.h"

#include "base/hash.h"
#include "base/json.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LEDGER_VERSION = 1 };

/* By names, sizes and times, since a child's folder may link to gigabytes of weights. */
static uint64_t digest_folder(const char *path) {
    DIR *listing = opendir(path);
    uint64_t sum = 0;
    path_buffer inside;
    struct stat status;
    for (const struct dirent *item; listing && (item = readdir(listing));) {
        if (strcmp(item->d_name, ".") == 0 || strcmp(item->d_name, "..") == 0 ||
            !path_join(&inside, path, item->d_name, NULL) || lstat(inside.text, &status) != 0)
            continue;
        const int64_t facts[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
        uint64_t name = hash_string(0, item->d_name);
        sum += S_ISDIR(status.st_mode) ? hash_mix(name, digest_folder(inside.text))
                                       : hash_bytes(name, facts, sizeof facts);
    }
    if (listing)
        closedir(listing);
    return sum;
}

/* NULL for a link, a device or what cannot be read, which so equals no other digest. */
static json_t *digest_of(const char *path) {
    struct stat status;
    uint64_t digest = 0;
    if (lstat(path, &status) != 0)
        return NULL;
    if (S_ISDIR(status.st_mode))
        digest = digest_folder(path);
    else if (!S_ISREG(status.st_mode) || !path_hash_file(path, &digest))
        return NULL;
    return json_sprintf("%016" PRIx64, digest);
}

static bool has_digest(const char *path, const json_t *expected) {
    json_t *digest = expected ? digest_of(path) : NULL;
    bool same = json_equal(digest, expected);
    json_decref(digest);
    return same;
}

static const char *name_of(const ledger_entry *entry) {
    const char *name = entry->path.text + strlen(entry->folder.text);
    return name + (*name == '/');
}

static json_t *read_files(const ledger_entry *entry) {
    path_buffer path;
    json_t *ledger = path_join(&path, entry->folder.text, LEDGER_FILE, NULL)
                         ? json_load_file(path.text, 0, NULL)
                         : NULL;
    json_t *files = json_object_get(ledger, "files");
    files = json_is_object(files) ? json_incref(files) : json_object();
    json_decref(ledger);
    return files;
}

static void find_owner(ledger_entry *entry) {
    struct stat status;
    if (lstat(entry->path.text, &status) != 0 ||
        (entry->kind == LEDGER_NAMED && !S_ISREG(status.st_mode)) ||
        (S_ISREG(status.st_mode) && status.st_size == 0))
        return;
    json_t *files = read_files(entry), *noted = json_object_get(files, name_of(entry));
    entry->was_named = json_is_true(json_object_get(noted, "named"));
    if (!noted)
        entry->owner = LEDGER_UNKNOWN;
    else if (has_digest(entry->path.text, json_object_get(noted, "digest")))
        entry->owner = LEDGER_OURS;
    else
        entry->owner = LEDGER_EDITED;
    json_decref(files);
}

bool ledger_find_result(ledger_entry *entry, const char *folder, const char *name,
                        trn_error *error) {
    *entry = (ledger_entry){.kind = LEDGER_RESULT};
    if (!path_format(&entry->folder, error, "%s", folder) ||
        !path_join(&entry->path, folder, name, error))
        return false;
    find_owner(entry);
    return true;
}

bool ledger_find_named(ledger_entry *entry, const char *path, trn_error *error) {
    *entry = (ledger_entry){.kind = LEDGER_NAMED};
    if (!realpath(path, entry->path.text) && !path_absolute(&entry->path, path, error))
        return false;
    entry->folder = entry->path;
    entry->folder.text[path_name(entry->path.text) - entry->path.text] = '\0';
    find_owner(entry);
    return true;
}

/* A second name leaves a file in its place until the new one is whole. */
bool ledger_protect(ledger_entry *entry, trn_error *error) {
    if (entry->owner == LEDGER_NOBODY || entry->owner == LEDGER_OURS)
        return true;
    const char *path = entry->path.text;
    path_buffer kept;
    struct stat status;
    bool ok = path_format(&kept, error, "%s.kept", path);
    for (int number = 2; ok && lstat(kept.text, &status) == 0; number++)
        ok = path_format(&kept, error, "%s.kept%d", path, number);
    bool is_file = lstat(path, &status) == 0 && S_ISREG(status.st_mode);
    ok = ok && ((is_file && link(path, kept.text) == 0) || rename(path, kept.text) == 0 ||
                error_errno(error, "%s: cannot keep it aside, so it is not replaced", path));
    if (ok)
        entry->kept = kept;
    return ok;
}

static void forget_missing(const ledger_entry *entry, json_t *files) {
    const char *name;
    json_t *noted;
    void *next;
    path_buffer path;
    json_object_foreach_safe(files, next, name, noted) {
        if (path_join(&path, entry->folder.text, name, NULL) && !path_exists(path.text))
            json_object_del(files, name);
    }
}

void ledger_note(const ledger_entry *entry) {
    json_t *digest = digest_of(entry->path.text);
    if (!digest)
        return;
    int lock = open(entry->folder.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock >= 0)
        flock(lock, LOCK_EX); /* commands may write side by side */
    json_t *files = read_files(entry);
    forget_missing(entry, files);
    json_object_set_new(files, name_of(entry),
                        json_pack("{so,so*}", "digest", digest, "named",
                                  entry->kind == LEDGER_NAMED ? json_true() : NULL));
    json_t *ledger = json_pack("{si,so}", "version", LEDGER_VERSION, "files", files);
    path_buffer path;
    if (path_join(&path, entry->folder.text, LEDGER_FILE, NULL))
        json_file_write(path.text, ledger, NULL);
    json_decref(ledger);
    if (lock >= 0) {
        flock(lock, LOCK_UN); /* a child that was forked meanwhile shares the lock */
        close(lock);
    }
}

static bool kept_equals_new(const ledger_entry *entry) {
    json_t *digest = path_is_folder(entry->kept.text) ? NULL : digest_of(entry->kept.text);
    bool same = has_digest(entry->path.text, digest);
    json_decref(digest);
    return same;
}

bool ledger_commit(ledger_entry *entry, bool written, const trn_options *log) {
    const char *path = entry->path.text, *kept = entry->kept.text;
    /* Renaming one name of a file to another leaves both. */
    if (*kept && (written ? kept_equals_new(entry) : rename(kept, path) == 0))
        unlink(kept);
    else if (*kept)
        log_message(log, TRN_LOG_WARNING, "%s %s, so it is kept as %s", path,
                    entry->owner == LEDGER_EDITED ? "has been edited" : "may be your own",
                    path_name(kept));
    entry->kept.text[0] = '\0';
    if (written)
        ledger_note(entry);
    return written;
}

bool ledger_write_named(const char *path, ledger_write_fn *write, const void *subject,
                        const trn_options *log, trn_error *error) {
    ledger_entry entry;
    return ledger_find_named(&entry, path, error) && ledger_protect(&entry, error) &&
           ledger_commit(&entry, write(subject, path, error), log);
}

bool ledger_write_result(const char *folder, const char *name, ledger_write_fn *write,
                         const void *subject, const trn_options *log, trn_error *error) {
    ledger_entry entry;
    return ledger_find_result(&entry, folder, name, error) && ledger_protect(&entry, error) &&
           ledger_commit(&entry, write(subject, entry.path.text, error), log);
}
