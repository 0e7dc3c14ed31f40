/* Some of the elements of an operand, seen as [P, N]: the steps of its first dim by the rest. */
#ifndef TRNTUNE_CHECK_BYTES_MASK_H
#define TRNTUNE_CHECK_BYTES_MASK_H

#include "check/bytes/spans.h"

typedef struct rectangle {
    int64_t row, row_end, column, column_end;
} rectangle;

/* They may overlap, and none is empty. */
typedef VEC(rectangle) element_mask;

static inline rectangle rectangle_of(const bir_pattern *pattern) {
    return (rectangle){0, pattern->partitions, 0, pattern->elements};
}

void mask_add(span_budget *budget, element_mask *mask, rectangle added);

/* Adds those columns of each of `rows`, the lowest of which stands for row `first`. */
void mask_add_rows(span_budget *budget, element_mask *mask, bir_row_set rows, int64_t first,
                   int64_t column, int64_t column_end);

/* Adds the same elements of an operand whose rows have another length. */
void mask_add_reshaped(span_budget *budget, element_mask *mask, int64_t columns, rectangle added,
                       int64_t added_columns);

/* Which of the first 128 rows hold an element. */
bir_row_set mask_rows(const element_mask *mask);

/* Whether it is one rectangle that holds all. */
bool mask_is_whole(const element_mask *mask, const bir_pattern *pattern);

#endif
