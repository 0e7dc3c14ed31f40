/* Starts bench.sh, here or through ssh, and reads the latency from what it prints. */
#include "tune/reward/chip/bench.h"

#include "base/numeric.h"
#include "base/process.h"
#include "tune/failure.h"
#include "tune/protocol.h"
#include "tune/reward/chip/anchor.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

extern const char chip_bench_script[];

#define MACHINE_AT_FAULT 255
#define RESULTS_MARKER "trntune-results\n" /* a login script may print before it */
#define CAPTURED_BYTES (1 << 20)

/* Beyond waiting for the machine and the benchmark itself: connecting, and sending the NEFF. */
#define CONNECTION_SECONDS 30
#define SLOWEST_BYTES_PER_SECOND 1e6

/* Where the ranks meet. They are all on the machine that runs the benchmark. */
#define RENDEZVOUS "localhost:62182"

/* How a NEFF was built. All is zero for one of another compiler, which comes with no launch.json.
 */
typedef struct neff_launch {
    long long lnc;
    long long ranks; /* 0 without collectives */
} neff_launch;

static neff_launch read_launch(const char *folder) {
    path_buffer path;
    json_t *json =
        path_join(&path, folder, TUNE_LAUNCH_FILE, NULL) ? json_file_read(path.text, NULL) : NULL;
    neff_launch launch = {.lnc = json_integer_value(json_object_get(json, "lnc"))};
    if (json_is_true(json_object_get(json, "collectives")))
        launch.ranks = MAX(1, json_integer_value(json_object_get(json, "ranks")));
    json_decref(json);
    return launch;
}

typedef struct bench_flag {
    const char *whole;
    const char *letter; /* its short name, or NULL */
} bench_flag;

static bool user_sets(const tune_chip_config *config, bench_flag flag) {
    size_t length = strcspn(flag.whole, "=");
    for (size_t i = 0; i < json_array_size(config->bench_flags); i++) {
        const char *given = json_string_value(json_array_get(config->bench_flags, i));
        if ((strcspn(given, "=") == length && strncmp(given, flag.whole, length) == 0) ||
            (flag.letter && strncmp(given, flag.letter, strlen(flag.letter)) == 0 &&
             !isalpha((unsigned char)given[strlen(flag.letter)])))
            return true;
    }
    return false;
}

static void add_flags(const tune_chip_config *config, neff_launch launch, words *argv) {
    char world[48], instances[48];
    (void)snprintf(world, sizeof world, "--cc-world-size=%lld", launch.ranks);
    (void)snprintf(instances, sizeof instances, "--fixed-instance-count=%lld", launch.ranks);
    bool alone = launch.ranks == 0;
    const bench_flag flags[] = {{"--warmup=20", "-w"},
                                {"--work=200", "-n"},
                                {alone ? "--fixed-nc-count=1" : instances, NULL},
                                {"--enable-only-latency", NULL},
                                {alone ? NULL : "--run-as-cc-neff", NULL},
                                {alone ? NULL : world, NULL}};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (flags[i].whole && !user_sets(config, flags[i]))
            words_add(argv, flags[i].whole);
    tune_config_add_words(argv, config->bench_flags, NULL);
}

static void add_bench_command(const tune_chip_config *config, const char *folder, bool is_remote,
                              words *argv) {
    neff_launch launch = read_launch(folder);
    if (launch.lnc)
        words_format(argv, "NEURON_LOGICAL_NC_CONFIG=%lld", launch.lnc);
    if (launch.ranks)
        words_add(argv, "NEURON_RT_ROOT_COMM_ID=" RENDEZVOUS);
    json_t *local = chip_anchor_command(config->bench_command);
    argv->failed |= !local;
    tune_config_add_words(argv, is_remote ? config->bench_command : local, "neuron-bench");
    json_decref(local);
    words_add(argv, "exec");
    add_flags(config, launch, argv);
}

