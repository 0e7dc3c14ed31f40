/* Picks the winner. The baseline and the best few may be scored afresh, in turns, and then their
 * medians decide: with --repeats because the lowest of many noisy values is partly luck, and with
 * --confirm-top because the chip has the last word. */
#include "base/numeric.h"
#include "base/statistics.h"
#include "tune/session/session.h"
#include "tune/session/vet.h"

#include <math.h>

#define REPEATED_FINALISTS 3

/* The search's children gave no hint of how long the vendor's compiler takes. */
#define NEFF_BUILD_SECONDS 3600

static bool ranks_before(const tune_scores *scores, uint32_t a, uint32_t b) {
    double first = tune_scores_value(scores, a), second = tune_scores_value(scores, b);
    return first < second || (first == second && a < b);
}

/* The best success but the baseline that ranks after `previous`. Either may be TUNE_NONE. */
static uint32_t next_best(const tune_scores *scores, uint32_t previous) {
    uint32_t best = TUNE_NONE;
    for (uint32_t i = 1; i < scores->evaluations.count; i++)
        if (isfinite(tune_scores_value(scores, i)) &&
            (previous == TUNE_NONE || ranks_before(scores, previous, i)) &&
            (best == TUNE_NONE || ranks_before(scores, i, best)))
            best = i;
    return best;
}

static bool passes_vetting(tune_session *session, uint32_t evaluation) {
    trn_error cause = {0};
    bool passed = tune_vet(session->setup, session->space,
                           session->scores.evaluations.items[evaluation], session->log, &cause);
    if (!passed)
        tune_scores_disqualify(&session->scores, evaluation, cause.message);
    return passed;
}

/* A chip may favour a design that the simulator puts behind the baseline. */
static bool choose_finalists(tune_session *session, size_t most, trn_error *error) {
    if (!VEC_RESERVE(&session->finalists, 1 + most))
        return error_no_memory(error);
    session->finalists.items[session->finalists.count++] = (tune_finalist){0};
    uint32_t previous = TUNE_NONE;
    while (session->finalists.count <= most) {
        uint32_t next = next_best(&session->scores, previous);
        if (next == TUNE_NONE || !(session->chip_reward || ranks_before(&session->scores, next, 0)))
            break;
        if (passes_vetting(session, next))
            session->finalists.items[session->finalists.count++].evaluation = previous = next;
    }
    return true;
}

static const char *name_folder(size_t rank, char name[static 32]) {
    snprintf(name, 32, "finalist-%zu", rank);
    return name;
}

/* Trial n is of finalist n % count, in round n / count. */
typedef struct contest {
    VEC(tune_trial *) trials;
    VEC(double) values;
    arena names;
} contest;

static bool enter(tune_session *session, contest *all, size_t number, trn_error *error) {
    size_t rank = number % session->finalists.count, round = number / session->finalists.count;
    const tune_evaluation *finalist =
        &session->scores.evaluations.items[session->finalists.items[rank].evaluation];
    tune_ticket ticket = {
        .kind = TUNE_PROPOSE_DESIGN, .design = finalist->design, .shape = finalist->shape};
    int64_t position = (int64_t)number + !session->chip_reward;
    tune_trial *trial = tune_trial_new(session, &ticket, position, (int64_t)round + 1, error);
    if (!trial)
        return false;
    all->trials.items[all->trials.count++] = trial;
    if (session->chip_reward)
        tune_trial_score_by(trial, session->chip_reward);
    char name[32];
    if (position == 0)
        trial->keep_as = TUNE_MEASURED_BASELINE_FOLDER;
    else if (round == 0 && rank > 0)
        trial->keep_as = arena_string(&all->names, name_folder(rank, name));
    return true;
}

/* On chips the baseline goes first and alone: it shows whether any of this can work. */
static bool run_contest(tune_session *session, contest *all, trn_error *error) {
    tune_trial **trials = all->trials.items;
    if (!session->chip_reward)
        return tune_trials_run(session, trials, all->trials.count, error);
    double limit = session->config.child_timeout_seconds;
    session->child_seconds = limit > 0 ? limit : NEFF_BUILD_SECONDS;
    if (!tune_trials_run(session, trials, 1, error))
        return false;
    if (trials[0]->verdict == TUNE_DESIGN_FAILED)
        return error_set(error,
                         "the baseline could not be measured (%s); its folder is "
                         "%s/" TUNE_MEASURED_BASELINE_FOLDER ". The search is saved",
                         trials[0]->outcome.failure, session->run_folder.text);
    return tune_session_interrupted(session) ||
           tune_trials_run(session, trials + 1, all->trials.count - 1, error);
}

