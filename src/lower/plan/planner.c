/* What the rounds of decisions share. */
#include "lower/plan/planner.h"

#include "base/numeric.h"
#include "lower/legalize/rewrite.h"
#include "lower/plan/search.h"

#include <math.h>
#include <stdio.h>

void planner_start(planner *p) {
    const graph *g = p->graph;
    scratch_arena *memory = &p->lasting;
    p->pricer = SCRATCH_NEW(memory, nest_pricer, 1);
    p->pricer->oracle = p->oracle;
    p->pinned = SCRATCH_NEW(memory, bool, g->node_count);
    p->is_read = SCRATCH_NEW(memory, bool, storage_output_buffer(g, 0));
    p->cut = SCRATCH_NEW(memory, bool, g->node_count);
    p->kept = (storage){g, SCRATCH_NEW(memory, bool, g->node_count),
                        SCRATCH_NEW(memory, uint8_t, g->node_count)};
    p->owner = SCRATCH_NEW(memory, graph_id, g->node_count);
    p->work = SCRATCH_NEW(memory, double, g->node_count);
    p->visited = SCRATCH_NEW(memory, uint32_t, g->node_count);
    p->memo_size = 61 + g->node_count;
    p->memo = SCRATCH_NEW(memory, memo_entry *, p->memo_size);
    planner_find_pinned(p);
}

void **planner_memo(planner *p, uint64_t key) {
    memo_entry **bucket = &p->memo[key % p->memo_size];
    for (memo_entry *entry = *bucket; entry; entry = entry->next)
        if (entry->key == key)
            return &entry->value;
    memo_entry *added = SCRATCH_NEW(&p->lasting, memo_entry, 1);
    *added = (memo_entry){.next = *bucket, .key = key};
    *bucket = added;
    return &added->value;
}

bool planner_refuse(const planner *p, graph_id id, const char *cause) {
    return rewrite_report(p->graph, id, cause, p->error);
}

/* Points go by the node's opcode and number, which are the same from every input format. */
bool planner_offer(planner *p, graph_id id, const char *knob, const trn_plan *plans, size_t count,
                   trn_baseline baseline, size_t *chosen) {
    *chosen = 0;
    if (count < 2)
        return true;
    const graph_origin *origin = &p->graph->nodes[id].origin;
    char point[2 * NEST_NAME_SIZE];
    snprintf(point, sizeof point, "%s.%u/%s", graph_opcode_name(origin->opcode), origin->number,
             knob);
    if (!trn_tuner_tune(p->tuner, point, plans, count, baseline, chosen, p->error))
        return false;
    log_message(p->options, TRN_LOG_INFO, "Plan for %s: %s, one of %zu", point, plans[*chosen].id,
                count);
    return true;
}

bool planner_can_try(const planner *p, size_t count) {
    return (double)count * p->graph->node_count <= 1e7;
}

double planner_total_ns(planner *p) {
    if (planner_partition(p) != GRAPH_NONE)
        return INFINITY;
    /* A part waits for its first load to start, and the next one for its last store to end. */
    cost_shape word = {.space = BIR_SBUF, .dtype = BIR_FLOAT32, .partitions = 1, .elements = 1};
    cost_sketch load = {.opcode = BIR_OP_LOAD, .engine = ENGINE_DMA, .out = word, .ins = {word}};
    load.ins[0].space = BIR_DRAM;
    double total = 0, gap_ns = 2.0 * cost_estimate(p->oracle, &load).latency_ns;
    for (size_t i = 0; i < p->part_count; i++)
        if (p->parts[i].formula)
            total += gap_ns + search_rough_ns(p, p->parts[i].formula);
    return total;
}
