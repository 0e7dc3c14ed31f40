/* The main sequence: open, score the baseline, list, search, confirm, conclude. */
#include "tune/session/session.h"

#include "base/clock.h"
#include "base/numeric.h"
#include "base/output.h"
#include "tune/protocol.h"
#include "tune/space/flat.h"

#include <inttypes.h>
#include <math.h>
#include <strings.h>
#include <unistd.h>

#define DEFAULT_TIMEOUT_SECONDS 600
#define LEAST_CHILD_BYTES (UINT64_C(2) << 30)

static void log_in_turn(void *context, trn_log_level level, const char *message) {
    tune_session *session = context;
    const trn_options *options = session->setup->options;
    pthread_mutex_lock(&session->log_lock);
    options->log(options->log_context, level, message);
    pthread_mutex_unlock(&session->log_lock);
}

static bool check_iterations(const tune_session *session, trn_error *error) {
    const tune_config *config = &session->config;
    bool from_file = !config->search_is_flag;
    if (session->strategy == &tune_random && from_file && !config->iterations &&
        !config->budget_given)
        return error_set(error, "RandomSearch needs \"iterations\" in \"search_settings\", or "
                                "--max-evals or --timeout");
    return true;
}

static void set_limits(tune_session *session) {
    tune_config *config = &session->config;
    /* A client's own default assumes quick children on this machine. */
    bool is_slow =
        (session->reward && session->reward->on_chip) || strcasecmp(config->runner, "local") != 0;
    double own_default = is_slow ? 0 : session->setup->default_timeout_seconds;
    if (config->timeout_seconds == 0 && !config->budget_given)
        config->timeout_seconds = own_default > 0 ? own_default : DEFAULT_TIMEOUT_SECONDS;
    session->deadline =
        config->timeout_seconds > 0 ? session->started + config->timeout_seconds : INFINITY;

    bool forks = !session->space->flat && session->strategy->listing != TUNE_LISTING_UNUSED;
    if (forks && !config->max_design_space && config->max_evals > 0 &&
        config->max_evals < TUNE_FEW_FORKED_DESIGNS)
        config->max_design_space = TUNE_FEW_FORKED_DESIGNS;

    /* A table's search should not depend on the machine that replays it. */
    if (session->client->look_up && !config->jobs_given)
        config->jobs = 1;
    session->window = tune_search_window(session->strategy, config->jobs);
    session->workers = (size_t)config->jobs;

    uint64_t machine = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    session->child_bytes = config->child_memory_mib
                               ? (uint64_t)config->child_memory_mib << 20
                               : MAX(machine / session->workers, LEAST_CHILD_BYTES);
}

static bool make_rewards(tune_session *session, trn_error *error) {
    const tune_config *config = &session->config;
    const tune_client *client = session->client;
    tune_reward_maker *make_reward = tune_reward_find(config->metric, error);
    if (!make_reward)
        return false;
    if (make_reward == tune_neuron_bench_reward_new && (client->look_up || client->make_reward))
        return error_usage(error, "%s cannot be used where the values come from %s", config->metric,
                           client->look_up ? "a table" : "the space's \"value\"");
    if (client->look_up)
        return !config->chips.confirm_top ||
               error_usage(error, "--confirm-top: a table has no program to measure");
    make_reward = client->make_reward ? client->make_reward : make_reward;
    if (!(session->reward = make_reward(config, session->log, error)))
        return false;
    if (!config->chips.confirm_top)
        return true;
    if (session->reward->on_chip)
        return error_usage(error, "--confirm-top searches on the simulator, and NeuronBenchMetric "
                                  "measures every design: choose one");
    return (session->chip_reward = tune_neuron_bench_reward_new(config, session->log, error));
}

static bool configure(tune_session *session, trn_error *error) {
    const trn_options *options = session->setup->options;
    session->log = options_copy(options, error);
    if (!session->log || !tune_config_read(&session->config, options, error))
        return false;
    if (options && options->log)
        trn_options_set_log(session->log, log_in_turn, session);
    session->strategy = tune_strategy_find(session->config.search, error);
    if (!session->strategy || !check_iterations(session, error) ||
        !tune_runner_find(session->config.runner, error) || !make_rewards(session, error))
        return false;
    set_limits(session);
    return true;
}

static uint64_t run_fingerprint(const tune_session *session) {
    uint64_t hash = hash_mix(session->setup->fingerprint, session->client->fingerprint);
    char *passes = tune_json_text(session->config.passes);
    hash = hash_string(hash, passes ? passes : "");
    free(passes);
    for (const char *at = session->config.metric; *at; at++)
        hash = hash_mix(hash, (uint64_t)(*at | ' ')); /* in any letter case */
    return hash + (session->reward ? session->reward->fingerprint : 0);
}

