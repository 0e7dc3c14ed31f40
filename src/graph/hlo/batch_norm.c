/* Batch normalisation, which is also how torch-xla writes a layer norm. */
#include "graph/hlo/formula.h"

static graph_dims feature_dimension(hlo_step *step) {
    return (graph_dims){1, {hlo_integer(step, "feature_index", 0)}};
}

static graph_id per_feature(hlo_step *step, graph_id values) {
    graph_dims feature = feature_dimension(step);
    return graph_build_broadcast(step->b, values, graph_shape_of(step->b, hlo_operand(step, 0)),
                                 &feature);
}

static graph_id inverse_deviation(hlo_step *step, graph_id variance) {
    graph_build *b = step->b;
    return UNARY(RSQRT, WITH(ADD, variance, strtod(hlo_text(step, "epsilon", "0"), NULL)));
}

/* Operands 1 and 2 are the scale and the offset. */
static graph_id normalise(hlo_step *step, graph_id centred, graph_id variance) {
    graph_build *b = step->b;
    graph_id scale = BINARY(MULTIPLY, hlo_wide_operand(step, 1), inverse_deviation(step, variance));
    graph_id scaled = BINARY(MULTIPLY, centred, per_feature(step, scale));
    return hlo_narrowed(step, BINARY(ADD, scaled, per_feature(step, hlo_wide_operand(step, 2))));
}

static graph_id batch_norm_inference(hlo_step *step) {
    graph_build *b = step->b;
    graph_id mean = per_feature(step, hlo_wide_operand(step, 3));
    return normalise(step, BINARY(SUBTRACT, hlo_wide_operand(step, 0), mean),
                     hlo_wide_operand(step, 4));
}

static graph_id feature_sum(hlo_step *step, graph_id x) {
    graph_dims feature = feature_dimension(step);
    graph_dims others = graph_dims_others(&feature, graph_shape_of(step->b, x)->rank);
    return graph_build_reduce(step->b, GRAPH_ADD, x, &others);
}

static graph_id feature_mean(hlo_step *step, graph_id x) {
    graph_build *b = step->b;
    graph_id sum = feature_sum(step, x);
    return WITH(DIVIDE, sum,
                (double)graph_shape_elements(graph_shape_of(b, x)) /
                    (double)graph_shape_elements(graph_shape_of(b, sum)));
}

static hlo_value batch_norm_training(hlo_step *step) {
    graph_build *b = step->b;
    graph_id x = hlo_wide_operand(step, 0), mean = feature_mean(step, x);
    graph_id centred = BINARY(SUBTRACT, x, per_feature(step, mean));
    graph_id variance = feature_mean(step, BINARY(MULTIPLY, centred, centred));
    hlo_value results[] = {hlo_array(normalise(step, centred, variance)),
                           hlo_as_declared(step, mean, 1), hlo_as_declared(step, variance, 2)};
    return hlo_tuple(step, results, 3);
}

/* From the input, scale, mean, variance and the result's gradient, to the gradients of the input,
 * scale and offset. */
static hlo_value batch_norm_gradient(hlo_step *step) {
    graph_build *b = step->b;
    graph_id factor = inverse_deviation(step, hlo_wide_operand(step, 3));
    graph_id centred =
        BINARY(SUBTRACT, hlo_wide_operand(step, 0), per_feature(step, hlo_wide_operand(step, 2)));
    graph_id normal = BINARY(MULTIPLY, centred, per_feature(step, factor));
    graph_id given = hlo_wide_operand(step, 4), product = BINARY(MULTIPLY, given, normal);
    graph_id rest = BINARY(SUBTRACT, given, per_feature(step, feature_mean(step, given)));
    rest = BINARY(SUBTRACT, rest,
                  BINARY(MULTIPLY, normal, per_feature(step, feature_mean(step, product))));
    graph_id scale = per_feature(step, BINARY(MULTIPLY, hlo_wide_operand(step, 1), factor));
    hlo_value results[] = {hlo_as_declared(step, BINARY(MULTIPLY, rest, scale), 0),
                           hlo_as_declared(step, feature_sum(step, product), 1),
                           hlo_as_declared(step, feature_sum(step, given), 2)};
    return hlo_tuple(step, results, 3);
}

const hlo_rule hlo_batch_norm_rules[] = {
    {"batch-norm-inference", 5, .array = batch_norm_inference},
    {"batch-norm-training", 3, .value = batch_norm_training},
    {"batch-norm-grad", 5, .value = batch_norm_gradient},
    {0},
};
