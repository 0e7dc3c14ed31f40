/* Turns rules into findings. Every saving is the difference between two simulations. */
#include "base/numeric.h"
#include "sim/explain_parts.h"
#include "sim/findings/rule.h"

#include <string.h>

enum {
    LEAST_SAVING_PERCENT = 1,
    /* Changes that together give this much of a rule's whole saving stand for it. */
    ENOUGH_PERCENT = 80,
    MOST_SINGLE_TRIALS = 3,
    MOST_JOINT_TRIALS = 3
};

/* Those that read the events come first, which mostly spares a walk to restore them. */
static const finding_rule *const rules[] = {
    &finding_late_loads,         &finding_few_buffers, &finding_idle_partitions,
    &finding_short_instructions, &finding_small_dmas,  &finding_reloads,
    &finding_round_trips,        &finding_spills,      &finding_f32_matmuls,
    &finding_transposes,         &finding_table_loads, &finding_busy_engine,
    &finding_psum_spills,
};

typedef struct inquiry {
    finding_context context;
    const finding_rule *rule;
    sim_explanation *why;
    uint64_t least_ns; /* of one run: the smallest saving worth a mention */
    bool has_tried;    /* the events are those of a trial */
    trn_error *error;
} inquiry;

/* What changing groups `first` to `last` saves; 0 if that is too little to mention. */
static bool try_groups(inquiry *q, uint32_t first, uint32_t last, uint64_t *saving_ns) {
    const simulation *sim = q->context.sim;
    sim_change change = q->rule->change;
    change.groups = q->context.membership;
    change.first_group = first;
    change.last_group = last;
    change.context = &q->context;
    change.prefetched |= q->rule->frees_loads && sim->is_compiled;
    q->has_tried = true;
    sim_outcome outcome = {0};
    if (!sim_walk(sim, &change, &outcome, q->error))
        return false;
    uint64_t saving = sim->run_ns - MIN(outcome.run_ns, sim->run_ns);
    *saving_ns = saving >= q->least_ns ? saving * sim->runs : 0;
    return true;
}

static uint8_t *mark_steps(const finding_context *context, uint32_t first, uint32_t last) {
    uint32_t count = context->sim->order.count;
    uint8_t *marks = calloc(count / 8 + 1, 1);
    for (uint32_t step = 0; marks && step < count; step++) {
        if (context->membership[step] >= first && context->membership[step] <= last)
            marks[step / 8] |= 1U << step % 8;
    }
    return marks;
}

static bool report(inquiry *q, uint32_t first, uint32_t last, uint64_t saving_ns) {
    if (saving_ns == 0)
        return true;
    const simulation *sim = q->context.sim;
    const finding_group *groups = &q->context.groups.items[first - 1];
    finding_group sum = groups[0];
    for (uint32_t i = 1; i <= last - first; i++) {
        sum.count += groups[i].count;
        sum.marks += groups[i].marks;
        sum.matmuls += groups[i].matmuls;
        sum.spaces |= groups[i].spaces;
        sum.is_uneven |= groups[i].is_uneven || groups[i].first_amount != sum.first_amount;
        sum.amount += groups[i].amount;
        sum.tensor_bytes += groups[i].tensor_bytes;
    }
    buffer names = {0}, message = {0};
    finding_list_names(sim->program, groups, last - first + 1, &names);
    q->rule->advise(&q->context, &sum, buffer_text(&names), &message);
    finding_list_lines(sim, groups, last - first + 1, &message);
    sim_finding finding = {q->rule->kind,
                           message.data,
                           finding_place(sim, &sum),
                           sim_instr(sim, sum.shown_step)->source,
                           saving_ns,
                           mark_steps(&q->context, first, last)};
    bool ok = !names.failed && !message.failed && finding.where && finding.steps &&
              VEC_PUSH(&q->why->findings, finding);
    buffer_free(&names);
    if (!ok) {
        buffer_free(&message);
        free(finding.where);
        free(finding.steps);
    }
    return ok || error_no_memory(q->error);
}

/* Where parallel paths hide one another, no single change helps: reports the fewest that do. */
static bool report_together(inquiry *q, uint64_t whole_ns) {
    uint32_t count = q->context.groups.count;
    for (uint32_t last = 2; last < count && last <= MOST_JOINT_TRIALS + 1; last++) {
        uint64_t saving_ns;
        if (!try_groups(q, 1, last, &saving_ns))
            return false;
        if (saving_ns * 100 >= whole_ns * ENOUGH_PERCENT)
            return report(q, 1, last, saving_ns);
    }
    return report(q, 1, count, whole_ns);
}

static bool investigate(inquiry *q) {
    if (q->rule->reads_events && q->has_tried &&
        !sim_walk(q->context.sim, NULL, &(sim_outcome){0}, q->error))
        return false;
    if (!finding_gather(&q->context, q->rule, q->least_ns))
        return error_no_memory(q->error);
    uint32_t count = q->context.groups.count;
    if (count == 0)
        return true;
    uint64_t whole_ns, savings_ns[MOST_SINGLE_TRIALS], sum_ns = 0;
    if (!try_groups(q, 1, count, &whole_ns))
        return false;
    if (count == 1 || whole_ns == 0)
        return report(q, 1, count, whole_ns);
    uint32_t tried = 0;
    for (; tried < MIN(count, MOST_SINGLE_TRIALS) && sum_ns < whole_ns; tried++) {
        if (!try_groups(q, tried + 1, tried + 1, &savings_ns[tried]))
            return false;
        sum_ns += savings_ns[tried];
    }
    if (sum_ns * 100 < whole_ns * ENOUGH_PERCENT)
        return report_together(q, whole_ns);
    for (uint32_t i = 0; i < tried; i++) {
        if (!report(q, i + 1, i + 1, savings_ns[i]))
            return false;
    }
    return true;
}

static int by_saving(const void *left, const void *right) {
    const sim_finding *a = left, *b = right;
    if (a->saving_ns != b->saving_ns)
        return a->saving_ns > b->saving_ns ? -1 : 1;
    return strcmp(a->message, b->message);
}

void sim_sort_findings(sim_explanation *why) {
    if (why->findings.count)
        qsort(why->findings.items, why->findings.count, sizeof(sim_finding), by_saving);
}

bool sim_make_findings(const simulation *sim, sim_explanation *why, trn_error *error) {
    inquiry q = {
        .context = {sim, why, calloc(sim->order.count + 1, sizeof(uint16_t))},
        .why = why,
        .least_ns = (sim->run_ns * LEAST_SAVING_PERCENT + 99) / 100,
        .error = error,
    };
    bool ok = q.context.membership || error_no_memory(error);
    for (size_t i = 0; ok && i < COUNT_OF(rules); i++) {
        q.rule = rules[i];
        ok = investigate(&q);
    }
    free(q.context.membership);
    VEC_FREE(&q.context.groups);
    sim_sort_findings(why);
    return ok;
}
