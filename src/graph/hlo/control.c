/* The opcodes that leave no node of their own: tuples, calls, loops, branches and copies. */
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

/* HLO carries one value round the loop, usually a tuple; StableHLO carries several. */
static hlo_value unroll_while(hlo_step *step) {
    graph_build *b = step->b;
    hlo_value state = hlo_tuple(step, step->operands, step->count);
    for (int trips = 0;; trips++) {
        graph_id condition = hlo_as_array(step, hlo_call(step, 1, state.elements, state.count));
        double go_on;
        GRAPH_REQUIRE(b, graph_splat(&b->graph, condition, &go_on),
                      "a while loop is supported only if its trip count is a constant");
        if (go_on == 0)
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
    {"fusion", -1, .value = call},
    {"custom-call", -1, .value = hlo_custom_call},
    {"while", -1, .value = unroll_while},
    {"conditional", -1, .value = conditional},
    {"copy", 1, .value = first_operand},
    {"copy-start", 1, .value = copy_start},
    {"copy-done", 1, .value = tuple_element},
    {"domain", 1, .value = first_operand},
    {"add-dependency", 2, .value = first_operand},
    {"opt-barrier", -1, .value = hlo_pass_through},
    {0},
};
