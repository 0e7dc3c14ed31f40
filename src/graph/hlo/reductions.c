/* Reduce and reduce-window. Their callees can be any program, so each is run on
 * stand-in values to see which of the operations that we have it amounts to. map.c has the rest. */
#include "base/numeric.h"
#include "graph/hlo/probe.h"

static bool is_combiner(graph_opcode opcode) {
    return opcode == GRAPH_ADD || opcode == GRAPH_MULTIPLY || opcode == GRAPH_MAXIMUM ||
           opcode == GRAPH_MINIMUM || opcode == GRAPH_AND || opcode == GRAPH_OR;
}

/* Optimised dumps do 16-bit arithmetic in f32. */
static graph_id without_converts(graph_build *b, graph_id id) {
    while (graph_node_of(b, id)->opcode == GRAPH_CONVERT &&
           graph_type_is_float(graph_shape_of(b, id)->type) &&
           graph_type_is_float(graph_operand(&b->graph, graph_node_of(b, id), 0)->shape.type))
        id = graph_node_of(b, id)->operands[0];
    return id;
}

/* GRAPH_PARAMETER if the callee returns its second argument, GRAPH_OPCODE_COUNT if it is no opcode.
 */
static graph_opcode opcode_of(hlo_step *step, uint32_t index, graph_type type) {
    graph_build *b = step->b;
    graph_shape scalar = {.type = type};
    graph_id x = graph_build_placeholder(b, &scalar), y = graph_build_placeholder(b, &scalar);
    hlo_value result = hlo_call(step, index, (hlo_value[]){hlo_array(x), hlo_array(y)}, 2);
    graph_id root =
        without_converts(b, hlo_as_array(step, result.count ? *result.elements : result));
    if (root == y)
        return GRAPH_PARAMETER;
    const graph_node *node = graph_node_of(b, root);
    if (is_combiner(node->opcode)) {
        graph_id first = without_converts(b, node->operands[0]);
        graph_id second = without_converts(b, node->operands[1]);
        if (MIN(first, second) == x && MAX(first, second) == y)
            return node->opcode;
    }
    return GRAPH_OPCODE_COUNT;
}

graph_opcode hlo_combiner(hlo_step *step, uint32_t index, graph_type type, bool may_overwrite) {
    graph_opcode opcode = opcode_of(step, index, type);
    GRAPH_REQUIRE(step->b, is_combiner(opcode) || (may_overwrite && opcode == GRAPH_PARAMETER),
                  "'%s' is not supported as a reducer: it must add, multiply, or take a maximum, "
                  "minimum, and, or or",
                  step->instruction->callees[index]->name);
    return opcode;
}

/* Of a reduction of one array; the initial value's type may be the wider. */
static graph_opcode reducer_of(hlo_step *step) {
    if (step->count > 2)
        return GRAPH_OPCODE_COUNT;
    return opcode_of(step, 0, graph_shape_of(step->b, hlo_operand(step, 1))->type);
}

static graph_id with_initial(hlo_step *step, graph_opcode combiner, graph_id reduced) {
    graph_build *b = step->b;
    graph_id initial = graph_build_spread(b, hlo_operand(step, 1), graph_shape_of(b, reduced));
    return graph_build_binary(b, combiner, reduced, initial);
}

static graph_id reduced_operand(hlo_step *step) {
    return graph_build_convert(step->b, hlo_operand(step, 0),
                               graph_shape_of(step->b, hlo_operand(step, 1))->type);
}

/* Whether the callee keeps the (value, index) pair with the greater `sign` * value, and of equals
 * the first. */
static bool keeps_extreme(hlo_step *step, double sign) {
    for (size_t i = 0; i < PROBE_COUNT * PROBE_COUNT; i++) {
        hlo_value pairs[] = {hlo_probe(step, 0, hlo_probes[i / PROBE_COUNT]), hlo_probe(step, 1, 1),
                             hlo_probe(step, 0, hlo_probes[i % PROBE_COUNT]),
                             hlo_probe(step, 1, 2)};
        bool second = sign * hlo_known(step, pairs[2]) > sign * hlo_known(step, pairs[0]);
        hlo_value kept = hlo_call(step, 0, pairs, 4);
        if (kept.count != 2 ||
            hlo_known(step, kept.elements[0]) != hlo_known(step, pairs[2 * second]) ||
            hlo_known(step, kept.elements[1]) != 1 + second)
            return false;
    }
    return true;
}

static hlo_value arg_reduce(hlo_step *step, graph_opcode extreme, const graph_dims *dimensions) {
    graph_build *b = step->b;
    graph_id x = hlo_operand(step, 0);
    graph_id best = graph_build_reduce(b, extreme, x, dimensions);
    graph_id index = graph_build_arg_extreme(b, extreme, x, hlo_operand(step, 1), dimensions);
    return hlo_tuple(step, (hlo_value[]){hlo_array(best), hlo_array(index)}, 2);
}

static hlo_value reduce(hlo_step *step) {
    graph_dims dimensions = hlo_dims(step, "dimensions");
    if (step->count == 4 && keeps_extreme(step, 1))
        return arg_reduce(step, GRAPH_MAXIMUM, &dimensions);
    if (step->count == 4 && keeps_extreme(step, -1))
        return arg_reduce(step, GRAPH_MINIMUM, &dimensions);
    graph_opcode combiner = reducer_of(step);
    if (!is_combiner(combiner))
        return hlo_reduce_by_steps(step, &dimensions);
    graph_id x = graph_build_reduce(step->b, combiner, reduced_operand(step), &dimensions);
    return hlo_array(with_initial(step, combiner, x));
}

static hlo_value reduce_window(hlo_step *step) {
    graph_window window[GRAPH_MAX_RANK];
    hlo_window(step, window, graph_shape_of(step->b, hlo_operand(step, 0))->rank);
    graph_opcode combiner = reducer_of(step);
    if (!is_combiner(combiner))
        return hlo_reduce_window_by_steps(step, window);
    graph_id x = graph_build_reduce_window(step->b, combiner, reduced_operand(step), window);
    return hlo_array(with_initial(step, combiner, x));
}

const hlo_rule hlo_reduction_rules[] = {
    {"reduce", -1, .value = reduce},
    {"reduce-window", -1, .value = reduce_window},
    {"select-and-scatter", 3, .array = hlo_select_and_scatter},
    {0},
};
