/* Reductions and contractions of large integers. The engines fold in f32, so they are given limbs,
 * and the results are shifted back together. */
#include "base/numeric.h"
#include "lower/legalize/rules.h"

enum {
    DIGIT_BITS = 22, /* of a limb that is only compared */
    BYTE_BITS = 8,   /* of one that the tensor engine takes */
    LARGEST_WINDOW = 256
};

limbs limbs_of(graph_build *b, graph_id x, int bits) {
    graph_type type = type_of(b, x);
    x = graph_type_bytes(type) < 4 ? CONVERT(S32, x) : x;
    graph_opcode shift =
        graph_type_is_signed(type) ? GRAPH_SHIFT_RIGHT_ARITHMETIC : GRAPH_SHIFT_RIGHT_LOGICAL;
    limbs parts = {.bits = bits};
    for (;;) {
        graph_id rest = graph_build_with(b, shift, x, bits * parts.count);
        bool is_last = graph_range_within(range_of(b, rest), -ldexp(1, bits), ldexp(1, bits) - 1);
        rest = CONVERT(S32, rest);
        parts.at[parts.count++] = is_last ? rest : WITH(AND, rest, ldexp(1, bits) - 1);
        if (is_last)
            return parts;
    }
}

/* total + (part << shift); `total` may be GRAPH_NONE. */
static graph_id add_shifted(graph_build *b, graph_id total, graph_id part, int shift,
                            graph_type type) {
    part = WITH(SHIFT_LEFT, graph_build_convert(b, part, type), shift);
    return total == GRAPH_NONE ? part : BINARY(ADD, total, part);
}

static int count_bits(rewrite *r, const graph_node *node) {
    return (int)ceil(log2(graph_combined_count(&r->b->graph, node)));
}

static bool is_collective(const graph_node *node) {
    return graph_opcode_class(node->opcode) == GRAPH_CLASS_COLLECTIVE;
}

/* A limb's sum must fit a word. The formula sums it in runs, which a collective cannot. */
static int summed_bits(rewrite *r, const graph_node *node) {
    int spare = 31 - count_bits(r, node), spare_in_f32 = 24 - count_bits(r, node);
    int bits = node->opcode == GRAPH_SCATTER ? spare
               : is_collective(node)         ? spare_in_f32
                                             : MAX(spare_in_f32, MIN(spare, GRAPH_LIMB_BITS));
    if (bits < 1)
        rewrite_refuse(r, "it sums too many integers to be exact; sum them in parts");
    return bits;
}

static graph_id limb_or_zero(graph_build *b, const limbs *parts, int i) {
    return i < parts->count ? parts->at[i] : graph_build_splat_like(b, parts->at[0], 0);
}

static graph_id sum_by_limbs(rewrite *r, graph_node node) {
    graph_build *b = r->b;
    graph_type type = graph_type_bytes(node.shape.type) < 4 ? GRAPH_S32 : node.shape.type;
    limbs parts = limbs_of(b, node.operands[0], summed_bits(r, &node)), updates = {0};
    if (node.opcode == GRAPH_SCATTER)
        updates = limbs_of(b, node.operands[2], parts.bits);
    graph_id total = GRAPH_NONE, operands[3] = {0, node.operands[node.operand_count > 1]};
    graph_node of_limbs = node;
    of_limbs.operands = operands;
    for (int i = 0; i < MAX(parts.count, updates.count); i++) {
        operands[2] = updates.count ? limb_or_zero(b, &updates, i) : 0;
        graph_id sum = rewrite_apply(r, of_limbs, limb_or_zero(b, &parts, i));
        total = add_shifted(b, total, sum, i * parts.bits, type);
    }
    return graph_build_convert(b, total, node.shape.type);
}

/* Each limb's extreme is taken among the elements that had the extremes of those above it. */
static graph_id extreme_by_limbs(rewrite *r, graph_node node) {
    graph_build *b = r->b;
    limbs parts = limbs_of(b, node.operands[0], DIGIT_BITS);
    double out = ldexp(node.combiner == GRAPH_MAXIMUM ? -2 : 2, DIGIT_BITS);
    graph_id total = GRAPH_NONE, has_lost = GRAPH_NONE;
    for (int i = parts.count; i-- > 0;) {
        graph_id limb = has_lost == GRAPH_NONE ? parts.at[i] : REPLACE(parts.at[i], has_lost, out);
        graph_id best = rewrite_apply(r, node, limb);
        total = add_shifted(b, total, best, i * DIGIT_BITS, node.shape.type);
        if (node.opcode == GRAPH_REDUCE) {
            graph_shape shape = *graph_shape_of(b, limb);
            graph_dims kept = graph_dims_others(&node.dimensions, shape.rank);
            best = graph_build_broadcast(b, best, &shape, &kept);
        }
        has_lost = RELATE(NE, limb, best);
    }
    return total;
}

