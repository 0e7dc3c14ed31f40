/* One child: a fresh folder, the run, the reading of its result, and its row in the store.
 * The worker stores the result before it takes another task, so a kill loses only what runs. */
#include "base/numeric.h"
#include "tune/dependencies.h"
#include "tune/failure.h"
#include "tune/protocol.h"
#include "tune/session/exchange.h"
#include "tune/session/session.h"
#include "tune/space/flat.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define LONGEST_QUOTE 1200

static tune_verdict judge(tune_trial *trial, const json_t *request, const char *folder,
                          const process_result *result) {
    tune_session *session = trial->session;
    tune_outcome *outcome = &trial->outcome;
    trn_error *error = &trial->error;
    if (result->end == PROCESS_CANCELLED)
        return TUNE_CANCELLED;
    bool readable =
        session->space->flat || tune_exchange_read_output(request, folder, outcome, error);
    if (!process_succeeded(result)) {
        log_message(session->log, TRN_LOG_INFO, "Subprocess returned non-0 return code: %d",
                    result->end == PROCESS_EXITED ? result->code : -result->code);
        buffer cause = {0};
        tune_describe_failure(result, &cause);
        error_set(error, "%s", buffer_text(&cause));
        buffer_free(&cause);
    }
    if (!process_succeeded(result) || !readable)
        return TUNE_DESIGN_FAILED;
    const char *baseline_name =
        trial->reward == session->reward ? TUNE_BASELINE_FOLDER : TUNE_MEASURED_BASELINE_FOLDER;
    path_buffer baseline_folder;
    if (!path_join(&baseline_folder, session->run_folder.text, baseline_name, error))
        return TUNE_BROKEN;
    tune_child child = {folder, result, trial->place.position == 0, baseline_folder.text,
                        tune_pool_cancel_fd(session->pool)};
    tune_verdict verdict = trial->reward->score(trial->reward, &child, &outcome->value, error);
    if (verdict != TUNE_SCORED || (outcome->value > 0 && isfinite(outcome->value)))
        return verdict;
    error_set(error, "the value is %s",
              isnan(outcome->value) ? "NaN"
              : outcome->value > 0  ? "infinite"
              : outcome->value == 0 ? "zero"
                                    : "negative");
    return TUNE_DESIGN_FAILED;
}

/* Returns whether the failure is the design's own, and so worth storing. A failed baseline and a
 * child that found the disk full are tried again by a rerun, once the cause is mended. */
static bool note_failure(tune_trial *trial, const char *folder, const process_result *result) {
    const tune_session *session = trial->session;
    tune_outcome *outcome = &trial->outcome;
    outcome->value = INFINITY;
    outcome->failure = strdup(trial->error.message);
    if (result->end == PROCESS_TIMED_OUT)
        outcome->exceeded.seconds = session->child_seconds;
    if (result->end == PROCESS_OUT_OF_MEMORY)
        outcome->exceeded.mib = (int64_t)(session->child_bytes >> 20);
    size_t skipped = result->err.size - MIN(result->err.size, LONGEST_QUOTE);
    error_set(&trial->error, "%s", buffer_text(&result->err) + skipped);
    if (trial->place.position == 0)
        return false;
    if (!tune_lacked_room(result, folder))
        return true;
    log_message(session->log, TRN_LOG_WARNING,
                "a child found the disk full; running the same command again will retry it");
    return false;
}

static bool store_dependencies(tune_session *session, const char *folder, trn_error *error) {
    words names = {0};
    bool ok = tune_dependencies_read(folder, &names, error);
    for (size_t i = 0; ok && i < names.count; i++) {
        const char *name = names.items[i];
        size_t known = intern_count(&session->dependencies);
        if (intern_add(&session->dependencies, name, strlen(name)) >= known)
            ok = tune_store_add_dependency(session->store, name, tune_dependency_digest(name),
                                           error);
    }
    words_free(&names);
    return ok;
}

static void record(tune_trial *trial, path_buffer *folder, const char *const *argv,
                   const process_result *result) {
    tune_session *session = trial->session;
    tune_outcome *outcome = &trial->outcome;
    bool failed = trial->verdict == TUNE_DESIGN_FAILED;
    bool is_stored = !failed || note_failure(trial, folder->text, result);
    outcome->seconds = result->seconds;
    if (trial->place.repeat == TUNE_RECHECK) {
        if (!is_stored) {
            trial->verdict = TUNE_BROKEN;
            error_set(&trial->error, "%s: the disk is full", folder->text);
        }
        folder_remove(folder->text, NULL);
        return;
    }
    const tune_setup *setup = session->setup;
    pthread_mutex_lock(&session->shared_lock);
    if (!failed && trial->reward->on_chip && setup->keep_measurement &&
        !setup->keep_measurement(setup, folder->text, outcome->value, &trial->error))
        trial->verdict = TUNE_BROKEN;
    if (is_stored && !store_dependencies(session, folder->text, &trial->error)) {
        trial->verdict = TUNE_BROKEN;
        is_stored = false;
    }
    bool kept = tune_folders_keep(trial, folder, argv);
    if (is_stored && !tune_store_add(session->store, trial->place, outcome, &trial->error))
        trial->verdict = TUNE_BROKEN;
    pthread_mutex_unlock(&session->shared_lock);
    if (failed)
        log_message(session->log, TRN_LOG_INFO, "Subcompilation failed in %s (%s)", folder->text,
                    outcome->failure ? outcome->failure : "");
    else
        log_message(session->log, TRN_LOG_INFO,
                    "Completed compilation had performance metric %.10g", outcome->value);
    if (!kept)
        folder_remove(folder->text, NULL);
}

