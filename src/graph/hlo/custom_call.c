/* The custom calls whose meaning is public: those of torch-neuronx, whose backend_config is a
 * dimension or a count, and the markers that frameworks leave for their compilers. */
#include "graph/hlo/formula.h"

#include <string.h>

static graph_id error_function(hlo_step *step) {
    return graph_build_unary(step->b, GRAPH_ERF, hlo_operand(step, 0));
}

static graph_id silu(hlo_step *step) {
    graph_build *b = step->b;
    graph_id x = hlo_wide_operand(step, 0);
    return hlo_narrowed(step, BINARY(MULTIPLY, x, UNARY(LOGISTIC, x)));
}

/* x * (1 + gate) / 2 */
static graph_id gated(hlo_step *step, graph_id x, graph_id gate) {
    graph_build *b = step->b;
    return hlo_narrowed(step, BINARY(MULTIPLY, x, WITH(MULTIPLY, WITH(ADD, gate, 1), 0.5)));
}

static graph_id gelu(hlo_step *step) {
    graph_build *b = step->b;
    graph_id x = hlo_wide_operand(step, 0);
    return gated(step, x, UNARY(ERF, WITH(MULTIPLY, x, 0.7071067811865476)));
}

static graph_id gelu_by_tanh(hlo_step *step) {
    graph_build *b = step->b;
    graph_id x = hlo_wide_operand(step, 0);
    graph_id cubic = BINARY(ADD, x, WITH(MULTIPLY, WITH(POWER, x, 3), 0.044715));
    return gated(step, x, UNARY(TANH, WITH(MULTIPLY, cubic, 0.7978845608028654)));
}

/* The caller multiplies it by the result's gradient. */
static graph_id gelu_derivative(hlo_step *step) {
    graph_build *b = step->b;
    graph_id x = hlo_wide_operand(step, 0);
    graph_id share =
        WITH(ADD, WITH(MULTIPLY, UNARY(ERF, WITH(MULTIPLY, x, 0.7071067811865476)), 0.5), 0.5);
    graph_id bell = UNARY(EXPONENTIAL, WITH(MULTIPLY, BINARY(MULTIPLY, x, x), -0.5));
    return hlo_narrowed(
        step, BINARY(ADD, share, BINARY(MULTIPLY, WITH(MULTIPLY, x, 0.3989422804014327), bell)));
}

static graph_id silu_derivative(hlo_step *step) {
    graph_build *b = step->b;
    graph_id x = hlo_wide_operand(step, 0), gate = UNARY(LOGISTIC, x);
    graph_id rest = BINARY(SUBTRACT, x, BINARY(MULTIPLY, x, gate));
    return hlo_narrowed(step, BINARY(MULTIPLY, gate, WITH(ADD, rest, 1)));
}

/* The dimension that backend_config names; the last if it is empty. */
static graph_dims configured_dimension(hlo_step *step) {
    const graph_shape *shape = graph_shape_of(step->b, hlo_operand(step, 0));
    const char *config = hlo_text(step, "backend_config", "");
    char *end;
    int64_t dimension = strtoll(config, &end, 10);
    GRAPH_REQUIRE(step->b, !*end, "the backend_config must be a dimension, not '%.40s'", config);
    dimension = *config ? dimension : -1;
    dimension += dimension < 0 ? shape->rank : 0;
    graph_check_dimension(step->b, dimension, shape);
    return (graph_dims){1, {dimension}};
}

static graph_id softmax(hlo_step *step) {
    graph_build *b = step->b;
    graph_dims along = configured_dimension(step);
    graph_id x = hlo_wide_operand(step, 0);
    graph_id largest = graph_build_reduce_in_place(b, GRAPH_MAXIMUM, x, &along);
    graph_id weights = UNARY(EXPONENTIAL, BINARY(SUBTRACT, x, largest));
    graph_id sum = graph_build_reduce_in_place(b, GRAPH_ADD, weights, &along);
    return hlo_narrowed(step, BINARY(DIVIDE, weights, sum));
}

/* The operands are the result's gradient and the result. */
static graph_id softmax_gradient(hlo_step *step) {
    graph_build *b = step->b;
    graph_dims along = configured_dimension(step);
    graph_id given = hlo_wide_operand(step, 0), weights = hlo_wide_operand(step, 1);
    graph_id mean =
        graph_build_reduce_in_place(b, GRAPH_ADD, BINARY(MULTIPLY, given, weights), &along);
    return hlo_narrowed(step, BINARY(MULTIPLY, weights, BINARY(SUBTRACT, given, mean)));
}

/* The operands are the input, the weights and epsilon. */
static graph_id rms_norm(hlo_step *step) {
    graph_build *b = step->b;
    graph_dims along = configured_dimension(step);
    graph_id x = hlo_wide_operand(step, 0), weights = hlo_wide_operand(step, 1);
    const graph_shape *shape = graph_shape_of(b, x);
    graph_id sum = graph_build_reduce(b, GRAPH_ADD, BINARY(MULTIPLY, x, x), &along);
    graph_id mean = WITH(DIVIDE, sum, (double)shape->dims[along.at[0]]);
    graph_id epsilon = graph_build_squeeze(b, hlo_wide_operand(step, 2));
    graph_id scale =
        UNARY(RSQRT, BINARY(ADD, mean, graph_build_spread(b, epsilon, graph_shape_of(b, mean))));
    graph_dims others = graph_dims_others(&along, shape->rank);
    x = BINARY(MULTIPLY, x, graph_build_broadcast(b, scale, shape, &others));
    weights = graph_build_reshape(b, weights, &(graph_shape){0, 1, {shape->dims[along.at[0]]}});
    return hlo_narrowed(step,
                        BINARY(MULTIPLY, x, graph_build_broadcast(b, weights, shape, &along)));
}