/* Combines the two halves of each dimension until one element is left. */
static graph_id by_halving(graph_build *b, graph_node node) {
    graph_id x = node.operands[0];
    for (int i = 0; i < node.dimensions.count; i++) {
        int d = (int)node.dimensions.at[i];
        for (int64_t left = graph_shape_of(b, x)->dims[d]; left > 1; left = ceil_div(left, 2)) {
            graph_id first = graph_build_stretch(b, x, d, 0, left / 2);
            graph_id second = graph_build_stretch(b, x, d, left / 2, left / 2);
            graph_id parts[] = {legal_combine(b, node.combiner, first, second),
                                graph_build_stretch(b, x, d, left - 1, 1)};
            x = graph_build_concatenate(b, parts, 1 + left % 2, d);
        }
    }
    return graph_build_reshape(b, x, &node.shape);
}

static graph_id place_by_place(graph_build *b, graph_node node, int64_t places) {
    graph_shape scalar = {.type = node.shape.type};
    graph_id identity = graph_build_splat(b, &scalar, graph_identity(node.combiner, scalar.type));
    graph_id padded = graph_build_window_padding(b, node.operands[0], identity, node.window);
    graph_id total = graph_build_window_place(b, padded, node.window, &node.shape, 0);
    for (int64_t place = 1; place < places; place++)
        total = legal_combine(b, node.combiner, total,
                              graph_build_window_place(b, padded, node.window, &node.shape, place));
    return total;
}

/* Whether the formula's own reduction is exact and, for a sum, has long runs. */
static bool needs_no_limbs(rewrite *r, const graph_node *node) {
    graph_range range = range_of(r->b, node->operands[0]);
    if (node->combiner == GRAPH_PARAMETER || node->combiner == GRAPH_AND ||
        node->combiner == GRAPH_OR || node->shape.type == GRAPH_PRED)
        return true;
    if (graph_type_is_long(node->shape.type) &&
        !(range_fits_word(node->range) && range_fits_word(range)))
        return false;
    if (node->opcode == GRAPH_SCATTER) /* GpSimd combines its elements */
        return true;
    if (node->combiner != GRAPH_ADD)
        return graph_range_size(range) <= (node->combiner == GRAPH_MULTIPLY ? 1 : GRAPH_F32_WHOLE);
    double count = graph_combined_count(&r->b->graph, node);
    if (graph_type_bytes(node->shape.type) < 4) /* the engines would saturate it */
        return count * graph_range_size(range) <= graph_type_range(node->shape.type).high;
    return graph_range_size(range) * (is_collective(node) ? count : fmin(count, 1024)) <=
           GRAPH_F32_WHOLE;
}

graph_id legal_reduction(rewrite *r, graph_node node) {
    if (needs_no_limbs(r, &node))
        return GRAPH_NONE;
    if (node.combiner == GRAPH_ADD)
        return sum_by_limbs(r, node);
    if (node.combiner != GRAPH_MULTIPLY &&
        (node.opcode == GRAPH_REDUCE || node.opcode == GRAPH_ALL_REDUCE))
        return extreme_by_limbs(r, node);
    if (node.opcode == GRAPH_REDUCE)
        return by_halving(r->b, node);
    if (is_collective(&node))
        rewrite_refuse(r, "collectives combine in f32, which would round these integers; "
                          "gather them, and reduce on each rank");
    if (!graph_type_is_long(node.shape.type))
        return GRAPH_NONE; /* the formula folds a window's words one by one */
    double places = graph_combined_count(&r->b->graph, &node);
    if (node.opcode == GRAPH_SCATTER || places > LARGEST_WINDOW)
        rewrite_refuse(
            r, "of 64-bit integers only their sum is supported here; convert them to 32 bits");
    return place_by_place(r->b, node, (int64_t)places);
}

static graph_id contract(graph_build *b, graph_node node, graph_id x, graph_id y, graph_type type) {
    node.operands = (graph_id[]){x, y};
    node.shape.type = type;
    return graph_add(b, node);
}

/* The formula has sums that wrap at 32 bits. A longer one is put together from those of bytes. */
graph_id legal_contraction(rewrite *r, graph_node node) {
    graph_build *b = r->b;
    graph_id x = node.operands[0], y = node.operands[1], total = GRAPH_NONE;
    graph_type from = type_of(b, x), type = node.shape.type;
    if (graph_type_is_float(from) && graph_type_is_float(type))
        return GRAPH_NONE;
    if (graph_type_is_float(from))
        return graph_build_convert(b, contract(b, node, x, y, GRAPH_F32), type);
    if (!graph_type_is_long(type) || range_fits_word(node.range)) {
        if (graph_type_is_long(from)) {
            graph_type narrow = graph_type_is_float(type) ? GRAPH_F32 : GRAPH_S32;
            x = graph_build_convert(b, x, narrow);
            y = graph_build_convert(b, y, narrow);
        }
        return graph_build_convert(
            b, contract(b, node, x, y, graph_type_is_long(type) ? GRAPH_S32 : type), type);
    }
    int bits = MIN(BYTE_BITS, (30 - count_bits(r, &node)) / 2);
    if (bits < 1)
        rewrite_refuse(r, "it sums too many integers to be exact; sum them in parts");
    limbs left = limbs_of(b, x, bits), right = limbs_of(b, y, bits);
    for (int i = 0; i < left.count; i++)
        for (int j = 0; j < right.count && (i + j) * bits < 64; j++)
            total = add_shifted(b, total, contract(b, node, left.at[i], right.at[j], GRAPH_S32),
                                (i + j) * bits, type);
    return total;
}
