/* Shorthand for writing an operation as a formula of others. The macros use the builder `b`. */
#ifndef TRNTUNE_GRAPH_BUILD_SHORTHAND_H
#define TRNTUNE_GRAPH_BUILD_SHORTHAND_H

#include "graph/build/build.h"

#define UNARY(opcode, x) graph_build_unary(b, GRAPH_##opcode, x)
#define BINARY(opcode, x, y) graph_build_binary(b, GRAPH_##opcode, x, y)
#define WITH(opcode, x, number) graph_build_with(b, GRAPH_##opcode, x, number)
#define RELATE(direction, x, y) graph_build_compare(b, GRAPH_##direction, x, y)
#define COMPARE(direction, x, number) graph_build_compare_with(b, GRAPH_##direction, x, number)
#define SELECT(condition, yes, no) graph_build_select(b, condition, yes, no)
#define REPLACE(x, condition, number) graph_build_replace(b, x, condition, number)
#define CONVERT(type, x) graph_build_convert(b, x, GRAPH_##type)
#define BITCAST(type, x) graph_build_bitcast_convert(b, x, GRAPH_##type)

#define NUMBER_COUNT(...) (int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))
#define DIMS(...) (&(graph_dims){NUMBER_COUNT(__VA_ARGS__), {__VA_ARGS__}})
#define SHAPE(type, ...) (&(graph_shape){GRAPH_##type, NUMBER_COUNT(__VA_ARGS__), {__VA_ARGS__}})
#define RESHAPE(x, ...) graph_build_reshape(b, x, SHAPE(PRED, __VA_ARGS__))
/* `x` has the dimensions `...` of `shape`. */
#define BROADCAST(x, shape, ...) graph_build_broadcast(b, x, shape, DIMS(__VA_ARGS__))
#define REDUCE(opcode, x, ...) graph_build_reduce(b, GRAPH_##opcode, x, DIMS(__VA_ARGS__))

#endif
