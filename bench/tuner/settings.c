/* Chooses the guided search's settings from a grid, leaving one kernel's tables out at a time and
 * scoring them with what the others chose. The settings that all tables choose are the defaults.
 *
 *     bench_settings TABLE... -- TABLE... -- TABLE...      one group for each kernel */
#include "replay.h"

#include "base/path.h"
#include "tune/search/guided/settings.h"

#include <stdio.h>
#include <string.h>

enum { GRID = 64, MOST_TABLES = 64, NO_KERNEL = -1 };

/* Choosing and scoring use different seeds. */
enum { CHOOSING_SEEDS = 20, FIRST_CHOOSING_SEED = 1000, CHOOSING_EVALUATIONS = 100 };
enum { SCORING_SEEDS = 20 };

typedef struct subject {
    const char *path;
    int kernel;
    tune_table table;
    double merit[GRID]; /* the mean score over the first evaluations */
} subject;

static tune_guided_settings grid_point(int bits) {
    return (tune_guided_settings){.opening_designs = bits & 1 ? 10 : 4,
                                  .rank_share = bits & 2 ? 0.8F : 0.5F,
                                  .exploration = bits & 4 ? 2 : 1,
                                  .noise = bits & 8 ? 0.1F : 0.02F,
                                  .irregular_cost = bits & 16 ? 0.04F : 0,
                                  .differs = bits & 32 ? 0.15F : 0.05F};
}

static replay_figures try_point(subject *on, int bits, tune_config config, int seeds) {
    tune_guided_settings settings = grid_point(bits);
    replay_plan plan = {tune_guided, config, seeds, .stop_at_optimum = true};
    plan.strategy.settings = &settings;
    plan.config.jobs = 1;
    return replay(&on->table, plan);
}

static void try_grid(subject *on) {
    tune_config config = {.seed = FIRST_CHOOSING_SEED, .max_evals = CHOOSING_EVALUATIONS};
    for (int bits = 0; bits < GRID; bits++) {
        replay_figures figures = try_point(on, bits, config, CHOOSING_SEEDS);
        for (int spent = 1; spent <= CHOOSING_EVALUATIONS; spent++)
            on->merit[bits] += figures.scores[spent] / CHOOSING_EVALUATIONS;
    }
}

static int choose(const subject *subjects, int count, int left_out) {
    double totals[GRID] = {0};
    int best = 0;
    for (int bits = 0; bits < GRID; bits++) {
        for (int i = 0; i < count; i++)
            totals[bits] += subjects[i].kernel == left_out ? 0 : subjects[i].merit[bits];
        best = totals[bits] > totals[best] ? bits : best;
    }
    return best;
}

static void print_row(const char *label, const replay_figures *figures) {
    printf("%-28s %.3f %.3f %.3f", label, figures->scores[50], figures->scores[100],
           figures->scores[200]);
}

static void print_settings(int bits) {
    tune_guided_settings chosen = grid_point(bits);
    printf("  opening %zu, rank share %g, exploration %g, noise %g, irregular %g, differs %g\n",
           chosen.opening_designs, chosen.rank_share, chosen.exploration, chosen.noise,
           chosen.irregular_cost, chosen.differs);
}

static void report(subject *subjects, int count) {
    replay_figures all = {0};
    for (subject *at = subjects; at < subjects + count; at++) {
        int bits = choose(subjects, count, at->kernel);
        replay_figures figures =
            try_point(at, bits, (tune_config){.max_evals = REPLAY_EVALUATIONS}, SCORING_SEEDS);
        replay_add(&all, &figures, 1.0 / count);
        print_row(path_name(at->path), &figures);
        print_settings(bits);
    }
    print_row("mean, each kernel left out", &all);
    printf("\nchosen by all tables:");
    print_settings(choose(subjects, count, NO_KERNEL));
}

int main(int argc, char **argv) {
    static subject subjects[MOST_TABLES];
    trn_error error = {TRN_BAD_USAGE, "usage: TABLE... -- TABLE... (up to 64 in all)"};
    int count = 0, kernel = 0;
    bool ok = argc <= MOST_TABLES;
    for (int i = 1; ok && i < argc; i++) {
        if (strcmp(argv[i], "--") == 0) {
            kernel++;
            continue;
        }
        subjects[count] = (subject){.path = argv[i], .kernel = kernel};
        ok = tune_table_read(&subjects[count++].table, argv[i], (tune_objective){0}, &error);
    }
    ok = ok && kernel > 0;
    for (int i = 0; ok && i < count; i++)
        try_grid(&subjects[i]);
    if (ok)
        report(subjects, count);
    else
        fprintf(stderr, "%s\n", error.message);
    for (int i = 0; i < count; i++)
        tune_table_free(&subjects[i].table);
    return !ok;
}
