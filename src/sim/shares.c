/* Time by source line and by operator. */
#include "sim/explain_parts.h"

static uint64_t total_busy_ns(const sim_share *share) {
    uint64_t total = 0;
    for (int i = 0; i < COST_TIMELINES; i++)
        total += share->busy_ns[i];
    return total;
}

static int by_time(const void *left, const void *right) {
    const sim_share *a = left, *b = right;
    if (a->critical_ns != b->critical_ns)
        return a->critical_ns > b->critical_ns ? -1 : 1;
    if (total_busy_ns(a) != total_busy_ns(b))
        return total_busy_ns(a) > total_busy_ns(b) ? -1 : 1;
    return a->source < b->source ? -1 : 1;
}

/* Merges the sources that have the same line, or the same label. */
static bool merge(const simulation *sim, const sim_tally *tallies, bool by_line,
                  sim_shares *shares) {
    intern_table keys = {0};
    bool ok = true;
    for (uint32_t id = 0; ok && id < intern_count(&sim->program->sources); id++) {
        const bir_source *source = bir_source_at(sim->program, id);
        uint32_t key[] = {by_line ? source->file : source->label, by_line ? source->line : 0};
        if (!tallies[id].instructions || (!key[0] && !key[1]))
            continue;
        uint32_t index = intern_add(&keys, key, sizeof key);
        ok = index != INTERN_NONE &&
             (index < shares->count || VEC_PUSH(shares, (sim_share){.source = id}));
        if (!ok)
            break;
        sim_share *share = &shares->items[index];
        share->instructions += tallies[id].instructions;
        share->critical_ns += tallies[id].critical_ns * sim->runs;
        share->flops += tallies[id].flops * (double)sim->runs;
        share->hbm_bytes += tallies[id].hbm_bytes * (double)sim->runs;
        for (int i = 0; i < COST_TIMELINES; i++)
            share->busy_ns[i] += (uint64_t)(tallies[id].busy_ns[i] * (double)sim->runs);
    }
    intern_free(&keys);
    if (ok && shares->count)
        qsort(shares->items, shares->count, sizeof *shares->items, by_time);
    return ok;
}

static void move_tally(sim_tally *from, sim_tally *to, const sim_tally *part) {
    from->instructions -= part->instructions;
    to->instructions += part->instructions;
    from->critical_ns -= part->critical_ns;
    to->critical_ns += part->critical_ns;
    from->flops -= part->flops;
    to->flops += part->flops;
    from->hbm_bytes -= part->hbm_bytes;
    to->hbm_bytes += part->hbm_bytes;
    for (int i = 0; i < COST_TIMELINES; i++) {
        from->busy_ns[i] -= part->busy_ns[i];
        to->busy_ns[i] += part->busy_ns[i];
    }
}

/* Work that was timed for several layers is dealt out among them. */
static void deal_out(const bir_program *program, uint32_t id, sim_tally *tallies) {
    uint32_t weight = bir_source_weight(program, id);
    sim_tally part = tallies[id];
    part.instructions /= weight;
    part.critical_ns /= weight;
    part.flops /= weight;
    part.hbm_bytes /= weight;
    for (int i = 0; i < COST_TIMELINES; i++)
        part.busy_ns[i] /= weight;
    size_t count;
    const int64_t *others = bir_list(program, bir_source_at(program, id)->stands_for, &count);
    for (size_t i = 0; i < count; i++)
        move_tally(&tallies[id], &tallies[others[i]], &part);
}

bool sim_share_time(const simulation *sim, sim_tally *tallies, sim_explanation *why,
                    trn_error *error) {
    VEC_FOREACH (link, &why->path)
        tallies[sim_instr(sim, link->step)->source].critical_ns += link->ns;
    for (uint32_t id = 0; sim->window_count && id < intern_count(&sim->program->sources); id++)
        deal_out(sim->program, id, tallies);
    return (merge(sim, tallies, true, &why->lines) &&
            merge(sim, tallies, false, &why->operators)) ||
           error_no_memory(error);
}
