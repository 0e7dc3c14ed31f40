/* Fusion plans. The value that feeds a matmul, and the value that one gives, can each be stored in
 * HBM or computed inside the nest that uses it. Fusing the first kind takes in a norm, or chains
 * two matmuls, of which attention is one case; fusing the second gives the matmul an epilogue. */
#include "lower/plan/planner.h"
#include "lower/plan/sharing.h"

#include <stdio.h>

enum {
    PLAN_STORE,
    PLAN_FUSE,
    LONG_ROW = 8192 /* elements; a reduction over more may be better off in a nest of its own */
};

/* The value that an operand is a view of. */
static graph_id viewed(const planner *p, graph_id id) {
    const graph *g = p->graph;
    while (graph_is_view(&g->nodes[id]) && !p->pinned[id])
        id = g->nodes[id].operands[0];
    return id;
}

static bool is_softmax(const graph *g, const graph_node *node) {
    while (node->opcode == GRAPH_CONVERT)
        node = graph_operand(g, node, 0);
    return node->opcode == GRAPH_DIVIDE && graph_operand(g, node, 0)->opcode == GRAPH_EXPONENTIAL;
}

/* Marks the candidates, and starts each at the plan that is usually right. */
static void find_candidates(planner *p, bool *is_candidate) {
    const graph *g = p->graph;
    for (graph_id id = 0; id < g->node_count; id++) {
        const graph_node *node = &g->nodes[id];
        bool multiplies = graph_opcode_class(node->opcode) == GRAPH_CLASS_CONTRACTION;
        is_candidate[id] =
            multiplies || (node->opcode == GRAPH_REDUCE &&
                           graph_shape_elements(&graph_operand(g, node, 0)->shape) / LONG_ROW >
                               graph_shape_elements(&node->shape));
        /* Arrays that are each summed whole have no axes in common. */
        p->cut[id] = is_candidate[id] && !multiplies && node->shape.rank == 0;
        for (uint32_t i = 0; multiplies && i < node->operand_count; i++) {
            graph_id source = viewed(p, node->operands[i]);
            if (graph_opcode_class(g->nodes[source].opcode) == GRAPH_CLASS_SOURCE)
                continue;
            is_candidate[source] = true;
            p->cut[source] =
                !is_softmax(g, &g->nodes[source]) && !sharing_is_expanded(p->sharing, source);
        }
    }
    for (graph_id id = 0; id < g->node_count; id++)
        is_candidate[id] &= !p->pinned[id];
}

/* One plan serves a node and those of its mates that are candidates too. */
typedef struct decision {
    planner *planner;
    const bool *is_candidate;
    graph_id node;
    graph_id typical; /* the mate that stands for most */
} decision;

static decision decision_at(planner *p, const bool *is_candidate, graph_id first) {
    decision d = {p, is_candidate, GRAPH_NONE, GRAPH_NONE};
    FOR_MATES (mate, &p->layers, first) {
        if (is_candidate[mate] && d.node == GRAPH_NONE)
            d.node = d.typical = mate;
        if (is_candidate[mate] && p->layers.weight[mate] > p->layers.weight[d.typical])
            d.typical = mate;
    }
    return d;
}

static void set_cut(const decision *d, bool is_cut) {
    FOR_MATES (mate, &d->planner->layers, d->node)
        if (d->is_candidate[mate])
            d->planner->cut[mate] = is_cut;
}

static size_t pick_cheaper(void *context, const trn_plan *plans, size_t count) {
    (void)plans;
    (void)count;
    const decision *d = context;
    bool usual = d->planner->cut[d->typical];
    set_cut(d, usual);
    double usual_ns = planner_total_ns(d->planner);
    set_cut(d, !usual);
    bool is_cut = planner_total_ns(d->planner) < usual_ns ? !usual : usual;
    return is_cut ? PLAN_STORE : PLAN_FUSE;
}

/* An id is the function and a number, which is the node's with the plan as its last digit. */
static bool decide(decision *d, bool estimates) {
    planner *p = d->planner;
    graph_id id = d->node;
    char ids[2][32], dumps[2][96];
    trn_plan plans[2];
    for (int plan = PLAN_STORE; plan <= PLAN_FUSE; plan++) {
        snprintf(ids[plan], sizeof ids[plan], "sg0000:%u%d", p->graph->nodes[id].origin.number,
                 plan);
        snprintf(dumps[plan], sizeof dumps[plan], "{\"value\": \"%s\", \"kept_in\": \"%s\"}",
                 graph_opcode_name(p->graph->nodes[id].opcode),
                 plan == PLAN_STORE ? "HBM" : "SBUF");
        plans[plan] = (trn_plan){.id = ids[plan], .dump = dumps[plan]};
    }
    trn_baseline baseline = {.index = p->cut[d->typical] ? PLAN_STORE : PLAN_FUSE,
                             .pick = estimates ? pick_cheaper : NULL,
                             .context = d};
    size_t chosen;
    if (!planner_offer(p, id, "fusion", plans, 2, baseline, &chosen))
        return false;
    set_cut(d, chosen == PLAN_STORE);
    return true;
}

/* Whether the node is stored whatever its plan, because several parts need it. */
static bool is_stored_anyway(const decision *d) {
    planner *p = d->planner;
    if (p->graph->nodes[d->typical].user_count < 2)
        return false;
    bool usual = p->cut[d->typical];
    p->cut[d->typical] = false;
    planner_partition_sample(p);
    p->cut[d->typical] = usual;
    return p->kept.stored[d->typical];
}

bool planner_choose_fusion(planner *p) {
    uint32_t total = p->graph->node_count, count = 0;
    bool *is_candidate = SCRATCH_NEW(&p->lasting, bool, total);
    decision *decisions = SCRATCH_NEW(&p->lasting, decision, total);
    find_candidates(p, is_candidate);
    for (graph_id id = 0; id < total; id++) {
        if (p->layers.first[id] == id)
            decisions[count] = decision_at(p, is_candidate, id);
        count += p->layers.first[id] == id && decisions[count].node != GRAPH_NONE;
    }
    bool estimates = planner_can_try(p, count, "fusion");
    for (decision *d = decisions; d < decisions + count; d++)
        if (!(estimates && is_stored_anyway(d)) && !decide(d, estimates))
            return false;
    graph_id stuck = planner_partition_sample(p);
    return stuck == GRAPH_NONE || planner_refuse(p, stuck, "it needs more than 16 loop axes");
}
