/* A gather reads an array in HBM. Where it picks a small part of one that elementwise work made, it
 * picks from what that work took, and the work is done on the part alone. So a loss needs no
 * log-softmax but at the labels, and an embedding table is not converted whole. */
#include "lower/accelerate/rules.h"
#include "lower/accelerate/windows.h"

enum {
    SMALL_PART = 4, /* the array has at least so many times the elements that are picked */
    DEEPEST = 8     /* of the operations that a gather moves past */
};

/* Whether the node is elementwise, and all that it takes but one array is broadcast. */
static bool has_one_source(graph_build *b, const graph_node *node) {
    graph_id source = GRAPH_NONE;
    if (graph_opcode_class(node->opcode) != GRAPH_CLASS_ELEMENTWISE || node->is_stored)
        return false;
    for (uint32_t i = 0; i < node->operand_count; i++) {
        graph_id operand = node->operands[i];
        if (type_of(b, operand) == GRAPH_F64)
            return false;
        if (graph_node_of(b, operand)->opcode == GRAPH_BROADCAST || operand == source)
            continue;
        if (source != GRAPH_NONE)
            return false;
        source = operand;
    }
    return true;
}

/* The same windows in an array that has only the dimensions `kept`. */
static windows narrowed(const windows *w, const graph_dims *kept) {
    windows fewer = {.batch = w->batch, .sizes.count = kept->count};
    for (int d = 0; d < GRAPH_MAX_RANK; d++) {
        fewer.starts[d] = d < kept->count ? w->starts[kept->at[d]] : GRAPH_NONE;
        fewer.sizes.at[d] = d < kept->count ? w->sizes.at[kept->at[d]] : 0;
    }
    return fewer;
}

static bool moves(const windows *w) {
    for (int d = 0; d < w->sizes.count; d++)
        if (w->starts[d] != GRAPH_NONE)
            return true;
    return false;
}

/* The one window of those that do not move, without its dimensions of size 1. */
static graph_id corner(graph_build *b, graph_id array, const windows *w) {
    for (int d = 0; d < w->sizes.count; d++)
        array = graph_build_stretch(b, array, d, 0, w->sizes.at[d]);
    return graph_build_squeeze(b, array);
}

static graph_id picked(graph_build *b, graph_id array, const windows *w, int depth);

static graph_id picked_from_broadcast(graph_build *b, const graph_node *node, const windows *w,
                                      int depth) {
    windows fewer = narrowed(w, &node->dimensions);
    graph_dims places = graph_dims_others(&(graph_dims){0}, moves(&fewer) ? w->batch.rank : 0);
    for (int d = 0, place = w->batch.rank; d<w->sizes.count; place += w->sizes.at[d++]> 1)
        if (w->sizes.at[d] > 1 && graph_dims_contain(&node->dimensions, d))
            places.at[places.count++] = place;
    graph_id part = moves(&fewer) ? picked(b, node->operands[0], &fewer, depth + 1)
                                  : corner(b, node->operands[0], &fewer);
    graph_shape shape = windows_shape(b, w, node->shape.type);
    return graph_build_broadcast(b, part, &shape, &places);
}

static graph_id picked(graph_build *b, graph_id array, const windows *w, int depth) {
    graph_node node = *graph_node_of(b, array);
    if (node.opcode == GRAPH_BROADCAST)
        return picked_from_broadcast(b, &node, w, depth);
    if (depth >= DEEPEST || !has_one_source(b, &node))
        return windows_gather(b, array, w);
    graph_id operands[3];
    for (uint32_t i = 0; i < node.operand_count; i++)
        operands[i] = graph_build_squeeze(b, picked(b, node.operands[i], w, depth + 1));
    graph_shape shape = windows_shape(b, w, node.shape.type);
    node.operands = operands;
    node.shape = graph_squeezed(&shape);
    return graph_build_reshape(b, graph_add(b, node), &shape);
}

graph_id fast_gather(rewrite *r, graph_node node) {
    graph_build *b = r->b;
    const graph_shape *whole = graph_shape_of(b, node.operands[0]);
    graph_dims real = {0};
    for (int d = 0; d < whole->rank; d++)
        if (whole->dims[d] > 1)
            real.at[real.count++] = d;
    graph_id array = graph_build_squeeze(b, node.operands[0]);
    if (graph_shape_elements(&node.shape) > graph_shape_elements(whole) / SMALL_PART ||
        !has_one_source(b, graph_node_of(b, array)))
        return GRAPH_NONE;
    windows all = windows_of(b, &node), w = narrowed(&all, &real);
    if (!moves(&w))
        return GRAPH_NONE;

    graph_dims order = windows_batch_first(node.indexing, node.shape.rank), back = order;
    graph_shape turned = node.shape;
    for (int d = 0; d < order.count; d++) {
        turned.dims[d] = node.shape.dims[order.at[d]];
        back.at[order.at[d]] = d;
    }
    return graph_build_transpose(b, graph_build_reshape(b, picked(b, array, &w, 0), &turned),
                                 &back);
}
