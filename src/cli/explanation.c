/* The answer first, then the pressure on each engine, the chain to blame, and what to change. */
#include "cli/explanation.h"

#include "cli/problems.h"

#include "cli/excerpt.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    BAR_WIDTH = 10,
    ENGINE_WIDTH = 19,
    PLACE_WIDTH = 60,
    SCREEN_CAUSES = 6,
    SCREEN_FINDINGS = 3,
    SCREEN_SCOPE_PERCENT = 4,
    SCREEN_SHARES = 10, /* less two for each finding shown */
    MOST_ROWS = 32
};

typedef struct row {
    const char *key;
    double ns;
} row;

static const char *without_folder(const char *path) {
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

/* BIR's name, then NKI's. */
const char *cli_engine_name(const char *key) {
    static const char *const names[] = {"PE (tensor)", "DVE (vector)", "Activation (scalar)",
                                        "Pool (GpSimd)", "SP (sync)"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strncmp(key, names[i], strlen(key)) == 0 && names[i][strlen(key)] == ' ')
            return names[i];
    }
    return key;
}

void cli_print_cause(const char *key, int width) {
    static const char *const phrases[][2] = {
        {"waiting_for_data", "waiting for data"},
        {"buffer_reuse", "buffer reuse"},
        {"psum_bank", "PSUM bank"},
        {"dma_start", "DMA start"},
        {"full_queue", "full queue"},
        {"shared_port", "shared port"},
        {"descriptors", "DMA descriptors"},
        {"semaphore", "semaphores"},
        {"collective", "collectives"},
    };
    char text[64];
    snprintf(text, sizeof text, isupper((unsigned char)key[0]) ? "%s work" : "%s", key);
    for (size_t i = 0; i < sizeof phrases / sizeof *phrases; i++) {
        if (strcmp(key, phrases[i][0]) == 0)
            snprintf(text, sizeof text, "%s", phrases[i][1]);
    }
    printf("%-*s", width, text);
}

static double percent_of(const json_t *result, double ns) {
    double latency = cli_number(result, "latency_ns");
    return latency > 0 ? 100 * ns / latency : 0;
}

static void print_work(double flops, double bytes, const char *moved) {
    if (flops > 0)
        printf("%s in matmuls, ", cli_flops(flops).text);
    printf("%s %s\n", cli_size(bytes).text, moved);
}

/* The roofline counts what the program does, waste and all. A graph says what had to be done. */
static void print_bounds(const json_t *result) {
    double roofline = cli_number(result, "roofline_ns"), bound = cli_number(result, "bound_ns");
    bool is_graph = json_object_get(result, "bound_ns");
    if (is_graph) {
        printf("Bound      %s, %.0f%% reached: the graph has ", cli_duration(bound).text,
               percent_of(result, bound));
        print_work(cli_number(result, "graph_flops"), cli_number(result, "graph_bytes"), "to move");
    }
    printf("Roofline   %s, %s-bound", cli_duration(roofline).text, cli_string(result, "bound"));
    if (is_graph)
        fputs(" as compiled: ", stdout);
    else
        printf(", %.0f%% reached: ", percent_of(result, roofline));
    print_work(cli_number(result, "flops"), cli_number(result, "hbm_bytes"), "of HBM traffic");
}

static void print_memory(const json_t *result) {
    enum { WORTH_A_LINE = 100 }; /* times less than the capacity */
    double peak = cli_number(result, "hbm_peak_bytes"),
           capacity = cli_number(result, "hbm_capacity_bytes");
    if (peak * WORTH_A_LINE >= capacity)
        printf("Memory     %s of %s in HBM at the peak, of which %s are parameters\n",
               cli_size(peak).text, cli_size(capacity).text,
               cli_size(cli_number(result, "hbm_parameter_bytes")).text);
}

