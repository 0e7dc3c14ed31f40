/* A compiler that speaks the tuner's whole protocol and does nothing else.
 *
 *     tool_toy_compiler compile INPUT [flags]
 *
 * INPUT is a JSON object that says how to behave:
 *     "scale"   multiplies every latency         "extra"   adds that many points of three plans
 *     "trace"   a file that gets a line for each front end run and each design scored
 *     "fail"    "extraction", "generator" or "baseline"
 *     "fault"   "crash", "hang" or "half-output", on the branch sg0001:7042
 *     "misuse"  names a mistake to make with the facade
 *     "linger"  makes each of the generator's leaves sleep between two lines of the trace
 *     "flat"    makes all designs score alike    "worse"   makes the baseline the best
 *
 * Its 12 designs, with the best one starred; tile 256 with buffers 2 does not fit:
 *     null (the baseline)
 *     sg0001:7041 -> tile 64, 128*, 256 -> buffers 0, 1, 2*
 *     sg0001:7042 -> fuse 0, 1 */
#include "base/json.h"
#include "base/output.h"
#include "trntune/tuner.h"
#include "tune/replay.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *const passes[] = {"frontend", "fusion", "schedule", NULL};

static double setting(const json_t *input, const char *key, double fallback) {
    const json_t *value = json_object_get(input, key);
    return value ? json_number_value(value) : fallback;
}

static bool says(const json_t *input, const char *key, const char *text) {
    const char *value = json_string_value(json_object_get(input, key));
    return value && strcmp(value, text) == 0;
}

static void trace(const json_t *input, const char *line) {
    const char *path = json_string_value(json_object_get(input, "trace"));
    FILE *file = path ? fopen(path, "a") : NULL;
    if (file) {
        fprintf(file, "%s\n", line);
        fclose(file);
    }
}

static bool pick(trn_tuner *tuner, const char *point, const trn_plan *plans, size_t count,
                 size_t *chosen, buffer *design, trn_error *error) {
    bool ok = trn_tuner_tune(tuner, point, plans, count, (trn_baseline){0}, chosen, error);
    buffer_format(design, " %s=%zu", point, ok ? *chosen : 0);
    return ok;
}

static bool add_layouts(void *context, trn_tuner *tuner, trn_error *error) {
    static const trn_plan layouts[] = {{.id = "sg0001:7041", .dump = "{\"axes\": \"ij\"}"},
                                       {.id = "sg0001:7042"}};
    (void)context;
    return trn_tuner_add_plans(tuner, layouts, 2, error);
}

static size_t pick_no_change(void *context, const trn_plan *plans, size_t count) {
    (void)context;
    while (!plans[--count].no_change) {
    }
    return count;
}

/* By the scoped form. Gives 0 for no change, or the last digit of the id. */
static bool pick_layout(trn_tuner *tuner, size_t *layout, buffer *design, trn_error *error) {
    if (!trn_tuner_add_no_change_plan(tuner, error))
        return false;
    trn_tuner_add_plans_later(tuner, add_layouts, NULL);
    const trn_plan *plan =
        trn_tuner_begin(tuner, "layout", (trn_baseline){.pick = pick_no_change}, error);
    if (!plan)
        return false;
    *layout = plan->no_change ? 0 : (size_t)(plan->id[strlen(plan->id) - 1] - '0');
    buffer_format(design, " layout=%zu", *layout);
    trn_tuner_end(tuner);
    return true;
}

static bool misuse(trn_tuner *tuner, const json_t *input, trn_error *error) {
    if (!json_object_get(input, "misuse"))
        return true;
    trn_plan plans[] = {{.id = "a"}, {.id = "b"}};
    plans[1].id = says(input, "misuse", "mixed")      ? NULL
                  : says(input, "misuse", "empty-id") ? ""
                  : says(input, "misuse", "same-id")  ? "a"
                                                      : "b";
    size_t count = says(input, "misuse", "no-plans") ? 0 : 2, chosen;
    if (!trn_tuner_add_plans(tuner, plans, count, error))
        return false;
    if (says(input, "misuse", "one-shot-after-add"))
        return trn_tuner_tune(tuner, "misuse", plans, count, (trn_baseline){0}, &chosen, error);
    return trn_tuner_begin(tuner, "outer", (trn_baseline){0}, error) &&
           trn_tuner_begin(tuner, "inner", (trn_baseline){0}, error);
}

