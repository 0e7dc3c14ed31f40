#include "graph/settings.h"

#include "base/limits.h"

bool graph_settings_read(graph_settings *settings, const trn_options *options, trn_error *error) {
    *settings = (graph_settings){.has_trip_count = option_given(options, "trip-count")};
    return option_integer(options, "trip-count", 0, LIMIT_INSTRUCTIONS, &settings->trip_count,
                          error);
}
