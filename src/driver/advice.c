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

/* The suggestion comes from another trace, which numbers its sources otherwise. 0 if this program
 * has none at that place, as for the line of a loop. */
static uint32_t source_of(const bir_program *program, const rewrite_suggestion *suggestion) {
    for (uint32_t id = 1; id < intern_count(&program->sources); id++) {
        bir_label caller = bir_source_place(program, bir_source_at(program, id)->caller);
        if (strcmp(bir_source_place(program, id).text, suggestion->where.text) == 0 &&
            strcmp(caller.text, suggestion->called_from.text) == 0)
            return id;
    }
    return 0;
}

/* Takes the suggestion's message over. */
static bool add_finding(const bir_program *program, sim_explanation *why,
                        rewrite_suggestion *suggestion) {
    sim_finding finding = {.kind = "rewrite",
                           .message = suggestion->message.data,
                           .where = strdup(suggestion->where.text),
                           .source = source_of(program, suggestion),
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
        ok = ok && (add_finding(sim->program, why, suggestion) || error_no_memory(error));
    sim_sort_findings(why);
    rewrite_suggestions_free(&found);
    trial_bench_close(&bench);
    bir_program_free(loops);
    return ok;
}
