/* Scratch memory, maps and failure for the graph readers. */
#include "graph/context.h"

#include "graph/print.h"

#include <stdio.h>
#include <string.h>

struct graph_map {
    graph_context *context;
    intern_table keys;
    buffer key;
    uint32_t *values;
    size_t count;
    graph_map *next;
};

void graph_context_free(graph_context *context) {
    for (graph_map *map = context->maps; map; map = map->next) {
        intern_free(&map->keys);
        buffer_free(&map->key);
    }
    buffer_free(&context->work);
    arena_free(&context->scratch);
    arena_free(&context->kept);
}

void graph_fail(graph_context *context, const char *format, ...) {
    char cause[600];
    int used = context->subject ? snprintf(cause, sizeof cause, "%.100s: ", context->subject) : 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause + used, sizeof cause - (size_t)used, format, arguments);
    va_end(arguments);
    if (context->at)
        error_format_at(context->guard.error, context->file, context->text, context->size,
                        (size_t)(context->at - context->text), "%s", cause);
    else
        error_format(context->guard.error, TRN_FAILED, "%s: %s", context->file, cause);
    guard_trip(&context->guard);
}

void *graph_checked(graph_context *context, void *memory) {
    if (!memory)
        graph_fail(context, "out of memory");
    return memory;
}

/* The capacity is not stored: it is the count, rounded up to a power of two. */
void *graph_grow(graph_context *context, void *items, size_t count, size_t item_size) {
    if (count == 1 || (count & (count - 1)))
        return items;
    void *grown =
        graph_checked(context, arena_alloc(&context->scratch, count ? 2 * count : 2, item_size));
    return count ? memcpy(grown, items, count * item_size) : grown;
}

graph_map *graph_map_new(graph_context *context) {
    graph_map *map = GRAPH_NEW(context, graph_map, 1);
    map->context = context;
    map->next = context->maps;
    return context->maps = map;
}

uint32_t *graph_map_slot(graph_map *map, uint32_t scope, const void *key, size_t size) {
    buffer_clear(&map->key);
    buffer_append(&map->key, &scope, sizeof scope);
    buffer_append(&map->key, key, size);
    uint32_t id =
        map->key.failed ? INTERN_NONE : intern_add(&map->keys, map->key.data, map->key.size);
    if (id == INTERN_NONE)
        graph_fail(map->context, "out of memory");
    if (id == map->count)
        GRAPH_PUSH(map->context, map->values, map->count, GRAPH_NONE);
    return &map->values[id];
}

static const char *take_work(graph_context *context) {
    return GRAPH_FORMAT(context, "%s", buffer_text(&context->work));
}

const char *graph_describe_shape(graph_context *context, const graph_shape *shape) {
    buffer_clear(&context->work);
    graph_print_shape(&context->work, shape);
    return take_work(context);
}

const char *graph_describe_dims(graph_context *context, const graph_dims *dims) {
    buffer_clear(&context->work);
    graph_print_dims(&context->work, dims);
    return take_work(context);
}
