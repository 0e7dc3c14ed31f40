/* The list of metrics. */
#include "tune/reward/reward.h"

#include "base/numeric.h"

#include <strings.h>

static const struct {
    const char *name;
    tune_reward_maker *make;
} metrics[] = {{"PostSchedMetric", tune_post_sched_reward_new},
               {"NeuronBenchMetric", tune_neuron_bench_reward_new}};

tune_reward_maker *tune_reward_find(const char *name, trn_error *error) {
    buffer known = {0};
    tune_reward_maker *found = NULL;
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        buffer_format(&known, "%s%s", i ? ", " : "", metrics[i].name);
        found = strcasecmp(name, metrics[i].name) == 0 ? metrics[i].make : found;
    }
    if (!found)
        error_usage(error, "unknown metric '%s' (known: %s)", name, buffer_text(&known));
    buffer_free(&known);
    return found;
}
