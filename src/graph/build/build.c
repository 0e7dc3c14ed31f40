/* Adds nodes, each distinct one once, and builds the nodes that have no operands. */
#include "graph/build/build.h"

#include "base/limits.h"
#include "graph/range.h"
#include "graph/scalar.h"

#include <string.h>

const char *graph_describe(graph_build *b, graph_id id) {
    return graph_describe_shape(b->context, graph_shape_of(b, id));
}

static void key_word(buffer *key, int64_t word) {
    buffer_append(key, &word, sizeof word);
}

static void key_dims(buffer *key, const graph_dims *dims) {
    key_word(key, dims->count);
    buffer_append(key, dims->at, (size_t)dims->count * sizeof dims->at[0]);
}

static void key_convolution(buffer *key, const graph_convolution *c) {
    const int64_t words[] = {c->input_batch,    c->input_feature, c->kernel_input,
                             c->kernel_output,  c->output_batch,  c->output_feature,
                             c->feature_groups, c->batch_groups};
    buffer_append(key, words, sizeof words);
    for (int i = 0; i < c->spatial_count; i++) {
        key_word(key, c->input_spatial[i]);
        key_word(key, c->kernel_spatial[i]);
        key_word(key, c->output_spatial[i]);
        buffer_append(key, &c->window[i], sizeof c->window[i]);
    }
}

static void key_attributes(const graph_node *node, buffer *key) {
    switch (node->opcode) {
    case GRAPH_PARAMETER:
        key_word(key, node->parameter);
        break;
    case GRAPH_CONSTANT:
        buffer_append(key, node->values,
                      (size_t)graph_shape_elements(&node->shape) * sizeof(double));
        break;
    case GRAPH_KERNEL_CALL:
        buffer_append(key, node->kernel, strlen(node->kernel) + 1);
        break;
    case GRAPH_KERNEL_RESULT:
        key_word(key, node->result);
        break;
    case GRAPH_COMPARE:
        key_word(key, node->direction);
        break;
    case GRAPH_RECURRENCE:
        key_word(key, node->is_reversed);
        break;
    case GRAPH_BROADCAST:
    case GRAPH_TRANSPOSE:
    case GRAPH_REVERSE:
    case GRAPH_CONCATENATE:
    case GRAPH_REDUCE:
        key_dims(key, &node->dimensions);
        break;
    case GRAPH_SLICE: /* the limits follow from the shape */
        key_dims(key, &node->slice->start);
        key_dims(key, &node->slice->stride);
        break;
    case GRAPH_PAD: /* and so does the high padding */
        key_dims(key, &node->pad->low);
        key_dims(key, &node->pad->interior);
        break;
    case GRAPH_GATHER:
    case GRAPH_SCATTER:
        key_dims(key, &node->indexing->window_dims);
        key_dims(key, &node->indexing->collapsed_dims);
        key_dims(key, &node->indexing->index_map);
        break;
    case GRAPH_DOT:
        key_dims(key, &node->dot->lhs_batch);
        key_dims(key, &node->dot->rhs_batch);
        key_dims(key, &node->dot->lhs_contracting);
        key_dims(key, &node->dot->rhs_contracting);
        break;
    case GRAPH_CONVOLUTION:
        key_convolution(key, node->convolution);
        break;
    case GRAPH_REDUCE_WINDOW:
        buffer_append(key, node->window, (size_t)node->shape.rank * sizeof(graph_window));
        break;
    default:
        if (graph_opcode_class(node->opcode) == GRAPH_CLASS_COLLECTIVE)
            key_word(key, node->collective.group_size);
    }
}

/* Fingerprints are made of these keys and stored, so enums go in by name, not by number. */
void graph_node_key(const graph_node *node, buffer *key) {
    buffer_add(key, graph_opcode_name(node->opcode));
    buffer_add(key, graph_opcode_name(node->combiner));
    buffer_add(key, graph_type_name(node->shape.type));
    key_word(key, node->shape.rank);
    buffer_append(key, node->shape.dims, (size_t)node->shape.rank * sizeof(int64_t));
    key_word(key, node->operand_count);
    for (uint32_t i = 0; i < node->operand_count; i++)
        key_word(key, node->operands[i]);
    key_attributes(node, key);
}

static bool has_ranks(const graph_node *node) {
    return graph_opcode_class(node->opcode) == GRAPH_CLASS_COLLECTIVE &&
           node->collective.rank_count > 0;
}

void graph_node_copy_parts(graph_context *context, graph_node *node, arena *memory) {
#define COPY(field, count) \
    (node->field =         \
         graph_checked(context, arena_copy(memory, node->field, (count) * sizeof *node->field)))
    if (node->operand_count)
        COPY(operands, node->operand_count);
    if (node->opcode == GRAPH_CONSTANT)
        COPY(values, (size_t)graph_shape_elements(&node->shape));
    else if (node->opcode == GRAPH_SLICE)
        COPY(slice, 1);
    else if (node->opcode == GRAPH_PAD)
        COPY(pad, 1);
    else if (node->opcode == GRAPH_GATHER || node->opcode == GRAPH_SCATTER)
        COPY(indexing, 1);
    else if (node->opcode == GRAPH_DOT)
        COPY(dot, 1);
    else if (node->opcode == GRAPH_CONVOLUTION)
        COPY(convolution, 1);
    else if (node->opcode == GRAPH_REDUCE_WINDOW)
        COPY(window, (size_t)node->shape.rank);
    else if (node->opcode == GRAPH_KERNEL_CALL)
        COPY(kernel, strlen(node->kernel) + 1);
    else if (has_ranks(node))
        COPY(collective.ranks, node->collective.rank_count);
#undef COPY
}

