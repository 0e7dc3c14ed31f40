/* Scores the baseline, then keeps the workers fed from the search until it or its time ends.
 * A resumed run goes through the same loop from its start, and finds its results in the store. */
#include "base/clock.h"
#include "base/numeric.h"
#include "tune/session/session.h"
#include "tune/session/vet.h"
#include "tune/space/flat.h"

#include <math.h>
#include <string.h>

#define PROGRESS_SECONDS 0.1

/* A child's default time limit is a multiple of the baseline's time. */
#define CHILD_TIME_FACTOR 20
#define LEAST_CHILD_SECONDS 10
#define LEAST_BASELINE_SECONDS 120 /* under a shorter --timeout */
#define BASELINE_SECONDS 3600

static uint32_t shape_of(tune_session *session, const char *points_text) {
    uint64_t hash = hash_string(0, points_text);
    uint32_t seen = intern_add(&session->points_seen, &hash, sizeof hash);
    if (seen == session->shape_of_text.count) {
        json_t *points = json_loads(points_text, 0, NULL);
        uint32_t shape = tune_space_add_json_shape(session->space, points);
        session->space->failed |= !VEC_PUSH(&session->shape_of_text, shape);
        json_decref(points);
    }
    return seen < session->shape_of_text.count ? session->shape_of_text.items[seen] : 0;
}

tune_evaluation tune_session_evaluation(tune_session *session, const tune_outcome *outcome,
                                        uint32_t default_shape) {
    json_t *design = json_loads(outcome->design, 0, NULL);
    tune_evaluation evaluation = {tune_space_add_json_design(session->space, design), default_shape,
                                  outcome->value};
    json_decref(design);
    if (outcome->points)
        evaluation.shape = shape_of(session, outcome->points);
    return evaluation;
}

static tune_evaluation evaluation_of(tune_trial *trial) {
    const tune_ticket *ticket = &trial->ticket;
    if (trial->session->space->flat)
        return (tune_evaluation){ticket->design, ticket->shape, trial->outcome.value};
    return tune_session_evaluation(trial->session, &trial->outcome, ticket->shape);
}

static bool accept_baseline(tune_session *session, tune_trial *trial, trn_error *error) {
    if (trial->verdict == TUNE_CANCELLED)
        return error_set(error, "interrupted before the baseline was scored");
    if (trial->verdict == TUNE_DESIGN_FAILED && session->client->look_up)
        return error_set(error, "%s: the baseline, which is the first row, has no value",
                         session->setup->subject);
    if (trial->verdict == TUNE_DESIGN_FAILED) {
        const char *said = trial->error.message, *line_end = strchr(said, '\n');
        bool said_more = line_end && line_end[1];
        return error_set(error,
                         "the baseline failed (%s); it ran in its own folder, %s/baseline%s%s",
                         trial->outcome.failure, session->run_folder.text,
                         said_more ? ", and said:\n" : "", said_more ? said : "");
    }
    tune_scores_add(&session->scores, evaluation_of(trial), NULL);
    tune_scores_alias(&session->scores, trial->ticket.design, 0);
    if (session->config.child_timeout_seconds == 0)
        session->child_seconds =
            fmax(CHILD_TIME_FACTOR * trial->outcome.seconds, LEAST_CHILD_SECONDS);
    return !session->space->failed || error_no_memory(error);
}

bool tune_session_set_up(tune_session *session, trn_error *error) {
    const tune_config *config = &session->config;
    session->child_seconds = config->child_timeout_seconds > 0 ? config->child_timeout_seconds
                             : config->timeout_is_flag
                                 ? fmax(config->timeout_seconds, LEAST_BASELINE_SECONDS)
                                 : BASELINE_SECONDS;
    return !session->client->set_up || session->client->set_up(session->client, session, error);
}

