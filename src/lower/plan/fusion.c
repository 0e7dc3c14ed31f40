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
    while (graph_opcode_class(g->nodes[id].opcode) == GRAPH_CLASS_MOVEMENT &&
           g->nodes[id].opcode != GRAPH_CONCATENATE && !p->pinned[id])
        id = g->nodes[id].operands[0];
    return id;
}

static bool is_softmax(const graph *g, const graph_node *node) {
    while (node->opcode == GRAPH_CONVERT)
        node = graph_operand(g, node, 0);
    return node->opcode == GRAPH_DIVIDE && graph_operand(g, node, 0)->opcode == GRAPH_EXPONENTIAL;
}

/* Marks the candidates, and starts each at the plan that is usually right. */
static size_t find_candidates(planner *p, bool *is_candidate) {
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
    size_t count = 0;
    for (graph_id id = 0; id < g->node_count; id++)
        count += is_candidate[id] = is_candidate[id] && !p->pinned[id];
    return count;
}

typedef struct decision {
    planner *planner;
    graph_id node;
} decision;

static size_t pick_cheaper(void *context, const trn_plan *plans, size_t count) {
    (void)plans;
    (void)count;
    const decision *d = context;
    bool *cut = &d->planner->cut[d->node], usual = *cut;
    double usual_ns = planner_total_ns(d->planner);
    *cut = !usual;
    if (planner_total_ns(d->planner) >= usual_ns)
        *cut = usual;
    return *cut ? PLAN_STORE : PLAN_FUSE;
}

/* An id is the function and a number, which is the node's with the plan as its last digit. */
static bool decide(planner *p, graph_id id, bool estimates) {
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
    trn_baseline baseline = {.index = p->cut[id] ? PLAN_STORE : PLAN_FUSE,
                             .pick = estimates ? pick_cheaper : NULL,
                             .context = &(decision){p, id}};
    size_t chosen;
    if (!planner_offer(p, id, "fusion", plans, 2, baseline, &chosen))
        return false;
    p->cut[id] = chosen == PLAN_STORE;
    return true;
}

/* Whether the node is stored whatever its plan, because several parts need it. */
static bool is_stored_anyway(planner *p, graph_id id) {
    if (p->graph->nodes[id].user_count < 2)
        return false;
    bool usual = p->cut[id];
    p->cut[id] = false;
    planner_partition(p);
    p->cut[id] = usual;
    return p->kept.stored[id];
}

bool planner_choose_fusion(planner *p) {
    bool *is_candidate = SCRATCH_NEW(&p->lasting, bool, p->graph->node_count);
    bool estimates = planner_can_try(p, find_candidates(p, is_candidate));
    for (graph_id id = 0; id < p->graph->node_count; id++)
        if (is_candidate[id] && !(estimates && is_stored_anyway(p, id)) &&
            !decide(p, id, estimates))
            return false;
    graph_id stuck = planner_partition(p);
    return stuck == GRAPH_NONE || planner_refuse(p, stuck, "it needs more than 16 loop axes");
}
