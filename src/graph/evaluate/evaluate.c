/* Finds what is needed, computes it in order, and frees each value after its last reader. */
#include "graph/evaluate.h"

#include "base/numeric.h"
#include "graph/evaluate/operators.h"

#include <stdlib.h>

static evaluate_operator *const operators[] = {
    [GRAPH_CLASS_SOURCE] = evaluate_source,
    [GRAPH_CLASS_ELEMENTWISE] = evaluate_elementwise,
    [GRAPH_CLASS_MOVEMENT] = evaluate_movement,
    [GRAPH_CLASS_INDEXED] = evaluate_indexed,
    [GRAPH_CLASS_CONTRACTION] = evaluate_contraction,
    [GRAPH_CLASS_REDUCTION] = evaluate_reduction,
};

typedef struct request {
    const graph_array *given, *results;
    size_t given_count, result_count;
} request;

graph_array graph_row_major(const graph *g, graph_id id) {
    graph_array array = {.node = id};
    const graph_shape *shape = &g->nodes[id].shape;
    for (int64_t d = shape->rank - 1, stride = 1; d >= 0; stride *= shape->dims[d--])
        array.strides[d] = stride;
    return array;
}

static view view_of(evaluation *e, const graph_array *array) {
    const graph_shape *shape = &e->g->nodes[array->node].shape;
    view whole = {.data = array->data, .type = shape->type, .rank = shape->rank};
    for (int d = 0; d < shape->rank; d++) {
        whole.axes[d] =
            (view_axis){shape->dims[d], SCRATCH_NEW(&e->lasting, int64_t, shape->dims[d])};
        for (int64_t i = 0; i < shape->dims[d]; i++)
            whole.axes[d].offsets[i] = i * array->strides[d];
    }
    for (int64_t i = 0; array->rows && i < whole.axes[0].count; i++)
        whole.axes[0].offsets[i] =
            MIN(MAX(i - array->first_row, 0), array->rows - 1) * array->strides[0];
    return whole;
}

static void want(evaluation *e, const graph_array *result) {
    const graph_shape *shape = &e->g->nodes[result->node].shape;
    need_open(e->g, e->needs, result->node, &e->lasting);
    bool **wanted = e->needs[result->node].wanted;
    for (int d = 0; d < shape->rank; d++) {
        if (!result->wanted)
            memset(wanted[d], true, (size_t)shape->dims[d]);
    }
    for (int64_t at = 0, count = graph_shape_elements(shape); result->wanted && at < count; at++) {
        for (int d = 0; result->wanted[at] && d < shape->rank; d++)
            wanted[d][at / result->strides[d] % shape->dims[d]] = true;
    }
}

static bool is_wanted_at_all(const evaluation *e, const graph_array *result) {
    size_t count = (size_t)graph_shape_elements(&e->g->nodes[result->node].shape);
    return !result->wanted || memchr(result->wanted, true, count);
}

static void deliver(evaluation *e, const graph_array *result) {
    view whole = view_of(e, result);
    view from = values_wanted(e, result->node, &e->values[result->node].elements);
    view to = values_wanted(e, result->node, &whole);
    view_scatter(&to, 0, view_count(&to), values_gather(e, &from));
}

static void release(evaluation *e, graph_id id) {
    node_value *owner = &e->values[e->values[id].owner];
    if (--owner->readers == 0) {
        free(owner->memory);
        owner->memory = NULL;
    }
}

static void compute(evaluation *e, graph_id id, const request *asked) {
    const graph_node *node = &e->g->nodes[id];
    node_value *value = &e->values[id];
    bool is_given = e->needs[id].is_given;
    if (!is_given)
        operators[graph_opcode_class(node->opcode)](e, id);
    for (size_t i = 0; i < asked->result_count; i++) {
        if (asked->results[i].node == id)
            deliver(e, &asked->results[i]);
    }
    if (value->owner != id)
        e->values[value->owner].readers += value->readers;
    for (uint32_t which = 0; !is_given && which < graph_inputs_of(node); which++)
        release(e, node->operands[which]);
    scratch_clear(&e->passing);
}

static bool evaluate(evaluation *e, const request *asked, trn_error *error) {
    const graph *g = e->g;
    for (size_t i = 0; i < asked->given_count; i++) {
        graph_id id = asked->given[i].node;
        e->needs[id].is_given = true;
        e->values[id] = (node_value){.elements = view_of(e, &asked->given[i]), .owner = id};
    }
    for (size_t i = 0; i < asked->result_count; i++) {
        if (is_wanted_at_all(e, &asked->results[i]))
            want(e, &asked->results[i]);
    }
    need_propagate(g, e->needs, &e->lasting);
    for (graph_id id = 0; id < g->node_count; id++) {
        if (!e->needs[id].is_needed || e->needs[id].is_given)
            continue;
        if (g->nodes[id].opcode == GRAPH_PARAMETER)
            return error_set(error, "%s: parameter %u has no values", g->file, id);
        if (graph_opcode_class(g->nodes[id].opcode) >= GRAPH_CLASS_COLLECTIVE)
            return error_set(error,
                             "%s: '%s' cannot be worked out on one rank, from the graph alone",
                             g->file, g->nodes[id].origin.name);
        for (uint32_t which = 0; which < graph_inputs_of(&g->nodes[id]); which++)
            e->values[g->nodes[id].operands[which]].readers++;
    }
    for (graph_id id = 0; id < g->node_count; id++) {
        if (e->needs[id].is_needed)
            compute(e, id, asked);
    }
    return true;
}

static bool evaluate_guarded(evaluation *e, const request *asked, trn_error *error) {
    if (GUARD_TRIPPED(e->lasting.guard))
        return false;
    return evaluate(e, asked, error);
}

bool graph_evaluate_arrays(const graph *g, const graph_array *given, size_t given_count,
                           const graph_array *results, size_t result_count, trn_error *error) {
    error_guard guard = {.error = error};
    evaluation e = {.g = g,
                    .lasting.guard = &guard,
                    .passing.guard = &guard,
                    .needs = calloc(g->node_count, sizeof *e.needs),
                    .values = calloc(g->node_count, sizeof *e.values),
                    .pool = parallel_open(0)};
    request asked = {given, results, given_count, result_count};
    bool ok = e.needs && e.values && e.pool ? evaluate_guarded(&e, &asked, error)
                                            : error_no_memory(error);
    for (graph_id id = 0; e.values && id < g->node_count; id++)
        free(e.values[id].memory);
    parallel_close(e.pool);
    scratch_free(&e.lasting);
    scratch_free(&e.passing);
    free(e.values);
    free(e.needs);
    return ok;
}
