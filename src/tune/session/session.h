/* One tuning run from start to end. session.c has the sequence, and each step has a file:
 *
 *     recheck.c   whether the stored scores of a resumed run still hold
 *     listing.c   fan-out A: list the designs, if the strategy wants them
 *     explore.c   ask the search, run or look up each ticket, tell the search
 *     trial.c     fan-out B: one child, on a worker thread, from its folder to the store
 *     launch.c    handing a program to the runner, and waiting
 *     folders.c   the lock, and which children's folders are kept
 *     confirm.c   score the finalists again, or measure them on chips
 *     conclude.c  keep or discard, and the result's files */
#ifndef TRNTUNE_TUNE_SESSION_SESSION_H
#define TRNTUNE_TUNE_SESSION_SESSION_H

#include "tune/job.h"
#include "tune/runner/pool.h"
#include "tune/runner/runner.h"
#include "tune/search/search.h"
#include "tune/store/store.h"

#include <pthread.h>

typedef struct tune_session tune_session;
typedef struct tune_client tune_client;

/* What is being tuned. Its own state follows this in a larger struct. */
struct tune_client {
    tune_space *space;
    uint64_t fingerprint;
    json_t *source; /* for the saved design; may be NULL */
    const char *unit;
    const char *const *environment; /* of children, as in process_spec */
    tune_reward_maker *make_reward; /* NULL for the configured metric */

    /* A client that knows its values sets this alone. With infinity it gives the cause. */
    double (*look_up)(tune_client *client, uint32_t design, const char **failure);

    /* May be NULL. Runs before the baseline, again if the run starts anew. */
    bool (*set_up)(tune_client *client, tune_session *session, trn_error *error);

    /* On a worker thread: fills a child's empty folder and gives its command. `request` is as in
     * command.json. */
    bool (*prepare)(const tune_client *client, json_t *request, const char *folder, words *argv,
                    trn_error *error);
};

typedef enum tune_ending { TUNE_FINISHED, TUNE_TIMED_OUT, TUNE_INTERRUPTED } tune_ending;

typedef struct tune_finalist {
    uint32_t evaluation;
    double confirmed; /* the median of its new scores; infinity if it failed */
} tune_finalist;

struct tune_session {
    const tune_setup *setup;
    tune_client *client;
    tune_space *space;
    tune_config config;
    const tune_strategy *strategy;
    size_t workers, window;

    trn_options *log; /* any thread may log through these */
    pthread_mutex_t log_lock;

    path_buffer folder, run_folder; /* absolute; empty if there is no output folder */
    int lock;
    bool is_resumed; /* the store had results of this run */
    bool is_restart; /* after the stored scores proved stale */
    tune_runner *runner;
    tune_reward *reward;
    tune_reward *chip_reward; /* for the finalists of --confirm-top, or NULL */
    tune_pool *pool;
    double child_seconds; /* the limits; set while no child runs */
    uint64_t child_bytes;

    /* Shared with the workers. */
    pthread_mutex_t shared_lock;
    tune_store *store;
    intern_table dependencies; /* those that are in the store */
    double kept_value;         /* of the design whose folder is "best" */
    int64_t kept_position;

    tune_scores scores;
    tune_search *search;
    intern_table points_seen; /* hashes of the JSON text of shapes */
    tune_id_list shape_of_text;
    double started, deadline, last_progress;

    tune_ending ending;

    /* The baseline, then the best first; empty unless they were scored again. */
    VEC(tune_finalist) finalists;
};

/* Takes a client through the whole sequence. */
bool tune_session_run(const tune_setup *setup, tune_client *client, tune_result *result,
                      trn_error *error);

/* trial.c */

typedef struct tune_trial {
    tune_task task;
    tune_session *session;
    tune_ticket ticket;
    tune_place place;
    tune_reward *reward;
    buffer request;      /* JSON, as in command.json */
    const char *keep_as; /* the name that its folder is kept under, whatever the result */

    tune_verdict verdict;
    tune_outcome outcome;
    trn_error error; /* why it broke; for a failure, the child's own words */
} tune_trial;