/* Runs the child once, in a fresh folder unless the runner takes a running child over. */
static bool run_child(tune_trial *trial, size_t worker, json_t *request, const char *folder,
                      words *argv, process_result *result) {
    tune_session *session = trial->session;
    tune_runner *runner = session->runner;
    const tune_reward *reward = trial->reward;
    trn_error *error = &trial->error;
    bool is_running = runner->take_over && runner->take_over(runner, worker, folder);
    if (!(is_running || tune_folders_make_fresh(folder, error)) ||
        !session->client->prepare(session->client, request, folder, argv, error) ||
        (reward->prepare && !reward->prepare(reward, folder, error)))
        return false;
    words environment = {0};
    if (session->client->environment)
        words_add_all(&environment, session->client->environment);
    words_format(&environment, TUNE_DEPENDENCIES_VARIABLE "=%s/" TUNE_DEPENDENCIES_FILE, folder);
    process_spec spec = {.argv = argv->items,
                         .environment = environment.items,
                         .folder = folder,
                         .out = reward->reads_stdout ? PROCESS_CAPTURE : PROCESS_DISCARD,
                         .time_limit_seconds = session->child_seconds,
                         .memory_limit_bytes = session->child_bytes};
    bool ran = (!environment.failed || error_no_memory(error)) &&
               tune_worker_launch(session, worker, spec, result, error);
    words_free(&environment);
    return ran;
}

static void work(tune_task *task, size_t worker) {
    tune_trial *trial = (tune_trial *)task;
    tune_session *session = trial->session;
    trial->verdict = TUNE_CANCELLED;
    if (process_is_cancelled_within(tune_pool_cancel_fd(session->pool), 0))
        return;

    trn_error *error = &trial->error;
    json_t *request = json_loads(trial->request.data, 0, NULL);
    path_buffer folder;
    words argv = {0};
    process_result result = {0};
    bool ok = (request || error_no_memory(error)) &&
              path_format(&folder, error, "%s/child-%016" PRIx64, session->run_folder.text,
                          trial->place.request);
    for (int losses = 1; ok; losses++) {
        ok = run_child(trial, worker, request, folder.text, &argv, &result);
        if (!ok || result.end != PROCESS_LOST)
            break;
        words_free(&argv);
        ok = tune_worker_may_run_again(session, losses, folder.text, &result, error);
    }
    trial->verdict = ok ? judge(trial, request, folder.text, &result) : TUNE_BROKEN;
    if (trial->verdict == TUNE_SCORED || trial->verdict == TUNE_DESIGN_FAILED)
        record(trial, &folder, argv.items, &result);
    process_result_free(&result);
    words_free(&argv);
    json_decref(request);
}

tune_ticket tune_baseline_ticket(const tune_space *space) {
    return (tune_ticket){.kind = TUNE_PROPOSE_DESIGN,
                         .design = space->flat ? space->flat->baseline : 0,
                         .shape = space->flat ? space->flat->shape : 0};
}

tune_trial *tune_trial_new(tune_session *session, const tune_ticket *ticket, int64_t position,
                           int64_t repeat, trn_error *error) {
    tune_trial *trial = calloc(1, sizeof *trial);
    if (trial) {
        trial->task.work = work;
        trial->session = session;
        trial->ticket = *ticket;
        trial->reward = session->reward;
        trial->verdict = TUNE_CANCELLED;
        tune_exchange_write_request(session->space, ticket, &trial->request);
        uint64_t request = hash_string((uint64_t)repeat, buffer_text(&trial->request));
        trial->place = (tune_place){request, position, repeat};
        trial->outcome.design = tune_exchange_presumed_design(session->space, ticket);
    }
    if (trial && trial->outcome.design && !trial->request.failed)
        return trial;
    tune_trial_free(trial);
    error_no_memory(error);
    return NULL;
}

void tune_trial_score_by(tune_trial *trial, tune_reward *reward) {
    if (reward != trial->reward)
        trial->place.request = hash_mix(trial->place.request, reward->fingerprint);
    trial->reward = reward;
}

void tune_trial_free(tune_trial *trial) {
    if (!trial)
        return;
    buffer_free(&trial->request);
    tune_outcome_free(&trial->outcome);
    free(trial);
}

bool tune_trial_look_up(tune_trial *trial, bool *settled, trn_error *error) {
    tune_session *session = trial->session;
    tune_client *client = session->client;
    tune_outcome *outcome = &trial->outcome, stored = {0};
    pthread_mutex_lock(&session->shared_lock);
    bool ok =
        !session->store || tune_store_find(session->store, trial->place.request, &stored, error);
    pthread_mutex_unlock(&session->shared_lock);
    *settled = stored.design || client->look_up;
    if (stored.design) {
        tune_outcome_free(outcome);
        *outcome = stored;
    } else if (ok && client->look_up) {
        const char *failure = "";
        outcome->value = client->look_up(client, trial->ticket.design, &failure);
        outcome->failure = isinf(outcome->value) ? strdup(failure) : NULL;
        ok = !session->store || tune_store_add(session->store, trial->place, outcome, error);
    }
    if (*settled)
        trial->verdict = isinf(outcome->value) ? TUNE_DESIGN_FAILED : TUNE_SCORED;
    return ok;
}

bool tune_trials_run(tune_session *session, tune_trial **trials, size_t count, trn_error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        bool settled;
        ok = tune_trial_look_up(trials[i], &settled, error);
        if (ok && !settled)
            tune_pool_submit(session->pool, &trials[i]->task);
    }
    tune_session_wait(session);
    for (size_t i = 0; ok && i < count; i++)
        if (trials[i]->verdict == TUNE_BROKEN)
            ok = error_set(error, "%s", trials[i]->error.message);
    return ok;
}
