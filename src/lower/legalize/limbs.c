/* Reductions and contractions of large integers. The engines fold in f32, so they are given limbs,
 * and the results are shifted back together. */
#include "base/numeric.h"
#include "lower/legalize/rules.h"

enum {
    DIGIT_BITS = 22,   /* of a limb that is only compared */
    BYTE_BITS = 8,     /* of one that the tensor engine takes */
    MOST_FACTORS = 256 /* windows of a scatter that multiplies 64-bit integers */
};

limbs limbs_of(graph_build *b, graph_id x, int bits, int least_count) {
    graph_type type = type_of(b, x);
    x = graph_type_bytes(type) < 4 ? CONVERT(S32, x) : x;
    graph_opcode shift =
        graph_type_is_signed(type) ? GRAPH_SHIFT_RIGHT_ARITHMETIC : GRAPH_SHIFT_RIGHT_LOGICAL;
    limbs parts = {.bits = bits};
    for (;;) {
        graph_id rest = graph_build_with(b, shift, x, bits * parts.count);
        bool is_last = parts.count + 1 >= least_count &&
                       graph_range_within(range_of(b, rest), -ldexp(1, bits), ldexp(1, bits) - 1);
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

static bool is_scan(const graph_node *node) {
    return graph_scan_of(node).dimension >= 0;
}

/* A limb's sum must fit a word. The formula sums it in runs, which a collective or a scan cannot.
 */
static int summed_bits(rewrite *r, const graph_node *node) {
    int spare = 31 - count_bits(r, node), spare_in_f32 = 24 - count_bits(r, node);
    int bits = node->opcode == GRAPH_SCATTER ? spare
               : is_scan(node)               ? spare_in_f32 - 1
               : is_collective(node)         ? spare_in_f32
                                             : MAX(spare_in_f32, MIN(spare, GRAPH_LIMB_BITS));
    if (bits < 1)
        rewrite_refuse(r, "it sums too many integers to be exact; sum them in parts");
    return bits;
}

/* The limbs of the node's array and, for a scatter, as many of its updates. */
static void limbs_of_values(graph_build *b, const graph_node *node, int bits, limbs parts[2]) {
    parts[0] = parts[1] = limbs_of(b, node->operands[0], bits, 1);
    if (node->opcode != GRAPH_SCATTER)
        return;
    parts[1] = limbs_of(b, node->operands[2], bits, parts[0].count);
    parts[0] = limbs_of(b, node->operands[0], bits, parts[1].count);
}

static graph_id on_limb(rewrite *r, graph_node node, const limbs parts[2], int i) {
    node.operands =
        (graph_id[]){parts[0].at[i], node.operands[node.operand_count > 1], parts[1].at[i]};
    node.shape.type = GRAPH_S32;
    return graph_add(r->b, node);
}

static graph_id sum_by_limbs(rewrite *r, graph_node node) {
    graph_build *b = r->b;
    graph_type type = graph_type_bytes(node.shape.type) < 4 ? GRAPH_S32 : node.shape.type;
    limbs parts[2];
    limbs_of_values(b, &node, summed_bits(r, &node), parts);
    graph_id total = GRAPH_NONE;
    for (int i = 0; i < parts[0].count; i++)
        total = add_shifted(b, total, on_limb(r, node, parts, i), i * parts[0].bits, type);
    return graph_build_convert(b, total, node.shape.type);
}

/* For each element of `limb`, the one of `result` that the node combined it into. */
static graph_id spread_back(graph_build *b, graph_node node, graph_id result, graph_id limb,
                            bool is_update) {
    graph_shape shape = *graph_shape_of(b, limb);
    if (is_update)
        return graph_add(b, (graph_node){.opcode = GRAPH_GATHER,
                                         .shape = shape,
                                         GRAPH_OPERANDS(result, node.operands[1]),
                                         .indexing = node.indexing});
    if (node.opcode != GRAPH_REDUCE)
        return result;
    graph_dims kept = graph_dims_others(&node.dimensions, shape.rank);
    return graph_build_broadcast(b, result, &shape, &kept);
}

/* Each limb's extreme is taken among the elements that had the extremes of those above it. */
static graph_id extreme_by_limbs(rewrite *r, graph_node node) {
    graph_build *b = r->b;
    bool scatters = node.opcode == GRAPH_SCATTER;
    limbs parts[2];
    limbs_of_values(b, &node, DIGIT_BITS, parts);
    double out = ldexp(node.combiner == GRAPH_MAXIMUM ? -2 : 2, DIGIT_BITS);
    graph_id total = GRAPH_NONE;
    for (int i = parts[0].count; i-- > 0;) {
        graph_id best = on_limb(r, node, parts, i);
        total = add_shifted(b, total, best, i * DIGIT_BITS, node.shape.type);
        for (int side = 0; i > 0 && side <= scatters; side++) {
            graph_id limb = parts[side].at[i];
            graph_id has_lost = RELATE(NE, limb, spread_back(b, node, best, limb, side));
            parts[side].at[i - 1] = REPLACE(parts[side].at[i - 1], has_lost, out);
        }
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

/* Combines the elements of each window along one dimension, from runs whose length doubles. */
static graph_id slid_along(graph_build *b, graph_node node, graph_id runs, int d) {
    int64_t size = node.window[d].size, step = node.window[d].window_dilation, done = 0;
    int64_t windows = graph_shape_of(b, runs)->dims[d] - (size - 1) * step;
    graph_id total = GRAPH_NONE;
    for (int64_t length = 1;; length *= 2) {
        if (size & length) {
            graph_id part = graph_build_stretch(b, runs, d, done * step, windows);
            total = done ? legal_combine(b, node.combiner, total, part) : part;
            done += length;
        }
        if (done == size)
            return total;
        int64_t count = graph_shape_of(b, runs)->dims[d] - length * step;
        graph_id first = graph_build_stretch(b, runs, d, 0, count);
        runs = legal_combine(b, node.combiner, first,
                             graph_build_stretch(b, runs, d, length * step, count));
    }
}

static graph_id by_doubling(graph_build *b, graph_node node) {
    graph_shape scalar = {.type = node.shape.type};
    graph_id identity = graph_build_splat(b, &scalar, graph_identity(node.combiner, scalar.type));
    graph_id x = graph_build_window_padding(b, node.operands[0], identity, node.window);
    for (int d = 0; d < node.shape.rank; d++)
        x = slid_along(b, node, x, d);
    return graph_build_window_place(b, x, node.window, &node.shape, 0);
}

/* Each window of the updates is put among ones, and multiplies the whole array. */
static graph_id window_by_window(rewrite *r, graph_node node) {
    graph_build *b = r->b;
    int64_t windows = (int64_t)graph_combined_count(&b->graph, &node) - 1;
    if (windows > MOST_FACTORS)
        rewrite_refuse(r,
                       "it multiplies 64-bit integers in over 256 places; convert them to 32 bits");
    graph_dims batch =
        graph_dims_others(&node.indexing->window_dims, graph_shape_of(b, node.operands[2])->rank);
    graph_id product = node.operands[0], ones = graph_build_splat_like(b, product, 1);
    for (int64_t window = 0; window < windows; window++) {
        graph_id indices = node.operands[1], updates = node.operands[2];
        int64_t rest = window;
        for (int d = 0; d < batch.count; d++) {
            int64_t size = graph_shape_of(b, indices)->dims[d];
            indices = graph_build_stretch(b, indices, d, rest % size, 1);
            updates = graph_build_stretch(b, updates, (int)batch.at[d], rest % size, 1);
            rest /= size;
        }
        graph_id factors = graph_add(b, (graph_node){.opcode = GRAPH_SCATTER,
                                                     .shape = node.shape,
                                                     GRAPH_OPERANDS(ones, indices, updates),
                                                     .indexing = node.indexing});
        product = BINARY(MULTIPLY, product, factors);
    }
    return product;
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
    if (is_scan(node) && !graph_range_suits_f32(node->range))
        return false;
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
    if (node.opcode == GRAPH_REDUCE_WINDOW)
        return by_doubling(r->b, node);
    if (node.combiner != GRAPH_MULTIPLY && node.opcode != GRAPH_REDUCE_SCATTER)
        return extreme_by_limbs(r, node);
    if (is_collective(&node))
        rewrite_refuse(r, "collectives combine in f32, which would round these integers; "
                          "gather them, and reduce on each rank");
    return node.opcode == GRAPH_REDUCE ? by_halving(r->b, node) : window_by_window(r, node);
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
    if (from == GRAPH_F8E4M3FN && r->chip->core < CORE_V4) { /* which cannot multiply that */
        x = CONVERT(BF16, x);
        y = CONVERT(BF16, y);
    }
    if (graph_type_is_float(from) && graph_type_is_float(type))
        return contract(b, node, x, y, type);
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
    limbs left = limbs_of(b, x, bits, 1), right = limbs_of(b, y, bits, 1);
    for (int i = 0; i < left.count; i++)
        for (int j = 0; j < right.count && (i + j) * bits < 64; j++)
            total = add_shifted(b, total, contract(b, node, left.at[i], right.at[j], GRAPH_S32),
                                (i + j) * bits, type);
    return total;
}
