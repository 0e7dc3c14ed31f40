/* Sets a simulation up: its steps and their costs. sim/walk.c does the timing. */
#include "sim/simulate.h"

#include "base/buffer.h"
#include "base/numeric.h"
#include "base/pages.h"
#include "sim/step_costs.h"
#include "sim/walk.h"
#include "sim/windows.h"

#include <string.h>

enum { MOST_NAMED_OPCODES = 16 };

static bool warn(simulation *sim, const sim_settings *settings, const char *text,
                 trn_error *error) {
    char *copy = strdup(text);
    if (!copy || !VEC_PUSH(&sim->warnings, copy)) {
        free(copy);
        return error_no_memory(error);
    }
    log_message(settings->log, TRN_LOG_WARNING, "%s", text);
    return true;
}

const char *sim_opcode_name(const bir_program *program, const bir_instr *instr) {
    uint32_t text = bir_attrs_of(program, instr)->text;
    return instr->opcode == BIR_OP_UNKNOWN && text ? bir_string(program, text)
                                                   : bir_opcodes[instr->opcode].name;
}

static bool warn_of_unpriced(simulation *sim, const sim_settings *settings, trn_error *error) {
    const char *names[MOST_NAMED_OPCODES + 1] = {0};
    uint32_t counts[MOST_NAMED_OPCODES + 1] = {0};
    for (uint32_t step = 0; step < sim->order.count; step++) {
        if (!(sim->events[step].traits & COST_UNPRICED))
            continue;
        const char *name = sim_opcode_name(sim->program, sim_instr(sim, step));
        int slot = 0;
        while (slot < MOST_NAMED_OPCODES && names[slot] && names[slot] != name)
            slot++;
        names[slot] = slot < MOST_NAMED_OPCODES ? name : "others";
        counts[slot]++;
    }
    buffer text = {0};
    buffer_format(&text, "the %s model has no cost for", sim->oracle->name);
    for (int slot = 0; slot <= MOST_NAMED_OPCODES && names[slot]; slot++)
        buffer_format(&text, "%s %.64s (%u)", slot ? "," : "", names[slot], counts[slot]);
    buffer_add(&text, "; the prediction leaves that work out");
    bool ok = text.failed ? error_no_memory(error) : warn(sim, settings, text.data, error);
    buffer_free(&text);
    return ok;
}

static bool warn_of_guesses(simulation *sim, const sim_settings *settings, trn_error *error) {
    bool four_streams = false;
    VEC_FOREACH (segment, &sim->order.segments)
        four_streams |= segment->highest_stream == COST_STREAMS - 1;
    if (four_streams && !sim->shares_by_chip &&
        !warn(sim, settings,
              "the vendor's model has no shares for four collective streams; each gets a quarter",
              error))
        return false;
    if (sim->order.cut_short)
        return warn(sim, settings,
                    "the vendor's model times a loop's body once; --model silicon times every trip",
                    error);
    return !sim->order.guessed_trips || settings->has_trip_count ||
           warn(sim, settings,
                "a loop whose bounds are known only at run time was timed once; --trip-count "
                "sets its iterations",
                error);
}

bool sim_run(simulation *sim, const bir_program *program, const cost_oracle *oracle,
             const sim_settings *settings, sim_depth depth, trn_error *error) {
    settings = settings ? settings : &(sim_settings){0};
    *sim = (simulation){.program = program,
                        .oracle = oracle,
                        .runs = 1 + settings->further_runs,
                        .shares_by_chip = settings->shares_by_chip,
                        .reflow = settings->reflows};
    sim_order_rules rules = {.once = oracle->rules.vendor,
                             .trips = settings->has_trip_count ? settings->trip_count : 1};
    if (!sim_order_build(&sim->order, program, rules, error))
        return false;
    bool plain = !sim->order.steps.count && !sim->order.has_collectives;
    if ((depth == SIM_EXPLAINABLE || !plain) && !sim_price_steps(sim, error))
        return false;
    sim->events = pages_allocate(sim->order.count, sizeof *sim->events);
    sim->segment_ns = calloc(sim->order.segments.count + 1, sizeof *sim->segment_ns);
    if (!sim->events || !sim->segment_ns || !sim_windows_open(sim))
        return error_no_memory(error);

    sim_outcome outcome = {.segment_ns = sim->segment_ns};
    if (!sim_walk(sim, NULL, &outcome, error))
        return false;
    sim->end = outcome.end;
    sim->run_ns = outcome.run_ns;
    if (__builtin_mul_overflow(sim->run_ns, sim->runs, &sim->latency_ns) ||
        sim->end.time >= SIM_LONGEST_NS || sim->latency_ns >= UINT64_C(1) << 53)
        return error_set(error, "the program would run for days, which is past what can be timed");
    return (!(outcome.traits & COST_UNPRICED) || warn_of_unpriced(sim, settings, error)) &&
           warn_of_guesses(sim, settings, error);
}

void sim_free(simulation *sim) {
    sim_order_free(&sim->order);
    free(sim->costs);
    free(sim->events);
    free(sim->segment_ns);
    free(sim->windows);
    VEC_FOREACH (warning, &sim->warnings)
        free(*warning);
    VEC_FREE(&sim->warnings);
    *sim = (simulation){0};
}

bool sim_latency(const bir_program *program, const cost_oracle *oracle,
                 const sim_settings *settings, uint64_t *latency_ns, trn_error *error) {
    simulation sim;
    bool ok = sim_run(&sim, program, oracle, settings, SIM_LATENCY, error);
    *latency_ns = sim.latency_ns;
    sim_free(&sim);
    return ok;
}
