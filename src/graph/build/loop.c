/* Finds what each carry of a loop is: a counter, a stack of results, or a linear recurrence. */
#include "graph/build/loop.h"

#include "base/numeric.h"
#include "graph/build/shorthand.h"
#include "graph/build/steps.h"
#include "graph/range.h"

enum {
    FEWEST_STEPS = 16,
    MANY_STEPS = 256,
    MOST_STEPS = 1 << 17,
    SMALL_STATE = 1 << 16,   /* in elements */
    SMALL_HISTORY = 1 << 24, /* of the states of all the steps */
    LARGEST_BODY = 1024      /* in nodes; a larger one is work enough for a step */
};

static bool is_carried(const graph_carry *carry) {
    return carry->current != carry->initial;
}

static void mark_counter(steps *s, const graph_carry *carry) {
    const graph_node *next = graph_node_of(s->b, carry->next);
    step_value *value = steps_value(s, carry->current);
    value->is_counted = next->shape.rank == 0 && !graph_type_is_float(next->shape.type) &&
                        (next->opcode == GRAPH_ADD || next->opcode == GRAPH_SUBTRACT) &&
                        next->operands[0] == carry->current &&
                        graph_splat(&s->b->graph, next->operands[1], &value->stride) &&
                        graph_splat(&s->b->graph, carry->initial, &value->start);
    value->stride *= next->opcode == GRAPH_SUBTRACT ? -1 : 1;
}

/* Where a counter is after the last step. */
static double end_of(const steps *s, const graph_carry *carry) {
    const step_value *value = steps_value(s, carry->current);
    return value->start + value->stride * (double)s->count;
}

static bool count_steps(steps *s, const graph_loop *loop) {
    while (s->count <= MOST_STEPS && steps_number(s, loop->condition, s->count) == 1)
        s->count++;
    for (const graph_carry *carry = loop->carries; carry < loop->carries + loop->count; carry++) {
        graph_range all = graph_type_range(graph_shape_of(s->b, carry->initial)->type);
        if (is_carried(carry) && steps_value(s, carry->current)->is_counted &&
            (end_of(s, carry) < fmax(all.low, -0x1p53) ||
             end_of(s, carry) > fmin(all.high, 0x1p53) || (double)s->count > all.high))
            return false;
    }
    return s->count >= FEWEST_STEPS && steps_number(s, loop->condition, s->count) == 0;
}

/* A few steps on a large state are efficient as they are. And where only the last state is wanted,
 * the others would be stored for nothing. */
static bool is_worth_solving(const steps *s, const graph_loop *loop) {
    int64_t largest = 0;
    bool has_stack = false;
    for (const graph_carry *carry = loop->carries; carry < loop->carries + loop->count; carry++) {
        const graph_node *next = graph_node_of(s->b, carry->next);
        if (is_carried(carry) && next->opcode == GRAPH_DYNAMIC_UPDATE_SLICE)
            has_stack = true;
        else if (is_carried(carry))
            largest = MAX(largest, graph_shape_elements(&next->shape));
    }
    return (s->count >= MANY_STEPS || largest <= SMALL_STATE) &&
           (has_stack || largest <= SMALL_HISTORY / s->count);
}

static bool walks_backwards(steps *s) {
    for (graph_id id = s->first; id < s->end; id++)
        if (steps_vary(s, id) && graph_node_of(s->b, id)->opcode == GRAPH_DYNAMIC_SLICE)
            return steps_walk(s, graph_node_of(s->b, id)).is_reversed;
    return false;
}

/* factor * state + term, both over all the steps and in f32. */
typedef struct linear_form {
    bool is_known;
    graph_id factor, term; /* GRAPH_NONE stands for a 0 that is not computed */
} linear_form;

static graph_id plus(graph_build *b, graph_id x, graph_id y) {
    return x == GRAPH_NONE ? y : y == GRAPH_NONE ? x : BINARY(ADD, x, y);
}

static linear_form applied(graph_build *b, graph_opcode opcode, linear_form x, graph_id y) {
    x.factor = x.factor == GRAPH_NONE ? x.factor : graph_build_binary(b, opcode, x.factor, y);
    x.term = x.term == GRAPH_NONE ? x.term : graph_build_binary(b, opcode, x.term, y);
    return x;
}

static linear_form negated(graph_build *b, linear_form x) {
    x.factor = x.factor == GRAPH_NONE ? x.factor : UNARY(NEGATE, x.factor);
    x.term = x.term == GRAPH_NONE ? x.term : UNARY(NEGATE, x.term);
    return x;
}

