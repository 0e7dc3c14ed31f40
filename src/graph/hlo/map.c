/* Applies a computation on scalars to whole arrays: `map`, and the reductions whose reducer is none
 * of the graph's own. Those are written out step by step, so they are right but slow. */
#include "base/numeric.h"
#include "graph/hlo/step.h"

enum { LARGEST_WINDOW = 256 }; /* elements, each a step */

/* The node again, with other operands. */
static graph_id rebuilt(graph_build *b, graph_node node, const graph_id *x) {
    switch (node.opcode) {
    case GRAPH_CONVERT:
        return graph_build_convert(b, x[0], node.shape.type);
    case GRAPH_BITCAST_CONVERT:
        return graph_build_bitcast_convert(b, x[0], node.shape.type);
    case GRAPH_COMPARE:
        return graph_build_compare(b, node.direction, x[0], x[1]);
    case GRAPH_SELECT:
        return graph_build_select(b, x[0], x[1], x[2]);
    default:
        return node.operand_count == 1 ? graph_build_unary(b, node.opcode, x[0])
                                       : graph_build_binary(b, node.opcode, x[0], x[1]);
    }
}

/* What became of the scalars from node `first` on. */
typedef struct {
    graph_id first;
    graph_id *arrays; /* GRAPH_NONE for one that does not depend on the arguments */
    graph_shape shape;
} widening;

static bool varies(const widening *w, graph_id id) {
    return id >= w->first && w->arrays[id - w->first] != GRAPH_NONE;
}

static graph_id widened(graph_build *b, const widening *w, graph_id id) {
    return varies(w, id) ? w->arrays[id - w->first] : graph_build_spread(b, id, &w->shape);
}

static graph_id widen_node(hlo_step *step, const widening *w, graph_node node) {
    bool is_needed = false;
    for (uint32_t i = 0; i < node.operand_count; i++)
        is_needed |= varies(w, node.operands[i]);
    if (!is_needed)
        return GRAPH_NONE;
    if (node.opcode == GRAPH_RESHAPE) /* between shapes of one element */
        return widened(step->b, w, node.operands[0]);
    GRAPH_REQUIRE(step->b, graph_opcode_class(node.opcode) == GRAPH_CLASS_ELEMENTWISE,
                  "'%s' is not supported here: it must be elementwise, but has a %s",
                  step->instruction->callees[0]->name, graph_opcode_name(node.opcode));
    graph_id operands[3] = {0};
    for (uint32_t i = 0; i < node.operand_count; i++)
        operands[i] = widened(step->b, w, node.operands[i]);
    return rebuilt(step->b, node, operands);
}

/* Runs the callee on stand-ins, and repeats each node that it makes of them on the arrays. */
static graph_id *mapped(hlo_step *step, const graph_id *arrays, uint32_t count,
                        uint32_t result_count) {
    graph_build *b = step->b;
    widening w = {.first = b->graph.node_count, .shape = *graph_shape_of(b, arrays[0])};
    hlo_value *scalars = GRAPH_NEW(b->context, hlo_value, count);
    for (uint32_t i = 0; i < count; i++) {
        graph_shape scalar = {.type = graph_shape_of(b, arrays[i])->type};
        GRAPH_REQUIRE(b, graph_same_dims(graph_shape_of(b, arrays[i]), &w.shape),
                      "the arrays of a %s must have the same dimensions",
                      step->instruction->opcode);
        scalars[i] = hlo_array(graph_build_placeholder(b, &scalar));
    }
    hlo_value result = hlo_call(step, 0, scalars, count);
    GRAPH_REQUIRE(b, MAX(result.count, 1) == result_count, "'%s' must return %u values",
                  step->instruction->callees[0]->name, result_count);
    uint32_t made = b->graph.node_count - w.first;
    w.arrays = GRAPH_NEW(b->context, graph_id, made);
    for (uint32_t i = 0; i < made; i++)
        w.arrays[i] = i < count ? arrays[i] : widen_node(step, &w, *graph_node_of(b, w.first + i));
    graph_id *results = GRAPH_NEW(b->context, graph_id, result_count);
    for (uint32_t i = 0; i < result_count; i++)
        results[i] = widened(b, &w, hlo_as_array(step, result.count ? result.elements[i] : result));
    return results;
}

graph_id hlo_map(hlo_step *step) {
    GRAPH_REQUIRE(step->b, step->count > 0, "map needs an operand");
    return *mapped(step, hlo_operands_from(step, 0), step->count, 1);
}

/* A reduction's operands are its arrays and then their initial values. Its reducer takes as many:
 * the values so far, and then the next ones. */
