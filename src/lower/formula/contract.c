/* The operators that bind axes: dots, reductions, and those that work along a whole row. */
#include "graph/range.h"
#include "lower/formula/reader.h"

term *reader_element_under(reader *r, axis_set bound, graph_id id, const affine *index) {
    axis_set outer = r->enclosing;
    r->enclosing |= bound;
    term *value = reader_element(r, id, index);
    r->enclosing = outer;
    return value;
}

/* Fills in the dimensions of one side of a dot that it does not contract. */
static void place_result_dims(const graph_dims *batch, const graph_dims *contracting, int rank,
                              const affine *index, int *next, affine *side) {
    for (int i = 0; i < batch->count; i++)
        side[batch->at[i]] = index[i];
    for (int d = 0; d < rank; d++)
        if (!graph_dims_contain(batch, d) && !graph_dims_contain(contracting, d))
            side[d] = index[(*next)++];
}

term *reader_dot(reader *r, const graph_node *node, const affine *index) {
    const graph_dot *dot = node->dot;
    const graph_shape *lhs = &graph_operand(r->graph, node, 0)->shape;
    const graph_shape *rhs = &graph_operand(r->graph, node, 1)->shape;
    affine *left = reader_new_index(r, lhs->rank), *right = reader_new_index(r, rhs->rank);
    int next = dot->lhs_batch.count;
    place_result_dims(&dot->lhs_batch, &dot->lhs_contracting, lhs->rank, index, &next, left);
    place_result_dims(&dot->rhs_batch, &dot->rhs_contracting, rhs->rank, index, &next, right);
    axis_set outside = reader_index_axes(index, node->shape.rank), taken = outside;
    for (int i = 0; i < dot->lhs_contracting.count; i++) {
        int64_t dim = dot->lhs_contracting.at[i];
        left[dim] = right[dot->rhs_contracting.at[i]] =
            reader_summed_span(r, node->operands[0], (int)dim, SPAN_DOT, &taken);
    }
    axis_set bound = taken & ~outside;
    term *x = reader_element_under(r, bound, node->operands[0], left);
    term *y = reader_element_under(r, bound, node->operands[1], right);
    return term_contraction(r->formula, r->graph, node, bound, x, y);
}

/* One side of a scaled dot. Its codes are loaded four to a word, so they must lie in rows in HBM.
 */
static term *microscaled(reader *r, const graph_node *node, uint32_t side, const affine *index,
                         const affine *word) {
    const graph_shape *shape = &graph_operand(r->graph, node, side)->shape;
    graph_id buffer = reader_buffer_of(r, node->operands[side]);
    if (!reader_is_stored(r, buffer))
        return reader_stop_to_store(r, buffer);
    r->stopped |= r->kept->order[buffer] != ORDER_ROW_MAJOR;
    graph_shape words = {.rank = 3, .dims = {shape->dims[0], shape->dims[1], shape->dims[2] / 4}};
    affine address =
        reader_address(&words, ORDER_ROW_MAJOR, (affine[]){index[0], index[1 + side], *word});
    term *codes = term_intern(
        r->formula,
        (term){.kind = TERM_LOAD, .dtype = BIR_UINT32, .buffer = buffer, .index = &address});
    if (!reader_is_stored(r, reader_buffer_of(r, node->operands[2 + side])))
        return reader_stop_to_store(r, reader_buffer_of(r, node->operands[2 + side]));
    term *scales =
        reader_element(r, node->operands[2 + side], (affine[]){index[0], *word, index[1 + side]});
    bir_dtype packed = shape->type == GRAPH_F8E5M2 ? BIR_FLOAT8_E5M2_X4 : BIR_FLOAT8_E4M3FN_X4;
    return term_intern(r->formula, (term){.kind = TERM_MICROSCALED,
                                          .op = packed,
                                          .dtype = BIR_UINT32,
                                          .arg = {codes, scales}});
}

