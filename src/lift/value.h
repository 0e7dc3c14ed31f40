/* A formula with its indices. Along an axis every leaf takes a step of its own:
 *
 *     sum(load(a) * load(b))       leaf a   leaf b
 *     starts                         4096      512
 *     rows        128 of them        1024        0
 *     columns     512                   0        1
 *     sum 0      1024                   1     2048
 *
 * Values are immutable, and lie in the lifter's working memory unless they are kept. */
#ifndef TRNTUNE_LIFT_VALUE_H
#define TRNTUNE_LIFT_VALUE_H

#include "lift/terms.h"

/* An axis is in one of these groups, or in that of a reduction's number. The first holds axes
 * for a moment, while an operation works on the others. */
enum { LIFT_ASIDE = -3, LIFT_ROWS = -2, LIFT_COLUMNS = -1 };

typedef struct lift_axis {
    int64_t count;
    const int64_t *steps; /* by leaf */
    int group;
} lift_axis;

typedef struct lift_value {
    const lift_term *term;
    const int64_t *starts; /* by leaf */
    int rank;
    /* By group; within one, the outermost first. None has a count of 1, and no two could be one. */
    lift_axis axes[];
} lift_value;

/* A value with room for `rank` axes and none yet, for lift_tidy to finish. */
lift_value *lift_draft(lifter *l, const lift_term *term, const int64_t *starts, int rank);
const lift_value *lift_tidy(lift_value *draft);

/* x + factor * y, by leaf. `x` may be NULL for zeroes. */
const int64_t *lift_moved(lifter *l, const lift_term *term, const int64_t *x, const int64_t *y,
                          int64_t factor);

/* A copy in one block, for free(). */
lift_value *lift_keep(lifter *l, const lift_value *value);

/* The place of a group's axes. */
typedef struct lift_span {
    int first, end;
} lift_span;
lift_span lift_span_of(const lift_value *value, int group);
int64_t lift_size_of(const lift_value *value, int group);

/* A leaf that steps along `dims`, of which the first runs over the rows. */
const lift_value *lift_leaf(lifter *l, lift_term leaf, int64_t start, const bir_dim *dims,
                            int rank);

/* `term`, which lacks its operands, over these. One with a single row or column is repeated. */
const lift_value *lift_combine(lifter *l, lift_term term, const lift_value *const *operands,
                               int count);
const lift_value *lift_operand(lifter *l, const lift_value *value, int which);

/* The axes of group `from` become those of `to`, and the other way round. */
const lift_value *lift_swap(lifter *l, const lift_value *value, int from, int to);

/* The same elements in the same order, in that many rows. */
const lift_value *lift_reshape(lifter *l, const lift_value *value, int64_t rows);

/* Picks from the rows or the columns by an access pattern. NULL if axes cannot say that. */
const lift_value *lift_view(lifter *l, const lift_value *value, int group, int64_t offset,
                            const bir_dim *dims, int rank);

#endif
