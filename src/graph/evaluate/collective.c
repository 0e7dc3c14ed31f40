/* Collectives as rank 0 sees them, if every rank holds the same data. */
#include "base/numeric.h"
#include "graph/evaluate/operators.h"

void evaluate_collective(evaluation *e, graph_id id) {
    const graph_node *node = &e->g->nodes[id];
    view received = *values_of_operand(e, id, 0);
    int64_t ranks = MAX(node->collective.group_size, 1);
    if (received.rank > 0) {
        view_axis sent = received.axes[0];
        sent.count /= node->opcode == GRAPH_ALL_TO_ALL ? ranks : 1;
        received.axes[0] = values_new_axis(e, node->shape.dims[0]);
        for (int64_t i = 0; i < node->shape.dims[0]; i++)
            received.axes[0].offsets[i] = sent.offsets[i % sent.count];
    }
    received = values_wanted(e, id, &received);
    int64_t count = view_count(&received);
    char *result = values_allocate(e, id, NULL);
    if (node->opcode != GRAPH_ALL_REDUCE && node->opcode != GRAPH_REDUCE_SCATTER) {
        view_gather(&received, 0, count, result);
        return;
    }
    graph_element *numbers = values_read(e, &received);
    for (int64_t i = 0; i < count; i++) {
        graph_element own = numbers[i];
        for (int64_t rank = 1; rank < ranks; rank++)
            numbers[i] = graph_combine(node->combiner, received.type, numbers[i], own);
    }
    view_encode(received.type, numbers, count, result);
}
