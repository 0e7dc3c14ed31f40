/* Gives each distinct run of bytes a dense id, counting from 0. A zeroed table is empty.
 * It doubles as a hash map: keep the values in an array indexed by id. */
#ifndef TRNTUNE_BASE_INTERN_H
#define TRNTUNE_BASE_INTERN_H

#include "base/arena.h"
#include "base/vec.h"

#include <assert.h>

#define INTERN_NONE UINT32_MAX

typedef struct intern_entry {
    const void *bytes; /* never moves; 8-byte aligned, and followed by a zero byte */
    uint32_t size, hash;
} intern_entry;

typedef struct intern_table {
    VEC(intern_entry) entries;
    uint32_t *slots; /* open addressing; an id plus one, or 0 */
    size_t slot_count;
    arena memory;
} intern_table;

/* Returns INTERN_NONE when memory runs out. */
uint32_t intern_add(intern_table *table, const void *bytes, size_t size);

/* Returns INTERN_NONE if the bytes were never added. */
uint32_t intern_find(const intern_table *table, const void *bytes, size_t size);

/* Fills the empty `copy` so that ids mean the same in both. */
bool intern_copy(intern_table *copy, const intern_table *table);
void intern_free(intern_table *table);

static inline const void *intern_bytes(const intern_table *table, uint32_t id) {
    assert(id < table->entries.count);
    return table->entries.items[id].bytes;
}

static inline size_t intern_size(const intern_table *table, uint32_t id) {
    return table->entries.items[id].size;
}

static inline size_t intern_count(const intern_table *table) {
    return table->entries.count;
}

#endif
