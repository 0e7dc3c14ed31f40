/* trntune diff: what changed between two predictions, by engine and by cause. */
#include "cli/arguments.h"
#include "cli/explanation.h"
#include "cli/log.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct side {
    const char *name; /* of the option that sets this side's own options */
    trn_options *options;
    trn_program *program;
    trn_prediction *prediction;
} side;

static void forward_warning(void *call, trn_log_level level, const char *message) {
    if (level == TRN_LOG_WARNING)
        cli_warn(call, message);
}

/* A side's setting without its dashes: "NAME=VALUE" or "NAME". NULL past the last. */
static const char *setting_at(const cli_call *call, const char *side_name, size_t index) {
    const char *setting = trn_options_get(call->options, side_name, index);
    return setting ? setting + strspn(setting, "-") : NULL;
}

/* A side's own values replace the shared ones: all of an `arg`, and of a `param` its namesake. */
static bool is_overridden(const cli_call *call, const side *own, const char *name,
                          const char *value) {
    size_t length = strlen(name),
           keyword = strcmp(name, "param") == 0 ? strcspn(value, "=") + 1 : 0;
    const char *setting;
    for (size_t i = 0; (setting = setting_at(call, own->name, i)); i++) {
        if (strncmp(setting, name, length) == 0 && setting[length] == '=' &&
            strncmp(setting + length + 1, value, keyword) == 0)
            return true;
    }
    return false;
}

/* A lone input with --design is compared with its baseline, so the first side goes without. */
static bool copy_options(const cli_call *call, side *own, bool with_design, trn_error *error) {
    if (!(own->options = trn_options_new()))
        return cli_fail(error, TRN_FAILED, "out of memory");
    trn_options_set_log(own->options, forward_warning, (void *)call);
    const trn_option_info *option;
    for (size_t i = 0; (option = trn_option_at(i)); i++) {
        if (trn_options_get(own->options, option->name, 0) ||
            (!with_design && strcmp(option->name, "design") == 0))
            continue;
        const char *value;
        for (size_t k = 0; (value = trn_options_get(call->options, option->name, k)); k++) {
            if (!is_overridden(call, own, option->name, value) &&
                !trn_options_set(own->options, option->name, value[0] ? value : NULL, error))
                return false;
        }
    }
    return true;
}

static bool add_own_options(const cli_call *call, side *own, trn_error *error) {
    const char *setting;
    for (size_t i = 0; (setting = setting_at(call, own->name, i)); i++) {
        char name[128];
        size_t length = strcspn(setting, "=");
        snprintf(name, sizeof name, "%.*s", (int)length, setting);
        const trn_option_info *option = cli_find_option(&cli_diff_command, name);
        if (option && !(trn_option_is_for(option, "diff") && trn_option_is_for(option, "sim")))
            return cli_fail(error, TRN_BAD_USAGE, "--%s %s: that option changes no prediction",
                            own->name, setting);
        if (!trn_options_set(own->options, name, setting[length] ? setting + length + 1 : NULL,
                             error))
            return false;
    }
    return true;
}

/* A folder stands for the program that `compile` or `tune` left in it. */
static bool predict_side(side *own, const char *input, trn_error *error) {
    char path[PATH_MAX + sizeof "/bir.json"];
    struct stat status;
    if (stat(input, &status) == 0 && S_ISDIR(status.st_mode)) {
        snprintf(path, sizeof path, "%s/bir.json", input);
        input = path;
    }
    return (own->program = trn_program_load(input, own->options, error)) &&
           (own->prediction = trn_predict(own->program, own->options, error));
}

static void print_side(const cli_call *call, const side *own, const json_t *diff,
                       const char *label) {
    const json_t *facts = json_object_get(diff, own->name);
    printf("%-8s", label);
    cli_print_text(cli_string(facts, "input"), 0);
    const char *setting, *design = trn_options_get(own->options, "design", 0);
    if (design) {
        fputs(" --design ", stdout);
        cli_print_text(design, 0);
    }
    for (size_t i = 0; (setting = setting_at(call, own->name, i)); i++) {
        if (strncmp(setting, "design=", strlen("design=")) != 0) {
            fputs(" --", stdout);
            cli_print_text(setting, 0);
        }
    }
    printf(" (%s, %s model)\n", cli_string(facts, "target"), cli_string(facts, "model"));
}

static bool print_diff(const cli_call *call, const side sides[2], const char *text,
                       trn_error *error) {
    json_t *diff = json_loads(text, 0, NULL);
    if (!diff)
        return cli_fail(error, TRN_FAILED, "out of memory");
    const json_t *latency = json_object_get(diff, "latency_ns");
    printf("Predicted latency goes from %s to %s (%+.1f%%)\n",
           cli_duration(cli_number(latency, "before")).text,
           cli_duration(cli_number(latency, "after")).text, cli_number(diff, "change_percent"));
    print_side(call, &sides[0], diff, "Before");
    print_side(call, &sides[1], diff, "After");
    cli_print_changes(diff);
    json_decref(diff);
    return true;
}

static bool read_limit(const cli_call *call, double *percent, trn_error *error) {
    const char *text = cli_option(call, "fail-above");
    *percent = INFINITY;
    if (!text)
        return true;
    char *end;
    *percent = strtod(text, &end);
    if (end == text || (*end && strcmp(end, "%") != 0) || !isfinite(*percent))
        return cli_fail(error, TRN_BAD_USAGE, "--fail-above takes a percentage, not '%s'", text);
    return true;
}

static bool report(cli_call *call, const side sides[2], double limit, trn_error *error) {
    char *diff = trn_prediction_diff(sides[0].prediction, sides[1].prediction, error);
    bool ok = diff && (call->json ? cli_print_result(call, diff, NULL, error)
                                  : print_diff(call, sides, diff, error));
    free(diff);
    double before = (double)trn_prediction_latency_ns(sides[0].prediction);
    double after = (double)trn_prediction_latency_ns(sides[1].prediction);
    double change = 100 * (after - before) / fmax(before, 1);
    fflush(stdout);
    if (ok && change > limit)
        return cli_fail(
            error, TRN_FAILED,
            "the predicted latency changed by %+.2f%%, which is above the limit of %g%%", change,
            limit);
    return ok;
}

static bool run(cli_call *call, trn_error *error) {
    bool lone = call->operand_count == 1;
    if (lone && !cli_option(call, "design") && !cli_option(call, "before") &&
        !cli_option(call, "after"))
        return cli_fail(
            error, TRN_BAD_USAGE,
            "name a second input, or say what differs with --design, --before or --after");
    side sides[2] = {{.name = "before"}, {.name = "after"}};
    double limit;
    bool ok = read_limit(call, &limit, error);
    for (int i = 0; ok && i < 2; i++)
        ok = copy_options(call, &sides[i], !lone || i == 1, error) &&
             add_own_options(call, &sides[i], error);
    for (int i = 0; ok && i < 2; i++)
        ok = predict_side(&sides[i], call->operands[lone ? 0 : i], error);
    ok = ok && report(call, sides, limit, error);
    for (int i = 0; i < 2; i++) {
        trn_prediction_free(sides[i].prediction);
        trn_program_free(sides[i].program);
        trn_options_free(sides[i].options);
    }
    return ok;
}

const cli_command cli_diff_command = {
    .name = "diff",
    .usage = "A B\nINPUT --design FILE\nINPUT --before NAME=VALUE --after NAME=VALUE",
    .summary = "Show what changed between two kernels or designs, by engine and cause",
    .least_operands = 1,
    .most_operands = 2,
    .run = run,
};
