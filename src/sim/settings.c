#include "sim/settings.h"

#include "base/limits.h"

enum { MOST_RUNS = 1000000 };

#define TIMING_COMMANDS "sim compile tune diff"

const option_spec sim_options[] = {
    {.name = "trace",
     .value = "FILE",
     .commands = "sim",
     .help = "write a Chrome trace, for Perfetto"},
    {.name = "fail-above",
     .value = "PERCENT",
     .commands = "diff",
     .help = "exit with status 1 if the latency grows by more than this"},
    {.name = "before",
     .value = "NAME=VALUE",
     .commands = "diff",
     .repeats = true,
     .help = "an option for the first side alone, such as design=FILE or param=TILE=4"},
    {.name = "after",
     .value = "NAME=VALUE",
     .commands = "diff",
     .repeats = true,
     .help = "an option for the second side alone"},
    {.name = "modular-flow-runs",
     .value = "N",
     .commands = TIMING_COMMANDS,
     .help = "how often the program runs in one inference (default: 1)"},
    {.name = "stream-shares",
     .value = "streams|chip",
     .commands = TIMING_COMMANDS,
     .help = "what splits bandwidth between collective streams (default: the streams in use)"},
    {.name = "collective-reflow",
     .commands = TIMING_COMMANDS,
     .help = "lengthen a collective by a quarter of its overlap with other streams"},
    {0},
};

bool sim_settings_read(sim_settings *settings, const trn_options *options, trn_error *error) {
    static const char *const selectors[] = {"streams", "chip", NULL};
    int64_t runs = 1, trips = 0;
    int selector = 0;
    if (!option_integer(options, "modular-flow-runs", 1, MOST_RUNS, &runs, error) ||
        !option_choice(options, "stream-shares", selectors, &selector, error) ||
        !option_integer(options, "trip-count", 0, LIMIT_INSTRUCTIONS, &trips, error))
        return false;
    *settings = (sim_settings){.further_runs = runs - 1,
                               .shares_by_chip = selector == 1,
                               .reflows = option_given(options, "collective-reflow"),
                               .has_trip_count = option_given(options, "trip-count"),
                               .trip_count = trips,
                               .log = options};
    return true;
}
