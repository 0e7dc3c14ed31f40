/* Top-k, and sorts, which become top-ks. */
#include "base/numeric.h"
#include "graph/build/shorthand.h"
#include "graph/hlo/probe.h"

#include <math.h>
#include <string.h>

enum { MOST_SORTED_ARRAYS = 64 }; /* the time to find the keys grows with its square */

static hlo_value top_k(hlo_step *step) {
    const char *largest = hlo_text(step, "largest", "true");
    graph_top_k top = graph_build_top_k(step->b, hlo_operand(step, 0), hlo_integer(step, "k", 0),
                                        strcmp(largest, "false") != 0);
    return hlo_tuple(
        step, (hlo_value[]){hlo_array(top.values), hlo_as_declared(step, top.indices, 1)}, 2);
}

/* Whether the callee puts `left` before `right` in operand `key`, where the others are equal. */
static bool puts_before(hlo_step *step, uint32_t key, double left, double right) {
    hlo_value *pairs = GRAPH_NEW(step->b->context, hlo_value, 2 * (size_t)step->count);
    for (uint32_t i = 0; i < step->count; i++) {
        pairs[2 * i] = hlo_probe(step, i, i == key ? left : 0);
        pairs[2 * i + 1] = hlo_probe(step, i, i == key ? right : 0);
    }
    return hlo_known(step, hlo_call(step, 0, pairs, 2 * step->count)) != 0;
}

/* Whether it puts first the lesser `sign` * operand `key`. A sign of 0 asks whether it ignores
 * that. */
static bool orders_by(hlo_step *step, uint32_t key, double sign) {
    for (size_t i = 0; i < PROBE_COUNT * PROBE_COUNT; i++) {
        double left = hlo_known(step, hlo_probe(step, key, hlo_probes[i / PROBE_COUNT]));
        double right = hlo_known(step, hlo_probe(step, key, hlo_probes[i % PROBE_COUNT]));
        if (puts_before(step, key, left, right) != (sign * left < sign * right))
            return false;
    }
    return true;
}

/* Whether the callee goes by operand `key` where every later key says otherwise. */
static bool outranks_the_later(hlo_step *step, uint32_t key, const int *signs) {
    hlo_value *pairs = GRAPH_NEW(step->b->context, hlo_value, 2 * (size_t)step->count);
    for (uint32_t i = 0; i < step->count; i++) {
        int order = i < key ? 0 : i == key ? signs[i] : -signs[i];
        pairs[2 * i] = hlo_probe(step, i, order < 0);
        pairs[2 * i + 1] = hlo_probe(step, i, order > 0);
    }
    return hlo_known(step, hlo_call(step, 0, pairs, 2 * step->count)) != 0;
}

/* For each operand: 1 if it is a rising key, -1 if a falling one, and 0 if it is only carried. */
static const int *key_signs(hlo_step *step) {
    GRAPH_REQUIRE(step->b, step->count <= MOST_SORTED_ARRAYS,
                  "a sort of more than %d arrays is not supported", MOST_SORTED_ARRAYS);
    int *signs = GRAPH_NEW(step->b->context, int, step->count);
    bool is_known = true;
    for (uint32_t i = step->count; is_known && i-- > 0;) {
        signs[i] = orders_by(step, i, 1) ? 1 : orders_by(step, i, -1) ? -1 : 0;
        is_known = signs[i] ? outranks_the_later(step, i, signs) : orders_by(step, i, 0);
    }
    GRAPH_REQUIRE(step->b, is_known,
                  "a sort is supported only by the values of its operands, in their order");
    return signs;
}

static bool ranks_below(hlo_step *step, uint32_t key, int sign, double left, double right) {
    return sign > 0 ? puts_before(step, key, left, right) : puts_before(step, key, right, left);
}

/* A key with one zero and one NaN where the callee tells none apart, so that its total order is the
 * callee's. A NaN that the callee gives no place is the largest, as in NumPy. */
static graph_id canonical(hlo_step *step, uint32_t key, int sign, graph_id x) {
    graph_build *b = step->b;
    if (!graph_type_is_float(graph_shape_of(b, x)->type))
        return x;
    if (!ranks_below(step, key, sign, -0.0, 0))
        x = REPLACE(x, COMPARE(EQ, x, 0), 0);
    if (!ranks_below(step, key, sign, -NAN, 0))
        return REPLACE(x, RELATE(NE, x, x), NAN);
    if (ranks_below(step, key, sign, NAN, 0))
        return UNARY(NEGATE, REPLACE(UNARY(NEGATE, x), RELATE(NE, x, x), NAN));
    return x;
}

