/* The table of rules, and the order of the passes. */
#include "lower/legalize/legalize.h"

#include "graph/scalar.h"
#include "lower/legalize/rules.h"

/* An index that needs over 32 bits is outside any array, so a model's ids stay one word each. */
static graph_id parameter(rewrite *r, graph_node node) {
    graph_type declared = node.shape.type;
    if (!graph_type_is_long(declared) || !facts_of(r, r->at)->indexes)
        return GRAPH_NONE;
    node.shape.type = declared == GRAPH_S64 ? GRAPH_S32 : GRAPH_U32;
    return graph_build_convert(r->b, rewrite_keep(r, node), declared);
}

static graph_id constant(rewrite *r, graph_node node) {
    if (r->from->nodes[r->at].shape.type != GRAPH_F64)
        return GRAPH_NONE;
    size_t count = (size_t)graph_shape_elements(&node.shape);
    double *values = GRAPH_NEW(r->b->context, double, count);
    for (size_t i = 0; i < count; i++)
        values[i] = graph_round(GRAPH_F32, node.values[i]);
    return graph_build_constant(r->b, &node.shape, values);
}

static graph_id convert(rewrite *r, graph_node node) {
    return type_of(r->b, node.operands[0]) == node.shape.type ? node.operands[0] : GRAPH_NONE;
}

static legal_rule *const float_rules[GRAPH_OPCODE_COUNT] = {
    [GRAPH_CONSTANT] = constant,         [GRAPH_CONVERT] = convert,
    [GRAPH_LOG] = legal_logarithm,       [GRAPH_SQRT] = legal_root,
    [GRAPH_RSQRT] = legal_root,          [GRAPH_SINE] = legal_sine,
    [GRAPH_COSINE] = legal_sine,         [GRAPH_DIVIDE] = legal_quotient,
    [GRAPH_REMAINDER] = legal_remainder, [GRAPH_TOP_K_VALUES] = legal_top_k,
    [GRAPH_DOT] = legal_contraction,     [GRAPH_CONVOLUTION] = legal_contraction,
};

static legal_rule *const integer_rules[GRAPH_OPCODE_COUNT] = {
    [GRAPH_PARAMETER] = parameter,
    [GRAPH_POWER] = legal_power,
    [GRAPH_ABS] = legal_long_arithmetic,
    [GRAPH_SIGN] = legal_long_arithmetic,
    [GRAPH_MAXIMUM] = legal_long_arithmetic,
    [GRAPH_MINIMUM] = legal_long_arithmetic,
    [GRAPH_DIVIDE] = legal_long_arithmetic,
    [GRAPH_REMAINDER] = legal_long_arithmetic,
    [GRAPH_DOT] = legal_contraction,
    [GRAPH_CONVOLUTION] = legal_contraction,
    [GRAPH_REDUCE] = legal_reduction,
    [GRAPH_REDUCE_WINDOW] = legal_reduction,
    [GRAPH_SCATTER] = legal_reduction,
    [GRAPH_ALL_REDUCE] = legal_reduction,
    [GRAPH_REDUCE_SCATTER] = legal_reduction,
    [GRAPH_TOP_K_VALUES] = legal_top_k,
    [GRAPH_TOP_K_INDICES] = legal_top_k,
};

static graph_id by_rule(rewrite *r, graph_node node) {
    legal_check_doubles(r);
    if (node.shape.type == GRAPH_F64)
        node.shape.type = GRAPH_F32;
    node.range = graph_range_of(&r->b->graph, &node);
    legal_rule *rule =
        (graph_type_is_float(node.shape.type) ? float_rules : integer_rules)[node.opcode];
    graph_id made = rule ? rule(r, node) : GRAPH_NONE;
    return made == GRAPH_NONE ? rewrite_keep(r, node) : rewrite_assume(r, made, node.range);
}

static void *start(rewrite *r) {
    return legal_find_facts(r);
}

static bool has_type(const graph *g, bool (*is_wanted)(graph_type)) {
    for (graph_id id = 0; id < g->node_count; id++)
        if (is_wanted(g->nodes[id].shape.type))
            return true;
    return false;
}

static bool needs_holder(graph_type type) {
    return graph_type_holder(type) != type;
}

graph *legalize_graph(const graph *g, const target *chip, trn_error *error) {
    graph *held = NULL;
    if (has_type(g, needs_holder) &&
        !(g = held = rewrite_graph(g, chip, &legal_holders_pass, error)))
        return NULL;
    graph *expanded = rewrite_graph(g, chip, &(rewrite_pass){start, by_rule, NULL}, error);
    graph_free(held);
    if (!expanded || !has_type(expanded, graph_type_is_long))
        return expanded;
    graph *paired = rewrite_graph(expanded, chip, &legal_pairs_pass, error);
    graph_free(expanded);
    return paired;
}
