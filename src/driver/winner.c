#include "driver/winner.h"

#include "base/clock.h"
#include "check/screen.h"
#include "driver/verdict.h"

#include <string.h>

#define CHEAP_WORK 5e9

char *winner_screen_of(const trn_program *baseline, const check_settings *settings,
                       trn_error *error) {
    /* Another plan for a graph may rightly skip more of what a mask hides. */
    bool must_use_all = !settings->allows_different_results && !baseline->graph;
    return check_screen_of(&baseline->problems, must_use_all ? &baseline->coverage : NULL, error);
}

bool winner_check_is_cheap(const trn_program *baseline) {
    double work;
    return bir_sample_work(baseline->bir, NULL, &work, NULL) && work <= CHEAP_WORK;
}

static bool can_run(const trn_program *baseline, const check_settings *settings, trn_error *error) {
    verdict v = {.program = baseline->bir, .origin = baseline, .work = CHEAP_WORK};
    bool ok = verdict_reach(&v, settings, error);
    if (ok && !settings->inputs.count && v.outcome.lacks_inputs) {
        if (check_results_are_sound(&v.problems, error))
            error_format(error, TRN_FAILED, "its results are not finite");
        ok = error_prefix(
            error, "no design could be checked on generated inputs, so give your own with --input");
    }
    ok = ok && check_results_are_sound(&v.problems, error);
    verdict_free(&v);
    return ok;
}

static void log_time_since(double start, const trn_options *options) {
    log_message(options, TRN_LOG_DETAIL, "Checking values took %.2f s", clock_seconds() - start);
}

bool trn_check_baseline(const trn_program *baseline, const trn_options *options, trn_error *error) {
    double start = clock_seconds();
    check_settings settings;
    bool ok =
        check_settings_read(&settings, options, error) &&
        (settings.allows_different_results ||
         (check_results_are_sound(&baseline->problems, error) &&
          ((baseline->graph && !settings.inputs.count) || can_run(baseline, &settings, error))));
    log_time_since(start, options);
    check_settings_free(&settings);
    return ok;
}

bool trn_check_candidate(const trn_program *candidate, const trn_program *baseline,
                         const trn_options *options, trn_error *error) {
    check_settings settings;
    char *screen = check_settings_read(&settings, options, error)
                       ? winner_screen_of(baseline, &settings, error)
                       : NULL;
    bool ok = screen && check_screen(screen, &candidate->problems, &candidate->coverage, error);
    free(screen);
    check_settings_free(&settings);
    return ok;
}

static bool compare(const trn_program *winner, const trn_program *baseline,
                    const check_settings *settings, buffer *how, trn_error *error) {
    verdict v = {.program = winner->bir,
                 .other = winner->graph ? NULL : baseline->bir,
                 .origin = winner,
                 .other_origin = winner->graph ? NULL : baseline,
                 .other_name = "the baseline",
                 .meaning = winner->graph,
                 .isolated = &winner->isolated,
                 .kernels = &winner->kernels,
                 .work = VERDICT_WINNER_WORK,
                 .tries_large_inputs = !winner->graph};
    bool ok = verdict_require(&v, settings, error);
    verdict_describe(&v, how);
    verdict_free(&v);
    return ok;
}

char *trn_check_winner(const trn_program *winner, const trn_program *baseline,
                       const trn_options *options, trn_error *error) {
    check_settings settings;
    buffer how = {0};
    double start = clock_seconds();
    bool ok = check_settings_read(&settings, options, error) &&
              trn_check_candidate(winner, baseline, options, error);
    if (ok && settings.allows_different_results)
        buffer_add(&how, "for problems alone: the results may differ");
    else
        ok = ok && compare(winner, baseline, &settings, &how, error);
    log_time_since(start, options);
    check_settings_free(&settings);
    if (ok && (!how.failed || error_no_memory(error)))
        return how.data;
    buffer_free(&how);
    return NULL;
}
