/* Runs a program to its end, with no shell, in a process group of its own.
 *
 * However the program ends, its whole group is killed before process_run returns. Threads may run
 * programs at the same time. */
#ifndef TRNTUNE_BASE_PROCESS_H
#define TRNTUNE_BASE_PROCESS_H

#include "base/buffer.h"
#include "base/path.h"

typedef enum process_stream {
    PROCESS_DISCARD,
    PROCESS_CAPTURE,
    PROCESS_INHERIT,
    PROCESS_TO_STDERR /* our own stderr, which keeps our stdout for results */
} process_stream;

/* Zero is a good default for everything but `argv`. */
typedef struct process_spec {
    const char *const *argv;        /* ends with NULL; argv[0] is looked up in PATH */
    const char *const *environment; /* "NAME=value" over our own; ends with NULL */
    const char *folder;             /* a relative argv[0] starts from here too */
    const char *input;              /* the file on standard input; /dev/null if NULL */
    bool inherits_input;            /* our own, in place of that file */
    process_stream out, err;
    size_t capture_bytes; /* keep only this many last bytes of each stream; 0 keeps all */
    double time_limit_seconds;
    uint64_t memory_limit_bytes; /* resident, of the whole group; sampled while it runs */
    const int *cancel_fd;        /* the run is cancelled once this can be read */
    bool foreground; /* stay in our group, so that Ctrl-C reaches it; limits end it alone */
} process_spec;

typedef enum process_end {
    PROCESS_EXITED,
    PROCESS_SIGNALLED,
    PROCESS_TIMED_OUT,
    PROCESS_OUT_OF_MEMORY,
    PROCESS_CANCELLED,
    PROCESS_LOST /* with the machine that ran it; only on a cluster */
} process_end;

typedef struct process_result {
    process_end end;
    int code; /* the exit status, or the signal */
    double seconds;
    buffer out, err;
} process_result;

/* Fails only if the program could not be run. Free the result either way. */
bool process_run(const process_spec *spec, process_result *result, trn_error *error);
void process_result_free(process_result *result);

static inline bool process_succeeded(const process_result *result) {
    return result->end == PROCESS_EXITED && result->code == 0;
}

/* Sleeps, and returns true as soon as `cancel_fd`, which may be NULL, can be read. */
bool process_is_cancelled_within(const int *cancel_fd, double seconds);

/* Appends "exit status 3", "killed by SIGSEGV", "time limit reached" or the like. */
void process_describe(const process_result *result, buffer *out);

/* The absolute path of the program that `name` means to a shell. */
bool process_find_program(path_buffer *path, const char *name, trn_error *error);
bool process_own_program(path_buffer *path, trn_error *error);

/* The processors that we may run on. */
int process_cpu_count(void);

/* For a subreaper that runs one program at a time: kills and reaps every child it has been left. */
void process_end_orphans(void);

#endif