static void go_wrong(const trn_tuner *tuner, const json_t *input) {
    bool lists = trn_tuner_role(tuner) == TRN_ROLE_GENERATOR;
    if (says(input, "fault", "crash") || (lists && says(input, "fail", "generator")))
        raise(SIGKILL);
    if (says(input, "fault", "hang"))
        pause();
    if (says(input, "fault", "half-output")) {
        output_write_file("command_output.json", "{\"design\": [", 12, NULL);
        _exit(0);
    }
}

static bool fuse(trn_tuner *tuner, const json_t *input, double *latency, buffer *design,
                 trn_error *error) {
    static const trn_plan tiles[] = {{.id = "64"}, {.id = "128"}, {.id = "256"}};
    static const trn_plan numbered[3] = {0};
    static const double tile_cost[] = {900, 700, 800};
    size_t layout, tile = 0, count = 0;
    if (!pick_layout(tuner, &layout, design, error) ||
        (layout == 1 && !(pick(tuner, "tile", tiles, 3, &tile, design, error) &&
                          pick(tuner, "buffers", numbered, 3, &count, design, error))) ||
        (layout == 2 && !pick(tuner, "fuse", numbered, 2, &count, design, error)))
        return false;
    if (layout == 2)
        go_wrong(tuner, input);
    if (trn_tuner_role(tuner) == TRN_ROLE_GENERATOR && json_object_get(input, "linger")) {
        trace(input, "awake");
        usleep(10000);
        trace(input, "done");
    }
    *latency = layout == 0 ? 1000 : (layout == 1 ? tile_cost[tile] : 1100) - 50.0 * (double)count;
    bool fits = !(tile == 2 && count == 2);
    for (int i = 0; i < (int)setting(input, "extra", 0); i++) {
        if (!pick(tuner, "extra", numbered, 3, &count, design, error))
            return false;
        *latency += (int)count == i % 3 ? 0 : 5;
    }
    *latency = json_object_get(input, "flat")    ? 1000
               : json_object_get(input, "worse") ? (layout == 0 ? 500 : *latency)
                                                 : *latency;
    *latency = fits ? *latency * setting(input, "scale", 1) : 0;
    return trn_tuner_release(tuner, error);
}

static bool compile(const trn_options *options, const json_t *input, trn_error *error) {
    trn_tuner *tuner = trn_tuner_new(options, error);
    buffer design = {0};
    buffer_add(&design, "scored");
    double latency = 0;
    trn_tuner_add_input(tuner, "toy", 3);
    bool ok = tuner && trn_tuner_build(tuner, "fusion", error) && misuse(tuner, input, error) &&
              fuse(tuner, input, &latency, &design, error);
    if (ok)
        trace(input, buffer_text(&design));
    ok =
        ok &&
        ((latency > 0 && !says(input, "fail", "baseline")) || error_set(error, "too big for SB")) &&
        trn_tuner_report(tuner, latency, error);
    if (ok)
        printf("%g\n", latency);
    buffer_free(&design);
    trn_tuner_free(tuner);
    return ok;
}

static bool run(const trn_options *options, const char *path, trn_error *error) {
    tune_replay_request replay;
    json_t *input = NULL;
    words flags = {0};
    option_list(options, "tensorizer-options", &flags);
    bool ok =
        tune_replay_request_read(&replay, &flags, error) && (input = json_file_read(path, error));
    if (ok && replay.passes.count == 0)
        trace(input, "frontend");
    if (ok && replay.dump_and_exit)
        ok = (!says(input, "fail", "extraction") || error_set(error, "cannot save")) &&
             json_file_write("toy.ir", input, error) &&
             tune_replay_describe(passes, 1, "toy.ir", "toy", error);
    else
        ok = ok && compile(options, input, error);
    json_decref(input);
    tune_replay_request_free(&replay);
    words_free(&flags);
    return ok;
}

static void print_message(void *context, trn_log_level level, const char *message) {
    (void)context;
    if (level != TRN_LOG_PROGRESS)
        fprintf(stderr, "%s\n", message);
}

int main(int argc, char **argv) {
    static const char inner[] = "--tensorizer-options=";
    trn_error error = {0};
    trn_options *options = trn_options_new();
    trn_options_set_log(options, print_message, NULL);
    bool ok = trn_tuner_take_flags(options, &argc, argv, &error) &&
              (argc > 2 || error_usage(&error, "usage: compile INPUT"));
    for (int i = 3; ok && i < argc; i++)
        if (strncmp(argv[i], inner, strlen(inner)) == 0)
            ok = options_add(options, "tensorizer-options", argv[i] + strlen(inner), &error);
    ok = ok && run(options, argv[2], &error);
    trn_options_free(options);
    if (!ok)
        fprintf(stderr, "error: %s\n", error.message);
    return ok ? 0 : 70;
}