/* As `repeat`: the trial only checks a stored score, and leaves nothing behind. */
#define TUNE_RECHECK (-1)

tune_ticket tune_baseline_ticket(const tune_space *space);

/* Position 0 is the baseline's. */
tune_trial *tune_trial_new(tune_session *session, const tune_ticket *ticket, int64_t position,
                           int64_t repeat, trn_error *error);
void tune_trial_free(tune_trial *trial);

/* In place of the session's reward. The result is stored apart from that one's. */
void tune_trial_score_by(tune_trial *trial, tune_reward *reward);

/* Sets `settled` if the store or the client already knows the outcome. */
bool tune_trial_look_up(tune_trial *trial, bool *settled, trn_error *error);

/* Runs the trials that are not settled, and waits for all, so results are in input order. An
 * interruption cancels those still running. */
bool tune_trials_run(tune_session *session, tune_trial **trials, size_t count, trn_error *error);

/* launch.c */

bool tune_session_interrupted(tune_session *session);

/* On a worker thread: logs the command and runs it, with its stderr captured. */
bool tune_worker_launch(tune_session *session, size_t worker, process_spec spec,
                        process_result *result, trn_error *error);

/* A child that was lost with its job is not to blame, and is run again. Frees `result` for that. */
bool tune_worker_may_run_again(const tune_session *session, int losses, const char *folder,
                               process_result *result, trn_error *error);

/* Until no task is pending. An interruption cancels those still running. */
void tune_session_wait(tune_session *session);

/* Runs a program that is not scored, and waits for it. Free `result` either way. */
bool tune_session_launch(tune_session *session, const char *const *argv, const char *folder,
                         double seconds, process_result *result, trn_error *error);

/* recheck.c */

#define TUNE_NEW_RUN "starting a new run; the old scores stay in the store and are not used"

/* If the stored scores no longer hold, their run is retired, and the session must start anew. */
bool tune_session_recheck(tune_session *session, bool *holds, trn_error *error);

/* explore.c */

tune_evaluation tune_session_evaluation(tune_session *session, const tune_outcome *outcome,
                                        uint32_t default_shape);
bool tune_session_set_up(tune_session *session, trn_error *error);
bool tune_session_score_baseline(tune_session *session, trn_error *error);
bool tune_session_explore(tune_session *session, trn_error *error);

/* listing.c */

bool tune_session_list_designs(tune_session *session, trn_error *error);

/* folders.c */

#define TUNE_BASELINE_FOLDER "baseline"
#define TUNE_MEASURED_BASELINE_FOLDER "measured-baseline"

bool tune_folders_claim(tune_session *session, trn_error *error);
bool tune_folders_make_fresh(const char *folder, trn_error *error);

/* Above the numbers in runs/. What the store does not know there is the user's, or has outlived its
 * store, and must be neither used nor removed. */
int64_t tune_folders_unused_number(const tune_session *session);

/* Renames the trial's folder if it is worth keeping, and says whether it was. The caller holds
 * `shared_lock`. */
bool tune_folders_keep(tune_trial *trial, path_buffer *folder, const char *const *argv);
bool tune_folders_rename(const tune_session *session, path_buffer *folder, const char *name);

/* Removes what a killed tuner's children left, and the finalists' folders. */
void tune_folders_tidy(const tune_session *session);

bool tune_write_replay_script(const char *folder, const char *const *argv, trn_error *error);

/* confirm.c and conclude.c */

typedef struct tune_winner {
    uint32_t evaluation;
    double value, baseline;
} tune_winner;

bool tune_session_pick_winner(tune_session *session, tune_winner *winner, trn_error *error);
bool tune_session_conclude(tune_session *session, tune_winner winner, tune_result *result,
                           trn_error *error);

/* export.c: one column for each point, then the value, which is empty for a failure. */
bool tune_scores_export(const tune_scores *scores, const char *path, trn_error *error);

#endif