/* `x` in the order `places`. Frameworks carry an iota to get just those. */
static graph_id reordered(graph_build *b, graph_id x, graph_id places) {
    graph_shape shape = *graph_shape_of(b, x);
    if (x == graph_build_iota(b, &shape, shape.rank - 1))
        return graph_build_convert(b, places, shape.type);
    return graph_build_take_along_last(b, x, places);
}

/* The first `kept` of each operand, once sorted. A top-k leaves equals in order, so the keys are
 * taken from last to first. */
static graph_id *sorted(hlo_step *step, int dimension, int64_t kept) {
    graph_build *b = step->b;
    graph_shape shape = *graph_shape_of(b, hlo_operand(step, 0));
    const int *signs = key_signs(step);
    graph_id *rows = GRAPH_NEW(b->context, graph_id, step->count);
    for (uint32_t i = 0; i < step->count; i++) {
        GRAPH_REQUIRE(b, graph_same_dims(graph_shape_of(b, hlo_operand(step, i)), &shape),
                      "the arrays of a sort must have the same dimensions");
        rows[i] = graph_build_move_dimension(b, hlo_operand(step, i), dimension, shape.rank - 1);
    }
    for (uint32_t key = step->count; key-- > 0;) {
        if (signs[key] == 0)
            continue;
        int64_t k = key == 0 ? kept : shape.dims[dimension];
        graph_top_k top =
            graph_build_top_k(b, canonical(step, key, signs[key], rows[key]), k, signs[key] < 0);
        for (uint32_t i = 0; i < step->count; i++)
            rows[i] = i == key ? top.values : reordered(b, rows[i], top.indices);
    }
    for (uint32_t i = 0; i < step->count; i++)
        rows[i] = graph_build_move_dimension(b, rows[i], shape.rank - 1, dimension);
    return rows;
}

/* torch-xla writes a top-k as a sort and slices. What they leave out is filled with zeros. */
static hlo_value sort(hlo_step *step) {
    graph_build *b = step->b;
    graph_shape shape = *graph_shape_of(b, hlo_operand(step, 0));
    int64_t dimension = hlo_integer(step, "dimensions", -1);
    dimension += dimension < 0 ? shape.rank : 0;
    graph_check_dimension(b, dimension, &shape);
    int64_t length = shape.dims[dimension];
    int64_t needed = MAX(MIN(hlo_used_length(step, (int)dimension), length), 1);
    graph_id *heads = sorted(step, (int)dimension, needed);
    hlo_value *results = GRAPH_NEW(b->context, hlo_value, step->count);
    for (uint32_t i = 0; i < step->count; i++) {
        graph_shape rest = *graph_shape_of(b, heads[i]);
        rest.dims[dimension] = length - rest.dims[dimension];
        if (rest.dims[dimension] > 0)
            heads[i] = graph_build_concatenate(
                b, (graph_id[]){heads[i], graph_build_splat(b, &rest, 0)}, 2, dimension);
        results[i] = hlo_array(heads[i]);
    }
    return hlo_results(step, results, step->count);
}

/* JAX's approx_max_k: a sort's arrays, and then their initial values. The exact answer will do. */
hlo_value hlo_approximate_top_k(hlo_step *step) {
    graph_shape shape = *graph_shape_of(step->b, hlo_operand(step, 0));
    const graph_shape *result = hlo_declared(step, 0);
    int dimension = shape.rank - 1;
    for (int d = 0; d < shape.rank; d++)
        dimension = shape.dims[d] != result->dims[d] ? d : dimension;
    graph_check_dimension(step->b, dimension, result);
    hlo_step arrays = *step;
    arrays.count /= 2;
    const graph_id *heads = sorted(&arrays, dimension, result->dims[dimension]);
    hlo_value *results = GRAPH_NEW(step->b->context, hlo_value, arrays.count);
    for (uint32_t i = 0; i < arrays.count; i++)
        results[i] = hlo_array(heads[i]);
    return hlo_results(step, results, arrays.count);
}

const hlo_rule hlo_sort_rules[] = {
    {"topk", 1, .value = top_k},
    {"sort", -1, .value = sort},
    {0},
};
