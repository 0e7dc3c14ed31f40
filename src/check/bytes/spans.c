/* Every operation is one merge of two sorted lists. */
#include "check/bytes/spans.h"

#include "base/numeric.h"

#include <string.h>

enum { MOST_SPANS_IN_PAGE = 128 };

typedef enum set_operation { UNION, DIFFERENCE, INTERSECTION } set_operation;

typedef struct slice {
    const span *first, *end;
} slice;

static slice slice_of(const span_list *list) {
    return (slice){list->items, list->count ? list->items + list->count : list->items};
}

inline void spans_add(span_budget *budget, span_list *list, span added) {
    span *last = list->count ? &VEC_LAST(list) : NULL;
    if (--budget->steps < 0 || !added.rows || added.start >= added.end)
        return;
    if (last && last->rows == added.rows && last->end == added.start)
        last->end = added.end;
    else if (last && last->start == added.start && last->end == added.end)
        last->rows |= added.rows;
    else
        budget_allocated(budget, VEC_PUSH(list, added));
}

/* The rows at column `at`. Lowers `until` to where they change. */
static bir_row_set rows_at(slice *spans, uint64_t at, uint64_t *until) {
    while (spans->first != spans->end && spans->first->end <= at)
        spans->first++;
    if (spans->first == spans->end)
        return 0;
    bool inside = spans->first->start <= at;
    *until = MIN(*until, inside ? spans->first->end : spans->first->start);
    return inside ? spans->first->rows : 0;
}

/* Appends the columns from `at` to `end` of the result. */
static void merge(span_budget *budget, slice a, set_operation operation, slice b, uint64_t at,
                  uint64_t end, span_list *result) {
    for (uint64_t until; at < end; at = until) {
        until = end;
        bir_row_set left = rows_at(&a, at, &until), right = rows_at(&b, at, &until);
        bir_row_set rows = operation == UNION        ? left | right
                           : operation == DIFFERENCE ? left & ~right
                                                     : left & right;
        spans_add(budget, result, (span){rows, at, until});
    }
}

/* Takes the spans that are in order off the front. */
static slice take_sorted(slice *rest) {
    slice sorted = {rest->first, rest->first};
    while (sorted.end != rest->end &&
           (sorted.end == sorted.first || sorted.end[-1].end < sorted.end->start ||
            (sorted.end[-1].end == sorted.end->start && sorted.end[-1].rows != sorted.end->rows)))
        sorted.end++;
    rest->first = sorted.end;
    return sorted;
}

void spans_sort(span_budget *budget, span_list *list) {
    while (list->count > 1) {
        slice rest = slice_of(list), a = take_sorted(&rest);
        if (rest.first == rest.end)
            return;
        span_list merged = budget->scratch;
        merged.count = 0;
        for (; a.first != a.end; a = take_sorted(&rest))
            merge(budget, a, UNION, take_sorted(&rest), 0, UINT64_MAX, &merged);
        budget->scratch = *list;
        *list = merged;
    }
}

bool spans_equal(const span_list *a, const span_list *b) {
    return a->count == b->count &&
           (a->count == 0 || !memcmp(a->items, b->items, a->count * sizeof(span)));
}

static size_t page_at(const byte_set *set, uint64_t column) {
    size_t low = 0, high = set->pages.count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(set->pages.items[middle].start <= column ? &low : &high) = middle;
    }
    return low;
}

/* The first of `spans` that ends at `column` or later. */
static const span *first_reaching(slice spans, uint64_t column) {
    while (spans.first != spans.end) {
        const span *middle = spans.first + (spans.end - spans.first) / 2;
        if (middle->end < column)
            spans.first = middle + 1;
        else
            spans.end = middle;
    }
    return spans.first;
}

const span *spans_after(const span_list *list, uint64_t column) {
    return first_reaching(slice_of(list), column + 1);
}

/* The part of a list that lies in one page, and the spans of the page that it touches. */
typedef struct overlap {
    size_t page;
    slice own, other;
    uint64_t start, end;
} overlap;

/* Moves `at`, which starts zeroed, on to the next page that `rest` reaches. */
static bool next_overlap(const byte_set *set, slice *rest, overlap *at) {
    while (rest->first != rest->end && rest->first->end <= at->end)
        rest->first++;
    if (rest->first == rest->end || set->pages.count == 0)
        return false;
    at->page = page_at(set, MAX(at->end, rest->first->start));
    const span_page *page = &set->pages.items[at->page];
    at->start = page->start;
    at->end = at->page + 1 < set->pages.count ? page[1].start : UINT64_MAX;
    at->other = (slice){rest->first, rest->first};
    while (at->other.end != rest->end && at->other.end->start < at->end)
        at->other.end++;
    slice own = slice_of(&page->spans);
    at->own.first = at->own.end = first_reaching(own, rest->first->start);
    while (at->own.end != own.end && at->own.end->start <= at->other.end[-1].end)
        at->own.end++;
    return true;
}

