#include "lower/settings.h"

#include <stdio.h>
#include <string.h>

#define ONLY_ID "internal-autotune-tritium-only-with-id"

const option_spec lower_options[] = {
    {.name = "layout-transform-heuristic",
     .value = "greedy|mcts",
     .commands = "sim compile run check tune diff",
     .help = "how partition axes and transposes are chosen where no design says (default greedy)"},
    {.name = ONLY_ID,
     .value = "ID",
     .commands = "compile tune",
     .help = "tune only the points of one node, such as dot.7 or 7"},
    {.name = "finite-math",
     .commands = "sim compile run check tune diff",
     .help = "a graph holds no infinity or NaN, which lets grouped convolutions run faster"},
    {0},
};

bool lower_settings_read(lower_settings *settings, const trn_options *options, trn_error *error) {
    static const char *const heuristics[] = {"greedy", "mcts", NULL};
    int heuristic = 0;
    if (!option_choice(options, "layout-transform-heuristic", heuristics, &heuristic, error))
        return false;
    *settings = (lower_settings){.cores = 1,
                                 .assumes_finite = option_given(options, "finite-math"),
                                 .searches_layouts = heuristic == 1,
                                 .tuned_id = option_text(options, ONLY_ID),
                                 .log = options};
    return true;
}

bool lower_is_tuned(const lower_settings *settings, const graph_origin *origin) {
    if (!settings->tuned_id)
        return true;
    char name[64];
    snprintf(name, sizeof name, "%s.%u", graph_opcode_name(origin->opcode), origin->number);
    return strcmp(settings->tuned_id, name) == 0 ||
           strcmp(settings->tuned_id, strrchr(name, '.') + 1) == 0;
}

bool lower_check_tuned_id(const lower_settings *settings, const graph *g, trn_error *error) {
    for (graph_id id = 0; id < g->node_count; id++) {
        if (lower_is_tuned(settings, &g->nodes[id].origin))
            return true;
    }
    return !settings->tuned_id ||
           error_usage(error,
                       "--" ONLY_ID ": %s has no node '%s'; `sim --verbose` lists the points",
                       g->file, settings->tuned_id);
}
