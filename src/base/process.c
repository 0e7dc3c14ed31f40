/* Spawning a program, and watching it until it ends or passes a limit. */
#include "base/process.h"

#include "base/clock.h"
#include "base/numeric.h"
#include "base/process_table.h"
#include "base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* One process is cheap to look at; finding the rest of its group is not. */
#define LEADER_SAMPLE_SECONDS 0.05
#define GROUP_SAMPLE_SECONDS 0.5
#define POLL_WITHOUT_PIDFD_SECONDS 0.002
#define READ_BYTES 65536
#define LARGEST_PIPE_BYTES (1 << 20)

enum { WATCH_OUT, WATCH_ERR, WATCH_EXIT, WATCH_CANCEL, WATCH_COUNT };

typedef VEC(const char *) string_list;

static void close_fd(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static bool is_overridden(const char *setting, const char *const *overrides) {
    size_t length = strcspn(setting, "=") + 1;
    for (; *overrides; overrides++)
        if (strncmp(setting, *overrides, length) == 0)
            return true;
    return false;
}

static bool merge_environment(const char *const *overrides, string_list *merged) {
    for (char **setting = environ; setting && *setting; setting++)
        if (!is_overridden(*setting, overrides) && !VEC_PUSH(merged, *setting))
            return false;
    for (; *overrides; overrides++)
        if (!VEC_PUSH(merged, *overrides))
            return false;
    return VEC_PUSH(merged, NULL);
}

static int route_stream(posix_spawn_file_actions_t *actions, process_stream how, int fd,
                        int ends[2]) {
    switch (how) {
    case PROCESS_DISCARD:
        return posix_spawn_file_actions_addopen(actions, fd, "/dev/null", O_WRONLY, 0);
    case PROCESS_CAPTURE:
        if (pipe2(ends, O_CLOEXEC) != 0 || fcntl(ends[0], F_SETFL, O_NONBLOCK) != 0)
            return errno;
        return posix_spawn_file_actions_adddup2(actions, ends[1], fd);
    case PROCESS_TO_STDERR:
        return posix_spawn_file_actions_adddup2(actions, STDERR_FILENO, fd);
    default:
        return 0;
    }
}

/* Returns an errno value. The program starts with no signal blocked or ignored. */
static int spawn(const process_spec *spec, char *const *environment, int out[2], int err[2],
                 pid_t *pid) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t signals;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              (spec->foreground ? 0 : POSIX_SPAWN_SETPGROUP));

    int failure = route_stream(&actions, spec->out, STDOUT_FILENO, out);
    if (!failure)
        failure = route_stream(&actions, spec->err, STDERR_FILENO, err);
    if (!failure && !spec->inherits_input)
        failure = posix_spawn_file_actions_addopen(
            &actions, STDIN_FILENO, spec->input ? spec->input : "/dev/null", O_RDONLY, 0);
    if (!failure && spec->folder)
        failure = posix_spawn_file_actions_addchdir_np(&actions, spec->folder);
    if (!failure)
        failure = posix_spawnp(pid, spec->argv[0], &actions, &attributes, (char *const *)spec->argv,
                               environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static void keep_tail(buffer *text, size_t most) {
    if (most == 0 || text->size <= most)
        return;
    memmove(text->data, text->data + text->size - most, most + 1);
    text->size = most;
}

/* Reads about `budget` bytes at most, so that a flood cannot hide a limit. */
static void read_stream(int *fd, buffer *text, size_t most, size_t budget) {
    char chunk[READ_BYTES];
    for (size_t total = 0; *fd >= 0 && total < budget;) {
        ssize_t size = read(*fd, chunk, sizeof chunk);
        if (size < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        if (size <= 0) {
            close_fd(fd);
            return;
        }
        buffer_append(text, chunk, (size_t)size);
        keep_tail(text, most);
        total += (size_t)size;
    }
}

/* Leaves the zombie, so that its id still names its group. */
static bool has_ended(pid_t pid) {
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0)
        return errno != EINTR;
    return info.si_pid != 0;
}

typedef struct memory_watch {
    double leader_due, group_due;
} memory_watch;

static bool exceeds_memory(const process_spec *spec, pid_t pid, double elapsed, memory_watch *due) {
    if (elapsed < due->leader_due)
        return false;
    due->leader_due = elapsed + LEADER_SAMPLE_SECONDS;
    if (elapsed < due->group_due || spec->foreground)
        return process_table_resident_bytes(pid) > spec->memory_limit_bytes;
    due->group_due = elapsed + GROUP_SAMPLE_SECONDS;
    return process_table_group_bytes(pid) > spec->memory_limit_bytes;
}

/* Returns why the program must be ended, or PROCESS_EXITED once it has ended by itself. */
static process_end watch(const process_spec *spec, pid_t pid, double start, struct pollfd *fds,
                         process_result *result) {
    memory_watch due = {spec->memory_limit_bytes ? LEADER_SAMPLE_SECONDS : INFINITY,
                        GROUP_SAMPLE_SECONDS};
    double limit = spec->time_limit_seconds > 0 ? spec->time_limit_seconds : INFINITY;
    double longest_nap = fds[WATCH_EXIT].fd < 0 ? POLL_WITHOUT_PIDFD_SECONDS : 60;
    while (!has_ended(pid)) {
        double elapsed = clock_seconds() - start;
        if (fds[WATCH_CANCEL].revents)
            return PROCESS_CANCELLED;
        if (elapsed >= limit)
            return PROCESS_TIMED_OUT;
        if (exceeds_memory(spec, pid, elapsed, &due))
            return PROCESS_OUT_OF_MEMORY;
        double nap = fmin(fmin(limit, due.leader_due) - elapsed, longest_nap);
        if (poll(fds, WATCH_COUNT, (int)ceil(nap * 1000)) <= 0)
            continue;
        if (fds[WATCH_OUT].revents)
            read_stream(&fds[WATCH_OUT].fd, &result->out, spec->capture_bytes, 1);
        if (fds[WATCH_ERR].revents)
            read_stream(&fds[WATCH_ERR].fd, &result->err, spec->capture_bytes, 1);
    }
    return PROCESS_EXITED;
}

static bool supervise(const process_spec *spec, pid_t pid, double start, int *out, int *err,
                      process_result *result, trn_error *error) {
    struct pollfd fds[WATCH_COUNT] = {
        [WATCH_OUT] = {*out, POLLIN, 0},
        [WATCH_ERR] = {*err, POLLIN, 0},
        [WATCH_EXIT] = {(int)syscall(SYS_pidfd_open, pid, 0), POLLIN, 0},
        [WATCH_CANCEL] = {spec->cancel_fd ? *spec->cancel_fd : -1, POLLIN, 0}};
    result->end = watch(spec, pid, start, fds, result);
    result->seconds = clock_seconds() - start;
    close_fd(&fds[WATCH_EXIT].fd);
    *out = fds[WATCH_OUT].fd;
    *err = fds[WATCH_ERR].fd;

    if (!spec->foreground)
        kill(-pid, SIGKILL);
    if (result->end != PROCESS_EXITED)
        kill(pid, SIGKILL); /* it may have left its group */
    int status = 0;
    while (waitpid(pid, &status, 0) < 0)
        if (errno != EINTR)
            return error_errno(error, "cannot wait for %s", spec->argv[0]);
    read_stream(out, &result->out, spec->capture_bytes, LARGEST_PIPE_BYTES);
    read_stream(err, &result->err, spec->capture_bytes, LARGEST_PIPE_BYTES);

    if (result->end == PROCESS_EXITED && WIFSIGNALED(status))
        result->end = PROCESS_SIGNALLED;
    result->code = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
    return !(result->out.failed || result->err.failed) || error_no_memory(error);
}

bool process_run(const process_spec *spec, process_result *result, trn_error *error) {
    *result = (process_result){0};
    string_list merged = {0};
    if (spec->environment && !merge_environment(spec->environment, &merged)) {
        VEC_FREE(&merged);
        return error_no_memory(error);
    }
    int out[2] = {-1, -1}, err[2] = {-1, -1};
    pid_t pid = 0;
    double start = clock_seconds();
    int failure = spawn(spec, merged.items ? (char *const *)merged.items : environ, out, err, &pid);
    VEC_FREE(&merged);
    close_fd(&out[1]);
    close_fd(&err[1]);
    errno = failure;
    bool ok = failure ? error_errno(error, "cannot run %s", spec->argv[0])
                      : supervise(spec, pid, start, &out[0], &err[0], result, error);
    close_fd(&out[0]);
    close_fd(&err[0]);
    return ok;
}

void process_result_free(process_result *result) {
    buffer_free(&result->out);
    buffer_free(&result->err);
}

bool process_is_cancelled_within(const int *cancel_fd, double seconds) {
    struct pollfd cancel = {cancel_fd ? *cancel_fd : -1, POLLIN, 0};
    return poll(&cancel, 1, (int)fmin(ceil(seconds * 1000), INT_MAX)) > 0;
}

void process_describe(const process_result *result, buffer *out) {
    switch (result->end) {
    case PROCESS_EXITED:
        buffer_format(out, "exit status %d", result->code);
        break;
    case PROCESS_SIGNALLED:
        if (sigabbrev_np(result->code))
            buffer_format(out, "killed by SIG%s", sigabbrev_np(result->code));
        else
            buffer_format(out, "killed by signal %d", result->code);
        break;
    case PROCESS_TIMED_OUT:
        buffer_add(out, "time limit reached");
        break;
    case PROCESS_OUT_OF_MEMORY:
        buffer_add(out, "memory limit reached");
        break;
    case PROCESS_CANCELLED:
        buffer_add(out, "cancelled");
        break;
    case PROCESS_LOST:
        buffer_add(out, "lost with its job");
        break;
    }
}

static bool is_program(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

bool process_find_program(path_buffer *path, const char *name, trn_error *error) {
    if (strchr(name, '/')) {
        if (!is_program(name))
            return error_set(error, "cannot run %s: %s", name,
                             path_exists(name) ? "it is not an executable file" : "no such file");
        return path_absolute(path, name, error);
    }
    const char *folders = getenv("PATH");
    for (const char *at = folders ? folders : "/usr/bin:/bin";; at++) {
        int length = (int)strcspn(at, ":");
        if (path_format(path, NULL, "%.*s/%s", MAX(length, 1), length ? at : ".", name) &&
            is_program(path->text))
            return path_absolute(path, path->text, error);
        at += length;
        if (!*at)
            return error_set(error, "cannot run %s: it is not in PATH", name);
    }
}

bool process_own_program(path_buffer *path, trn_error *error) {
    ssize_t length = readlink("/proc/self/exe", path->text, sizeof path->text - 1);
    if (length < 0)
        return error_errno(error, "cannot find our own program");
    path->text[length] = '\0';
    return true;
}

int process_cpu_count(void) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return CPU_COUNT(&allowed);
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (int)online : 1;
}

void process_end_orphans(void) {
    for (;;) {
        pid_t reaped = waitpid(-1, NULL, WNOHANG);
        if (reaped < 0 && errno != EINTR)
            return;
        if (reaped != 0)
            continue;
        /* Each orphan that dies hands its own children to us, so look again. */
        if (process_table_kill_children() == 0)
            return;
        waitpid(-1, NULL, 0);
    }
}
