/* Runs one step of a loop on placeholders, to see what it does. */
#include "graph/hlo/recurrence.h"

#include "base/numeric.h"
#include "graph/build/loop.h"

#include <string.h>

enum { DEEPEST_CALL = 16, MOST_INSTRUCTIONS = 2048 };

/* Whether the computation is short, and can be run on unknown values to no lasting effect. */
static bool can_probe(const hlo_computation *computation, int depth, int64_t *room) {
    static const char *const barred[] = {"while", "rng", "custom-call", "opt-barrier",
                                         "convolution"};
    *room -= computation->count;
    for (uint32_t i = 0; i < computation->count; i++) {
        const hlo_instruction *instruction = computation->instructions[i];
        if (*room < 0 || depth > DEEPEST_CALL || instruction->is_elided)
            return false;
        for (size_t j = 0; j < COUNT_OF(barred); j++)
            if (strcmp(instruction->opcode, barred[j]) == 0)
                return false;
        for (uint32_t j = 0; j < instruction->callee_count; j++)
            if (!can_probe(instruction->callees[j], depth + 1, room))
                return false;
    }
    return true;
}

static bool holds_arrays(hlo_value tuple) {
    for (uint32_t i = 0; i < tuple.count; i++)
        if (tuple.elements[i].kind != HLO_ARRAY_VALUE)
            return false;
    return tuple.kind == HLO_TUPLE_VALUE;
}

/* HLO carries one tuple round the loop, and StableHLO its elements. */
static hlo_value call_with(hlo_step *step, uint32_t callee, hlo_value state) {
    return step->count == 1 ? hlo_call(step, callee, &state, 1)
                            : hlo_call(step, callee, state.elements, state.count);
}

/* A carry whose `current` is GRAPH_NONE gets a placeholder. */
static bool probe(hlo_step *step, graph_loop *loop) {
    graph_build *b = step->b;
    hlo_value *current = GRAPH_NEW(b->context, hlo_value, loop->count);
    loop->first = b->graph.node_count;
    for (uint32_t i = 0; i < loop->count; i++) {
        graph_carry *carry = &loop->carries[i];
        if (carry->current == GRAPH_NONE)
            carry->current = graph_build_placeholder(b, graph_shape_of(b, carry->initial));
        current[i] = hlo_array(carry->current);
    }
    hlo_value state = hlo_tuple(step, current, loop->count);
    loop->condition = hlo_as_array(step, call_with(step, 1, state));
    hlo_value next = call_with(step, 0, state);
    if (!holds_arrays(next) || next.count != loop->count)
        return false;
    for (uint32_t i = 0; i < loop->count; i++) {
        graph_carry *carry = &loop->carries[i];
        carry->next = next.elements[i].id;
        if (!graph_same_shape(graph_shape_of(b, carry->next), graph_shape_of(b, carry->initial)))
            return false;
    }
    return true;
}

bool hlo_loop_as_recurrences(hlo_step *step, hlo_value *result) {
    graph_build *b = step->b;
    const hlo_instruction *instruction = step->instruction;
    hlo_value initial =
        step->count == 1 ? step->operands[0] : hlo_tuple(step, step->operands, step->count);
    int64_t room = MOST_INSTRUCTIONS;
    if (!holds_arrays(initial) || instruction->callee_count != 2 ||
        !can_probe(instruction->callees[0], 0, &room) ||
        !can_probe(instruction->callees[1], 0, &room))
        return false;
    graph_loop loop = {.carries = GRAPH_NEW(b->context, graph_carry, initial.count),
                       .count = initial.count};
    for (uint32_t i = 0; i < loop.count; i++)
        loop.carries[i] = (graph_carry){.initial = initial.elements[i].id, .current = GRAPH_NONE};
    if (!probe(step, &loop))
        return false;
    /* Once more, with their own values for the carries that stay as they are. */
    for (graph_carry *carry = loop.carries; carry < loop.carries + loop.count; carry++)
        carry->current = carry->next == carry->current ? carry->initial : GRAPH_NONE;
    graph_id *finals = GRAPH_NEW(b->context, graph_id, loop.count);
    if (!probe(step, &loop) || !graph_build_recurrences(b, &loop, finals))
        return false;
    hlo_value *elements = GRAPH_NEW(b->context, hlo_value, loop.count);
    for (uint32_t i = 0; i < loop.count; i++)
        elements[i] = hlo_array(finals[i]);
    *result = hlo_tuple(step, elements, loop.count);
    return true;
}