static hlo_value arg_extreme(hlo_step *step, graph_opcode extreme) {
    graph_build *b = step->b;
    graph_dims along = configured_dimension(step);
    graph_id x = hlo_operand(step, 0);
    graph_shape shape = graph_retyped(graph_shape_of(b, x), GRAPH_S32);
    graph_id indices = graph_build_iota(b, &shape, along.at[0]);
    return hlo_as_declared(step, graph_build_arg_extreme(b, extreme, x, indices, &along), 0);
}

static hlo_value arg_max(hlo_step *step) {
    return arg_extreme(step, GRAPH_MAXIMUM);
}

static hlo_value arg_min(hlo_step *step) {
    return arg_extreme(step, GRAPH_MINIMUM);
}

static hlo_value top_k(hlo_step *step) {
    const graph_shape *result = hlo_declared(step, 0);
    int64_t k = result->rank ? result->dims[result->rank - 1] : 0;
    graph_top_k top = graph_build_top_k(step->b, hlo_operand(step, 0), k, true);
    hlo_value pair[] = {hlo_as_declared(step, top.values, 0),
                        hlo_as_declared(step, top.indices, 1)};
    return hlo_tuple(step, pair, 2);
}

static const hlo_rule targets[] = {
    {"AwsNeuronErf", 1, .array = error_function},
    {"AwsNeuronSilu", 1, .array = silu},
    {"AwsNeuronGelu", 1, .array = gelu},
    {"AwsNeuronGeluApprxTanh", 1, .array = gelu_by_tanh},
    {"AwsNeuronSoftmax", 1, .array = softmax},
    {"AwsNeuronGeluBackward", 1, .array = gelu_derivative},
    {"AwsNeuronSiluBackward", 1, .array = silu_derivative},
    {"AwsNeuronSoftmaxBackward", 2, .array = softmax_gradient},
    {"AwsNeuronRmsNorm", 3, .array = rms_norm},
    {"AwsNeuronArgMax", 1, .value = arg_max},
    {"AwsNeuronArgMin", 1, .value = arg_min},
    {"AwsNeuronTopK", 1, .value = top_k},
    {"AwsNeuronCollectiveMatmul", 2, .array = hlo_collective_matmul},
    {"AwsNeuronCustomNativeKernel", -1, .value = hlo_kernel_call},
    {"AwsNeuronTransferWithStaticRing", -1, .value = hlo_pass_through},
    {"AwsNeuronLNCShardingConstraint", -1, .value = hlo_pass_through},
    {"AwsNeuronModuleMarkerStart-Forward", -1, .value = hlo_pass_through},
    {"AwsNeuronModuleMarkerStart-Backward", -1, .value = hlo_pass_through},
    {"AwsNeuronModuleMarkerEnd-Forward", -1, .value = hlo_pass_through},
    {"AwsNeuronModuleMarkerEnd-Backward", -1, .value = hlo_pass_through},
    {"NeuronBoundaryMarker-Start", -1, .value = hlo_pass_through},
    {"NeuronBoundaryMarker-End", -1, .value = hlo_pass_through},
    {"ResizeNearest", 1, .value = hlo_resize},
    {"ResizeNearestGrad", 1, .value = hlo_resize},
    {"ResizeBilinear", 1, .value = hlo_resize},
    {"ResizeBilinearGrad", 1, .value = hlo_resize},
    {"TopK", 1, .value = top_k},
    {"ApproxTopK", -1, .value = hlo_approximate_top_k},
    {"mhlo.topk", 1, .value = top_k},
    {"mhlo.erf", 1, .array = error_function},
    {"Sharding", 1, .value = hlo_pass_through},
    {"LayoutConstraint", 1, .value = hlo_pass_through},
    {"annotate_device_placement", 1, .value = hlo_pass_through},
    {"xla.sdy.FuncResultSharding", 1, .value = hlo_pass_through},
    {"xla.sdy.GlobalToLocalShape", -1, .value = hlo_pass_through},
    {"xla.sdy.LocalToGlobalShape", -1, .value = hlo_pass_through},
    {"SPMDFullToShardShape", 1, .value = hlo_pass_through},
    {"SPMDShardToFullShape", 1, .value = hlo_pass_through},
    {0},
};

/* A callee may instead be just a comparator or a reducer, which gives a scalar. */
static bool has_body(const hlo_instruction *call) {
    if (call->callee_count != 1 || call->callees[0]->count == 0)
        return false;
    const hlo_shape *result = &call->callees[0]->instructions[call->callees[0]->root]->shape;
    return result->kind == call->shape.kind && graph_same_shape(&result->array, &call->shape.array);
}

hlo_value hlo_custom_call(hlo_step *step) {
    const char *target = hlo_text(step, "custom_call_target", "");
    const hlo_rule *rule = hlo_rule_find(targets, target);
    if (rule)
        return hlo_rule_apply(rule, step);
    GRAPH_REQUIRE(step->b, has_body(step->instruction),
                  "the custom call '%s' is not supported: its body is not in the file", target);
    return hlo_call(step, 0, step->operands, step->count);
}
