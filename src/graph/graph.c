/* Simple questions about a finished graph. */
#include "graph/graph.h"

#include "base/arena.h"

#include <stdlib.h>

void graph_free(graph *g) {
    if (!g)
        return;
    arena memory = *g->memory; /* the graph itself lives in it */
    arena_free(&memory);
}

int64_t graph_shape_elements(const graph_shape *shape) {
    int64_t count = 1;
    for (int i = 0; i < shape->rank; i++)
        count *= shape->dims[i];
    return count;
}

int64_t graph_shape_bytes(const graph_shape *shape) {
    return graph_shape_elements(shape) * graph_type_bytes(shape->type);
}

bool graph_dims_contain(const graph_dims *dims, int64_t value) {
    for (int i = 0; i < dims->count; i++)
        if (dims->at[i] == value)
            return true;
    return false;
}

bool graph_is_view(const graph_node *node) {
    return graph_opcode_class(node->opcode) == GRAPH_CLASS_MOVEMENT &&
           node->opcode != GRAPH_CONCATENATE && node->opcode != GRAPH_PAD;
}

bool graph_splat(const graph *g, graph_id id, double *value) {
    const graph_node *node = &g->nodes[id];
    while (node->opcode == GRAPH_BROADCAST || node->opcode == GRAPH_RESHAPE)
        node = graph_operand(g, node, 0);
    if (node->opcode != GRAPH_CONSTANT || node->shape.rank > 0)
        return false;
    *value = node->values[0];
    return true;
}

graph_scan graph_scan_of(const graph_node *node) {
    graph_scan none = {.dimension = -1}, found = none;
    for (int d = 0; node->opcode == GRAPH_REDUCE_WINDOW && d < node->shape.rank; d++) {
        const graph_window *window = &node->window[d];
        int64_t reach = window->size - 1;
        bool rises = window->pad_low == reach && window->pad_high == 0;
        bool falls = window->pad_high == reach && window->pad_low == 0;
        if (window->stride != 1 || window->base_dilation != 1 || window->window_dilation != 1 ||
            !(rises || falls))
            return none;
        if (reach > 0 && (window->size != node->shape.dims[d] || found.dimension >= 0))
            return none;
        found = reach > 0 ? (graph_scan){d, falls} : found;
    }
    return found;
}
