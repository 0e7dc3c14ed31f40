/* Dots of quantised operands. A graph scales every weight and then multiplies, which for a few rows
 * is far more work than scaling the sums:
 *
 *     sum_k x[k] ((q[k, n] - z[g, n]) s[g, n] + c[g, n])         g: the group that k is in
 *         = sum_g (x_g . q_g[n]) s[g, n] + (sum x_g) (c[g, n] - z[g, n] s[g, n])
 *
 * With one group it is less work for any number of rows, and leaves 8-bit floats to the tensor
 * engine as they are. */
#include "base/numeric.h"
#include "graph/scalar.h"
#include "lower/accelerate/rules.h"

enum {
    LANES = TARGET_PARTITIONS,
    LARGEST_CODE = 256, /* any float type of 16 bits holds the integers up to it */
    GROUP_PER_ROW = 4   /* a row's sums cost as much to scale as so many weights do */
};

/* One side of a dot. */
typedef struct side {
    graph_id value;
    graph_dims batch, contracting;
} side;

/* An operand as (codes - zeros) * scales + offsets. All have the same elements in the same order.
 */
typedef struct quantised {
    graph_id codes, scales, zeros, offsets; /* the last two may be GRAPH_NONE */
    graph_shape fine;                       /* the shape that the scales are broadcast to */
    graph_dims varying;                     /* its dimensions that any of the three have */
    /* Its dimensions by their part in the dot. A group is a stretch of the contraction. */
    graph_dims batch, groups, within, own;
} quantised;

static bool is_byte_float(graph_type type) {
    return graph_type_is_float(type) && graph_type_bytes(type) == 1;
}

/* Through reshapes, and conversions that keep a float of at least 16 bits one. */
static const graph_node *plain(graph_build *b, graph_id id) {
    const graph_node *node = graph_node_of(b, id);
    while (node->opcode == GRAPH_RESHAPE ||
           (node->opcode == GRAPH_CONVERT && graph_type_is_float(node->shape.type) &&
            !is_byte_float(node->shape.type) &&
            graph_type_is_float(type_of(b, node->operands[0])) &&
            !is_byte_float(type_of(b, node->operands[0]))))
        node = graph_node_of(b, node->operands[0]);
    return node;
}

/* The small integers or 8-bit floats that `id` is an exact conversion of; or GRAPH_NONE. */
static graph_id codes_under(graph_build *b, graph_id id) {
    const graph_node *node = plain(b, id);
    if (node->opcode != GRAPH_CONVERT || is_byte_float(node->shape.type))
        return GRAPH_NONE;
    graph_id codes = node->operands[0];
    bool is_small = graph_type_is_float(type_of(b, codes))
                        ? graph_type_holds(node->shape.type, type_of(b, codes))
                        : graph_range_size(range_of(b, codes)) <= LARGEST_CODE;
    return is_small ? codes : GRAPH_NONE;
}

/* If `*id` is `opcode` of something and a broadcast, moves it to the former and gives the latter.
 */
static graph_id peel(graph_build *b, graph_id *id, graph_opcode opcode) {
    const graph_node *node = plain(b, *id);
    for (int i = 1; node->opcode == opcode && i >= (opcode == GRAPH_SUBTRACT); i--) {
        if (plain(b, node->operands[i])->opcode == GRAPH_BROADCAST) {
            *id = node->operands[!i];
            return node->operands[i];
        }
    }
    return GRAPH_NONE;
}

static bool take_apart(graph_build *b, graph_id id, quantised *q) {
    *q = (quantised){.offsets = peel(b, &id, GRAPH_ADD)};
    q->scales = peel(b, &id, GRAPH_MULTIPLY);
    q->zeros = peel(b, &id, GRAPH_SUBTRACT);
    q->codes = codes_under(b, id);
    if (q->scales == GRAPH_NONE || q->codes == GRAPH_NONE)
        return false;
    q->fine = plain(b, q->scales)->shape;
    const graph_id spread[] = {q->scales, q->zeros, q->offsets};
    for (size_t i = 0; i < COUNT_OF(spread); i++) {
        if (spread[i] == GRAPH_NONE)
            continue;
        const graph_node *node = plain(b, spread[i]);
        if (node->dimensions.count && !graph_same_dims(&node->shape, &q->fine))
            return false;
        for (int d = 0; d < node->dimensions.count; d++)
            if (!graph_dims_contain(&q->varying, node->dimensions.at[d]))
                graph_dims_append(b, &q->varying, node->dimensions.at[d]);
    }
    return true;
}

static graph_dims own_dims(const side *s, int rank) {
    graph_dims named = s->batch;
    for (int i = 0; i < s->contracting.count; i++)
        named.at[named.count++] = s->contracting.at[i];
    return graph_dims_others(&named, rank);
}

