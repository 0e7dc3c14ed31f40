/* The opcodes that compute nothing: tuples, calls, loops, branches, copies and barriers. */
#include "base/numeric.h"
#include "graph/evaluate.h"
#include "graph/hlo/recurrence.h"
#include "graph/hlo/step.h"

#include <inttypes.h>

enum { MAX_TRIPS = 8192 };

static hlo_value tuple(hlo_step *step) {
    return hlo_tuple(step, step->operands, step->count);
}

static hlo_value tuple_element(hlo_step *step) {
    int64_t index = hlo_integer(step, "index", 0);
    GRAPH_REQUIRE(step->b, index >= 0 && index < step->operands[0].count,
                  "the operand is not a tuple with an element %" PRId64, index);
    return step->operands[0].elements[index];
}

static hlo_value call(hlo_step *step) {
    return hlo_call(step, 0, step->operands, step->count);
}

static hlo_value first_operand(hlo_step *step) {
    GRAPH_REQUIRE(step->b, step->count > 0, "%s needs an operand", step->instruction->opcode);
    return step->operands[0];
}

hlo_value hlo_pass_through(hlo_step *step) {
    if (step->count == 1 && step->operands[0].kind == HLO_TUPLE_VALUE)
        return step->operands[0];
    return hlo_results(step, step->operands, step->count);
}

/* Its result is (the copy, the source, a context word). */
static hlo_value copy_start(hlo_step *step) {
    graph_id word = graph_build_splat(step->b, hlo_declared(step, 2), 0);
    return hlo_tuple(step, (hlo_value[]){step->operands[0], step->operands[0], hlo_array(word)}, 3);
}

static graph_id under_reshape(const graph_build *b, graph_id id) {
    const graph_node *node = graph_node_of(b, id);
    return node->opcode == GRAPH_RESHAPE ? node->operands[0] : id;
}

/* Numbers known beforehand stay open to folding, and the chips hold no 64-bit array as it is. */
static bool can_be_held(const graph_build *b, graph_id id) {
    double number;
    const graph_node *node = graph_node_of(b, id);
    return !graph_splat(&b->graph, id, &number) && node->opcode != GRAPH_CONSTANT &&
           graph_type_bytes(node->shape.type) < 8;
}

/* The last array in `value` that takes computing. Under jax.checkpoint that is a cotangent. */
static graph_id last_computed(const graph_build *b, hlo_value value, graph_id found) {
    for (uint32_t i = 0; i < value.count; i++)
        found = last_computed(b, value.elements[i], found);
    graph_id id = value.kind == HLO_ARRAY_VALUE ? under_reshape(b, value.id) : GRAPH_NONE;
    bool counts =
        id != GRAPH_NONE && can_be_held(b, id) && graph_node_of(b, id)->opcode != GRAPH_PARAMETER;
    return counts ? id : found;
}

static hlo_value held_until(hlo_step *step, hlo_value value, graph_id awaited) {
    graph_build *b = step->b;
    if (value.kind != HLO_ARRAY_VALUE) {
        hlo_value *elements = GRAPH_NEW(b->context, hlo_value, value.count);
        for (uint32_t i = 0; i < value.count; i++)
            elements[i] = held_until(step, value.elements[i], awaited);
        value.elements = elements;
        return value;
    }
    graph_id array = under_reshape(b, value.id);
    if (!can_be_held(b, array))
        return value;
    graph_node node = {.opcode = GRAPH_BARRIER,
                       .shape = *graph_shape_of(b, array),
                       GRAPH_OPERANDS(array, awaited == GRAPH_NONE ? array : awaited)};
    return hlo_array(graph_build_reshape(b, graph_add(b, node), graph_shape_of(b, value.id)));
}

/* What is computed from its results is not merged with the same computed from its operands. */
static hlo_value barrier(hlo_step *step) {
    hlo_value value = hlo_pass_through(step);
    return held_until(step, value, last_computed(step->b, value, GRAPH_NONE));
}

static bool holds_for_arguments(graph_build *b, graph_id condition) {
    graph_context *context = b->context;
    size_t count = MIN(context->settings.argument_count, b->graph.parameter_count);
    graph_array *given = GRAPH_NEW(context, graph_array, count);
    size_t known = 0;
    for (size_t i = 0; i < count; i++) {
        const graph_argument *argument = &context->settings.arguments[i];
        const graph_shape *shape = graph_shape_of(b, b->parameters[i]);
        if (!argument->data)
            continue;
        GRAPH_REQUIRE(b, argument->bytes == (size_t)graph_shape_bytes(shape),
                      "the loop cannot be followed: input %zu is not of %s", i + 1,
                      graph_describe_shape(context, shape));
        given[known] = graph_row_major(&b->graph, b->parameters[i]);
        given[known++].data = argument->data;
    }
    uint8_t holds = 0;
    graph_array result = {.node = condition, .data = &holds};
    if (!graph_evaluate_arrays(&b->graph, given, known, &result, 1, context->guard.error))
        guard_trip(&context->guard);
    return holds;
}