static uint32_t array_count(hlo_step *step) {
    GRAPH_REQUIRE(step->b, step->count > 0 && step->count % 2 == 0,
                  "%s needs an initial value for each array", step->instruction->opcode);
    return step->count / 2;
}

static hlo_value declared_results(hlo_step *step, const graph_id *ids, uint32_t count) {
    hlo_value *results = GRAPH_NEW(step->b->context, hlo_value, count);
    for (uint32_t i = 0; i < count; i++)
        results[i] = hlo_as_declared(step, ids[i], i);
    return hlo_results(step, results, count);
}

/* As [what is reduced, what is kept]. */
static graph_id as_matrix(graph_build *b, graph_id x, const graph_dims *dimensions) {
    graph_shape shape = *graph_shape_of(b, x);
    graph_check_dims(b, dimensions, &shape);
    graph_dims kept = graph_dims_others(dimensions, shape.rank);
    graph_dims order = graph_dims_others(&kept, shape.rank);
    int64_t columns = 1;
    for (int i = 0; i < kept.count; i++) {
        graph_dims_append(b, &order, kept.at[i]);
        columns *= shape.dims[kept.at[i]];
    }
    graph_shape matrix = {.rank = 2, .dims = {graph_shape_elements(&shape) / columns, columns}};
    return graph_build_reshape(b, graph_build_transpose(b, x, &order), &matrix);
}

static graph_id some_rows(graph_build *b, graph_id x, int64_t start, int64_t limit,
                          int64_t stride) {
    int64_t columns = graph_shape_of(b, x)->dims[1];
    return graph_build_slice(
        b, x, &(graph_slice){{2, {start, 0}}, {2, {limit, columns}}, {2, {stride, 1}}});
}

/* Neighbours are combined in pairs until one row is left, which keeps the elements in order. */
hlo_value hlo_reduce_by_steps(hlo_step *step, const graph_dims *dimensions) {
    graph_build *b = step->b;
    uint32_t count = array_count(step);
    graph_id *rows = GRAPH_NEW(b->context, graph_id, count);
    graph_id *pairs = GRAPH_NEW(b->context, graph_id, step->count);
    for (uint32_t i = 0; i < count; i++)
        rows[i] = as_matrix(b, hlo_operand(step, i), dimensions);
    for (int64_t left = graph_shape_of(b, rows[0])->dims[0]; left > 1; left = ceil_div(left, 2)) {
        for (uint32_t i = 0; i < count; i++) {
            pairs[i] = some_rows(b, rows[i], 0, left / 2 * 2, 2);
            pairs[count + i] = some_rows(b, rows[i], 1, left / 2 * 2, 2);
        }
        const graph_id *combined = mapped(step, pairs, step->count, count);
        for (uint32_t i = 0; i < count; i++) {
            graph_id parts[] = {combined[i], some_rows(b, rows[i], left - 1, left, 1)};
            rows[i] = graph_build_concatenate(b, parts, 1 + left % 2, 0);
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        pairs[i] = graph_build_spread(b, hlo_operand(step, count + i), graph_shape_of(b, rows[i]));
        pairs[count + i] = rows[i];
    }
    return declared_results(step, mapped(step, pairs, step->count, count), count);
}

hlo_value hlo_reduce_window_by_steps(hlo_step *step, const graph_window *window) {
    graph_build *b = step->b;
    uint32_t count = array_count(step);
    graph_shape result = *graph_shape_of(b, hlo_operand(step, 0));
    int64_t places = 1;
    for (int d = 0; d < result.rank; d++) {
        result.dims[d] = graph_windowed_size(b, result.dims[d], &window[d]);
        places *= window[d].size;
        GRAPH_REQUIRE(b, places <= LARGEST_WINDOW,
                      "a window of more than %d elements is supported only for one array, and a "
                      "sum, product, maximum, minimum, and, or or",
                      LARGEST_WINDOW);
    }
    graph_id *padded = GRAPH_NEW(b->context, graph_id, count);
    graph_id *pairs = GRAPH_NEW(b->context, graph_id, step->count);
    for (uint32_t i = 0; i < count; i++) {
        padded[i] = graph_build_window_padding(b, hlo_operand(step, i),
                                               hlo_operand(step, count + i), window);
        pairs[i] = graph_build_spread(b, hlo_operand(step, count + i), &result);
    }
    for (int64_t place = 0; place < places; place++) {
        for (uint32_t i = 0; i < count; i++)
            pairs[count + i] = graph_build_window_place(b, padded[i], window, &result, place);
        const graph_id *combined = mapped(step, pairs, step->count, count);
        for (uint32_t i = 0; i < count; i++)
            pairs[i] = combined[i];
    }
    return declared_results(step, pairs, count);
}
