#include "check/settings.h"

const option_spec check_options[] = {
    {.name = "reference",
     .value = "FILE.py::FUNCTION",
     .commands = "check score",
     .help = "a Python function of the same arguments, as NumPy arrays, that returns the right "
             "results"},
    {.name = "against",
     .value = "INPUT",
     .commands = "check score",
     .help = "another kernel or graph that must give the same results"},
    {.name = "against-param",
     .value = "NAME=VALUE",
     .repeats = true,
     .commands = "check",
     .help = "a keyword argument for that other kernel alone"},
    {.name = "against-grid",
     .value = "N",
     .commands = "check",
     .help = "that other kernel's grid, if it is not --grid"},
    {.name = "input",
     .value = "FILE",
     .repeats = true,
     .commands = "run check tune score",
     .help = "a .npy file for each parameter, in order; bf16 travels as uint16"},
    {.name = "seed",
     .value = "N",
     .commands = "run check score",
     .help = "seed of generated inputs, and of the order of independent instructions (default 0)"},
    {.name = "tolerance",
     .value = "X",
     .commands = "check tune score",
     .help = "the relative L2 error to allow (default: what the types' rounding explains)"},
    {.name = "allow-different-results",
     .commands = "tune",
     .help = "a --param changes the results on purpose, so do not compare them"},
    {.name = CHECK_SCREEN_OPTION, .value = "JSON", .commands = "compile"},
    {.name = CHECK_WINNER_OPTION, .commands = "compile"},
    {0},
};

bool check_settings_read(check_settings *settings, const trn_options *options, trn_error *error) {
    *settings = (check_settings){.reference = option_text(options, "reference"),
                                 .against = option_text(options, "against"),
                                 .against_grid = option_text(options, "against-grid"),
                                 .tolerance = -1,
                                 .allows_different_results =
                                     option_given(options, "allow-different-results")};
    option_list(options, "input", &settings->inputs);
    option_list(options, "against-param", &settings->against_parameters);
    int64_t seed = 0;
    if (!option_integer(options, "seed", 0, INT64_MAX, &seed, error) ||
        !option_number(options, "tolerance", 0, 1e9, &settings->tolerance, error))
        return false;
    settings->seed = (uint64_t)seed;
    if (settings->reference && settings->against)
        return error_usage(error, "give --reference or --against, and not both");
    return (!settings->inputs.failed && !settings->against_parameters.failed) ||
           error_no_memory(error);
}

void check_settings_free(check_settings *settings) {
    words_free(&settings->inputs);
    words_free(&settings->against_parameters);
}