static bool replace_spans(span_list *list, slice old, const span_list *fresh) {
    size_t first = list->count ? (size_t)(old.first - list->items) : 0;
    size_t end = list->count ? (size_t)(old.end - list->items) : 0;
    size_t count = list->count - (end - first) + fresh->count;
    if (!VEC_RESERVE(list, count))
        return false;
    if (end < list->count)
        memmove(list->items + first + fresh->count, list->items + end,
                (list->count - end) * sizeof(span));
    if (fresh->count)
        memcpy(list->items + first, fresh->items, fresh->count * sizeof(span));
    list->count = count;
    return true;
}

static bool split_page(byte_set *set, size_t index) {
    enum { HALF = MOST_SPANS_IN_PAGE / 2 };
    size_t count = set->pages.items[index].spans.count, added = count / HALF - 1;
    if (!VEC_APPEND(&set->pages, NULL, added))
        return false;
    span_page *page = &set->pages.items[index];
    memmove(page + 1 + added, page + 1, (set->pages.count - added - index - 1) * sizeof *page);
    memset(page + 1, 0, added * sizeof *page);
    bool ok = true;
    for (size_t i = added; i > 0; i--) {
        const span *first = page->spans.items + i * HALF;
        page[i].start = first->start;
        ok = VEC_APPEND(&page[i].spans, first, page->spans.count - i * HALF) && ok;
        page->spans.count = i * HALF;
    }
    span *shrunk = realloc(page->spans.items, HALF * sizeof(span));
    if (shrunk) {
        page->spans.items = shrunk;
        page->spans.capacity = HALF;
    }
    return ok;
}

static void update(span_budget *budget, byte_set *set, set_operation operation,
                   const span_list *bytes) {
    slice rest = slice_of(bytes);
    for (overlap at = {0}; !budget_is_spent(budget) && next_overlap(set, &rest, &at);) {
        span_list *spans = &set->pages.items[at.page].spans;
        size_t before = spans->count;
        budget->scratch.count = 0;
        merge(budget, at.own, operation, at.other, at.start, at.end, &budget->scratch);
        budget_allocated(budget, replace_spans(spans, at.own, &budget->scratch));
        set->span_count = set->span_count - before + spans->count;
        if (spans->count > MOST_SPANS_IN_PAGE)
            budget_allocated(budget, split_page(set, at.page));
    }
}

/* Whether one span of a small set holds all of a one-span list, which is the usual case. */
static bool plainly_holds(const byte_set *set, const span_list *bytes) {
    if (set->pages.count != 1 || bytes->count != 1 || set->span_count == 0)
        return false;
    const span_list *own = &set->pages.items->spans;
    size_t index = (size_t)(spans_after(own, bytes->items->start) - own->items);
    span *found = own->items + index, wanted = *bytes->items;
    return index < own->count && found->start <= wanted.start && wanted.end <= found->end &&
           !(wanted.rows & ~found->rows);
}

void byte_set_add(span_budget *budget, byte_set *set, const span_list *bytes) {
    if (plainly_holds(set, bytes) ||
        (!set->pages.count && !budget_allocated(budget, VEC_PUSH(&set->pages, (span_page){0}))))
        return;
    if (set->span_count > 0 || set->pages.count > 1 || bytes->count != 1)
        update(budget, set, UNION, bytes);
    else if (budget_allocated(budget, VEC_PUSH(&set->pages.items->spans, *bytes->items)))
        set->span_count = 1;
}

void byte_set_remove(span_budget *budget, byte_set *set, const span_list *bytes) {
    if (set->pages.count == 1 && spans_equal(&set->pages.items->spans, bytes))
        byte_set_clear(set);
    else
        update(budget, set, DIFFERENCE, bytes);
}

void byte_set_intersect(span_budget *budget, const byte_set *set, const span_list *bytes,
                        span_list *common) {
    slice rest = slice_of(bytes);
    common->count = 0;
    if (plainly_holds(set, bytes)) {
        spans_add(budget, common, *bytes->items);
        return;
    }
    for (overlap at = {0}; !budget_is_spent(budget) && next_overlap(set, &rest, &at);)
        merge(budget, at.own, INTERSECTION, at.other, at.start, at.end, common);
}

uint64_t byte_set_size(const byte_set *set) {
    uint64_t size = 0;
    VEC_FOREACH (page, &set->pages) {
        VEC_FOREACH (part, &page->spans) {
            int rows = __builtin_popcountll((uint64_t)part->rows) +
                       __builtin_popcountll((uint64_t)(part->rows >> 64));
            size += (part->end - part->start) * (uint64_t)rows;
        }
    }
    return size;
}

void byte_set_clear(byte_set *set) {
    for (; set->pages.count > 1; set->pages.count--)
        VEC_FREE(&VEC_LAST(&set->pages).spans);
    if (set->pages.count)
        set->pages.items->spans.count = 0;
    set->span_count = 0;
}

void byte_set_free(byte_set *set) {
    VEC_FOREACH (page, &set->pages)
        VEC_FREE(&page->spans);
    VEC_FREE(&set->pages);
    set->span_count = 0;
}
