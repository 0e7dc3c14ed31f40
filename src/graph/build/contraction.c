/* Builds dots and convolutions. */
#include "graph/build/build.h"
#include "graph/scalar.h"

#include <inttypes.h>

/* Converts the operands to one type that holds both. */
static void unify_types(graph_build *b, graph_id *lhs, graph_id *rhs, graph_type result) {
    graph_type left = graph_shape_of(b, *lhs)->type, right = graph_shape_of(b, *rhs)->type;
    graph_type common = graph_type_holds(left, right)   ? left
                        : graph_type_holds(right, left) ? right
                                                        : result;
    common = common == GRAPH_PRED ? GRAPH_S32 : common;
    *lhs = graph_build_convert(b, *lhs, common);
    *rhs = graph_build_convert(b, *rhs, common);
}

static void check_pairs(graph_build *b, const char *what, graph_id lhs, const graph_dims *left,
                        graph_id rhs, const graph_dims *right) {
    bool same = left->count == right->count;
    for (int i = 0; same && i < left->count; i++)
        same =
            graph_shape_of(b, lhs)->dims[left->at[i]] == graph_shape_of(b, rhs)->dims[right->at[i]];
    GRAPH_REQUIRE(b, same, "the %s dimensions disagree: %s of %s and %s of %s", what,
                  graph_describe_dims(b->context, left), graph_describe(b, lhs),
                  graph_describe_dims(b->context, right), graph_describe(b, rhs));
}

static graph_dims free_dims(graph_build *b, graph_id x, const graph_dims *batch,
                            const graph_dims *contracting) {
    graph_dims named = *batch;
    for (int i = 0; i < contracting->count; i++)
        graph_dims_append(b, &named, contracting->at[i]);
    graph_check_dims(b, &named, graph_shape_of(b, x));
    return graph_dims_others(&named, graph_shape_of(b, x)->rank);
}

static graph_shape dot_shape(graph_build *b, graph_id lhs, graph_id rhs, const graph_dot *dot,
                             graph_type type) {
    graph_dims left = free_dims(b, lhs, &dot->lhs_batch, &dot->lhs_contracting);
    graph_dims right = free_dims(b, rhs, &dot->rhs_batch, &dot->rhs_contracting);
    check_pairs(b, "batch", lhs, &dot->lhs_batch, rhs, &dot->rhs_batch);
    check_pairs(b, "contracting", lhs, &dot->lhs_contracting, rhs, &dot->rhs_contracting);
    graph_shape result = {.type = type};
    for (int i = 0; i < dot->lhs_batch.count; i++)
        graph_shape_append(b, &result, graph_shape_of(b, lhs)->dims[dot->lhs_batch.at[i]]);
    for (int i = 0; i < left.count; i++)
        graph_shape_append(b, &result, graph_shape_of(b, lhs)->dims[left.at[i]]);
    for (int i = 0; i < right.count; i++)
        graph_shape_append(b, &result, graph_shape_of(b, rhs)->dims[right.at[i]]);
    return result;
}

/* One factor of an outer product, in the result's shape. Its free dimensions go to `first_free` on.
 */
static graph_id outer_factor(graph_build *b, graph_id x, const graph_dims *batch, int first_free,
                             const graph_shape *result) {
    const graph_shape *shape = graph_shape_of(b, x);
    graph_dims map = {.count = shape->rank}, others = graph_dims_others(batch, shape->rank);
    for (int i = 0; i < batch->count; i++)
        map.at[batch->at[i]] = i;
    for (int i = 0; i < others.count; i++)
        map.at[others.at[i]] = first_free + i;
    if (graph_type_holds(result->type, shape->type))
        x = graph_build_convert(b, x, result->type);
    return graph_build_broadcast(b, x, result, &map);
}

