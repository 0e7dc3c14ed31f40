/* Compares the searches on fully measured tables. Prints the score (optimum / best found, as a
 * mean over seeds) after 50, 100 and 200 evaluations, with the CPU time of a proposal.
 *
 *     bench_search [--search NAME] [--seed FIRST] [--repeats SEEDS] [--jobs N] TABLE... */
#include "replay.h"

#include "base/numeric.h"
#include "base/path.h"
#include "trntune/tuner.h"

#include <stdio.h>
#include <string.h>

static void print_row(const char *search, const char *table, const replay_figures *row) {
    printf("| %s | %.*s | %.3f | %.3f | %.3f | %.4f | %.4f |\n", search, (int)strcspn(table, "."),
           table, row->scores[50], row->scores[100], row->scores[200], row->mean_ms, row->last_ms);
}

static bool compare(const char *name, const tune_config *config, char **paths, int count,
                    bool each_table, trn_error *error) {
    const tune_strategy *strategy = tune_strategy_find(name, error);
    if (!strategy)
        return false;
    replay_plan plan = {*strategy, *config, .seeds = config->repeats ? (int)config->repeats : 20};
    replay_figures all = {0};
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        tune_table table;
        if ((ok = tune_table_read(&table, paths[i], (tune_objective){0}, error))) {
            replay_figures mean = replay(&table, plan);
            replay_add(&all, &mean, 1.0 / count);
            if (each_table)
                print_row(name, path_name(paths[i]), &mean);
        }
        tune_table_free(&table);
    }
    if (ok)
        print_row(name, "all", &all);
    return ok;
}

int main(int argc, char **argv) {
    static const char *const names[] = {"guided", "mcts",       "greedy",
                                        "random", "sequential", "downsampled"};
    trn_error error = {TRN_BAD_USAGE, "usage: [--search NAME] [--seed FIRST] [--repeats SEEDS] "
                                      "[--jobs N] TABLE..."};
    trn_options *options = trn_options_new();
    tune_config config = {0};
    bool ok = trn_tuner_take_flags(options, &argc, argv, &error) && argc > 1 &&
              tune_config_read(&config, options, &error);
    config.max_evals = REPLAY_EVALUATIONS;
    config.jobs = config.jobs_given ? config.jobs : 1;
    if (ok)
        puts("| Search | Table | 50 | 100 | 200 | CPU ms a proposal | In the last 20 |\n"
             "|---|---|---|---|---|---|---|");
    for (size_t i = 0; ok && i < (config.search ? 1 : COUNT_OF(names)); i++)
        ok = compare(config.search ? config.search : names[i], &config, argv + 1, argc - 1, i == 0,
                     &error);
    if (!ok)
        fprintf(stderr, "%s\n", error.message);
    tune_config_free(&config);
    trn_options_free(options);
    return !ok;
}
