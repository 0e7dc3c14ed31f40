/* Takes the 64-bit integers out of a graph. Each is made both as a pair of words and as the nearest
 * s32, which is the value itself where its range fits, and is as good as an index. A user takes the
 * one that it needs, and what nothing takes is dropped with the other dead nodes. */
#include "graph/scalar.h"
#include "lower/legalize/rules.h"
#include "lower/legalize/words.h"

static words *pair_of(const rewrite *r, graph_id id) {
    return (words *)r->state + id;
}

static const graph_node *old_operand(const rewrite *r, uint32_t i) {
    return graph_operand(r->from, &r->from->nodes[r->at], i);
}

static words operand_pair(const rewrite *r, uint32_t i) {
    return *pair_of(r, r->from->nodes[r->at].operands[i]);
}

static bool is_index(const graph_node *node, uint32_t operand) {
    if (graph_opcode_class(node->opcode) != GRAPH_CLASS_INDEXED || operand == 0)
        return false;
    return operand != (node->opcode == GRAPH_SCATTER                ? 2
                       : node->opcode == GRAPH_DYNAMIC_UPDATE_SLICE ? 1
                                                                    : 0);
}

static bool is_wide(const graph_node *node) {
    return graph_type_is_long(node->shape.type) && !range_fits_word(node->range);
}

static bool takes_a_wide(const rewrite *r, const graph_node *node) {
    for (uint32_t i = 0; i < node->operand_count; i++)
        if (!is_index(node, i) && is_wide(old_operand(r, i)))
            return true;
    /* The sign of a negative number would be shifted in from another place. */
    return node->opcode == GRAPH_SHIFT_RIGHT_LOGICAL && graph_type_is_long(node->shape.type) &&
           old_operand(r, 0)->range.low < 0;
}

/* The array lies in HBM as it would with 64-bit elements. */
static words parameter(rewrite *r, graph_node node) {
    graph_build *b = r->b;
    graph_shape shape = graph_retyped(&node.shape, GRAPH_U32);
    graph_shape_append(b, &shape, 2);
    graph_id both = graph_build_parameter(b, &shape), parts[2];
    for (int i = 0; i < 2; i++)
        parts[i] = graph_build_reshape(b, graph_build_stretch(b, both, node.shape.rank, i, 1),
                                       &node.shape);
    return (words){parts[0], parts[1]};
}

static graph_id constant_word(graph_build *b, graph_node node, int shift) {
    size_t count = (size_t)graph_shape_elements(&node.shape);
    double *values = GRAPH_NEW(b->context, double, count);
    for (size_t i = 0; i < count; i++)
        values[i] = (uint32_t)(graph_to_bits(node.shape.type, node.values[i]) >> shift);
    node.shape.type = GRAPH_U32;
    return graph_build_constant(b, &node.shape, values);
}

/* For a node that only moves elements, or works on each bit alone. */
static graph_id on_one_word(rewrite *r, graph_node node, bool is_high) {
    graph_id *operands = GRAPH_NEW(r->b->context, graph_id, node.operand_count);
    for (uint32_t i = 0; i < node.operand_count; i++)
        operands[i] = is_index(&node, i) ? node.operands[i]
                      : is_high          ? operand_pair(r, i).high
                                         : operand_pair(r, i).low;
    node.operands = operands;
    node.shape.type = GRAPH_U32;
    graph_id made = graph_add(r->b, node);
    graph_range range = range_of(r->b, made);
    return range.low == range.high ? graph_build_splat(r->b, &node.shape, range.low) : made;
}

static words as_pair(rewrite *r, graph_node node) {
    graph_build *b = r->b;
    switch (node.opcode) {
    case GRAPH_PARAMETER:
        return parameter(r, node);
    case GRAPH_CONSTANT:
        return (words){constant_word(b, node, 0), constant_word(b, node, 32)};
    case GRAPH_CONVERT:
        if (graph_type_is_long(old_operand(r, 0)->shape.type))
            return operand_pair(r, 0);
        return words_from(b, node.operands[0], node.shape.type == GRAPH_S64);
    case GRAPH_SELECT:
        return words_select(b, node.operands[0], operand_pair(r, 1), operand_pair(r, 2));
    default:
        break;
    }
    if (graph_opcode_class(node.opcode) == GRAPH_CLASS_ELEMENTWISE)
        return words_apply(b, node.opcode, operand_pair(r, 0),
                           operand_pair(r, node.operand_count - 1));
    return (words){on_one_word(r, node, false), on_one_word(r, node, true)};
}

static graph_id as_word(rewrite *r, graph_node node) {
    if (graph_type_is_long(node.shape.type))
        node.shape.type = GRAPH_S32;
    if (node.opcode == GRAPH_CONVERT && type_of(r->b, node.operands[0]) == node.shape.type)
        return node.operands[0];
    return rewrite_keep(r, node);
}

static graph_id without_longs(rewrite *r, graph_node node) {
    graph_build *b = r->b;
    bool is_signed = node.shape.type == GRAPH_S64, needs_pairs = takes_a_wide(r, &node);
    if (!graph_type_is_long(node.shape.type)) {
        if (!needs_pairs)
            return as_word(r, node);
        is_signed = old_operand(r, 0)->shape.type == GRAPH_S64;
        if (node.opcode == GRAPH_COMPARE)
            return words_compare(b, node.direction, operand_pair(r, 0), operand_pair(r, 1),
                                 is_signed);
        return words_convert(b, operand_pair(r, 0), is_signed, node.shape.type);
    }
    words *pair = pair_of(r, r->at);
    if (needs_pairs || is_wide(&node))
        *pair = as_pair(r, node);
    if (is_wide(&node))
        return words_saturate(b, *pair, is_signed);
    graph_id value = needs_pairs ? CONVERT(S32, pair->low) : as_word(r, node);
    *pair = words_from(b, rewrite_assume(r, value, node.range), true);
    return value;
}

static graph_id output(rewrite *r, graph_id id) {
    graph_build *b = r->b;
    const graph_node *node = &r->from->nodes[id];
    if (!is_wide(node))
        return node->shape.type == GRAPH_U64 ? pair_of(r, id)->low : r->made[id];
    graph_shape column = node->shape;
    graph_shape_append(b, &column, 1);
    graph_id parts[] = {graph_build_reshape(b, pair_of(r, id)->low, &column),
                        graph_build_reshape(b, pair_of(r, id)->high, &column)};
    return graph_build_concatenate(b, parts, 2, node->shape.rank);
}

static void *start(rewrite *r) {
    return GRAPH_NEW(r->b->context, words, r->from->node_count);
}

const rewrite_pass legal_pairs_pass = {start, without_longs, output};
