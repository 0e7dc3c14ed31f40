/* Lists the design space for a strategy that wants it. A flat space is walked here. A tree is
 * listed by one child in the generator's role, which forks. */
#include "base/clock.h"
#include "base/input.h"
#include "tune/failure.h"
#include "tune/protocol.h"
#include "tune/roles/generator.h"
#include "tune/session/session.h"
#include "tune/space/flat.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* The size of a tree is guessed from the baseline's path alone, which may be far off. */
#define ESTIMATE_ERROR_FACTOR 100

static int compare_lines(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool load_designs(tune_space *space, const char *folder, trn_error *error) {
    path_buffer path;
    buffer text = {0};
    if (!path_join(&path, folder, TUNE_DESIGN_SPACE_FILE, error) ||
        !input_read_file(path.text, &text, error))
        return false;
    VEC(char *) lines = {0};
    char *rest = text.data;
    for (char *line; (line = strsep(&rest, "\r\n"));)
        space->failed |= *line && !VEC_PUSH(&lines, line);
    if (lines.count > 0)
        qsort(lines.items, lines.count, sizeof *lines.items, compare_lines);
    bool ok = true;
    for (size_t i = 0; ok && i < lines.count; i++) {
        json_t *design = json_loads(lines.items[i], 0, NULL);
        ok = tune_is_design(design) ||
             error_set(error, "%s: not a design: %.100s", path.text, lines.items[i]);
        uint32_t number = ok ? tune_space_add_json_design(space, design) : 0;
        space->failed |= !VEC_PUSH(&space->listed, number);
        json_decref(design);
    }
    space->is_listed = ok;
    VEC_FREE(&lines);
    buffer_free(&text);
    return ok;
}

static bool read_listing(tune_session *session, const char *folder, const process_result *result,
                         trn_error *error) {
    if (process_succeeded(result))
        return load_designs(session->space, folder, error);
    if (result->end == PROCESS_TIMED_OUT || result->end == PROCESS_CANCELLED ||
        (result->end == PROCESS_EXITED && result->code == TUNE_GENERATOR_TOO_LARGE))
        return true;
    buffer cause = {0};
    tune_describe_failure(result, &cause);
    error_set(error, "in %s: %s", folder, buffer_text(&cause));
    buffer_free(&cause);
    return false;
}

static bool fork_designs(tune_session *session, int64_t most, trn_error *error) {
    log_message(session->log, TRN_LOG_INFO,
                "Forking off child processes to explore the design space");
    log_message(
        session->log, TRN_LOG_INFO,
        "WARNING: IF THE MODEL IS VERY LARGE DESIGN SPACE GENERATION MAY USE UP ALL RAM. "
        "CONSIDER RUNNING SEARCH ALGORITHM WHICH DOES NOT REQUIRE DESIGN SPACE GENERATION.");
    log_message(session->log, TRN_LOG_PROGRESS, "Listing the design space");
    json_t *request =
        json_pack("{ss,sI,sI}", "role", "generator", "max_processes",
                  (json_int_t)session->config.jobs, "max_design_space", (json_int_t)most);
    /* Half of the time is saved for the search. */
    double seconds = fmax((session->deadline - clock_seconds()) / 2, 1e-3);
    path_buffer folder;
    words argv = {0};
    process_result result = {0};
    bool ok = (request || error_no_memory(error)) &&
              path_join(&folder, session->run_folder.text, "design-space", error) &&
              tune_folders_make_fresh(folder.text, error) &&
              session->client->prepare(session->client, request, folder.text, &argv, error) &&
              tune_session_launch(session, argv.items, folder.text, isinf(seconds) ? 0 : seconds,
                                  &result, error) &&
              read_listing(session, folder.text, &result, error);
    process_result_free(&result);
    words_free(&argv);
    json_decref(request);
    if (!ok) {
        trn_error cause = error ? *error : (trn_error){0};
        error_set(error, "Design space generation failed. %s", cause.message);
    }
    return ok;
}

bool tune_session_list_designs(tune_session *session, trn_error *error) {
    tune_space *space = session->space;
    const tune_config *config = &session->config;
    tune_listing listing = session->strategy->listing;
    if (listing == TUNE_LISTING_UNUSED || space->is_listed)
        return true;
    bool must_list = listing == TUNE_LISTING_NEEDED && !config->budget_given;
    int64_t most = config->max_design_space ? config->max_design_space
                   : space->flat            ? TUNE_MOST_FLAT_DESIGNS
                                            : TUNE_MOST_FORKED_DESIGNS;
    double estimate = tune_space_estimate(space, session->scores.evaluations.items[0].shape);
    if (space->flat)
        tune_flat_list(space, (size_t)most, must_list);
    else if (tune_scores_design(&session->scores, 0).count == 0)
        space->is_listed = true; /* there is no tuning point */
    else if (estimate <= (double)most * (must_list ? ESTIMATE_ERROR_FACTOR : 1) &&
             !fork_designs(session, most, error))
        return false;

    if (space->is_listed)
        log_message(session->log, TRN_LOG_INFO, "The design space has %zu designs",
                    space->listed.count);
    else if (must_list && !tune_session_interrupted(session))
        return error_set(error,
                         "the design space is too large to list: about %.2g designs, against a "
                         "limit of %" PRId64
                         " (\"max_design_space\") and half of the timeout. Give "
                         "--max-evals or --timeout, or use --search guided or mcts",
                         estimate, most);
    else
        log_message(
            session->log, listing == TUNE_LISTING_NEEDED ? TRN_LOG_WARNING : TRN_LOG_INFO,
            "the design space is too large to list (about %.2g designs); walking it instead",
            estimate);
    return true;
}
