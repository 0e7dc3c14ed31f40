/* Growable arrays of any type. A zeroed one is empty.
 *
 *     VEC(int) list = {0};
 *     if (!VEC_PUSH(&list, 7))
 *         return error_no_memory(error);
 *
 * The macros evaluate the vector more than once. Growing moves the items. */
#ifndef TRNTUNE_BASE_VEC_H
#define TRNTUNE_BASE_VEC_H

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define VEC(type)               \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

/* Makes room for `wanted` items in all. */
#define VEC_RESERVE(vec, wanted)                                                             \
    ((size_t)(wanted) <= (vec)->capacity ||                                                  \
     ((vec)->items = vec_grow((vec)->items, &(vec)->capacity, (wanted), VEC_ITEM_SIZE(vec)), \
      (size_t)(wanted) <= (vec)->capacity))

#define VEC_PUSH(vec, ...)                 \
    (VEC_RESERVE(vec, (vec)->count + 1) && \
     ((vec)->items[(vec)->count] = (__VA_ARGS__), (vec)->count++, true))

/* Appends `added` items from `source`, which lies outside the vector; NULL appends zeroes. */
#define VEC_APPEND(vec, source, added)           \
    (VEC_RESERVE(vec, (vec)->count + (added)) && \
     vec_fill((vec)->items, &(vec)->count, (source), (added), VEC_ITEM_SIZE(vec)))

/* Sets the count; new items are zeroed. */
#define VEC_RESIZE(vec, wanted)                                         \
    ((size_t)(wanted) <= (vec)->count ? ((vec)->count = (wanted), true) \
                                      : VEC_APPEND(vec, NULL, (wanted) - (vec)->count))

#define VEC_LAST(vec) ((vec)->items[(assert((vec)->count > 0), (vec)->count - 1)])
#define VEC_FREE(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

/* `item` points at each element in turn. */
#define VEC_FOREACH(item, vec)                           \
    for (__typeof__(*(vec)->items) *item = (vec)->items; \
         (item) && (item) < (vec)->items + (vec)->count; (item)++)

#define VEC_ITEM_SIZE(vec) sizeof(__typeof__(*(vec)->items))

/* Returns `items` unchanged, and leaves `capacity` alone, when memory runs out. */
void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);
bool vec_fill(void *items, size_t *count, const void *source, size_t added, size_t item_size);

#endif