static void print_summary(const json_t *result) {
    const json_t *range = json_object_get(result, "range_ns");
    double low = json_number_value(json_array_get(range, 0));
    double high = json_number_value(json_array_get(range, 1));
    double cores = cli_number(result, "cores");
    printf("Predicted  %s on %s", cli_duration(cli_number(result, "latency_ns")).text,
           cli_string(result, "target"));
    if (cores > 1)
        printf(", %.0f cores", cores);
    if (cli_number(result, "devices") > 1)
        printf(", each of %.0f devices", cli_number(result, "devices"));
    printf(" (%s model", cli_string(result, "model"));
    if (cli_string(result, "bundle")[0]) {
        fputs(" with the bundle ", stdout);
        cli_print_text(cli_string(result, "bundle"), 0);
    }
    if (low < high)
        printf("; 80%% range %s to %s", cli_duration(low).text, cli_duration(high).text);
    puts(")");
    print_bounds(result);
    printf("Ideal      %s if no write waited for a reader\n",
           cli_duration(cli_number(result, "ideal_latency_ns")).text);
    printf("Program    %.0f instructions, %s of %s in each SBUF partition, %.0f of 8 PSUM banks\n",
           cli_number(result, "instructions"),
           cli_size(cli_number(result, "sbuf_bytes_per_partition")).text,
           cli_size(cli_number(result, "sbuf_capacity_bytes")).text,
           cli_number(result, "psum_banks"));
    if (cli_number(result, "timed_instructions") < cli_number(result, "instructions"))
        printf("           %.0f were timed, and stand for the equal layers; --every-repeat times "
               "all\n",
               cli_number(result, "timed_instructions"));
    print_memory(result);
}

static int by_time(const void *left, const void *right) {
    const row *a = left, *b = right;
    return a->ns != b->ns ? (a->ns > b->ns ? -1 : 1) : strcmp(a->key, b->key);
}

/* The entries that are not 0, largest first. With `field`, they are objects that hold the time. */
static size_t sorted_rows(const json_t *object, const char *field, row rows[static MOST_ROWS]) {
    size_t count = 0;
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)object, key, value) {
        double ns = field ? cli_number(value, field) : json_number_value(value);
        if (ns > 0 && count < MOST_ROWS)
            rows[count++] = (row){key, ns};
    }
    qsort(rows, count, sizeof *rows, by_time);
    return count;
}

static int print_engine(const json_t *result, const row *engine) {
    double percent = percent_of(result, engine->ns);
    int filled = (int)((percent < 100 ? percent : 100) * BAR_WIDTH / 100 + 0.5);
    return printf("  %-*s %9s %4.0f%% %.*s", ENGINE_WIDTH, cli_engine_name(engine->key),
                  cli_duration(engine->ns).text, percent, filled, "##########");
}

static void print_engines_and_path(const json_t *result, size_t most_causes) {
    enum { LEFT_WIDTH = 52 };
    row engines[MOST_ROWS], causes[MOST_ROWS];
    size_t engine_count = sorted_rows(json_object_get(result, "engines"), "busy_ns", engines);
    size_t cause_count = sorted_rows(json_object_get(result, "critical_path"), NULL, causes);
    for (; cause_count > most_causes; cause_count--)
        causes[cause_count - 2] =
            (row){"other", causes[cause_count - 2].ns + causes[cause_count - 1].ns};
    if (engine_count || cause_count)
        printf("\n%-*sCritical path\n", LEFT_WIDTH, "Busy");
    for (size_t i = 0; i < engine_count || i < cause_count; i++) {
        int column = i < engine_count ? print_engine(result, &engines[i]) : 0;
        if (i < cause_count) {
            printf("%*s  ", LEFT_WIDTH - column, "");
            cli_print_cause(causes[i].key, 17);
            printf("%9s %4.0f%%", cli_duration(causes[i].ns).text,
                   percent_of(result, causes[i].ns));
        }
        putchar('\n');
    }
}

static bool is_kind(const json_t *result, const char *kind) {
    return strcmp(cli_string(result, "input_kind"), kind) == 0;
}

/* The files that a BIR program names may have changed since, so they are not read. */
static cli_excerpt excerpt_of(const json_t *result, const json_t *share) {
    if (is_kind(result, "bir"))
        return (cli_excerpt){""};
    return cli_read_excerpt(cli_string(share, "file"), (size_t)cli_number(share, "line"));
}

static int print_line_number(const json_t *share, size_t width) {
    const char *file = without_folder(cli_string(share, "file"));
    return cli_print_text(file, width) +
           printf(file[0] ? ":%.0f" : "line %.0f", cli_number(share, "line"));
}

static void print_line(const json_t *result, const json_t *share) {
    enum { FILE_WIDTH = 22, LEAST_WIDTH = 14 };
    cli_excerpt code = excerpt_of(result, share);
    int width = print_line_number(share, code.text[0] ? FILE_WIDTH : PLACE_WIDTH - 8);
    if (!code.text[0])
        return;
    width += printf("%*s", width < LEAST_WIDTH ? LEAST_WIDTH - width + 2 : 2, "");
    cli_print_start(code.text, PLACE_WIDTH - width);
}