static bool goes_on(graph_build *b, graph_id condition, int trips) {
    const graph_settings *settings = &b->context->settings;
    double known;
    if (graph_splat(&b->graph, condition, &known))
        return known != 0;
    GRAPH_REQUIRE(
        b, graph_same_shape(graph_shape_of(b, condition), &(graph_shape){GRAPH_PRED, 0, {0}}),
        "a loop's condition must be pred[], not %s", graph_describe(b, condition));
    if (settings->arguments)
        return holds_for_arguments(b, condition);
    GRAPH_REQUIRE(
        b, settings->has_trip_count,
        "the data decide how often this while loop runs; give a number with --trip-count");
    b->graph.assumes_trips = true;
    return trips < settings->trip_count;
}

/* HLO carries one value round the loop, usually a tuple; StableHLO carries several. */
static hlo_value unroll_while(hlo_step *step) {
    graph_build *b = step->b;
    hlo_value state;
    if (hlo_loop_as_recurrences(step, &state))
        return state;
    state = hlo_tuple(step, step->operands, step->count);
    for (int trips = 0;; trips++) {
        graph_id condition = hlo_as_array(step, hlo_call(step, 1, state.elements, state.count));
        if (!goes_on(b, condition, trips))
            return state.count == 1 ? state.elements[0] : state;
        GRAPH_REQUIRE(b, trips < MAX_TRIPS, "the loop runs more than %d times", MAX_TRIPS);
        hlo_value next = hlo_call(step, 0, state.elements, state.count);
        state = step->count == 1 ? hlo_tuple(step, &next, 1) : next;
        GRAPH_REQUIRE(b, state.count == step->count, "the loop's body changes what it carries");
    }
}

static hlo_value select_values(hlo_step *step, graph_id condition, hlo_value yes, hlo_value no) {
    GRAPH_REQUIRE(step->b, yes.kind == no.kind && yes.count == no.count,
                  "the branches' results differ in shape");
    if (yes.kind == HLO_ARRAY_VALUE)
        return hlo_array(graph_build_select(step->b, condition, yes.id, no.id));
    hlo_value *elements = GRAPH_NEW(step->b->context, hlo_value, yes.count);
    for (uint32_t i = 0; i < yes.count; i++)
        elements[i] = select_values(step, condition, yes.elements[i], no.elements[i]);
    yes.elements = elements;
    return yes;
}

/* StableHLO's branches take no argument. */
static hlo_value branch(hlo_step *step, uint32_t index) {
    bool has_argument = 1 + index < step->count;
    return hlo_call(step, index, has_argument ? &step->operands[1 + index] : NULL, has_argument);
}

/* Computes every branch and selects. An index that is out of range picks the last. */
static hlo_value conditional(hlo_step *step) {
    graph_build *b = step->b;
    graph_id chooser = hlo_operand(step, 0);
    uint32_t count = step->instruction->callee_count;
    GRAPH_REQUIRE(b, count > 0 && graph_shape_of(b, chooser)->rank == 0,
                  "a conditional needs a scalar to choose by, and its branches");
    hlo_value result = branch(step, count - 1);
    for (uint32_t i = count - 1; i-- > 0;) {
        graph_id taken = chooser;
        if (graph_shape_of(b, chooser)->type != GRAPH_PRED)
            taken =
                graph_build_compare(b, GRAPH_EQ, chooser, graph_build_splat_like(b, chooser, i));
        result = select_values(step, taken, branch(step, i), result);
    }
    return result;
}

const hlo_rule hlo_control_rules[] = {
    {"tuple", -1, .value = tuple},
    {"get-tuple-element", 1, .value = tuple_element},
    {"call", -1, .value = call},
    {"manual-computation", -1, .value = call},
    {"fusion", -1, .value = call},
    {"custom-call", -1, .value = hlo_custom_call},
    {"while", -1, .value = unroll_while},
    {"conditional", -1, .value = conditional},
    {"copy", 1, .value = first_operand},
    {"copy-start", 1, .value = copy_start},
    {"copy-done", 1, .value = tuple_element},
    {"domain", 1, .value = first_operand},
    {"add-dependency", 2, .value = first_operand},
    {"opt-barrier", -1, .value = barrier},
    {0},
};
