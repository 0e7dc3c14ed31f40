/* Puts an explanation together. */
#include "sim/explain_parts.h"
#include "sim/walk.h"

#include <string.h>

#define SIM_CAUSE_NAME(id, key) key,
const char *const sim_cause_names[SIM_CAUSE_COUNT] = {SIM_CAUSES(SIM_CAUSE_NAME)};

const char *const sim_timeline_names[COST_TIMELINES] = {
    "Unassigned", "Pool",    "Activation", "PE",        "DMA",       "DVE",
    "SP",         "barrier", "CCStream0",  "CCStream1", "CCStream2", "CCStream3",
};

static bool run_ideal(const simulation *sim, sim_explanation *why, trn_error *error) {
    why->ideal_segment_ns = calloc(sim->order.segments.count + 1, sizeof *why->ideal_segment_ns);
    if (!why->ideal_segment_ns)
        return error_no_memory(error);
    sim_outcome outcome = {.segment_ns = why->ideal_segment_ns};
    bool ok = sim_walk(sim, &(sim_change){.ignored_edges = 1U << BIR_EDGE_ANTI}, &outcome, error);
    why->ideal_latency_ns = outcome.run_ns * sim->runs;
    /* An earlier start can lead to a pause that throttles the tensor engine. None is obligatory. */
    if (!sim->oracle->rules.vendor && outcome.run_ns > sim->run_ns) {
        why->ideal_latency_ns = sim->latency_ns;
        memcpy(why->ideal_segment_ns, sim->segment_ns,
               sim->order.segments.count * sizeof *sim->segment_ns);
    }
    return ok;
}

static bool account_for_time(const simulation *sim, sim_explanation *why, trn_error *error) {
    sim_tally *tallies = calloc(intern_count(&sim->program->sources), sizeof *tallies);
    if (!tallies)
        return error_no_memory(error);
    bool ok = sim_count_usage(sim, tallies, why, error) &&
              sim_find_critical_path(sim, why, error) && sim_share_time(sim, tallies, why, error);
    free(tallies);
    return ok;
}

bool sim_explain(simulation *sim, sim_explanation *why, trn_error *error) {
    *why = (sim_explanation){0};
    /* One more walk restores the events, which is cheaper than the memory for a second set. */
    return sim_measure_occupancy(sim, why, error) && account_for_time(sim, why, error) &&
           sim_make_findings(sim, why, error) && run_ideal(sim, why, error) &&
           sim_walk(sim, NULL, &(sim_outcome){0}, error);
}

void sim_explanation_free(sim_explanation *why) {
    free(why->ideal_segment_ns);
    free(why->critical);
    VEC_FREE(&why->path);
    VEC_FREE(&why->lines);
    VEC_FREE(&why->operators);
    VEC_FOREACH (finding, &why->findings) {
        free(finding->message);
        free(finding->where);
        free(finding->steps);
    }
    VEC_FREE(&why->findings);
    *why = (sim_explanation){0};
}