term *reader_scaled_dot(reader *r, graph_id id, const affine *index) {
    const graph_node *node = &r->graph->nodes[id];
    FOR_AXES (axis, reader_index_axes(index + 1, 2))
        if (r->formula->extent[axis] % 2) /* the instruction takes an even number of columns */
            return reader_stop_to_store(r, id);
    if (!affine_axes(&index[1]) || !affine_axes(&index[2]))
        return reader_stop_to_store(r, id);
    axis_set taken = reader_index_axes(index, node->shape.rank);
    affine word =
        reader_span(r, graph_operand(r->graph, node, 0)->shape.dims[2] / 4, SPAN_FIXED, &taken);
    term *x = microscaled(r, node, 0, index, &word), *y = microscaled(r, node, 1, index, &word);
    return term_intern(r->formula, (term){.kind = TERM_DOT,
                                          .dtype = term_dtype_for(node->shape.type),
                                          .bound = affine_axes(&word),
                                          .arg = {x, y}});
}

term *reader_combine(reader *r, const graph_node *node, axis_set bound, term *x) {
    bir_dtype dtype = term_dtype_for(node->shape.type);
    bir_alu op = term_combiner_for(node->combiner, node->shape.type);
    if (!dtype_is_word(dtype))
        return term_reduce(r->formula, dtype, op, bound, x);
    return term_reduce_integers(r->formula, dtype, op, bound, x,
                                graph_range_size(graph_operand(r->graph, node, 0)->range));
}

/* Many long rows lie across the partitions, where the tensor engine adds them best. */
static bool adds_long_rows(const graph *g, const graph_node *node) {
    enum { LONG_ROW = 64, MANY_ROWS = 256 };
    const graph_shape *shape = &graph_operand(g, node, 0)->shape;
    int64_t row = 1;
    for (int d = shape->rank - 1; d >= 0 && !graph_dims_contain(&node->dimensions, d); d--)
        row *= shape->dims[d];
    return node->combiner == GRAPH_ADD && graph_type_is_float(node->shape.type) &&
           row >= LONG_ROW && graph_combined_count(g, node) >= MANY_ROWS;
}

term *reader_reduce(reader *r, const graph_node *node, const affine *index) {
    const graph_shape *shape = &graph_operand(r->graph, node, 0)->shape;
    affine *inner = reader_new_index(r, shape->rank);
    axis_set outside = reader_index_axes(index, node->shape.rank), taken = outside;
    for (int d = shape->rank - 1, kept = node->shape.rank - 1; d >= 0; d--)
        inner[d] = graph_dims_contain(&node->dimensions, d)
                       ? reader_summed_span(r, node->operands[0], d, SPAN_REDUCE, &taken)
                       : index[kept--];
    axis_set bound = taken & ~outside;
    term *x = reader_element_under(r, bound, node->operands[0], inner);
    return adds_long_rows(r->graph, node)
               ? term_sum_of_rows(r->formula, term_dtype_for(node->shape.type), bound, x)
               : reader_combine(r, node, bound, x);
}

term *reader_along_row(reader *r, graph_id id, const affine *index, int dim, term made) {
    const graph_node *node = &r->graph->nodes[id];
    int rank = node->shape.rank, axis = affine_plain_axis(&index[dim]);
    axis_set others = reader_index_axes(index, dim) |
                      reader_index_axes(index + dim + 1, rank - dim - 1) | r->formula->serial;
    if (axis < 0 || r->formula->extent[axis] != node->shape.dims[dim] || axis_in(axis, others))
        return reader_stop_to_store(r, id);
    affine *inner = scratch_copy(r->formula->memory, index, rank * sizeof *index);
    axis_set outside = reader_index_axes(index, rank), taken = outside;
    int64_t width = graph_operand(r->graph, node, 0)->shape.dims[dim];
    inner[dim] = reader_span(r, width, SPAN_FIXED, &taken);
    r->formula->fixed |= axis_bit(axis);
    made.dtype = term_dtype_for(node->shape.type);
    for (uint32_t i = 0; i < node->operand_count; i++)
        made.arg[i] = reader_element(r, node->operands[i], inner);
    made.bound = taken & ~outside;
    made.axis = axis;
    made.axes = axis_bit(axis);
    return term_intern(r->formula, made);
}