/* A layout, as in "f32[8,4]{1,0}", would crowd out the operands. */
static void drop_layouts(char *text) {
    for (char *end; (text = strstr(text, "]{")) && (end = strchr(text, '}'));)
        memmove(text + 1, end + 1, strlen(end + 1) + 1);
}

/* In HLO text the operator's own line says most, with its shape and operands. */
static void print_operator(const json_t *result, const json_t *share) {
    const char *name = cli_string(share, "name");
    cli_excerpt code = excerpt_of(result, share);
    drop_layouts(code.text);
    const char *definition = strstr(code.text, name);
    if (definition && strncmp(definition + strlen(name), " = ", 3) == 0) {
        cli_print_start(definition, PLACE_WIDTH);
        return;
    }
    int width = cli_print_text(name, PLACE_WIDTH);
    if (cli_number(share, "line") > 0 && width <= PLACE_WIDTH / 2) {
        printf("%*s", PLACE_WIDTH / 2 + 2 - width, "");
        print_line_number(share, PLACE_WIDTH / 2 - 10);
    }
}

static void print_share(const json_t *result, const json_t *share) {
    row engines[MOST_ROWS];
    size_t count = sorted_rows(json_object_get(share, "busy_ns"), NULL, engines);
    double critical = cli_number(share, "critical_ns");
    printf("  %9s %4.0f%%  %9s %-11s", cli_duration(critical).text, percent_of(result, critical),
           count ? cli_duration(engines[0].ns).text : "", count ? engines[0].key : "");
    (json_object_get(share, "name") ? print_operator : print_line)(result, share);
    putchar('\n');
}

static void print_shares(const json_t *result, const char *key, size_t most) {
    const json_t *shares = json_object_get(result, key);
    size_t count = json_array_size(shares);
    if (count == 0)
        return;
    printf("\n%-19s%-21s%s", "On critical path", "Busiest engine",
           strcmp(key, "lines") == 0 ? "Source line" : "Operator");
    if (count > most)
        printf(" (%zu of %zu; --verbose shows all)", most, count);
    putchar('\n');
    for (size_t i = 0; i < count && i < most; i++)
        print_share(result, json_array_get(shares, i));
}

/* A model has too many operators to list. It shows the scopes that take at least `least` percent.
 */
static void print_layers(const json_t *result, double least) {
    enum { FEW_OPERATORS = 20 };
    const json_t *layers = json_object_get(result, "layers"), *scope;
    if (json_array_size(layers) < 2 ||
        json_array_size(json_object_get(result, "operators")) <= FEW_OPERATORS)
        return;
    printf("\n%-19s%-21s%s\n", "On critical path", "In each", "Scope");
    size_t index;
    json_array_foreach (layers, index, scope) {
        double critical = cli_number(scope, "critical_ns"), count = cli_number(scope, "count");
        if (percent_of(result, critical) < least)
            continue;
        char times[32] = "";
        if (count > 1)
            snprintf(times, sizeof times, "x %.0f", count);
        printf("  %9s %4.0f%%  %9s %-11s", cli_duration(critical).text,
               percent_of(result, critical), count > 1 ? cli_duration(critical / count).text : "",
               times);
        cli_print_text(cli_string(scope, "name"), PLACE_WIDTH);
        putchar('\n');
    }
}

/* In the helper's own file, the line is enough. It takes a line of its own if `room` is short. */
static void print_call(const char *call, const char *where, int room) {
    const char *line = strrchr(call, ':');
    if (!line)
        return;
    bool is_same_file = strncmp(call, where, (size_t)(line - call) + 1) == 0;
    const char *lead = is_same_file ? "called from line " : "called from ";
    const char *place = is_same_file ? line + 1 : without_folder(call);
    printf(",%s%s", (int)(strlen(lead) + strlen(place)) + 2 <= room ? " " : "\n    ", lead);
    cli_print_text(place, PLACE_WIDTH);
}

void cli_print_finding(const json_t *finding) {
    enum { LABEL_WIDTH = 32, LONGEST_PATH = 40 };
    const char *where = cli_string(finding, "where"), *label = cli_string(finding, "operator");
    bool labelled = label[0] && strcmp(label, where) != 0;
    size_t room = CLI_TEXT_WIDTH -
                  printf("  May save %s at ", cli_duration(cli_number(finding, "saving_ns")).text);
    if (strcspn(where, ":") > LONGEST_PATH)
        where = without_folder(where);
    labelled &= strlen(where) + strlen(" in ") + strnlen(label, LABEL_WIDTH) <= room;
    int used = cli_print_text(where, room);
    if (labelled) {
        used += printf(" in ");
        used += cli_print_text(label, LABEL_WIDTH);
    }
    print_call(cli_string(finding, "called_from"), cli_string(finding, "where"), (int)room - used);
    fputs("\n    ", stdout);
    cli_print_wrapped(cli_string(finding, "message"), 4);
}