/* Appends the fine dimensions of which the operand's `dims` consist. */
static void append_parts(graph_dims *to, const graph_dims *dims, const graph_dims *order,
                         const int *first_part) {
    for (int i = 0; i < dims->count; i++)
        for (int d = first_part[order->at[dims->at[i]]]; d < first_part[order->at[dims->at[i]] + 1];
             d++)
            to->at[to->count++] = d;
}

static bool match(graph_build *b, const side *weights, quantised *q) {
    const graph_node *node = graph_node_of(b, weights->value);
    int rank = node->shape.rank, first_part[GRAPH_MAX_RANK + 1] = {0};
    bool is_turned = node->opcode == GRAPH_TRANSPOSE;
    graph_dims order = is_turned ? node->dimensions : graph_dims_others(&(graph_dims){0}, rank);
    graph_id unturned = is_turned ? node->operands[0] : weights->value;
    if (!take_apart(b, unturned, q))
        return false;
    for (int d = 0, part = 0; d < rank; first_part[++d] = part) {
        int64_t size = 1, wanted = graph_shape_of(b, unturned)->dims[d];
        while (size < wanted)
            size *= q->fine.dims[part++];
        if (size != wanted)
            return false;
    }
    graph_dims own = own_dims(weights, rank), summed = {0};
    append_parts(&q->batch, &weights->batch, &order, first_part);
    append_parts(&q->own, &own, &order, first_part);
    append_parts(&summed, &weights->contracting, &order, first_part);
    for (int i = 0; i < summed.count; i++) {
        bool varies = graph_dims_contain(&q->varying, summed.at[i]);
        if (varies && q->within.count)
            return false;
        graph_dims_append(b, varies ? &q->groups : &q->within, summed.at[i]);
    }
    return q->within.count > 0;
}

static int64_t size_along(const graph_shape *shape, const graph_dims *dims) {
    int64_t size = 1;
    for (int i = 0; i < dims->count; i++)
        size *= shape->dims[dims->at[i]];
    return size;
}

/* `x` with one dimension for each of the lists, which between them name all of its own. */
static graph_id arranged(graph_build *b, graph_id x, const graph_dims *lists, int count) {
    graph_dims order = {0};
    graph_shape shape = {0};
    for (int i = 0; i < count; i++) {
        graph_shape_append(b, &shape, size_along(graph_shape_of(b, x), &lists[i]));
        for (int d = 0; d < lists[i].count; d++)
            graph_dims_append(b, &order, lists[i].at[d]);
    }
    return graph_build_reshape(b, graph_build_transpose(b, x, &order), &shape);
}

/* The scales, zeros or offsets, as f32 of [batch, group, own]. */
static graph_id for_each_group(graph_build *b, const quantised *q, graph_id spread) {
    const graph_node *node = plain(b, spread);
    graph_shape shape = q->fine;
    for (int i = 0; i < q->within.count; i++)
        shape.dims[q->within.at[i]] = 1;
    graph_id x =
        graph_build_broadcast(b, CONVERT(F32, node->operands[0]), &shape, &node->dimensions);
    x = arranged(b, x, (graph_dims[]){q->batch, q->groups, q->within, q->own}, 4);
    const int64_t *dims = graph_shape_of(b, x)->dims;
    return RESHAPE(x, dims[0], dims[1], dims[3]);
}

static graph_id product(graph_build *b, const side sides[2], graph_type type);

/* [batch, group, row, own] from rows of [batch, row, group, within] and codes of [batch, group,
 * within, own]. Short groups go through the tensor engine side by side, each with a copy of the
 * rows that is zero for the others. An infinite code would not stand that. */
static graph_id sums_of_groups(graph_build *b, graph_id rows, graph_id codes, bool are_finite) {
    graph_shape x = *graph_shape_of(b, rows), w = *graph_shape_of(b, codes);
    int64_t batch = x.dims[0], count = x.dims[1], groups = x.dims[2], within = x.dims[3];
    int64_t together = are_finite ? MAX(LANES / within, 1) : 1;
    while (groups % together)
        together--;
    int64_t bundles = groups / together, width = together * within;
    const graph_shape *copies = SHAPE(S32, batch, bundles, together, count, together, within);
    rows = BROADCAST(RESHAPE(rows, batch, count, bundles, together, within), copies, 0, 3, 1, 4, 5);
    rows = SELECT(RELATE(EQ, graph_build_iota(b, copies, 2), graph_build_iota(b, copies, 4)), rows,
                  graph_build_splat_like(b, rows, 0));
    rows = RESHAPE(rows, batch, bundles, together * count, width);
    side sides[] = {{together > 1 ? graph_build_stored(b, rows) : rows, *DIMS(0, 1), *DIMS(3)},
                    {RESHAPE(codes, batch, bundles, width, w.dims[3]), *DIMS(0, 1), *DIMS(2)}};
    return RESHAPE(product(b, sides, GRAPH_F32), batch, groups, count, w.dims[3]);
}