static bool open_store(tune_session *session, trn_error *error) {
    const tune_config *config = &session->config;
    buffer settings = {0}, parameters = {0};
    buffer_format(&settings,
                  "%s seed=%" PRId64 " window=%zu max_neighbors=%" PRId64 " min_dist=%" PRId64
                  " max_branch_factor=%" PRId64 " max_simulations=%" PRId64,
                  session->strategy->name, config->seed, session->window, config->max_neighbors,
                  config->min_dist, config->max_branch_factor, config->max_simulations);
    if (config->max_design_space)
        buffer_format(&settings, " max_design_space=%" PRId64, config->max_design_space);
    if (session->space->flat)
        tune_space_write_shape(session->space, session->space->flat->shape, &parameters);
    tune_run run = {run_fingerprint(session),
                    session->setup->subject ? session->setup->subject : "",
                    session->client->unit,
                    parameters.data,
                    .settings = buffer_text(&settings),
                    .limits = {config->child_timeout_seconds, config->child_memory_mib},
                    .least_number = tune_folders_unused_number(session),
                    .replayed = session->client->look_up != NULL};
    session->store = tune_store_open(session->folder.text, &run, error);
    buffer_free(&settings);
    buffer_free(&parameters);
    if (!session->store)
        return false;
    session->kept_value = run.lowest_value;
    session->is_resumed = run.stored_results > 0;
    if (run.stored_results > 0)
        log_message(session->log, TRN_LOG_INFO, "Resuming with %" PRId64 " stored results",
                    run.stored_results);
    else if (run.other_runs > 0 && !session->is_restart)
        log_message(session->log, TRN_LOG_WARNING,
                    "the input, target, model or program has changed since %s was last "
                    "tuned: " TUNE_NEW_RUN,
                    session->setup->request->folder);
    return path_format(&session->run_folder, error, "%s/runs/%" PRId64, session->folder.text,
                       run.number);
}

static bool start_workers(tune_session *session, trn_error *error) {
    tune_runner_setup setup = {&session->config, session->log, session->run_folder.text,
                               session->workers};
    const tune_runner_kind *kind = tune_runner_find(session->config.runner, error);
    return folder_make(session->run_folder.text, error) &&
           (session->runner = kind->make(&setup, error)) &&
           (session->pool = tune_pool_new(session->workers, error));
}

/* Better found now than after the search. */
static bool check_export_path(const tune_session *session, trn_error *error) {
    const char *path = session->config.csv_path;
    output *trial = path ? output_open(path, error) : NULL;
    bool ok = !path || trial;
    output_abandon(trial);
    return ok;
}

static bool open_session(tune_session *session, trn_error *error) {
    const trn_tune_request *request = session->setup->request;
    if (!configure(session, error))
        return false;
    if (!request->folder)
        return session->client->look_up || error_usage(error, "name the output folder with -o DIR");
    return (session->is_restart || tune_folders_claim(session, error)) &&
           check_export_path(session, error) && open_store(session, error) &&
           (session->is_restart || !request->started ||
            request->started(request->context, error)) &&
           (session->client->look_up || start_workers(session, error));
}

static void close_session(tune_session *session) {
    tune_pool_free(session->pool);
    if (session->runner)
        session->runner->free(session->runner);
    if (session->reward)
        session->reward->free(session->reward);
    if (session->chip_reward)
        session->chip_reward->free(session->chip_reward);
    VEC_FREE(&session->finalists);
    tune_store_close(session->store);
    tune_search_free(session->search);
    tune_scores_free(&session->scores);
    intern_free(&session->points_seen);
    intern_free(&session->dependencies);
    VEC_FREE(&session->shape_of_text);
    tune_config_free(&session->config);
    trn_options_free(session->log);
    pthread_mutex_destroy(&session->log_lock);
    pthread_mutex_destroy(&session->shared_lock);
}

static bool tune(tune_session *session, tune_result *result, trn_error *error) {
    if (!tune_session_score_baseline(session, error))
        return false;
    log_message(session->log, TRN_LOG_INFO, "Autotuner search algorithm will be %s",
                session->strategy->name);
    tune_winner winner;
    if (!tune_session_list_designs(session, error) || !tune_session_explore(session, error))
        return false;
    if (!tune_session_pick_winner(session, &winner, error))
        return false;
    if (session->pool)
        tune_folders_tidy(session);
    return tune_session_conclude(session, winner, result, error);
}

static tune_session new_session(const tune_setup *setup, tune_client *client) {
    return (tune_session){.setup = setup,
                          .client = client,
                          .space = client->space,
                          .log_lock = PTHREAD_MUTEX_INITIALIZER,
                          .shared_lock = PTHREAD_MUTEX_INITIALIZER,
                          .scores = {.space = client->space},
                          .started = clock_seconds()};
}

/* The folder stays locked. */
static bool restart(tune_session *session, trn_error *error) {
    tune_session fresh = new_session(session->setup, session->client);
    fresh.folder = session->folder;
    fresh.lock = session->lock;
    fresh.is_restart = true;
    close_session(session);
    *session = fresh;
    return open_session(session, error) && tune_session_set_up(session, error);
}

static bool start(tune_session *session, trn_error *error) {
    const tune_setup *setup = session->setup;
    if (!open_session(session, error))
        return false;
    log_message(session->log, TRN_LOG_INFO, "Starting MainAutotuner for %s",
                setup->pass ? setup->pass : setup->subject);
    bool holds;
    return tune_session_set_up(session, error) && tune_session_recheck(session, &holds, error) &&
           (holds || restart(session, error));
}

bool tune_session_run(const tune_setup *setup, tune_client *client, tune_result *result,
                      trn_error *error) {
    tune_session session = new_session(setup, client);
    *result = (tune_result){0};
    bool ok = start(&session, error) && tune(&session, result, error);
    bool has_baseline = session.scores.evaluations.count > 0;
    close_session(&session);
    result->lock = session.lock;
    if (!ok)
        tune_result_free(result);
    result->has_baseline = has_baseline;
    return ok;
}

void tune_result_free(tune_result *result) {
    free(result->json);
    json_decref(result->design);
    if (result->lock > 0)
        close(result->lock);
    *result = (tune_result){0};
}