static void print_findings(const json_t *result, size_t most) {
    const json_t *findings = json_object_get(result, "findings");
    size_t count = json_array_size(findings);
    if (json_array_size(json_object_get(result, "problems")))
        putchar('\n');
    cli_print_problems(result);
    if (count == 0)
        puts("\nNo finding would save 1% or more.");
    else if (count > most)
        printf("\nFindings (%zu of %zu; --verbose shows all)\n", most, count);
    else
        puts("\nFindings");
    for (size_t i = 0; i < count && i < most; i++)
        cli_print_finding(json_array_get(findings, i));
    if (count && is_kind(result, "graph"))
        puts("  `trntune tune` searches tiles and layouts; `trntune compile` writes a kernel.py to "
             "edit.");
    if (json_is_true(json_object_get(result, "tried_rewrites")) && count)
        puts("  `trntune tune` searches for rewrites, and writes the faster kernel.");
}

static void print_note(const char *text, int *count) {
    fputs((*count)++ ? "Note: " : "\nNote: ", stdout);
    cli_print_wrapped(text, 6);
}

/* The roofline knows only of matmuls and HBM, so it misleads where something else sets the pace. */
static void note_other_limits(const json_t *result, int *count) {
    enum { LAUNCH_PERCENT = 33, SATURATED_PERCENT = 85 };
    char text[2 * CLI_TEXT_WIDTH];
    row engines[MOST_ROWS];
    double launch = cli_number(json_object_get(result, "critical_path"), "launch");
    if (percent_of(result, launch) >= LAUNCH_PERCENT)
        print_note(
            "the launch takes as long for any program; only more work in each launch hides it",
            count);
    if (!sorted_rows(json_object_get(result, "engines"), "busy_ns", engines) ||
        percent_of(result, engines[0].ns) < SATURATED_PERCENT || !strcmp(engines[0].key, "PE") ||
        !strcmp(engines[0].key, "DMA"))
        return;
    snprintf(text, sizeof text, "%s sets the pace, not the roofline: only less work for it helps",
             cli_engine_name(engines[0].key));
    print_note(text, count);
}

static void print_notes(const json_t *result) {
    int count = 0;
    note_other_limits(result, &count);
    double guessed = percent_of(result, cli_number(result, "guessed_ns"));
    if (guessed >= 1 && strcmp(cli_string(result, "model"), "vendor") == 0) {
        char text[CLI_TEXT_WIDTH];
        snprintf(text, sizeof text,
                 "%.0f%% of this time is at costs that the vendor has not published; they are ours",
                 guessed);
        print_note(text, &count);
    }
    json_t *warning;
    size_t index;
    json_array_foreach (json_object_get(result, "warnings"), index, warning)
        print_note(json_string_value(warning), &count);
}

void cli_print_prediction(const json_t *result) {
    print_summary(result);
    print_engines_and_path(result, SCREEN_CAUSES);
    print_layers(result, SCREEN_SCOPE_PERCENT);
    /* One table fits: a graph's operators, a kernel's lines, or else whichever tells more apart. */
    size_t lines = json_array_size(json_object_get(result, "lines"));
    size_t operators = json_array_size(json_object_get(result, "operators"));
    bool by_line = is_kind(result, "kernel") || (!is_kind(result, "graph") && lines > operators);
    size_t findings = json_array_size(json_object_get(result, "findings"));
    print_shares(result, by_line ? "lines" : "operators",
                 SCREEN_SHARES - 2 * (findings < SCREEN_FINDINGS ? findings : SCREEN_FINDINGS));
    print_findings(result, SCREEN_FINDINGS);
    print_notes(result);
}

void cli_print_whole_prediction(const json_t *result) {
    print_summary(result);
    print_engines_and_path(result, MOST_ROWS);
    print_layers(result, 0);
    print_shares(result, "lines", SIZE_MAX);
    print_shares(result, "operators", SIZE_MAX);
    print_findings(result, SIZE_MAX);
    print_notes(result);
}