static bool score_finalists(tune_session *session, trn_error *error) {
    size_t rounds = (size_t)MAX(session->config.repeats, 1), count = session->finalists.count;
    contest all = {0};
    bool ok = (VEC_RESERVE(&all.trials, rounds * count) && VEC_RESIZE(&all.values, rounds)) ||
              error_no_memory(error);
    for (size_t number = 0; ok && number < rounds * count; number++)
        ok = enter(session, &all, number, error);
    ok = ok && run_contest(session, &all, error);
    for (size_t rank = 0; ok && rank < count; rank++) {
        for (size_t round = 0; round < rounds; round++)
            all.values.items[round] = all.trials.items[round * count + rank]->outcome.value;
        double median = statistics_quantile(all.values.items, rounds, 0.5);
        session->finalists.items[rank].confirmed = isnan(median) ? INFINITY : median;
    }
    for (size_t i = 0; i < all.trials.count; i++)
        tune_trial_free(all.trials.items[i]);
    VEC_FREE(&all.trials);
    VEC_FREE(&all.values);
    arena_free(&all.names);
    return ok;
}

static bool confirm(tune_session *session, tune_winner *winner, trn_error *error) {
    log_message(session->log, TRN_LOG_PROGRESS, "Measuring the finalists%s",
                session->chip_reward ? " on chips" : " again");
    if (!tune_session_interrupted(session) && !score_finalists(session, error))
        return false;
    if (tune_session_interrupted(session)) {
        log_message(session->log, TRN_LOG_WARNING, "interrupted: the winner is not confirmed");
        session->finalists.count = 0;
        return true;
    }
    const tune_finalist *finalists = session->finalists.items;
    if (isinf(finalists[0].confirmed))
        return error_set(error, "the baseline failed when it was measured again");
    size_t best = session->finalists.count > 1;
    char name[32];
    for (size_t rank = 0; rank < session->finalists.count; rank++) {
        log_message(session->log, TRN_LOG_INFO, "%s scored %.10g, and %.10g %s",
                    rank ? name_folder(rank, name) : "The baseline",
                    tune_scores_value(&session->scores, finalists[rank].evaluation),
                    finalists[rank].confirmed,
                    session->chip_reward ? "on a chip" : "as the median of repeats");
        best = rank > 0 && finalists[rank].confirmed < finalists[best].confirmed ? rank : best;
    }
    best = isinf(finalists[best].confirmed) ? 0 : best;
    *winner = (tune_winner){finalists[best].evaluation, finalists[best].confirmed,
                            finalists[0].confirmed};
    path_buffer folder;
    if (path_join(&folder, session->run_folder.text, name_folder(best, name), NULL) &&
        path_exists(folder.text))
        tune_folders_rename(session, &folder, "best");
    return true;
}

/* The best design other than the baseline, even if it is no better. */
static tune_winner best_challenger(const tune_scores *scores) {
    double baseline = tune_scores_value(scores, 0), lowest = INFINITY;
    for (uint32_t i = 1; i < scores->evaluations.count; i++)
        lowest = fmin(lowest, tune_scores_value(scores, i));
    return (tune_winner){0, isinf(lowest) ? baseline : fmax(lowest, baseline), baseline};
}

bool tune_session_pick_winner(tune_session *session, tune_winner *winner, trn_error *error) {
    const tune_scores *scores = &session->scores;
    bool repeats = session->config.repeats > 0 && !session->client->look_up;
    size_t most = session->chip_reward ? (size_t)session->config.chips.confirm_top
                  : repeats            ? REPEATED_FINALISTS
                                       : 1;
    if (!choose_finalists(session, most, error))
        return false;
    uint32_t best = session->finalists.count > 1 ? session->finalists.items[1].evaluation : 0;
    *winner =
        best ? (tune_winner){best, tune_scores_value(scores, best), tune_scores_value(scores, 0)}
             : best_challenger(scores);
    if (session->chip_reward || (repeats && best))
        return confirm(session, winner, error);
    session->finalists.count = 0;
    return true;
}
