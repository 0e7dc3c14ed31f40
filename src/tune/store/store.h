/* The run store: every result of every run in an output folder, written as soon as it is known.
 *
 * A run is all the scores of one input, target and model, told apart by a fingerprint. A search is
 * one strategy with its settings within a run. One thread may use a store at a time. */
#ifndef TRNTUNE_TUNE_STORE_STORE_H
#define TRNTUNE_TUNE_STORE_STORE_H

#include "base/error.h"

typedef struct tune_store tune_store;

typedef struct tune_limits {
    double seconds; /* zero stands for none */
    int64_t mib;
} tune_limits;

/* What came of one child. It owns its text, which is JSON but for `failure`. */
typedef struct tune_outcome {
    double value, seconds; /* infinity for a failure */
    char *design;
    char *failure, *points, *details; /* each may be NULL */
    tune_limits exceeded;             /* the one that ended it */
} tune_outcome;

void tune_outcome_free(tune_outcome *outcome);

typedef struct tune_run {
    uint64_t fingerprint;
    const char *subject, *unit;
    const char *parameters; /* NULL for a tree */
    const char *settings;   /* of the search; the same text resumes it */
    tune_limits limits;     /* that the user set: failures under lower ones are forgotten */
    int64_t least_number;   /* if the run is new */
    bool replayed;          /* its results cost nothing, so they are committed with the summary */

    /* Filled when the store opens. */
    int64_t number, stored_results, other_runs;
    double lowest_value;
} tune_run;

tune_store *tune_store_open(const char *folder, tune_run *run, trn_error *error);
void tune_store_close(tune_store *store);

typedef struct tune_place {
    uint64_t request;
    int64_t position, repeat;
} tune_place;

/* Each result is committed when this returns, unless the run is `replayed`. */
bool tune_store_add(tune_store *store, tune_place place, const tune_outcome *outcome,
                    trn_error *error);

/* These leave `outcome->design` NULL if there is no such result. */
bool tune_store_find(tune_store *store, uint64_t request, tune_outcome *outcome, trn_error *error);
bool tune_store_find_design(tune_store *store, const char *design, tune_outcome *outcome,
                            trn_error *error);
bool tune_store_find_baseline(tune_store *store, tune_outcome *outcome, trn_error *error);
bool tune_store_find_best(tune_store *store, tune_outcome *outcome, trn_error *error);

/* Visits the results of the run's earlier searches, or of all, as they were proposed. */
bool tune_store_visit(tune_store *store, bool earlier_only,
                      void (*visit)(void *context, const tune_outcome *outcome), void *context,
                      trn_error *error);

/* The first digest of a name stays. */
bool tune_store_add_dependency(tune_store *store, const char *name, uint64_t digest,
                               trn_error *error);
bool tune_store_visit_dependencies(tune_store *store,
                                   void (*visit)(void *context, const char *name, uint64_t digest),
                                   void *context, trn_error *error);

/* The run's results stay, but its fingerprint no longer finds them. */
bool tune_store_retire_run(tune_store *store, trn_error *error);

bool tune_store_set_summary(tune_store *store, const char *json, trn_error *error);

#endif
