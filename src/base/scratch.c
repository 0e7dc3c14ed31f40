/* The pages of a scratch arena, which are used again after a clearing. */
#include "base/scratch.h"

#include "base/numeric.h"

#include <assert.h>

enum { PAGE_BYTES = 32 << 10 };

struct scratch_page {
    struct scratch_page *next;
    size_t size;
    char bytes[];
};

void scratch_turn_page(scratch_arena *from, size_t size) {
    assert(from->guard);
    struct scratch_page **link = from->page ? &from->page->next : &from->first;
    if (!*link || (*link)->size < size) {
        size = MAX(size, PAGE_BYTES);
        struct scratch_page *added = arena_alloc(&from->memory, sizeof *added + size, 1);
        if (!added)
            guard_no_memory(from->guard);
        added->next = *link;
        added->size = size;
        *link = added;
    }
    from->page = *link;
    from->next = from->page->bytes;
    from->left = from->page->size;
}

/* One long memset is several times faster than one for each allocation. */
void scratch_clear(scratch_arena *from) {
    for (struct scratch_page *page = from->first; from->page; page = page->next) {
        memset(page->bytes, 0, page->size - (page == from->page ? from->left : 0));
        if (page == from->page)
            break;
    }
    from->page = NULL;
    from->left = 0;
}

void scratch_free(scratch_arena *from) {
    arena_free(&from->memory);
    *from = (scratch_arena){0};
}
