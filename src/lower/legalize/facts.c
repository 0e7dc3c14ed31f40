/* Follows each value forward to what it is used for. */
#include "lower/legalize/rules.h"

static bool moves_only(const graph_node *node) {
    graph_class class = graph_opcode_class(node->opcode);
    return class == GRAPH_CLASS_MOVEMENT || class == GRAPH_CLASS_INDEXED;
}

/* A last bit makes no number 0, infinite or NaN, unless something is taken from it. */
static bool compares_closely(const graph *g, const graph_node *compare, uint32_t operand) {
    graph_opcode source = graph_operand(g, compare, operand)->opcode;
    double other = 1;
    graph_splat(g, compare->operands[!operand], &other);
    return compare->operands[0] != compare->operands[1] && isfinite(other) &&
           (other != 0 || (source != GRAPH_DIVIDE && source != GRAPH_MULTIPLY));
}

static bool lets_decide(const graph *g, const graph_node *user, uint32_t operand, bool decides) {
    switch (user->opcode) {
    case GRAPH_COMPARE:
        return compares_closely(g, user, operand);
    case GRAPH_FLOOR:
    case GRAPH_ROUND_NEAREST_EVEN:
    case GRAPH_REMAINDER:
    case GRAPH_BITCAST_CONVERT:
    case GRAPH_TOP_K_INDICES:
        return true;
    case GRAPH_CONVERT:
        return decides || !graph_type_is_float(user->shape.type);
    case GRAPH_SIGN:
        return graph_operand(g, user, 0)->opcode != GRAPH_DIVIDE;
    case GRAPH_ABS:
    case GRAPH_NEGATE:
    case GRAPH_ADD:
    case GRAPH_SUBTRACT:
    case GRAPH_MULTIPLY:
    case GRAPH_DIVIDE:
    case GRAPH_SQRT:
    case GRAPH_MAXIMUM:
    case GRAPH_MINIMUM:
    case GRAPH_SELECT:
    case GRAPH_TOP_K_VALUES:
        return decides;
    default: /* other functions, and sums, are not the same to the last bit on any two machines */
        return decides && (moves_only(user) || user->combiner == GRAPH_MAXIMUM ||
                           user->combiner == GRAPH_MINIMUM);
    }
}

static bool lets_index(const graph_node *user, uint32_t operand, bool indexes) {
    switch (user->opcode) {
    case GRAPH_GATHER:
    case GRAPH_SCATTER:
        return operand == 1;
    case GRAPH_DYNAMIC_SLICE:
        return operand > 0;
    case GRAPH_DYNAMIC_UPDATE_SLICE:
        return operand > 1;
    case GRAPH_SELECT:
        return indexes && operand > 0;
    case GRAPH_ADD: /* as a negative index is brought round */
    case GRAPH_CONVERT:
        return indexes;
    default:
        return indexes && moves_only(user);
    }
}

static node_facts *facts_for(graph_context *context, const graph *g) {
    node_facts *facts = GRAPH_NEW(context, node_facts, g->node_count);
    for (graph_id id = g->node_count; id-- > 0;) {
        const graph_node *user = &g->nodes[id];
        /* A softmax's weights are as inexact as its exponentials, and keep their order anyway. */
        facts[id].decides &= graph_type_is_float(user->shape.type) && !graph_is_softmax(g, user);
        for (uint32_t i = 0; i < user->operand_count; i++) {
            facts[user->operands[i]].decides |= lets_decide(g, user, i, facts[id].decides);
            facts[user->operands[i]].indexes |= lets_index(user, i, facts[id].indexes);
        }
    }
    return facts;
}

/* A parameter's width is the user's to know, so no earlier rewrite may change it. */
node_facts *legal_find_facts(rewrite *r) {
    node_facts *facts = facts_for(r->b->context, r->from);
    const node_facts *as_read = r->from->source ? facts_for(r->b->context, r->from->source) : facts;
    for (graph_id id = 0; id < r->from->parameter_count; id++)
        facts[id].indexes = as_read[id].indexes;
    return facts;
}