bool tune_session_score_baseline(tune_session *session, trn_error *error) {
    log_message(session->log, TRN_LOG_INFO, "Evaluating metric of baseline...");
    log_message(session->log, TRN_LOG_PROGRESS, "Scoring the baseline");
    tune_ticket ticket = tune_baseline_ticket(session->space);
    tune_trial *trial = tune_trial_new(session, &ticket, 0, 0, error);
    if (!trial)
        return false;
    trial->keep_as = TUNE_BASELINE_FOLDER;
    bool ok = tune_trials_run(session, &trial, 1, error) && accept_baseline(session, trial, error);
    tune_trial_free(trial);
    return ok;
}

static void add_stored(void *context, const tune_outcome *outcome) {
    tune_session *session = context;
    const tune_flat *flat = session->space->flat;
    int64_t most = session->config.max_evals;
    if (most == 0 || (int64_t)session->scores.evaluations.count < most)
        tune_scores_add(&session->scores,
                        tune_session_evaluation(session, outcome, flat ? flat->shape : 0),
                        outcome->failure);
}

typedef struct bar {
    tune_session *session;
    double value;
} bar;

static void add_if_better(void *context, const tune_outcome *outcome) {
    const bar *to_beat = context;
    tune_session *session = to_beat->session;
    uint32_t shape = tune_baseline_ticket(session->space).shape;
    if (outcome->value < to_beat->value)
        tune_scores_add(&session->scores, tune_session_evaluation(session, outcome, shape), NULL);
}

/* A smaller budget must not replace an earlier run's winner with a worse one. */
static bool add_better_past_budget(tune_session *session, trn_error *error) {
    const tune_scores *scores = &session->scores;
    size_t within = scores->evaluations.count;
    bar to_beat = {session, tune_scores_value(scores, scores->best)};
    if (session->kept_value < to_beat.value &&
        !tune_store_visit(session->store, false, add_if_better, &to_beat, error))
        return false;
    if (scores->evaluations.count > within)
        log_message(session->log, TRN_LOG_WARNING,
                    "an earlier run here reached %.10g, but past this --max-evals; its better "
                    "designs count too",
                    session->kept_value);
    return true;
}

/* Infinity if nothing bounds the count. */
static double most_evaluations(const tune_session *session) {
    double most = session->config.max_evals > 0 ? (double)session->config.max_evals : INFINITY;
    return session->space->is_listed ? fmin(most, (double)session->space->listed.count) : most;
}

static void show_progress(tune_session *session, double search_started, size_t children_run) {
    double now = clock_seconds();
    if (now - session->last_progress < PROGRESS_SECONDS)
        return;
    session->last_progress = now;
    tune_tally tally = tune_search_tally(session->search);
    size_t done = tally.evaluations;
    double baseline = tune_scores_value(&session->scores, 0), best = tally.best;
    double left = session->deadline - now;
    if (children_run > 0)
        left = fmin(left, (most_evaluations(session) - (double)done) * (now - search_started) /
                              (double)children_run);
    buffer line = {0};
    buffer_format(&line, "%zu evaluation%s (%zu failed), best %.6g%s%s (%.2f%% better)", done,
                  done == 1 ? "" : "s", tally.failed, best, *session->client->unit ? " " : "",
                  session->client->unit, (baseline - best) / baseline * 100);
    if (isfinite(left))
        buffer_format(&line, ", %s%.0f s left", session->config.budget_given ? "" : "at most ",
                      fmax(left, 0));
    log_message(session->log, TRN_LOG_PROGRESS, "%s", buffer_text(&line));
    buffer_free(&line);
}

/* Takes the trial over. */
static bool tell(tune_session *session, tune_trial *trial, trn_error *error) {
    bool ok = trial->verdict != TUNE_BROKEN || error_set(error, "%s", trial->error.message);
    if (trial->verdict == TUNE_SCORED || trial->verdict == TUNE_DESIGN_FAILED) {
        tune_evaluation evaluation = evaluation_of(trial);
        trn_error cause;
        bool leads = evaluation.value < tune_search_tally(session->search).best;
        bool is_refused =
            leads && session->setup->vets_each_leader &&
            !tune_vet(session->setup, session->space, evaluation, session->log, &cause);
        if (is_refused)
            evaluation.value = INFINITY;
        tune_search_tell(session->search, trial->ticket.number, evaluation,
                         is_refused ? cause.message : trial->outcome.failure);
    }
    tune_trial_free(trial);
    return ok;
}