static linear_form form_of(const steps *s, const linear_form *forms, graph_id id) {
    graph_build *b = s->b;
    if (steps_vary(s, id) && steps_value(s, id)->all == GRAPH_NONE)
        return forms[id - s->first];
    graph_id all = steps_all(s, id);
    if (all == GRAPH_NONE)
        return (linear_form){0};
    return (linear_form){true, GRAPH_NONE, CONVERT(F32, graph_build_squeeze(b, all))};
}

/* A state that is rounded to 8 bits in each step is no longer near its f32 twin. */
static bool is_wide_float(graph_type type) {
    return type == GRAPH_F32 || type == GRAPH_BF16 || type == GRAPH_F16;
}

static linear_form derived(const steps *s, const linear_form *forms, const graph_node *node) {
    graph_build *b = s->b;
    linear_form unknown = {0};
    bool is_squeeze = node->opcode == GRAPH_RESHAPE;
    if (!is_wide_float(node->shape.type) || node->operand_count == 0 ||
        (graph_opcode_class(node->opcode) != GRAPH_CLASS_ELEMENTWISE && !is_squeeze))
        return unknown;
    linear_form x = form_of(s, forms, node->operands[0]);
    linear_form y = form_of(s, forms, node->operands[node->operand_count - 1]);
    graph_shape from = graph_squeezed(graph_shape_of(b, node->operands[0]));
    graph_shape to = graph_squeezed(&node->shape);
    if (!x.is_known || !y.is_known || !graph_same_dims(&from, &to))
        return unknown;
    switch (node->opcode) {
    case GRAPH_RESHAPE:
    case GRAPH_CONVERT:
        return x;
    case GRAPH_NEGATE:
        return negated(b, x);
    case GRAPH_SUBTRACT:
    case GRAPH_ADD:
        y = node->opcode == GRAPH_ADD ? y : negated(b, y);
        return (linear_form){true, plus(b, x.factor, y.factor), plus(b, x.term, y.term)};
    case GRAPH_MULTIPLY:
        if (x.factor == GRAPH_NONE)
            return applied(b, GRAPH_MULTIPLY, y, x.term);
        return y.factor == GRAPH_NONE ? applied(b, GRAPH_MULTIPLY, x, y.term) : unknown;
    case GRAPH_DIVIDE:
        return y.factor == GRAPH_NONE ? applied(b, GRAPH_DIVIDE, x, y.term) : unknown;
    default:
        return unknown;
    }
}

/* The state after each step, if the carry is linear in itself and in what has been built. */
static graph_id states_of(const steps *s, const graph_carry *carry) {
    graph_build *b = s->b;
    graph_shape shape = *graph_shape_of(b, carry->initial);
    graph_id initial = steps_all(s, carry->initial);
    if (!is_wide_float(shape.type) || initial == GRAPH_NONE || !steps_vary(s, carry->next))
        return GRAPH_NONE;
    graph_shape rows = graph_retyped(graph_shape_of(b, graph_build_squeeze(b, initial)), GRAPH_F32);
    linear_form *forms = GRAPH_NEW(b->context, linear_form, s->end - s->first);
    forms[carry->current - s->first] =
        (linear_form){true, graph_build_splat(b, &rows, 1), GRAPH_NONE};
    for (graph_id id = carry->current + 1; id <= carry->next; id++) {
        b->origin = graph_node_of(b, id)->origin;
        if (steps_vary(s, id) && steps_value(s, id)->all == GRAPH_NONE)
            forms[id - s->first] = derived(s, forms, graph_node_of(b, id));
    }
    linear_form next = forms[carry->next - s->first];
    if (!next.is_known)
        return GRAPH_NONE;
    graph_id states = graph_build_recurrence(
        b, next.factor, next.term == GRAPH_NONE ? graph_build_splat(b, &rows, 0) : next.term,
        CONVERT(F32, graph_build_squeeze(b, carry->initial)), s->is_reversed);
    return graph_build_reshape(b, graph_build_convert(b, states, shape.type),
                               graph_shape_of(b, initial));
}

