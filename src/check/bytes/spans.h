/* Sets of bytes in a memory of 128 rows, as lists of spans:
 *
 *   column   0         64        128       192
 *   row 0    ####################          ######
 *   row 1    ##########                    ######      {0, 64, 0b11} {64, 128, 0b01} {192, ...}
 *
 * Nearly every access is one span, whatever its size. */
#ifndef TRNTUNE_CHECK_BYTES_SPANS_H
#define TRNTUNE_CHECK_BYTES_SPANS_H

#include "bir/runs.h"

typedef struct span {
    bir_row_set rows;
    uint64_t start, end;
} span;

/* Once sorted, its spans are in order and apart, and a set has only one such form. */
typedef VEC(span) span_list;

/* What an analysis may spend. When steps or memory run out, sets stop changing, and nothing that is
 * computed from then on means anything. */
typedef struct span_budget {
    int64_t steps;
    bool no_memory;
    span_list scratch;
} span_budget;

static inline bool budget_is_spent(const span_budget *budget) {
    return budget->steps < 0;
}

/* Passes on whether an allocation worked. */
static inline bool budget_allocated(span_budget *budget, bool ok) {
    if (!ok) {
        budget->no_memory = true;
        budget->steps = -1;
    }
    return ok;
}

/* In any order; spans_sort must follow. */
void spans_add(span_budget *budget, span_list *list, span added);
void spans_sort(span_budget *budget, span_list *list);
bool spans_equal(const span_list *a, const span_list *b);

/* The first span of a sorted list that ends after `column`, or else the end of the list. */
const span *spans_after(const span_list *list, uint64_t column);

/* A set that changes a little at a time. It is cut into pages of a few spans, so that a change
 * costs what it touches. A zeroed one is empty. */
typedef struct span_page {
    uint64_t start;
    span_list spans;
} span_page;

typedef struct byte_set {
    VEC(span_page) pages;
    size_t span_count;
} byte_set;

/* These take sorted lists. The intersection replaces `common`, and is sorted too. */
void byte_set_add(span_budget *budget, byte_set *set, const span_list *bytes);
void byte_set_remove(span_budget *budget, byte_set *set, const span_list *bytes);
void byte_set_intersect(span_budget *budget, const byte_set *set, const span_list *bytes,
                        span_list *common);

uint64_t byte_set_size(const byte_set *set);

/* Empties it, and keeps a little memory for its next use. */
void byte_set_clear(byte_set *set);
void byte_set_free(byte_set *set);

#endif
