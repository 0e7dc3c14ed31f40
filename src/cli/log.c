/* The log file has the line format of neuronx-cc's, so that the same tools read both. Until a
 * command names the file its lines wait in memory, and a failed command leaves no file behind. */
#include "cli/log.h"

#include "base/ledger.h"
#include "base/words.h"

#include <ctype.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

/* Where stderr is no terminal, a progress line is printed only this often. */
enum { QUIET_PROGRESS_SECONDS = 10 };

struct cli_log {
    const cli_call *call;
    pthread_mutex_t lock;
    FILE *file;
    char *waiting;
    size_t waiting_size;
    ledger_entry entry; /* of the file */
    bool has_file, is_ours;
    bool progress_shown;
    time_t last_progress;
};

static void begin_line(FILE *file, const char *level) {
    time_t now = time(NULL);
    struct tm utc;
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &utc));
    fprintf(file, "%s %s %d [root]:", stamp, level, (int)getpid());
}

static void write_line(cli_log *log, const char *level, const char *message) {
    begin_line(log->file, level);
    fprintf(log->file, " %s\n", message);
    fflush(log->file);
}

/* A message may quote the input, whose control characters could drive the terminal. */
static void print_message(const char *label, const char *message) {
    buffer line = {0};
    buffer_format(&line, "%s%s\n", label, message);
    for (char *at = line.data; at && *at; at++) {
        if (iscntrl((unsigned char)*at) && *at != '\n' && *at != '\t')
            *at = '?';
    }
    fputs(line.failed ? "trntune: error: out of memory\n" : line.data, stderr);
    buffer_free(&line);
}

static void erase_progress(cli_log *log) {
    if (log->progress_shown)
        fputs("\r\033[K", stderr);
    log->progress_shown = false;
}

static void show_progress(cli_log *log, const char *message) {
    if (isatty(STDERR_FILENO)) {
        struct winsize window = {0};
        ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
        fprintf(stderr, "\r%.*s\033[K", window.ws_col > 1 ? window.ws_col - 1 : 79, message);
        log->progress_shown = true;
    } else if (time(NULL) - log->last_progress >= QUIET_PROGRESS_SECONDS) {
        fprintf(stderr, "%s\n", message);
        log->last_progress = time(NULL);
    }
}

/* A tuner's child has them in its log file, and each line on stderr would wake its parent. */
static bool echoes_steps(const cli_call *call) {
    return cli_option(call, "verbose") &&
           !(cli_option(call, "internal-autotune-subprocess") && cli_option(call, "logfile"));
}

static void receive(void *context, trn_log_level level, const char *message) {
    cli_log *log = context;
    bool warning = level == TRN_LOG_WARNING;
    pthread_mutex_lock(&log->lock);
    if (level == TRN_LOG_PROGRESS) {
        show_progress(log, message);
    } else if (level == TRN_LOG_DUMP) {
        erase_progress(log);
        fputs(message, stderr);
    } else {
        write_line(log, warning ? "WARNING" : "INFO", message);
        if (warning || echoes_steps(log->call)) {
            erase_progress(log);
            print_message(warning ? "trntune: warning: " : "", message);
        }
    }
    pthread_mutex_unlock(&log->lock);
}

void cli_log_from(const cli_call *call, trn_options *options) {
    trn_options_set_log(options, receive, call->log);
}

bool cli_log_open(cli_call *call, trn_error *error) {
    cli_log *log = calloc(1, sizeof *log);
    if (!log || !(log->file = open_memstream(&log->waiting, &log->waiting_size))) {
        free(log);
        return cli_fail(error, TRN_FAILED, "out of memory");
    }
    pthread_mutex_init(&log->lock, NULL);
    log->call = call;
    log->last_progress = time(NULL);
    buffer command = {0};
    words_join(&command, (const char *const *)call->argv);
    write_line(log, "INFO", buffer_text(&command));
    buffer_free(&command);
    call->log = log;
    cli_log_from(call, call->options);
    return true;
}

/* A log that is being tuned is an input, so ours takes another name beside it. */
static bool find_file(cli_log *log, const char *folder, trn_error *error) {
    const char *named = cli_option(log->call, "logfile"), *read = cli_option(log->call, "from-log");
    if (named)
        return ledger_find_named(&log->entry, named, error);
    return ledger_find_result(&log->entry, folder, "log-neuron-cc.txt", error) &&
           (!read || !path_refers_to(read, log->entry.path.text) ||
            ledger_find_result(&log->entry, folder, "log-trntune.txt", error));
}

static bool open_file(cli_log *log, bool append, trn_error *error) {
    const char *path = log->entry.path.text;
    if (log->entry.kept.text[0])
        unlink(path);
    FILE *file = fopen(path, append ? "ae" : "we");
    if (file) {
        fclose(log->file);
        log->file = file;
        log->has_file = true;
        fwrite(log->waiting, 1, log->waiting_size, file);
        log->waiting_size = 0;
    }
    return (file && fflush(file) == 0) ||
           cli_fail(error, TRN_FAILED, "%s: cannot write: %s", path, strerror(errno));
}

bool cli_log_to_file(cli_call *call, const char *folder, bool append, trn_error *error) {
    cli_log *log = call->log;
    if (log->has_file)
        return true;
    if (!find_file(log, folder, error))
        return false;
    /* Adding to our own log loses no edit, and a child's new folder needs no ledger. */
    bool is_new_childs =
        log->entry.owner == LEDGER_NOBODY && cli_option(call, "internal-autotune-subprocess");
    if (is_new_childs || (append && log->entry.owner == LEDGER_EDITED))
        return open_file(log, append, error);
    log->is_ours = ledger_protect(&log->entry, error) &&
                   ledger_commit(&log->entry, open_file(log, append, error), call->options);
    return log->is_ours;
}

void cli_log_close(cli_log *log, const trn_error *failure) {
    if (log) {
        erase_progress(log);
        if (failure)
            write_line(log, "ERROR", failure->message);
        fclose(log->file);
        if (log->is_ours)
            ledger_note(&log->entry);
        pthread_mutex_destroy(&log->lock);
        free(log->waiting);
        free(log);
    }
    if (failure)
        print_message("trntune: error: ", failure->message);
}

void cli_warn(const cli_call *call, const char *message) {
    receive(call->log, TRN_LOG_WARNING, message);
}

void cli_end_progress(const cli_call *call) {
    erase_progress(call->log);
}