/* With the states after each step, those before each are known too. */
static void settle(steps *s, const graph_carry *carry, graph_id after) {
    graph_build *b = s->b;
    int time = graph_shape_of(b, carry->initial)->rank;
    graph_id parts[2];
    parts[s->is_reversed] = graph_build_stretch(b, steps_all(s, carry->initial), time, 0, 1);
    parts[!s->is_reversed] = graph_build_stretch(b, after, time, s->is_reversed, s->count - 1);
    steps_value(s, carry->current)->all = graph_build_concatenate(b, parts, 2, time);
    /* JAX gives a step's result and its next state as one node, under any reshape. */
    for (graph_id id = carry->next; steps_vary(s, id);) {
        graph_shape shape = *graph_shape_of(b, id);
        graph_shape_append(b, &shape, s->count);
        steps_value(s, id)->all = graph_build_reshape(b, after, &shape);
        const graph_node *node = graph_node_of(b, id);
        id = node->opcode == GRAPH_RESHAPE ? node->operands[0] : GRAPH_NONE;
    }
}

/* One recurrence may feed another, so this goes on while there is progress. Returns their number.
 */
static int solve(steps *s, const graph_loop *loop) {
    int recurrences = 0;
    for (bool moved = true; moved;) {
        moved = false;
        steps_build(s);
        for (uint32_t i = 0; i < loop->count && !moved; i++) {
            const graph_carry *carry = &loop->carries[i];
            if (!is_carried(carry) || steps_value(s, carry->current)->all != GRAPH_NONE)
                continue;
            graph_id after =
                steps_vary(s, carry->next) ? steps_value(s, carry->next)->all : GRAPH_NONE;
            if (after == GRAPH_NONE) {
                after = states_of(s, carry);
                recurrences += after != GRAPH_NONE;
            }
            if ((moved = after != GRAPH_NONE))
                settle(s, carry, after);
        }
    }
    return recurrences;
}

/* A carry that each step writes its result into, and that the steps between them fill. */
static graph_id stacked(steps *s, const graph_carry *carry) {
    graph_build *b = s->b;
    const graph_node *update = graph_node_of(b, carry->next);
    if (update->opcode != GRAPH_DYNAMIC_UPDATE_SLICE || update->operands[0] != carry->current)
        return GRAPH_NONE;
    step_walk walk = steps_walk(s, update);
    graph_id all = walk.dimension < 0 ? GRAPH_NONE : steps_all(s, update->operands[1]);
    if (all == GRAPH_NONE ||
        graph_shape_elements(graph_shape_of(b, all)) != graph_shape_elements(&update->shape))
        return GRAPH_NONE;
    int time = update->shape.rank;
    all = walk.is_reversed == s->is_reversed ? all : graph_build_reverse(b, all, DIMS(time));
    all = graph_build_move_dimension(b, graph_build_stored(b, all), time, walk.dimension);
    return graph_build_reshape(b, all, &update->shape);
}

static graph_id result_of(steps *s, const graph_carry *carry) {
    graph_build *b = s->b;
    const graph_shape *shape = graph_shape_of(b, carry->initial);
    if (!is_carried(carry))
        return carry->initial;
    if (steps_value(s, carry->current)->is_counted)
        return graph_build_splat(b, shape, end_of(s, carry));
    if (steps_value(s, carry->current)->all == GRAPH_NONE)
        return stacked(s, carry);
    graph_id last = graph_build_stretch(b, steps_all(s, carry->next), shape->rank,
                                        s->is_reversed ? 0 : s->count - 1, 1);
    return graph_build_reshape(b, last, shape);
}

bool graph_build_recurrences(graph_build *b, const graph_loop *loop, graph_id *results) {
    steps s = {.b = b, .first = loop->first, .end = b->graph.node_count};
    if (s.end - s.first > LARGEST_BODY)
        return false;
    s.values = GRAPH_NEW(b->context, step_value, s.end - s.first);
    for (const graph_carry *carry = loop->carries; carry < loop->carries + loop->count; carry++) {
        if (is_carried(carry)) {
            steps_value(&s, carry->current)->varies = true;
            mark_counter(&s, carry);
        }
    }
    steps_propagate(&s);
    if (!count_steps(&s, loop) || !is_worth_solving(&s, loop))
        return false;
    s.is_reversed = walks_backwards(&s);
    graph_origin origin = b->origin;
    bool is_solved = solve(&s, loop) > 0;
    b->origin = origin;
    for (uint32_t i = 0; is_solved && i < loop->count; i++)
        is_solved = (results[i] = result_of(&s, &loop->carries[i])) != GRAPH_NONE;
    return is_solved;
}
