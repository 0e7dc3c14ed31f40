#include "graph/evaluate/operators.h"

/* Operand `which` with the node's dimensions, and gaps where it gives nothing. */
static view moved(evaluation *e, graph_id id, uint32_t which, scratch_arena *memory) {
    const graph_node *node = &e->g->nodes[id];
    const view *operand = values_of_operand(e, id, which);
    view result = {.data = operand->data, .type = operand->type, .rank = node->shape.rank};
    for (int d = 0; d < result.rank; d++) {
        view_axis *axis = &result.axes[d];
        *axis = (view_axis){node->shape.dims[d], SCRATCH_NEW(memory, int64_t, node->shape.dims[d])};
        if (node->opcode == GRAPH_TRANSPOSE)
            *axis = operand->axes[node->dimensions.at[d]];
        if (node->opcode == GRAPH_TRANSPOSE || node->opcode == GRAPH_BROADCAST)
            continue;
        for (int64_t i = 0; i < axis->count; i++) {
            int64_t source = movement_source(e->g, node, which, d, i);
            axis->offsets[i] = source < 0 ? VIEW_GAP : operand->axes[d].offsets[source];
        }
    }
    for (int d = 0; node->opcode == GRAPH_BROADCAST && d < operand->rank; d++)
        result.axes[node->dimensions.at[d]] = operand->axes[d];
    return result;
}

/* The offsets in the operand of the elements that are wanted of one group of dimensions. */
static view_axis reshaped_axis(evaluation *e, graph_id id, const reshape_group *group) {
    const graph_shape *shape = &e->g->nodes[id].shape;
    const view *operand = values_of_operand(e, id, 0);
    view_axis axis = values_new_axis(e, group->count);
    axis.count = 0;
    for (int64_t element = 0; element < group->count; element++) {
        bool is_wanted = true;
        for (int64_t d = group->end, rest = element; d-- > group->first; rest /= shape->dims[d])
            is_wanted &= e->needs[id].wanted[d][rest % shape->dims[d]];
        for (int64_t d = group->operand_end, rest = element;
             is_wanted && d-- > group->operand_first; rest /= operand->axes[d].count)
            axis.offsets[axis.count] += operand->axes[d].offsets[rest % operand->axes[d].count];
        axis.count += is_wanted;
    }
    return axis;
}

static void reshape(evaluation *e, graph_id id) {
    const graph_node *node = &e->g->nodes[id];
    view grouped = {.data = values_of_operand(e, id, 0)->data, .type = node->shape.type};
    for (reshape_group group = {0};
         reshape_next_group(&node->shape, &graph_operand(e->g, node, 0)->shape, &group);) {
        view_axis axis = reshaped_axis(e, id, &group);
        if (group.count > 1)
            grouped.axes[grouped.rank++] = axis;
        else /* as a slice of one element leaves it */
            grouped.data += axis.offsets[0] * graph_type_bytes(grouped.type);
    }
    view_gather(&grouped, 0, view_count(&grouped), values_allocate(e, id, NULL));
}

/* A pad starts as its second operand everywhere, and a concatenation has no gaps left. */
static void overlay(evaluation *e, graph_id id) {
    const graph_node *node = &e->g->nodes[id];
    char *result = values_allocate(e, id, NULL);
    for (uint32_t which = node->operand_count; which-- > 0;) {
        const view *operand = values_of_operand(e, id, which);
        view layer = {.data = operand->data, .type = operand->type, .rank = node->shape.rank};
        if (operand->rank > 0)
            layer = moved(e, id, which, &e->passing);
        for (int d = 0; operand->rank == 0 && d < layer.rank; d++)
            layer.axes[d] = values_new_axis(e, node->shape.dims[d]);
        layer = values_wanted(e, id, &layer);
        view_gather(&layer, 0, view_count(&layer), result);
    }
}

void evaluate_movement(evaluation *e, graph_id id) {
    const graph_node *node = &e->g->nodes[id];
    if (node->opcode == GRAPH_RESHAPE) {
        reshape(e, id);
    } else if (node->opcode == GRAPH_PAD || node->opcode == GRAPH_CONCATENATE) {
        overlay(e, id);
    } else {
        e->values[id].elements = node->opcode == GRAPH_BARRIER ? *values_of_operand(e, id, 0)
                                                               : moved(e, id, 0, &e->lasting);
        e->values[id].owner = e->values[node->operands[0]].owner;
    }
}
