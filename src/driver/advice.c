#include "driver/advice.h"

#include "driver/trial.h"
#include "kernel/trace.h"
#include "rewrite/suggestions.h"

#include <string.h>

/* A longer kernel takes seconds to trace again. */
enum { MOST_TRACED_INSTRUCTIONS = 20000 };

static bool is_worth_trying(const trn_program *program, const simulation *sim,
                            const compile_settings *settings) {
    return !settings->skips_rewrites && program->traced_instructions > 0 &&
           program->traced_instructions <= MOST_TRACED_INSTRUCTIONS &&
           (double)sim->latency_ns > 2 * sim->oracle->rules.launch_ns;
}

/* Takes the suggestion's message over. */
static bool add_finding(sim_explanation *why, rewrite_suggestion *suggestion) {
    sim_finding finding = {.kind = "rewrite",
                           .message = suggestion->message.data,
                           .where = strdup(suggestion->where.text),
                           .saving_ns = (uint64_t)suggestion->saving_ns};
    if (finding.where && VEC_PUSH(&why->findings, finding)) {
        suggestion->message = (buffer){0};
        return true;
    }
    free(finding.where);
    return false;
}

bool advice_add_findings(const trn_program *program, const simulation *sim,
                         const compile_settings *settings, sim_explanation *why, bool *were_tried,
                         trn_error *error) {
    *were_tried = false;
    if (!is_worth_trying(program, sim, settings))
        return true;
    trn_error refusal = {0};
    bir_program *loops =
        kernel_trace_loops(program->input, &program->call, program->bir->target, NULL, &refusal);
    trial_bench bench = {0};
    rewrite_suggestions found = {0};
    bool ok = trial_bench_open(&bench, settings, sim->oracle, program, error);
    *were_tried = ok && loops &&
                  rewrite_suggest(loops, program->input, &bench.timer, (double)sim->latency_ns,
                                  &found, &refusal);
    if (ok && !*were_tried)
        log_message(settings->options, TRN_LOG_DETAIL, "No rewrite is tried: %s", refusal.message);
    VEC_FOREACH (suggestion, &found)
        ok = ok && (add_finding(why, suggestion) || error_no_memory(error));
    sim_sort_findings(why);
    rewrite_suggestions_free(&found);
    trial_bench_close(&bench);
    bir_program_free(loops);
    return ok;
}
