/* The ways to start a tuning run: on a compiler, on a command with parameters, or on a table.
 * Each scores the baseline, searches, and saves the better of the two in the output folder. */
#ifndef TRNTUNE_TUNE_JOB_H
#define TRNTUNE_TUNE_JOB_H

#include "base/options.h"
#include "base/path.h"
#include "base/words.h"
#include "trntune/tuner.h"
#include "trntune/tuning.h"
#include "tune/reward/reward.h"
#include "tune/space/space.h"

/* What all three are given. Only `request` is required, and its folder unless for a table. */
typedef struct tune_setup {
    const trn_tune_request *request;
    const trn_options *options;
    const char *subject; /* for people */
    const char *pass;    /* for the log */

    /* Of whatever the scores depend on beyond the command, its program and the files it names. */
    uint64_t fingerprint;
    double default_timeout_seconds; /* with no budget and no configured timeout; 600 if zero */

    /* A last look at a would-be winner, given as {"design", "params"} of a saved design. If it is
     * refused, with the cause in `error`, it counts as failed and the next best is looked at. */
    bool (*vet)(void *context, json_t *design, trn_error *error);
    void *vet_context;
    bool vets_each_leader; /* during the search too, so that it is not drawn to wrong designs */
    const char *input_fingerprint; /* for the saved design of a flat space */

    /* May be NULL. Told of each child that a chip has timed, one at a time. */
    bool (*keep_measurement)(const struct tune_setup *setup, const char *child_folder,
                             double latency_ns, trn_error *error);
} tune_setup;

typedef struct tune_result {
    char *json;              /* what `tune --json` prints */
    json_t *design;          /* the saved design; "params" holds a flat space's values */
    path_buffer design_path; /* absolute; empty with no output folder */
    bool has_baseline;       /* set even by a run that fails later */
    int lock; /* the folder stays ours until the result is freed; 0 if there is none */
} tune_result;

void tune_result_free(tune_result *result);

/* A program that speaks the protocol of docs/embedding.md. */
typedef struct tune_compiler {
    const char *program;
    const char *const *arguments; /* the user's; ends with NULL */
    /* True for a neuronx-cc command line: `arguments` follow "compile", the vendor's flags are
     * forced, and children resume from saved IR. */
    bool is_compile_command;
    /* If set, that command comes from this log instead, and the .npy and .neff files beside its
     * input go into the bundle. */
    const char *log;
} tune_compiler;

bool tune_run_compiler(const tune_setup *setup, const tune_compiler *compiler, tune_result *result,
                       trn_error *error);

/* As trn_tuner_new, but with this design, or none, whatever "design" says. */
trn_tuner *tune_tuner_with_design(const trn_options *options, const char *design_path,
                                  trn_error *error);

/* Gives the main role a compile command: the program, and the words after "compile". */
bool tune_set_compile_command(trn_tuner *tuner, const char *const *argv, trn_error *error);

/* Names the input's file and the target, for a saved design's "source". Both must last.
 * `is_revised`: a design that has no "source" may know this input by another fingerprint. */
void tune_set_source(trn_tuner *tuner, const char *path, const char *target, bool is_revised);

typedef struct tune_command {
    tune_space *space;              /* flat */
    const char *const *argv;        /* in which {NAME} stands for that parameter's value */
    const char *const *environment; /* as in process_spec */
    /* If set, `argv` is taken as it is, and each parameter adds a word: this, then NAME=VALUE. */
    const char *parameter_flag;
    tune_reward_maker *make_reward; /* NULL for the configured metric */
    const char *unit;
    /* If set, no child runs: this gives the value of the space's n-th listed design, or infinity
     * and the cause of its failure. */
    double (*known_value)(void *context, size_t row, const char **failure);
    void *context;
} tune_command;

bool tune_run_command(const tune_setup *setup, const tune_command *command, tune_result *result,
                      trn_error *error);

/* The column that the user named, by one of the two; or neither. */
typedef struct tune_objective {
    const char *minimize, *maximize;
} tune_objective;

/* These read the file, and run the above or replay the table. */
bool tune_run_space_file(const tune_setup *setup, const char *path, const char *const *argv,
                         tune_result *result, trn_error *error);
bool tune_run_table(const tune_setup *setup, const char *path, tune_objective objective,
                    tune_result *result, trn_error *error);

#endif