/* ssh hands its command to a shell, so each word is quoted. Nobody could answer a prompt. */
static void wrap_in_ssh(const tune_chip_config *config, const char *machine, words *argv) {
    buffer line = {.failed = argv->failed};
    if (!argv->failed)
        words_join(&line, argv->items);
    words_free(argv);
    *argv = (words){.failed = line.failed};
    tune_config_add_words(argv, config->ssh_command, "ssh");
    words_add_all(argv, (const char *[]){"-T", "-o", "BatchMode=yes", "--", machine,
                                         buffer_text(&line), NULL});
    buffer_free(&line);
}

/* There is an info.json for each rank, and the slowest counts. */
static bool read_latency(const buffer *out, double *latency_ns, trn_error *error) {
    const char *at = strstr(buffer_text(out), RESULTS_MARKER);
    *latency_ns = NAN;
    for (at = at ? at + strlen(RESULTS_MARKER) : ""; *(at += strspn(at, " \t\r\n"));) {
        json_error_t read;
        json_t *info = json_loads(at, JSON_DISABLE_EOF_CHECK, &read);
        if (!info)
            return error_set(error, "its info.json is not valid JSON: %s", read.text);
        const json_t *median_us = json_object_get(json_object_get(info, "nc_latency"), "50");
        if (json_is_number(median_us))
            *latency_ns = fmax(*latency_ns, json_number_value(median_us) * 1000);
        json_decref(info);
        at += read.position;
    }
    return *latency_ns > 0 || error_set(error, "it left no info.json with a median nc_latency");
}

static bench_end interpret(const process_result *result, double *latency_ns, trn_error *error) {
    if (result->end == PROCESS_CANCELLED)
        return BENCH_CANCELLED;
    if (process_succeeded(result))
        return read_latency(&result->out, latency_ns, error) ? BENCH_MEASURED : BENCH_FAILED;
    buffer cause = {0};
    tune_describe_failure(result, &cause);
    error_set(error, "%s", buffer_text(&cause));
    buffer_free(&cause);
    return result->end == PROCESS_EXITED && result->code != MACHINE_AT_FAULT ? BENCH_FAILED
                                                                             : BENCH_UNREACHABLE;
}

bench_end bench_run(const tune_chip_config *config, const char *machine, const char *folder,
                    const int *cancel_fd, double *latency_ns, trn_error *error) {
    path_buffer neff;
    struct stat status;
    if (!path_join(&neff, folder, TUNE_NEFF_FILE, error) ||
        !(stat(neff.text, &status) == 0 || error_errno(error, TUNE_NEFF_FILE)))
        return BENCH_FAILED;
    bool is_remote = strcmp(machine, "local") != 0;
    words argv = {0};
    words_add_all(&argv, (const char *[]){"sh", "-c", chip_bench_script, "trntune-bench", NULL});
    words_format(&argv, "%.1f", config->timeout_seconds);
    if (is_remote)
        words_format(&argv, "%lld", (long long)status.st_size);
    else
        words_add(&argv, "");
    add_bench_command(config, folder, is_remote, &argv);
    if (is_remote)
        wrap_in_ssh(config, machine, &argv);

    process_spec spec = {.argv = argv.items,
                         .folder = is_remote ? NULL : folder,
                         .input = is_remote ? neff.text : NULL,
                         .out = PROCESS_CAPTURE,
                         .err = PROCESS_CAPTURE,
                         .capture_bytes = CAPTURED_BYTES,
                         .time_limit_seconds = 2 * config->timeout_seconds + CONNECTION_SECONDS +
                                               (double)status.st_size / SLOWEST_BYTES_PER_SECOND,
                         .cancel_fd = cancel_fd};
    process_result result = {0};
    bool ran = (!argv.failed || error_no_memory(error)) && process_run(&spec, &result, error);
    bench_end end = ran ? interpret(&result, latency_ns, error) : BENCH_UNREACHABLE;
    process_result_free(&result);
    words_free(&argv);
    return end;
}
