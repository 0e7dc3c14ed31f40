/* Small operations and checks on shapes and lists of dimensions. */
#include "graph/build/build.h"

#include <inttypes.h>
#include <string.h>

bool graph_same_dims(const graph_shape *a, const graph_shape *b) {
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof(int64_t)) == 0;
}

bool graph_same_shape(const graph_shape *a, const graph_shape *b) {
    return a->type == b->type && graph_same_dims(a, b);
}

graph_shape graph_retyped(const graph_shape *shape, graph_type type) {
    graph_shape result = *shape;
    result.type = type;
    return result;
}

graph_shape graph_squeezed(const graph_shape *shape) {
    graph_shape result = {.type = shape->type};
    for (int i = 0; i < shape->rank; i++)
        if (shape->dims[i] != 1)
            result.dims[result.rank++] = shape->dims[i];
    return result;
}

void graph_shape_append(graph_build *b, graph_shape *shape, int64_t size) {
    GRAPH_REQUIRE(b, shape->rank < GRAPH_MAX_RANK, "an array has more than %d dimensions",
                  GRAPH_MAX_RANK);
    shape->dims[shape->rank++] = size;
}

void graph_dims_append(graph_build *b, graph_dims *dims, int64_t value) {
    GRAPH_REQUIRE(b, dims->count < GRAPH_MAX_RANK, "more than %d dimensions are listed",
                  GRAPH_MAX_RANK);
    dims->at[dims->count++] = value;
}

graph_dims graph_dims_joined(graph_dims first, const graph_dims *second) {
    for (int i = 0; i < second->count; i++)
        first.at[first.count++] = second->at[i];
    return first;
}

graph_dims graph_dims_others(const graph_dims *dims, int rank) {
    graph_dims others = {0};
    for (int i = 0; i < rank; i++)
        if (!graph_dims_contain(dims, i))
            others.at[others.count++] = i;
    return others;
}

graph_dims graph_dims_squeezed(const graph_dims *dims, const graph_shape *shape) {
    graph_dims result = {0};
    for (int i = 0; i < dims->count; i++) {
        if (shape->dims[dims->at[i]] == 1)
            continue;
        for (int before = 0; before < dims->at[i]; before++)
            result.at[result.count] += shape->dims[before] != 1;
        result.count++;
    }
    return result;
}

void graph_check_dimension(graph_build *b, int64_t dimension, const graph_shape *shape) {
    GRAPH_REQUIRE(b, dimension >= 0 && dimension < shape->rank, "%s has no dimension %" PRId64,
                  graph_describe_shape(b->context, shape), dimension);
}

void graph_check_dims(graph_build *b, const graph_dims *dims, const graph_shape *shape) {
    for (int i = 0; i < dims->count; i++) {
        graph_check_dimension(b, dims->at[i], shape);
        for (int j = 0; j < i; j++)
            GRAPH_REQUIRE(b, dims->at[i] != dims->at[j], "dimension %" PRId64 " is named twice",
                          dims->at[i]);
    }
}

void graph_check_size(graph_build *b, const graph_shape *shape) {
    double elements = 1;
    for (int i = 0; i < shape->rank; i++) {
        GRAPH_REQUIRE(b, shape->dims[i] > 0, "%s has no elements, which is not supported here",
                      graph_describe_shape(b->context, shape));
        elements *= (double)shape->dims[i];
        GRAPH_REQUIRE(b, shape->dims[i] <= GRAPH_MAX_EXTENT && elements <= 0x1p48,
                      "%s is too large", graph_describe_shape(b->context, shape));
    }
}

int64_t graph_windowed_size(graph_build *b, int64_t size, const graph_window *window) {
    GRAPH_REQUIRE(b,
                  window->size > 0 && window->stride > 0 && window->base_dilation > 0 &&
                      window->window_dilation > 0,
                  "a window's sizes, strides and dilations must be positive");
    int64_t padded = (size - 1) * window->base_dilation + 1 + window->pad_low + window->pad_high;
    int64_t span = (window->size - 1) * window->window_dilation + 1;
    GRAPH_REQUIRE(b, span <= padded,
                  "a window of %" PRId64 " does not fit a padded size of %" PRId64, span, padded);
    return (padded - span) / window->stride + 1;
}
