/* Fits a job's further results to the axes of those that have been read, so that what they have in
 * common is one term. Reading goes from a node to its operands; this goes the other way, from the
 * nodes that were read to their users, and finds which axes each of their dimensions runs along. */
#include "lower/formula/reader.h"

static const affine *locate(reader *r, graph_id id);

static int finest_axis(const affine *position, axis_set axes) {
    int finest = axis_first(axes);
    FOR_AXES (axis, axes)
        finest = position->step[axis] < position->step[finest] ? axis : finest;
    return finest;
}

/* Whether the axes are digits of a position below `size`, though some digits may be missing. */
static bool counts_up(const reader *r, const affine *position, int64_t size) {
    int64_t covered = 1;
    for (axis_set left = affine_axes(position); left;) {
        int axis = finest_axis(position, left);
        if (position->step[axis] < covered || position->step[axis] % covered)
            return false;
        covered = position->step[axis] * r->formula->extent[axis];
        left &= ~axis_bit(axis);
    }
    return position->constant == 0 && size % covered == 0;
}

/* Forgets the dimensions that would not visit each element once. */
static affine *keep_sound(const reader *r, const graph_shape *shape, affine *index) {
    axis_set taken = 0;
    for (int d = 0; d < shape->rank; d++) {
        if (affine_axes(&index[d]) & taken || !counts_up(r, &index[d], shape->dims[d]))
            index[d] = (affine){0};
        taken |= affine_axes(&index[d]);
    }
    return index;
}

/* Gives each missing digit a span. */
static affine completed(reader *r, const affine *known, int64_t size, span_use use,
                        axis_set *taken) {
    affine position = *known;
    axis_set left = affine_axes(known);
    *taken |= left;
    for (int64_t covered = 1; covered < size;) {
        int axis = finest_axis(known, left);
        int64_t next = axis < 0 ? size : known->step[axis];
        affine missing = reader_span(r, next / covered, use, taken);
        affine_add(&position, &missing, covered);
        covered = axis < 0 ? size : next * r->formula->extent[axis];
        left &= ~axis_bit(axis);
    }
    return position;
}

static double known_size(const reader *r, const affine *index, int rank) {
    return formula_size_of(r->formula, reader_index_axes(index, rank));
}

static void through_elementwise(reader *r, const graph_node *node, affine *index) {
    int rank = node->shape.rank;
    for (uint32_t i = 0; i < node->operand_count; i++) {
        const affine *theirs = locate(r, node->operands[i]);
        if (known_size(r, theirs, rank) > known_size(r, index, rank))
            memcpy(index, theirs, rank * sizeof *index);
    }
}

static void through_dot(reader *r, const graph_node *node, affine *index) {
    const graph_dot *dot = node->dot;
    const graph_dims *batch[] = {&dot->lhs_batch, &dot->rhs_batch};
    const graph_dims *summed[] = {&dot->lhs_contracting, &dot->rhs_contracting};
    for (int side = 0, next = batch[0]->count; side < 2; side++) {
        const affine *theirs = locate(r, node->operands[side]);
        for (int i = 0; i < batch[side]->count; i++)
            if (!affine_axes(&index[i]))
                index[i] = theirs[batch[side]->at[i]];
        for (int d = 0; d < graph_operand(r->graph, node, side)->shape.rank; d++)
            if (!graph_dims_contain(batch[side], d) && !graph_dims_contain(summed[side], d))
                index[next++] = theirs[d];
    }
}

/* Of the operators that keep, move or drop each dimension of their first operand. */
static void through_dims(reader *r, const graph_node *node, affine *index) {
    const graph_shape *shape = &graph_operand(r->graph, node, 0)->shape;
    const affine *theirs = locate(r, node->operands[0]);
    for (int d = 0, kept = 0; d < shape->rank; d++) {
        if (node->opcode == GRAPH_BROADCAST)
            index[node->dimensions.at[d]] = theirs[d];
        else if (node->opcode == GRAPH_TRANSPOSE)
            index[d] = theirs[node->dimensions.at[d]];
        else if (node->opcode == GRAPH_REDUCE && !graph_dims_contain(&node->dimensions, d))
            index[kept++] = theirs[d];
        else if (node->opcode != GRAPH_REDUCE && shape->dims[d] == node->shape.dims[d])
            index[d] = theirs[d];
    }
}

static void through_reshape(reader *r, const graph_node *node, affine *index) {
    affine flat = reader_address(&graph_operand(r->graph, node, 0)->shape, ORDER_ROW_MAJOR,
                                 locate(r, node->operands[0]));
    if (!reader_unflatten(r, &flat, &node->shape, index))
        memset(index, 0, node->shape.rank * sizeof *index);
}

static void from_operands(reader *r, const graph_node *node, affine *index) {
    switch (node->opcode) {
    case GRAPH_DOT:
        through_dot(r, node, index);
        break;
    case GRAPH_RESHAPE:
        through_reshape(r, node, index);
        break;
    case GRAPH_BROADCAST:
    case GRAPH_TRANSPOSE:
    case GRAPH_REDUCE:
    case GRAPH_SLICE:
    case GRAPH_CONCATENATE:
        through_dims(r, node, index);
        break;
    default:
        if (graph_opcode_class(node->opcode) == GRAPH_CLASS_ELEMENTWISE)
            through_elementwise(r, node, index);
    }
}

/* A value that is the same throughout, such as a spread constant, says nothing of its users. */
static const reading *reading_of(const reader *r, graph_id id) {
    for (const reading *found = r->readings; found < r->readings + r->reading_count; found++)
        if (found->node == id && found->value->axes)
            return found;
    return NULL;
}

static const affine *locate(reader *r, graph_id id) {
    for (int i = 0; i < r->location_count; i++)
        if (r->locations[i].node == id)
            return r->locations[i].index;
    const graph_node *node = &r->graph->nodes[id];
    affine *index = reader_new_index(r, node->shape.rank);
    if (r->stopped || r->location_count == MAX_LOCATIONS || !node->shape.rank)
        return index;
    r->locations[r->location_count++] = (location){id, index};
    const reading *found = reading_of(r, id);
    if (found)
        memcpy(index, found->index, node->shape.rank * sizeof *index);
    else if (!reader_is_stored(r, id))
        from_operands(r, node, index);
    return keep_sound(r, &node->shape, index);
}

affine *reader_sibling_index(reader *r, graph_id id, const affine *leader) {
    const graph_shape *shape = &r->graph->nodes[id].shape;
    r->location_count = 0;
    const affine *known = locate(r, id);
    bool is_alike =
        memcmp(shape->dims, r->graph->nodes[r->work->node].shape.dims, sizeof shape->dims) == 0;
    for (int d = 0; d < shape->rank && is_alike; d++)
        FOR_AXES (axis, affine_axes(&known[d]))
            is_alike &= known[d].step[axis] == leader[d].step[axis];
    known = is_alike ? leader : known;
    affine *index = reader_new_index(r, shape->rank);
    axis_set taken = reader_index_axes(known, shape->rank);
    for (int d = 0; d < shape->rank; d++)
        index[d] = completed(r, &known[d], shape->dims[d], SPAN_DOT, &taken);
    return index;
}

affine reader_summed_span(reader *r, graph_id operand, int dim, span_use use, axis_set *taken) {
    int64_t size = r->graph->nodes[operand].shape.dims[dim];
    const affine *known = r->locations ? &locate(r, operand)[dim] : NULL;
    if (!known || affine_axes(known) & (*taken | r->formula->fixed))
        return reader_span(r, size, use, taken);
    return completed(r, known, size, use, taken);
}
