/* trntune tune: searches for a faster design. Ctrl-C ends the search and keeps the best so far. */
#include "cli/cli.h"
#include "cli/log.h"
#include "cli/shapes.h"
#include "trntune/tuning.h"

#include <stdlib.h>
#include <string.h>

/* A signal handler can reach nothing but a global. */
static volatile sig_atomic_t stop_requested;

static void request_stop(int number) {
    (void)number;
    stop_requested = 1;
}

/* A second signal of the kind ends the program at once. The run store loses nothing even then. */
static void catch_signals(void) {
    struct sigaction action = {.sa_handler = request_stop, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    signal(SIGCHLD, SIG_DFL); /* ignored, it would hide the children's exit statuses */
}

/* Returns the characters printed. */
static int print_quantity(double value, const char *unit) {
    return strcmp(unit, "ns") == 0 ? printf("%s", cli_duration(value).text)
                                   : printf("%.6g%s%s", value, *unit ? " " : "", unit);
}

static void print_value(const json_t *result, const char *key) {
    printf("%-13s", key);
    print_quantity(cli_number(result, key), cli_string(result, "unit"));
}

/* Each with a space in front. */
static void print_assignments(json_t *parameters) {
    const char *name;
    json_t *value;
    json_object_foreach (parameters, name, value) {
        printf(" %s=", name);
        if (json_is_string(value))
            cli_print_text(json_string_value(value), 0);
        else
            json_dumpf(value, stdout, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    }
}

static void print_parameters(json_t *parameters) {
    printf("%-12s", "params");
    print_assignments(parameters);
    putchar('\n');
}

/* A command's own scores may be in any unit, and then cannot be compared with the chip's. */
static void print_finalists(const json_t *finalists, const char *unit) {
    bool is_latency = strcmp(unit, "ns") == 0;
    printf("%-13s%-13s%s\n", "", is_latency ? "predicted" : "score",
           is_latency ? "measured     prediction's error" : "measured");
    size_t rank;
    const json_t *finalist;
    json_array_foreach (finalists, rank, finalist) {
        double predicted = cli_number(finalist, "predicted"),
               measured = cli_number(finalist, "measured");
        if (rank == 0)
            printf("%-13s", "baseline");
        else
            printf("finalist %-4zu", rank);
        int width = print_quantity(predicted, unit);
        printf("%*s", width < 13 ? 13 - width : 1, "");
        if (measured > 0 && is_latency)
            printf("%-13s%+.1f%%\n", cli_duration(measured).text, (predicted / measured - 1) * 100);
        else
            puts(measured > 0 ? cli_duration(measured).text : "failed");
    }
    putchar('\n');
}

static void print_remarks(const json_t *remarks, const char *title) {
    size_t index;
    const json_t *remark;
    json_array_foreach (remarks, index, remark) {
        printf("%s  ", index == 0 ? title : "");
        if (json_object_get(remark, "saving_ns"))
            printf("Saves %s at ", cli_duration(cli_number(remark, "saving_ns")).text);
        cli_print_text(cli_string(remark, "where"), 0);
        if (cli_number(remark, "added_error") > 0)
            printf(", for an error of %.1e", cli_number(remark, "added_error"));
        printf("\n    ");
        cli_print_wrapped(cli_string(remark, "message"), 4);
    }
}

static void print_summary(const json_t *result, const char *origin) {
    if (json_object_get(result, "finalists"))
        print_finalists(json_object_get(result, "finalists"), cli_string(result, "search_unit"));
    print_value(result, "baseline");
    puts(json_is_true(json_object_get(result, "measured")) ? "  (measured on a chip)" : origin);
    print_value(result, "best");
    if (strcmp(cli_string(result, "kept"), "tuned") == 0)
        printf("  (%.2f%% better: keeping the tuned design)\n",
               cli_number(result, "improvement_percent"));
    else
        puts("  (nothing better was found: keeping the baseline)");
    if (json_object_size(json_object_get(result, "params")))
        print_parameters(json_object_get(result, "params"));

    if (json_object_get(result, "checked"))
        printf("%-13s%s\n", "checked", cli_string(result, "checked"));

    const char *ended = cli_string(result, "ended");
    printf("%-13s%.0f by %s search, %.0f failed%s\n", "evaluations",
           cli_number(result, "evaluations"), cli_string(result, "search"),
           cli_number(result, "failed"),
           strcmp(ended, "timeout") == 0       ? "; the time ran out, a longer --timeout goes on"
           : strcmp(ended, "interrupted") == 0 ? "; interrupted, run again to resume"
                                               : "");
    size_t index;
    const json_t *failure;
    json_array_foreach (json_object_get(result, "failures"), index, failure) {
        printf("%11.0f  ", cli_number(failure, "count"));
        cli_print_text(cli_string(failure, "cause"), 0);
        putchar('\n');
    }
}

static void print_predicted(const json_t *result) {
    print_summary(result, "  (predicted)");
    print_remarks(json_object_get(result, "changes"), "\nChanges\n");
    print_remarks(json_object_get(result, "left"), "\nLeft as it was\n");
    if (json_array_size(json_object_get(result, "changes")) ||
        json_array_size(json_object_get(result, "left")))
        putchar('\n');
    if (json_object_get(result, "kernel"))
        printf("%-13s%s\n", "kernel", cli_string(result, "kernel"));
}

/* A table's or a command's values may well be measurements, whatever their unit. */
static void print_reported(const json_t *result) {
    print_summary(result, "");
}

static bool open_log(void *call, trn_error *error) {
    return cli_log_to_file(call, cli_option(call, "output"), true, error);
}

static char *search(cli_call *call, const trn_options *options, trn_error *error) {
    char *program = realpath("/proc/self/exe", NULL);
    trn_tune_request request = {.input = call->operand_count ? call->operands[0] : NULL,
                                .command = (const char *const *)call->trailing,
                                .folder = trn_options_get(options, "output", 0),
                                .program = program,
                                .stop = &stop_requested,
                                .started = open_log,
                                .context = call};
    char *result = trn_tune(&request, options, error);
    free(program);
    return result;
}

static cli_text baseline(const json_t *result) {
    return cli_duration(cli_number(result, "baseline"));
}

static cli_text best(const json_t *result) {
    return cli_duration(cli_number(result, "best"));
}

static cli_text gain(const json_t *result) {
    return cli_percent(cli_number(result, "improvement_percent") / 100);
}

static void print_winner(const json_t *result) {
    print_assignments(json_object_get(result, "params"));
    size_t changes = json_array_size(json_object_get(result, "changes"));
    if (changes)
        printf(" (%zu change%s in kernel.py)", changes, changes == 1 ? "" : "s");
}

static bool is_stopped(void) {
    return stop_requested;
}

static const cli_table table = {
    .run = search,
    .columns = (const cli_column[]){{"baseline", baseline}, {"best", best}, {"better", gain}, {0}},
    .last_title = " params",
    .print_last = print_winner,
    .is_stopped = is_stopped,
};

static bool tune(cli_call *call, trn_error *error) {
    catch_signals();
    if (cli_has_shapes(call))
        return cli_run_shapes(call, &table, error);
    const char *folder = cli_option(call, "output");
    char *result = search(call, call->options, error);
    cli_end_progress(call);
    bool is_reported = cli_option(call, "table") || cli_option(call, "space");
    bool ok = result &&
              cli_print_result(call, result, is_reported ? print_reported : print_predicted, error);
    if (ok && !call->json && folder)
        printf("%-13s%s/autotune_result_design.json\n%-13s%s/report.html\n", "design", folder,
               "report", folder);
    free(result);
    return ok;
}

const cli_command cli_tune_command = {
    .name = "tune",
    .usage = "INPUT -o DIR\n"
             "--space FILE -o DIR -- CMD ARG...\n"
             "--from-log LOG -o DIR\n"
             "--table FILE.csv",
    .summary = "Search for a faster design, and keep it if it beats the baseline",
    .most_operands = 1,
    .written = (const char *const[]){"bir.json", "designs.csv", NULL},
    .takes_trailing = true,
    .run = tune,
};
