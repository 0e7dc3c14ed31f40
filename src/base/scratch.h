/* An arena whose allocations do not return when memory runs out: they trip `guard`, and its
 * owner frees it. So code that keeps all it has in one checks for no errors.
 *
 * The planner fills and clears one thousands of times, so clearing keeps the memory. */
#ifndef TRNTUNE_BASE_SCRATCH_H
#define TRNTUNE_BASE_SCRATCH_H

#include "base/arena.h"
#include "base/guard.h"

#include <stdint.h>
#include <string.h>

typedef struct scratch_arena {
    arena memory;
    struct scratch_page *first, *page; /* `page` is being filled */
    char *next;
    size_t left;
    error_guard *guard;
} scratch_arena;

/* Moves on to a page with room for `size` bytes. */
void scratch_turn_page(scratch_arena *from, size_t size);

/* Zeroed, and aligned for a pointer or a double. */
static inline void *scratch_take(scratch_arena *from, size_t size) {
    size = (size + 7) & ~(size_t)7;
    if (size >= from->left)
        scratch_turn_page(from, size);
    void *bytes = from->next;
    from->next += size;
    from->left -= size;
    return bytes;
}

static inline void *scratch_alloc(scratch_arena *from, size_t count, size_t item_size) {
    if (count > SIZE_MAX / 4 / item_size)
        guard_no_memory(from->guard);
    return scratch_take(from, count * item_size);
}

#define SCRATCH_NEW(from, type, count) ((type *)scratch_alloc(from, count, sizeof(type)))

static inline void *scratch_copy(scratch_arena *from, const void *bytes, size_t size) {
    return memcpy(scratch_take(from, size), bytes, size);
}

void scratch_clear(scratch_arena *from);
void scratch_free(scratch_arena *from);

#endif
