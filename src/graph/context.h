/* What every step of reading a graph shares: scratch memory, the current place, and failure.
 * graph_fail() jumps back to graph_read(), which frees everything at once. So the readers and the
 * build keep memory only here, and never check for errors themselves. */
#ifndef TRNTUNE_GRAPH_CONTEXT_H
#define TRNTUNE_GRAPH_CONTEXT_H

#include "base/buffer.h"
#include "base/guard.h"
#include "base/intern.h"
#include "graph/graph.h"
#include "graph/settings.h"

typedef struct graph_context {
    const char *file;
    const char *text; /* the input, followed by a zero byte */
    size_t size;
    const char *at;      /* where in `text` an error would be; NULL for binary input */
    const char *subject; /* the instruction being built, or NULL */
    graph_settings settings;
    error_guard guard;
    arena scratch;
    arena kept;  /* becomes the graph's memory */
    buffer work; /* for one function at a time */
    struct graph_map *maps;
} graph_context;

void graph_context_free(graph_context *context);

_Noreturn void graph_fail(graph_context *context, const char *format, ...) PRINTF_LIKE(2);

/* Fails with "out of memory" if `memory` is NULL. */
void *graph_checked(graph_context *context, void *memory);

/* Scratch memory, zeroed. */
#define GRAPH_NEW(context, type, count) \
    ((type *)graph_checked(context, arena_alloc(&(context)->scratch, count, sizeof(type))))
#define GRAPH_COPY(context, bytes, size) \
    graph_checked(context, arena_copy(&(context)->scratch, bytes, size))
#define GRAPH_FORMAT(context, ...) \
    ((const char *)graph_checked(context, arena_format(&(context)->scratch, __VA_ARGS__)))

/* Appends to a scratch array that only this macro has ever grown. Old copies stay readable. */
#define GRAPH_PUSH(context, items, count, ...)                                    \
    do {                                                                          \
        __typeof__(*(items)) pushed_ = __VA_ARGS__;                               \
        (items) = graph_grow(context, items, count, sizeof(__typeof__(pushed_))); \
        (items)[(count)++] = pushed_;                                             \
    } while (0)
void *graph_grow(graph_context *context, void *items, size_t count, size_t item_size);

/* Maps bytes within a numbered scope to an index. */
typedef struct graph_map graph_map;
graph_map *graph_map_new(graph_context *context);

/* The key's value, GRAPH_NONE until it is set. The pointer lasts until the map's next use. */
uint32_t *graph_map_slot(graph_map *map, uint32_t scope, const void *key, size_t size);

/* "f32[2,3]" and "{0,1}", for messages. */
const char *graph_describe_shape(graph_context *context, const graph_shape *shape);
const char *graph_describe_dims(graph_context *context, const graph_dims *dims);

#endif
