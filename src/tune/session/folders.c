/* The output folder:
 *
 *     tuning.lock, tuning.sqlite
 *     runs/<number>/baseline, best, failed-1 ...    the children that are kept
 *     runs/<number>/child-<request>                 one that is running */
#include "base/ledger.h"
#include "base/output.h"
#include "tune/session/session.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define FAILURES_KEPT 5

/* A killed tuner's wardens and children may need a moment to go. */
#define PATIENCE_TRIES 100
#define PATIENCE_MICROSECONDS 10000

bool tune_folders_claim(tune_session *session, trn_error *error) {
    const char *folder = session->setup->request->folder;
    path_buffer path;
    if (!folder_make(folder, error) || !path_absolute(&session->folder, folder, error) ||
        !path_join(&path, folder, "tuning.lock", error))
        return false;
    int opened = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (opened < 0)
        return error_errno(error, "%s: cannot write in the folder", folder);
    session->lock = fcntl(opened, F_DUPFD_CLOEXEC, STDERR_FILENO + 1); /* 0 stands for none */
    close(opened);
    for (int tries = 0; flock(session->lock, LOCK_EX | LOCK_NB) != 0; tries++) {
        if (errno != EWOULDBLOCK)
            return error_errno(error, "%s: cannot lock", path.text);
        if (tries == PATIENCE_TRIES)
            return error_set(error,
                             "%s is in use: another tuner is running there and holds its lock; "
                             "wait for it, or choose another folder",
                             folder);
        usleep(PATIENCE_MICROSECONDS);
    }
    return true;
}

int64_t tune_folders_unused_number(const tune_session *session) {
    path_buffer runs;
    DIR *listing = path_join(&runs, session->folder.text, "runs", NULL) ? opendir(runs.text) : NULL;
    int64_t unused = 1;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        char *end;
        long long number = strtoll(entry->d_name, &end, 10);
        if (!*end && number >= unused && number < INT64_MAX / 2)
            unused = number + 1;
    }
    if (listing)
        closedir(listing);
    return unused;
}

bool tune_folders_make_fresh(const char *folder, trn_error *error) {
    for (int tries = 0; mkdir(folder, 0777) != 0; tries++) {
        if (errno != EEXIST || tries == PATIENCE_TRIES)
            return error_errno(error, "%s: cannot make the folder", folder);
        if (!folder_remove(folder, NULL))
            usleep(PATIENCE_MICROSECONDS);
    }
    return true;
}

/* The user may have worked in the folder that had the name, replaying its child. */
bool tune_folders_rename(const tune_session *session, path_buffer *folder, const char *name) {
    path_buffer within;
    ledger_entry kept;
    bool renamed =
        path_format(&within, NULL, "runs/%s/%s", path_name(session->run_folder.text), name) &&
        ledger_find_result(&kept, session->folder.text, within.text, NULL) &&
        ledger_protect(&kept, NULL) &&
        ledger_commit(
            &kept, folder_remove(kept.path.text, NULL) && rename(folder->text, kept.path.text) == 0,
            session->log);
    if (renamed)
        *folder = kept.path;
    return renamed;
}

static bool find_failure_name(const tune_session *session, path_buffer *path) {
    for (int number = 1; number <= FAILURES_KEPT; number++)
        if (path_format(path, NULL, "%s/failed-%d", session->run_folder.text, number) &&
            !path_exists(path->text))
            return true;
    return false;
}

bool tune_folders_keep(tune_trial *trial, path_buffer *folder, const char *const *argv) {
    tune_session *session = trial->session;
    double value = trial->outcome.value;
    bool leads = trial->place.repeat == 0 &&
                 (value < session->kept_value ||
                  (value == session->kept_value && trial->place.position < session->kept_position));
    if (leads && isfinite(value)) {
        session->kept_value = value;
        session->kept_position = trial->place.position;
    }
    const char *name = trial->keep_as;
    path_buffer failure;
    if (!name && isinf(value))
        name = find_failure_name(session, &failure) ? path_name(failure.text) : NULL;
    else if (!name && leads)
        name = "best";
    if (name && session->space->flat)
        tune_write_replay_script(folder->text, argv, NULL);
    return name && tune_folders_rename(session, folder, name);
}

void tune_folders_tidy(const tune_session *session) {
    DIR *listing = opendir(session->run_folder.text);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        path_buffer path;
        bool left_over = strncmp(entry->d_name, "child-", strlen("child-")) == 0 ||
                         strncmp(entry->d_name, "finalist-", strlen("finalist-")) == 0;
        if (left_over && path_join(&path, session->run_folder.text, entry->d_name, NULL))
            folder_remove(path.text, NULL);
    }
    if (listing)
        closedir(listing);
}

bool tune_write_replay_script(const char *folder, const char *const *argv, trn_error *error) {
    buffer script = {0};
    buffer_add(&script, "#!/bin/sh\n"
                        "# Runs this child again, in the folder that holds this script.\n"
                        "# Set REPLAY_PROGRAM where the program has another path.\n"
                        "cd \"$(dirname \"$0\")\" || exit\n"
                        "program=");
    words_quote(&script, argv[0]);
    buffer_add(&script, "\nexec \"${REPLAY_PROGRAM:-$program}\" ");
    words_join(&script, argv + 1);
    buffer_add(&script, " \"$@\"\n");
    path_buffer path;
    bool ok = (!script.failed || error_no_memory(error)) &&
              path_join(&path, folder, "replay.sh", error) &&
              output_write_file(path.text, script.data, script.size, error) &&
              (chmod(path.text, 0755) == 0 || error_errno(error, "%s", path.text));
    buffer_free(&script);
    return ok;
}