/* As [batch, row, own]. */
static graph_id scaled_after(graph_build *b, const side *data, const quantised *q) {
    graph_dims lists[] = {data->batch, own_dims(data, graph_shape_of(b, data->value)->rank),
                          data->contracting};
    graph_id codes = graph_build_reshape(b, q->codes, &q->fine);
    codes = arranged(b, codes, (graph_dims[]){q->batch, q->groups, q->within, q->own}, 4);
    graph_id rows = arranged(b, data->value, lists, 3);
    graph_shape w = *graph_shape_of(b, codes);
    rows = RESHAPE(rows, w.dims[0], graph_shape_of(b, rows)->dims[1], w.dims[1], w.dims[2]);
    graph_id sums = sums_of_groups(b, rows, graph_build_convert(b, codes, type_of(b, rows)),
                                   !graph_type_is_float(w.type));

    graph_shape all = *graph_shape_of(b, sums);
    graph_id totals = BROADCAST(REDUCE(ADD, CONVERT(F32, rows), 3), &all, 0, 2, 1);
    if (q->zeros != GRAPH_NONE)
        sums = BINARY(
            SUBTRACT, sums,
            BINARY(MULTIPLY, totals, BROADCAST(for_each_group(b, q, q->zeros), &all, 0, 1, 3)));
    sums = BINARY(MULTIPLY, sums, BROADCAST(for_each_group(b, q, q->scales), &all, 0, 1, 3));
    if (q->offsets != GRAPH_NONE)
        sums = BINARY(
            ADD, sums,
            BINARY(MULTIPLY, totals, BROADCAST(for_each_group(b, q, q->offsets), &all, 0, 1, 3)));
    return REDUCE(ADD, sums, 1);
}

static bool is_worth_it(graph_build *b, const side *data, const quantised *q) {
    const graph_shape *shape = graph_shape_of(b, data->value);
    graph_dims rows = own_dims(data, shape->rank);
    return q->groups.count == 0 ||
           size_along(shape, &rows) * GROUP_PER_ROW <= size_along(&q->fine, &q->within);
}

/* The 8-bit floats that `x` was widened from, in its shape; or `x`. */
static graph_id unwidened(graph_build *b, graph_id x) {
    graph_id codes = codes_under(b, x);
    return codes != GRAPH_NONE && is_byte_float(type_of(b, codes)) &&
                   type_of(b, codes) != GRAPH_F8E8M0FNU
               ? graph_build_reshape(b, codes, graph_shape_of(b, x))
               : x;
}

/* The dot's elements in their order, in any shape; GRAPH_NONE if no rule applies. */
static graph_id faster_product(graph_build *b, const side sides[2], graph_type type) {
    for (int i = 1; i >= 0; i--) {
        quantised q;
        if (!match(b, &sides[i], &q) || !is_worth_it(b, &sides[!i], &q))
            continue;
        graph_id result = graph_build_convert(b, scaled_after(b, &sides[!i], &q), type);
        return i ? result : graph_build_transpose(b, result, DIMS(0, 2, 1));
    }
    side narrow[] = {sides[0], sides[1]};
    for (int i = 0; i < 2; i++)
        narrow[i].value = unwidened(b, sides[i].value);
    bool are_narrower = narrow[0].value != sides[0].value &&
                        type_of(b, narrow[0].value) == type_of(b, narrow[1].value);
    return are_narrower ? product(b, narrow, type) : GRAPH_NONE;
}

static graph_id product(graph_build *b, const side sides[2], graph_type type) {
    side squeezed[2];
    for (int i = 0; i < 2; i++) {
        const graph_shape *shape = graph_shape_of(b, sides[i].value);
        squeezed[i] = (side){graph_build_squeeze(b, sides[i].value),
                             graph_dims_squeezed(&sides[i].batch, shape),
                             graph_dims_squeezed(&sides[i].contracting, shape)};
    }
    graph_dot dot = {sides[0].batch, sides[1].batch, sides[0].contracting, sides[1].contracting};
    graph_id faster = faster_product(b, squeezed, type);
    return faster != GRAPH_NONE ? faster
                                : graph_build_dot(b, sides[0].value, sides[1].value, &dot, type);
}

graph_id fast_quantised_dot(rewrite *r, graph_node node) {
    graph_build *b = r->b;
    graph_type from = type_of(b, node.operands[0]);
    if (!graph_type_is_float(from) || is_byte_float(from) || from == GRAPH_F64 ||
        !graph_type_is_float(node.shape.type))
        return GRAPH_NONE;
    side sides[] = {{node.operands[0], node.dot->lhs_batch, node.dot->lhs_contracting},
                    {node.operands[1], node.dot->rhs_batch, node.dot->rhs_contracting}};
    graph_id result = faster_product(b, sides, node.shape.type);
    return result == GRAPH_NONE ? result : graph_build_reshape(b, result, &node.shape);
}
