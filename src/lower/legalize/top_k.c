/* Top-k. The vector engine orders finite f32, in rows of a limited length, and leaves equals in
 * order. So a float becomes a finite key, and a large integer is sorted digit by digit. Rows that
 * it would be slow on go through a sorting network. */
#include "base/numeric.h"
#include "lower/legalize/rules.h"

#include <float.h>

enum { DIGIT_BITS = 22, CHUNK = 4096, LONGEST_ROW = 16384 };

/* In bits. Every magnitude moves down by two places, to make room for infinity and NaN among the
 * finite ones. The four least become one, which is not 0 so that the two zeros differ. */
enum { KEY_SHIFT = 2, INFINITY_BITS = 0x7F800000 };

static graph_id with_sign(graph_build *b, graph_id size, graph_id bits) {
    return BITCAST(F32, BINARY(OR, size, WITH(AND, bits, INT32_MIN)));
}

/* An engine's product with -1 need not change the sign of a NaN. */
static graph_id bits_of(graph_build *b, graph_id x) {
    const graph_node *node = graph_node_of(b, x);
    if (node->opcode == GRAPH_NEGATE)
        return WITH(XOR, bits_of(b, node->operands[0]), INT32_MIN);
    return BITCAST(S32, CONVERT(F32, x));
}

static graph_id key_of(graph_build *b, graph_id x) {
    graph_id bits = bits_of(b, x);
    graph_id size = WITH(MINIMUM, WITH(AND, bits, INT32_MAX), INFINITY_BITS + 1);
    return with_sign(b, WITH(MAXIMUM, WITH(SUBTRACT, size, KEY_SHIFT), 1), bits);
}

static graph_id value_of(graph_build *b, graph_id key) {
    graph_id bits = BITCAST(S32, key), size = WITH(AND, bits, INT32_MAX);
    size = REPLACE(WITH(ADD, size, KEY_SHIFT), COMPARE(LE, size, 1), 0);
    size = REPLACE(size, COMPARE(EQ, UNARY(ABS, key), FLT_MAX), INFINITY_BITS + (1 << 22));
    return with_sign(b, size, bits);
}

static graph_top_k by_digits(rewrite *r, limbs digits, int64_t k);

static graph_id in_chunks(graph_build *b, graph_id x) {
    graph_shape shape = *graph_shape_of(b, x);
    int64_t length = shape.dims[shape.rank - 1], rows = graph_shape_elements(&shape) / length;
    int64_t chunks = ceil_div(length, CHUNK);
    graph_id lowest = graph_build_splat(b, &(graph_shape){.type = shape.type},
                                        graph_identity(GRAPH_MAXIMUM, shape.type));
    graph_pad padding = {{.count = 2}, {2, {0, chunks * CHUNK - length}}, {.count = 2}};
    x = graph_build_reshape(b, x, &(graph_shape){.rank = 2, .dims = {rows, length}});
    x = graph_build_pad(b, x, lowest, &padding);
    return graph_build_reshape(b, x, &(graph_shape){.rank = 3, .dims = {rows, chunks, CHUNK}});
}

/* The best k of each chunk of a row, and then the best k of those. */
static graph_top_k by_chunks(rewrite *r, limbs digits, int64_t k) {
    graph_build *b = r->b;
    for (int i = 0; i < digits.count; i++)
        digits.at[i] = in_chunks(b, digits.at[i]);
    graph_top_k inner = by_digits(r, digits, k);
    graph_shape found = *graph_shape_of(b, inner.indices);
    graph_shape candidates = {.rank = 2, .dims = {found.dims[0], found.dims[1] * k}};
    for (int i = 0; i < digits.count; i++) {
        graph_id best = i == digits.count - 1
                            ? inner.values
                            : graph_build_take_along_last(b, digits.at[i], inner.indices);
        digits.at[i] = graph_build_reshape(b, best, &candidates);
    }
    graph_id places =
        BINARY(ADD, inner.indices, WITH(MULTIPLY, graph_build_iota(b, &found, 1), CHUNK));
    graph_top_k top = by_digits(r, digits, k);
    top.indices =
        graph_build_take_along_last(b, graph_build_reshape(b, places, &candidates), top.indices);
    return top;
}

/* The places are the last key, so that equals stay in order. */
static graph_top_k by_network(graph_build *b, limbs digits, int64_t k) {
    graph_id keys[MOST_LIMBS + 1];
    graph_shape shape = graph_retyped(graph_shape_of(b, digits.at[0]), GRAPH_F32);
    int last = shape.rank - 1;
    for (int i = 0; i < digits.count; i++)
        keys[i] = CONVERT(F32, digits.at[digits.count - 1 - i]);
    keys[digits.count] = UNARY(NEGATE, graph_build_iota(b, &shape, last));
    bitonic_sort(b, keys, digits.count + 1);
    graph_id values = graph_build_stretch(b, keys[0], last, 0, k);
    graph_id places = UNARY(NEGATE, graph_build_stretch(b, keys[digits.count], last, 0, k));
    return (graph_top_k){graph_build_convert(b, values, type_of(b, digits.at[0])),
                         CONVERT(S32, places)};
}

/* Each round of the vector engine's search takes about three passes, and finds eight. */
static double search_cycles(int64_t rows, int64_t length, int64_t k) {
    return (double)ceil_div(rows, TARGET_PARTITIONS) * (double)ceil_div(k, 8) * 3 * (double)length;
}

/* The values are those of the most significant digit. */
static graph_top_k by_digits(rewrite *r, limbs digits, int64_t k) {
    graph_build *b = r->b;
    const graph_shape *shape = graph_shape_of(b, digits.at[0]);
    int64_t length = shape->dims[shape->rank - 1];
    int64_t rows = graph_shape_elements(shape) / length;
    if (length > 2 * CHUNK && k <= CHUNK / 4)
        return by_chunks(r, digits, k);
    if ((double)length > GRAPH_F32_WHOLE)
        rewrite_refuse(r, "its rows are longer than 16777216");
    if (length > LONGEST_ROW ||
        bitonic_cycles(rows, length) * (digits.count + 1) <
            search_cycles(rows, length, digits.count > 1 ? length : k) * digits.count)
        return by_network(b, digits, k);
    graph_top_k top = {0};
    for (int i = 0; i < digits.count; i++) {
        graph_id order = top.indices;
        graph_id digit = i ? graph_build_take_along_last(b, digits.at[i], order) : digits.at[i];
        top = graph_build_top_k(b, digit, i == digits.count - 1 ? k : length, true);
        top.indices = i ? graph_build_take_along_last(b, order, top.indices) : top.indices;
    }
    return top;
}

graph_id legal_top_k(rewrite *r, graph_node node) {
    graph_build *b = r->b;
    graph_id x = node.operands[0];
    bool is_float = graph_type_is_float(type_of(b, x));
    limbs digits =
        is_float ? (limbs){.count = 1, .at = {key_of(b, x)}} : limbs_of(b, x, DIGIT_BITS, 1);
    graph_top_k top = by_digits(r, digits, node.shape.dims[node.shape.rank - 1]);
    graph_id indices = graph_build_reshape(b, top.indices, &node.shape);
    if (node.opcode == GRAPH_TOP_K_INDICES)
        return indices;
    if (digits.count > 1)
        return graph_build_take_along_last(b, x, indices);
    graph_id values = graph_build_reshape(b, top.values, &node.shape);
    return graph_build_convert(b, is_float ? value_of(b, values) : values, node.shape.type);
}
