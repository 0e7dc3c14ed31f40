#include "lower/settings.h"

const option_spec lower_options[] = {
    {.name = "layout-transform-heuristic",
     .value = "greedy|mcts",
     .commands = "sim compile run check tune diff",
     .help = "how partition axes and transposes are chosen where no design says (default greedy)"},
    {0},
};

bool lower_settings_read(lower_settings *settings, const trn_options *options, trn_error *error) {
    static const char *const heuristics[] = {"greedy", "mcts", NULL};
    int heuristic = 0;
    if (!option_choice(options, "layout-transform-heuristic", heuristics, &heuristic, error))
        return false;
    *settings = (lower_settings){.cores = 1, .searches_layouts = heuristic == 1, .log = options};
    return true;
}