static bool is_over(tune_session *session) {
    if (!tune_session_interrupted(session) && clock_seconds() >= session->deadline)
        session->ending = TUNE_TIMED_OUT;
    return session->ending != TUNE_FINISHED;
}

/* Stored results are replayed even when the time is up, so that a resumed run loses none. */
static bool start(tune_session *session, const tune_ticket *ticket, bool *over, trn_error *error) {
    tune_trial *trial = tune_trial_new(session, ticket, (int64_t)ticket->number + 1, 0, error);
    bool settled = false;
    bool ok = trial && tune_trial_look_up(trial, &settled, error);
    if (!settled || session->client->look_up)
        *over = is_over(session);
    else
        *over = tune_session_interrupted(session);
    if (ok && settled)
        return tell(session, trial, error);
    if (ok && !*over)
        tune_pool_submit(session->pool, &trial->task);
    else
        tune_trial_free(trial);
    return ok;
}

static bool feed_workers(tune_session *session, trn_error *error) {
    double started = clock_seconds();
    size_t children_run = 0;
    for (bool over = false; !over;) {
        tune_ticket ticket;
        bool has_room = tune_pool_pending(session->pool) < session->workers;
        tune_step step = has_room ? tune_search_ask(session->search, &ticket) : TUNE_STEP_WAIT;
        if (step == TUNE_STEP_DONE)
            break;
        if (step == TUNE_STEP_RUN && !start(session, &ticket, &over, error))
            return false;
        if (step == TUNE_STEP_WAIT) {
            double wait = fmin(PROGRESS_SECONDS, fmax(session->deadline - clock_seconds(), 0));
            tune_task *done = tune_pool_collect(session->pool, wait);
            if (done && !tell(session, (tune_trial *)done, error))
                return false;
            children_run += done != NULL;
            over = !done && is_over(session);
        }
        show_progress(session, started, children_run);
    }
    return true;
}

static void log_timeout(const tune_session *session) {
    log_message(session->log, TRN_LOG_INFO, "Search timeout reached. Ending search.");
    if (session->strategy == &tune_exhaustive && !session->config.budget_given)
        log_message(session->log, TRN_LOG_WARNING,
                    "the exhaustive search stopped after %g s with %zu of %zu designs scored; run "
                    "it again to go on, or give a longer --timeout",
                    session->config.timeout_seconds, session->scores.evaluations.count,
                    session->space->listed.count);
}

bool tune_session_explore(tune_session *session, trn_error *error) {
    if (session->store && !tune_store_visit(session->store, true, add_stored, session, error))
        return false;
    session->search = tune_search_new(session->strategy, &session->scores, &session->config,
                                      session->window, error);
    if (!session->search)
        return false;
    if (session->config.timeout_seconds > 0)
        log_message(session->log, TRN_LOG_INFO, "Starting search. Search has timeout limit of %g s",
                    session->config.timeout_seconds);
    else
        log_message(session->log, TRN_LOG_INFO,
                    "Starting search. Search has timeout limit of none");

    bool ok = feed_workers(session, error);
    tune_pool_cancel(session->pool);
    while (tune_pool_pending(session->pool) > 0) {
        tune_task *done = tune_pool_collect(session->pool, PROGRESS_SECONDS);
        if (done)
            ok = tell(session, (tune_trial *)done, ok ? error : NULL) && ok;
    }
    tune_search_stop(session->search);
    if (session->ending == TUNE_TIMED_OUT)
        log_timeout(session);

    /* An earlier run of this search may have come further. */
    return ok &&
           (!session->store ||
            (tune_store_visit(session->store, false, add_stored, session, error) &&
             add_better_past_budget(session, error))) &&
           (!session->space->failed || error_no_memory(error));
}
