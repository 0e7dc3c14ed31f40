/* Tells whether a run's stored scores still hold. No fingerprint covers all that a child reads, so
 * the baseline and the best design are scored afresh, and must come out as they did. */
#include "base/numeric.h"
#include "tune/dependencies.h"
#include "tune/session/session.h"

#include <math.h>

enum { SAMPLES_IF_STEADY = 3, SAMPLES_IF_NOISY = 5 };

/* A few samples understate the noise, and the best of a search was lucky besides. */
#define MARGIN_IN_RANGES 3
#define LEAST_MARGIN 0.1

typedef struct sample_range {
    double least, most;
} sample_range;

/* Only a score that is seen to vary is allowed any margin. */
static bool explains(sample_range fresh, double stored) {
    double range = isfinite(fresh.most) ? fresh.most - fresh.least : 0;
    double margin = range > 0 ? fmax(MARGIN_IN_RANGES * range, LEAST_MARGIN * fresh.least) : 0;
    return stored >= fresh.least - margin && stored <= fresh.least + range + margin;
}

/* A baseline that fails, or a limit, says nothing of the stored scores, so they stay. */
static bool check_sample(const tune_session *session, const tune_trial *trial, bool is_baseline,
                         trn_error *error) {
    if (trial->verdict == TUNE_CANCELLED)
        return error_set(error, "interrupted before the stored scores were checked");
    const tune_limits *exceeded = &trial->outcome.exceeded;
    if (trial->verdict == TUNE_DESIGN_FAILED && (is_baseline || exceeded->seconds || exceeded->mib))
        return error_set(error, "the %s failed (%s), though it has a score in %s",
                         is_baseline ? "baseline" : "best design", trial->outcome.failure,
                         session->setup->request->folder);
    return true;
}

/* --repeats may have shown that a score was luck. Then the repeat stands for it. */
static bool prefer_repeat(tune_session *session, const tune_ticket *ticket, double *stored,
                          trn_error *error) {
    tune_trial *repeat = tune_trial_new(session, ticket, 1, 1, error);
    bool is_stored = false;
    bool ok = repeat && tune_trial_look_up(repeat, &is_stored, error);
    if (is_stored && repeat->verdict == TUNE_SCORED)
        *stored = repeat->outcome.value;
    tune_trial_free(repeat);
    return ok;
}

static bool rescore(tune_session *session, const tune_ticket *ticket, double stored,
                    bool is_baseline, bool *holds, trn_error *error) {
    if (!prefer_repeat(session, ticket, &stored, error))
        return false;
    sample_range fresh = {INFINITY, 0};
    for (int taken = 1;; taken++) {
        tune_trial *trial = tune_trial_new(session, ticket, 1, TUNE_RECHECK, error);
        bool ok = trial && tune_trials_run(session, &trial, 1, error) &&
                  check_sample(session, trial, is_baseline, error);
        if (ok)
            fresh = (sample_range){fmin(fresh.least, trial->outcome.value),
                                   fmax(fresh.most, trial->outcome.value)};
        tune_trial_free(trial);
        *holds = explains(fresh, stored);
        if (!ok || *holds)
            return ok;
        if (taken >= (fresh.least == fresh.most ? SAMPLES_IF_STEADY : SAMPLES_IF_NOISY))
            break;
    }
    log_message(session->log, TRN_LOG_WARNING, "the %s now scores %.10g, not %.10g: " TUNE_NEW_RUN,
                is_baseline ? "baseline" : "best design", fresh.least, stored);
    return true;
}

static bool rescore_stored(tune_session *session, bool *holds, trn_error *error) {
    tune_outcome baseline = {0}, best = {0};
    tune_ticket ticket = tune_baseline_ticket(session->space);
    bool ok = tune_store_find_baseline(session->store, &baseline, error) &&
              tune_store_find_best(session->store, &best, error) &&
              (!baseline.design || rescore(session, &ticket, baseline.value, true, holds, error));
    if (ok && *holds && best.design && best.value != baseline.value) {
        tune_evaluation stored = tune_session_evaluation(session, &best, ticket.shape);
        ticket.design = stored.design;
        ticket.shape = stored.shape;
        ok = rescore(session, &ticket, best.value, false, holds, error);
    }
    tune_outcome_free(&baseline);
    tune_outcome_free(&best);
    return ok;
}

typedef struct dependency_check {
    const trn_options *log;
    bool *holds;
} dependency_check;

static void check_dependency(void *context, const char *dependency, uint64_t digest) {
    const dependency_check *check = context;
    if (!*check->holds || tune_dependency_digest(dependency) == digest)
        return;
    *check->holds = false;
    log_message(check->log, TRN_LOG_WARNING, "the %s has changed: " TUNE_NEW_RUN, dependency);
}

bool tune_session_recheck(tune_session *session, bool *holds, trn_error *error) {
    *holds = true;
    if (!session->is_resumed || session->client->look_up)
        return true;
    log_message(session->log, TRN_LOG_PROGRESS, "Checking the stored scores");
    dependency_check check = {session->log, holds};
    return tune_store_visit_dependencies(session->store, check_dependency, &check, error) &&
           (!*holds || rescore_stored(session, holds, error)) &&
           (*holds || tune_store_retire_run(session->store, error));
}