graph_id graph_add(graph_build *b, graph_node node) {
    graph_context *context = b->context;
    graph_check_size(b, &node.shape);
    for (int i = node.shape.rank; i < GRAPH_MAX_RANK; i++)
        node.shape.dims[i] = 0;
    buffer_clear(&context->work);
    graph_node_key(&node, &context->work);
    if (has_ranks(&node))
        buffer_append(&context->work, node.collective.ranks,
                      node.collective.rank_count * sizeof(int64_t));
    GRAPH_REQUIRE(b, !context->work.failed, "out of memory");
    uint32_t *known = graph_map_slot(b->known, 0, context->work.data, context->work.size);
    if (*known != GRAPH_NONE)
        return *known;

    /* Dead nodes are still here, so the exact limit is checked when they have gone. */
    GRAPH_REQUIRE(b, b->graph.node_count < 2 * LIMIT_GRAPH_NODES,
                  "the graph has more than %d nodes", LIMIT_GRAPH_NODES);
    graph_node_copy_parts(context, &node, &context->scratch);
    node.origin = b->origin;
    node.range = graph_range_of(&b->graph, &node);
    *known = b->graph.node_count;
    GRAPH_PUSH(context, b->graph.nodes, b->graph.node_count, node);
    return *known;
}

graph_id graph_build_stored(graph_build *b, graph_id x) {
    graph_node *node = &b->graph.nodes[x];
    if (node->opcode == GRAPH_RESHAPE)
        node = &b->graph.nodes[node->operands[0]];
    double value;
    node->is_stored |= node->operand_count > 0 && !graph_splat(&b->graph, x, &value);
    return x;
}

graph_id graph_build_parameter(graph_build *b, const graph_shape *shape) {
    graph_id id = graph_add(b, (graph_node){.opcode = GRAPH_PARAMETER,
                                            .shape = *shape,
                                            .parameter = b->graph.parameter_count});
    GRAPH_PUSH(b->context, b->parameters, b->graph.parameter_count, id);
    return id;
}

graph_id graph_build_placeholder(graph_build *b, const graph_shape *shape) {
    int64_t number = -(int64_t)++b->placeholder_count;
    return graph_add(b,
                     (graph_node){.opcode = GRAPH_PARAMETER, .shape = *shape, .parameter = number});
}

graph_id graph_build_constant(graph_build *b, const graph_shape *shape, const double *values) {
    graph_check_size(b, shape);
    size_t count = (size_t)graph_shape_elements(shape);
    if (memcmp((const void *)values, values + 1, (count - 1) * sizeof *values) == 0)
        return graph_build_splat(b, shape, values[0]);
    graph_node node = {.opcode = GRAPH_CONSTANT, .shape = graph_squeezed(shape), .values = values};
    return graph_build_reshape(b, graph_add(b, node), shape);
}

graph_id graph_build_long_constant(graph_build *b, const graph_shape *shape, const uint64_t *bits) {
    size_t count = (size_t)graph_shape_elements(shape);
    double *highs = GRAPH_NEW(b->context, double, count),
           *lows = GRAPH_NEW(b->context, double, count);
    for (size_t i = 0; i < count; i++) {
        highs[i] = graph_from_bits(shape->type, bits[i] >> 32 << 32);
        lows[i] = (double)(uint32_t)bits[i];
    }
    graph_id high = graph_build_constant(b, shape, highs);
    return graph_build_binary(b, GRAPH_OR, high, graph_build_constant(b, shape, lows));
}

graph_id graph_build_splat(graph_build *b, const graph_shape *shape, double value) {
    double rounded = graph_round(shape->type, value);
    graph_node node = {.opcode = GRAPH_CONSTANT, .shape.type = shape->type, .values = &rounded};
    return graph_build_spread(b, graph_add(b, node), shape);
}

graph_id graph_build_splat_like(graph_build *b, graph_id like, double value) {
    return graph_build_splat(b, graph_shape_of(b, like), value);
}

graph_id graph_build_iota(graph_build *b, const graph_shape *shape, int64_t dimension) {
    graph_check_dimension(b, dimension, shape);
    if (shape->dims[dimension] == 1)
        return graph_build_splat(b, shape, 0);
    graph_node line = {.opcode = GRAPH_IOTA, .shape = {shape->type, 1, {shape->dims[dimension]}}};
    return graph_build_broadcast(b, graph_add(b, line), shape, &(graph_dims){1, {dimension}});
}
