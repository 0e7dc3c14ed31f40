/* Joins each rectangle to the last where it can, so that most masks stay one rectangle. */
#include "check/bytes/mask.h"

#include "base/numeric.h"

static bool contains(rectangle outer, rectangle inner) {
    return outer.row <= inner.row && inner.row_end <= outer.row_end &&
           outer.column <= inner.column && inner.column_end <= outer.column_end;
}

static bool make_one_rectangle(rectangle a, rectangle b) {
    if (a.row == b.row && a.row_end == b.row_end)
        return a.column <= b.column_end && b.column <= a.column_end;
    if (a.column == b.column && a.column_end == b.column_end)
        return a.row <= b.row_end && b.row <= a.row_end;
    return contains(a, b) || contains(b, a);
}

void mask_add(span_budget *budget, element_mask *mask, rectangle added) {
    if (--budget->steps < 0 || added.row >= added.row_end || added.column >= added.column_end)
        return;
    for (; mask->count && make_one_rectangle(VEC_LAST(mask), added); mask->count--) {
        rectangle last = VEC_LAST(mask);
        added = (rectangle){MIN(last.row, added.row), MAX(last.row_end, added.row_end),
                            MIN(last.column, added.column), MAX(last.column_end, added.column_end)};
    }
    budget_allocated(budget, VEC_PUSH(mask, added));
}

static int trailing_zeros(bir_row_set rows) {
    if ((uint64_t)rows)
        return __builtin_ctzll((uint64_t)rows);
    return rows ? 64 + __builtin_ctzll((uint64_t)(rows >> 64)) : TARGET_PARTITIONS;
}

void mask_add_rows(span_budget *budget, element_mask *mask, bir_row_set rows, int64_t first,
                   int64_t column, int64_t column_end) {
    while (rows) {
        int row = trailing_zeros(rows), count = trailing_zeros(~(rows >> row));
        mask_add(budget, mask, (rectangle){first + row, first + row + count, column, column_end});
        rows &= ~bir_row_range((uint64_t)row, (uint64_t)count);
    }
}

/* Elements `first` to `end`, counted row after row. */
static void add_range(span_budget *budget, element_mask *mask, int64_t columns, int64_t first,
                      int64_t end) {
    int64_t row = first / columns, last = end / columns;
    if (row == last) {
        mask_add(budget, mask, (rectangle){row, row + 1, first % columns, end % columns});
        return;
    }
    mask_add(budget, mask, (rectangle){row, row + 1, first % columns, columns});
    mask_add(budget, mask, (rectangle){row + 1, last, 0, columns});
    mask_add(budget, mask, (rectangle){last, last + 1, 0, end % columns});
}

void mask_add_reshaped(span_budget *budget, element_mask *mask, int64_t columns, rectangle added,
                       int64_t added_columns) {
    if (columns == added_columns) {
        mask_add(budget, mask, added);
    } else if (added.column_end - added.column == added_columns) {
        add_range(budget, mask, columns, added.row * added_columns, added.row_end * added_columns);
    } else {
        for (int64_t row = added.row; row < added.row_end && !budget_is_spent(budget); row++)
            add_range(budget, mask, columns, row * added_columns + added.column,
                      row * added_columns + added.column_end);
    }
}

bir_row_set mask_rows(const element_mask *mask) {
    bir_row_set rows = 0;
    VEC_FOREACH (part, mask) {
        int64_t end = MIN(part->row_end, TARGET_PARTITIONS);
        if (part->row < end)
            rows |= bir_row_range((uint64_t)part->row, (uint64_t)(end - part->row));
    }
    return rows;
}

bool mask_is_whole(const element_mask *mask, const bir_pattern *pattern) {
    return mask->count == 1 && contains(*mask->items, rectangle_of(pattern));
}
