/* The tuner's settings: defaults, then the config file, then flags. */
#ifndef TRNTUNE_TUNE_CONFIG_H
#define TRNTUNE_TUNE_CONFIG_H

#include "base/json.h"
#include "base/options.h"
#include "base/words.h"

/* The default limits on listing a design space. A forked design costs a run of the client's pass;
 * a row of parameters costs only memory. A search of few evaluations is not worth many forks. */
#define TUNE_FEW_FORKED_DESIGNS 500
#define TUNE_MOST_FORKED_DESIGNS 5000
#define TUNE_MOST_FLAT_DESIGNS 2000000

#define TUNE_MOST_JOBS 4096

/* How to measure on chips. A json_t is a list of strings, or NULL. */
typedef struct tune_chip_config {
    json_t *machines;
    int64_t confirm_top;
    int64_t max_retries;     /* 3 */
    double cooldown_seconds; /* 5 */
    double timeout_seconds;  /* 120, for one benchmark */
    json_t *ssh_command, *bench_command, *bench_flags, *neff_command;
} tune_chip_config;

typedef struct tune_slurm_config {
    const char *partition, *account, *time_limit;
    int64_t cpus;
    json_t *flags;       /* for sbatch */
    double poll_seconds; /* 5 */
    double idle_seconds; /* 30 */
} tune_slurm_config;

/* Zero means "not set" unless a default is named. Text lasts as long as the config and options. */
typedef struct tune_config {
    const char *search; /* a strategy's name; NULL for the default */
    int64_t seed;
    int64_t iterations;
    int64_t max_neighbors, min_dist; /* 3 and 1 */
    int64_t max_branch_factor;       /* 2 */
    int64_t max_simulations;         /* 4 */
    int64_t max_design_space;

    double timeout_seconds;
    int64_t max_evals;
    bool budget_given; /* by --timeout or --max-evals, which replace `iterations` */
    bool search_is_flag, timeout_is_flag; /* and not from the file */
    int64_t repeats;
    const char *csv_path;

    const char *metric; /* "PostSchedMetric" */
    const char *runner; /* "local" */
    int64_t jobs;       /* the CPU count */
    bool jobs_given;
    double child_timeout_seconds;
    int64_t child_memory_mib;

    tune_chip_config chips;
    tune_slurm_config slurm;

    json_t *passes; /* pass name -> enabled */
    json_t *file;   /* the whole config file, which owns the JSON above */
} tune_config;

/* Free the config even if this fails. */
bool tune_config_read(tune_config *config, const trn_options *options, trn_error *error);
void tune_config_free(tune_config *config);

/* Appends a setting that is a list of strings, or `otherwise` (may be NULL) if it is empty. */
void tune_config_add_words(words *list, const json_t *texts, const char *otherwise);

#endif
