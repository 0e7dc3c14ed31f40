/* The tuner's flags, and taking them out of an embedding program's command line. */
#include "tune/options.h"

#include "trntune/tuner.h"

#include <string.h>

#define COMPILING "sim compile run check diff"

const option_spec tune_options[] = {
    {.name = "design",
     .value = "FILE",
     .commands = COMPILING,
     .help = "compile with the design that a tuning run saved"},
    {.name = "random-design",
     .value = "SEED",
     .commands = COMPILING,
     .help = "take a seeded random plan at every tuning point"},

    {.name = "search",
     .value = "guided|mcts|greedy|random|exhaustive|sequential|downsampled",
     .commands = "tune",
     .help = "the search strategy (default guided)"},
    {.name = "timeout",
     .value = "SECONDS",
     .commands = "tune",
     .help = "search for this long, in place of the strategy's own iteration count"},
    {.name = "max-evals",
     .value = "N",
     .commands = "tune",
     .help = "score at most N designs, the baseline among them"},
    {.name = "repeats",
     .value = "N",
     .commands = "tune",
     .help = "for a noisy metric: measure the finalists N more times before keeping one"},
    {.name = "jobs", .value = "N", .commands = "tune", .help = "children at once (default: CPUs)"},
    {.name = "seed", .value = "N", .commands = "tune", .help = "seed of the search (default 0)"},
    {.name = "metric",
     .value = "PostSchedMetric|NeuronBenchMetric",
     .commands = "tune",
     .help = "what scores a compiled design (default PostSchedMetric)"},
    {.name = "confirm-top",
     .value = "N",
     .commands = "tune",
     .help = "search on the simulator, then measure the baseline and the N best on chips"},
    {.name = "runner",
     .value = "local|slurm",
     .commands = "tune",
     .help = "where children run (default local)"},
    {.name = "config",
     .value = "FILE",
     .commands = "tune",
     .help = "the tuner's settings, as JSON"},
    {.name = "child-timeout",
     .value = "SECONDS",
     .commands = "tune",
     .help = "a child's time limit (default 20 times the baseline's time, at least 10 s)"},
    {.name = "child-memory",
     .value = "MIB",
     .commands = "tune",
     .help = "a child's memory limit (default its share of the machine, at least 2048)"},
    {.name = "csv",
     .value = "FILE",
     .commands = "tune",
     .help = "also write every design with its value as CSV"},
    {.name = "space",
     .value = "FILE",
     .commands = "tune",
     .help = "tune the command after -- over the parameters in FILE"},
    {.name = "table",
     .value = "FILE",
     .commands = "tune",
     .help = "replay a search on the measured results in a CSV file"},
    {.name = "minimize",
     .value = "COLUMN",
     .commands = "tune",
     .help = "with --table: the column whose lowest value wins (default: the time)"},
    {.name = "maximize",
     .value = "COLUMN",
     .commands = "tune",
     .help = "with --table: the column whose highest value wins"},
    {.name = "from-log",
     .value = "FILE",
     .commands = "tune",
     .help = "tune the compile that a log-neuron-cc.txt records"},
    {.name = "compiler",
     .value = "PATH",
     .commands = "tune",
     .help = "the program that children run (default: trntune itself)"},

    {.name = "autotune", .commands = "compile", .help = "search first, then compile the winner"},
    {.name = "internal-autotune", .commands = "compile"},
    {.name = "no-internal-autotune", .commands = "compile"},
    {.name = "no-fork-subcommand", .commands = "compile"},
    {.name = "internal-autotune-config", .value = "FILE", .commands = "compile"},
    {.name = "internal-autotune-subprocess", .value = "IDS", .commands = "compile", .bare = true},
    {.name = "internal-autotune-extraction", .commands = "compile"},
    {0}};

const char *tune_design_option(const trn_options *options) {
    return option_text(options, "design");
}

const option_spec *tune_option_find(const char *name) {
    size_t length = strcspn(name, "=");
    for (const option_spec *spec = tune_options; spec->name; spec++)
        if (strlen(spec->name) == length && strncmp(spec->name, name, length) == 0)
            return spec;
    return NULL;
}

bool trn_tuner_take_flags(trn_options *options, int *argc, char **argv, trn_error *error) {
    int kept = *argc > 0;
    bool flags_ended = false;
    for (int i = 1; i < *argc; i++) {
        flags_ended |= strcmp(argv[i], "--") == 0;
        bool is_flag = !flags_ended && strncmp(argv[i], "--", 2) == 0;
        const option_spec *spec = is_flag ? tune_option_find(argv[i] + 2) : NULL;
        if (!spec) {
            argv[kept++] = argv[i];
            continue;
        }
        const char *value = strchr(argv[i], '=');
        if (value && !spec->value)
            return error_usage(error, "--%s takes no value", spec->name);
        if (value)
            value++;
        else if (spec->value && !spec->bare && i + 1 == *argc)
            return error_usage(error, "--%s needs a value", spec->name);
        else if (spec->value && !spec->bare)
            value = argv[++i];
        if (!options_replace(options, spec->name, value, error))
            return false;
    }
    argv[kept] = NULL;
    *argc = kept;
    return true;
}