graph_id graph_build_dot(graph_build *b, graph_id lhs, graph_id rhs, const graph_dot *dot,
                         graph_type type) {
    graph_shape result = dot_shape(b, lhs, rhs, dot, type), squeezed = graph_squeezed(&result);
    unify_types(b, &lhs, &rhs, type);
    const graph_shape *left = graph_shape_of(b, lhs), *right = graph_shape_of(b, rhs);
    graph_dot plain = {graph_dims_squeezed(&dot->lhs_batch, left),
                       graph_dims_squeezed(&dot->rhs_batch, right),
                       graph_dims_squeezed(&dot->lhs_contracting, left),
                       graph_dims_squeezed(&dot->rhs_contracting, right)};
    lhs = graph_build_squeeze(b, lhs);
    rhs = graph_build_squeeze(b, rhs);
    graph_id product;
    if (plain.lhs_contracting.count > 0) {
        product = graph_add(b, (graph_node){.opcode = GRAPH_DOT,
                                            .shape = squeezed,
                                            GRAPH_OPERANDS(lhs, rhs),
                                            .dot = &plain});
    } else {
        rhs = outer_factor(b, rhs, &plain.rhs_batch, graph_shape_of(b, lhs)->rank, &squeezed);
        lhs = outer_factor(b, lhs, &plain.lhs_batch, plain.lhs_batch.count, &squeezed);
        product = graph_build_convert(b, graph_build_binary(b, GRAPH_MULTIPLY, lhs, rhs), type);
    }
    return graph_build_reshape(b, product, &result);
}

static void check_labels(graph_build *b, const graph_shape *shape, int first, int second,
                         const int *spatial, int spatial_count) {
    graph_dims labels = {2 + spatial_count, {first, second}};
    for (int i = 0; i < spatial_count; i++)
        labels.at[2 + i] = spatial[i];
    GRAPH_REQUIRE(b, shape->rank == labels.count,
                  "a convolution with %d spatial dimensions does not take %s", spatial_count,
                  graph_describe_shape(b->context, shape));
    graph_check_dims(b, &labels, shape);
}

graph_id graph_build_convolution(graph_build *b, graph_id input, graph_id kernel,
                                 const graph_convolution *convolution, graph_type type) {
    const graph_convolution *c = convolution;
    const graph_shape *in = graph_shape_of(b, input), *weights = graph_shape_of(b, kernel);
    graph_shape result = graph_retyped(in, type);
    check_labels(b, in, c->input_batch, c->input_feature, c->input_spatial, c->spatial_count);
    check_labels(b, weights, c->kernel_input, c->kernel_output, c->kernel_spatial,
                 c->spatial_count);
    check_labels(b, &result, c->output_batch, c->output_feature, c->output_spatial,
                 c->spatial_count);
    int64_t features = weights->dims[c->kernel_output], batch = in->dims[c->input_batch];
    GRAPH_REQUIRE(
        b,
        c->feature_groups > 0 && c->batch_groups > 0 &&
            in->dims[c->input_feature] == weights->dims[c->kernel_input] * c->feature_groups &&
            features % (c->feature_groups * c->batch_groups) == 0 && batch % c->batch_groups == 0,
        "the features of the input %s and the kernel %s disagree, with %" PRId64
        " feature and %" PRId64 " batch groups",
        graph_describe(b, input), graph_describe(b, kernel), c->feature_groups, c->batch_groups);
    result.dims[c->output_batch] = batch / c->batch_groups;
    result.dims[c->output_feature] = features;
    for (int i = 0; i < c->spatial_count; i++) {
        GRAPH_REQUIRE(b, c->window[i].size == weights->dims[c->kernel_spatial[i]],
                      "the window's size disagrees with the kernel %s", graph_describe(b, kernel));
        result.dims[c->output_spatial[i]] =
            graph_windowed_size(b, in->dims[c->input_spatial[i]], &c->window[i]);
    }
    unify_types(b, &input, &kernel, type);
    return graph_add(b, (graph_node){.opcode = GRAPH_CONVOLUTION,
                                     .shape = result,
                                     GRAPH_OPERANDS(input, kernel),
                                     .convolution = c});
}
