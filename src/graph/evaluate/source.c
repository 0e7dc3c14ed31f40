#include "graph/evaluate/operators.h"

void evaluate_source(evaluation *e, graph_id id) {
    const graph_node *node = &e->g->nodes[id];
    int64_t count = graph_shape_elements(&node->shape);
    for (int d = 0; d < node->shape.rank; d++)
        memset(e->needs[id].wanted[d], true, (size_t)node->shape.dims[d]);
    graph_element *elements = SCRATCH_NEW(&e->passing, graph_element, count);
    for (int64_t i = 0; i < count; i++)
        elements[i] = graph_element_of(node->shape.type,
                                       node->opcode == GRAPH_IOTA ? (double)i : node->values[i]);
    view_encode(node->shape.type, elements, count, values_allocate(e, id, NULL));
}
