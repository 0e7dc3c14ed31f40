/* Arrays of a graph whose dimensions are axes of a value, and the leaves of a value as such. */
#ifndef TRNTUNE_LIFT_VIEWS_H
#define TRNTUNE_LIFT_VIEWS_H

#include "graph/build/build.h"
#include "lift/value.h"

typedef struct lift_array {
    graph_id node;
    graph_dims axes; /* for each dimension, its place among the value's axes */
} lift_array;

typedef struct lift_viewer {
    lifter *l;
    graph_build *b;
    const lift_value *value;
} lift_viewer;

graph_shape lift_shape_of(const lift_viewer *v, const graph_dims *axes, graph_type type);

/* Transposed and broadcast to these axes, which hold its own. */
graph_id lift_align(const lift_viewer *v, lift_array array, const graph_dims *axes);

/* The axes along which the leaf moves, the one with the longest step first. */
graph_dims lift_axes_of(const lift_viewer *v, int leaf);

/* Whether reshaping and slicing can pick the leaf's elements, as they cannot a sliding window's. */
bool lift_is_nested(const lift_viewer *v, int leaf);

/* The leaf's elements of `tensor`, and its positions as s32. */
lift_array lift_load(const lift_viewer *v, int leaf, graph_id tensor);
lift_array lift_positions(const lift_viewer *v, int leaf);

#endif
