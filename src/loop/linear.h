/* The index algebra: integers that depend on loop indices, such as offsets, the sizes of edge tiles
 * and trip counts.
 *
 * Each is a constant plus multiples of atoms, so that sums cancel, and carries an interval, so that
 * a `min` which cannot bite is never made. loop/bounds.h finds exact bounds, loop/simplify.h uses
 * them, and loop/expressions.h converts to and from a program's expressions. Values are immutable.
 * Overflow wraps, as in bir/expr.h, and what may overflow has all of int64_t as its interval. */
#ifndef TRNTUNE_LOOP_LINEAR_H
#define TRNTUNE_LOOP_LINEAR_H

#include "base/scratch.h"
#include "bir/expr.h"

typedef struct linear linear;

/* An index, which runs from `left` to `right`; a value known only at run time; or `left op right`,
 * where that is not linear. */
typedef struct linear_atom {
    bir_expr_op op;
    int height; /* more than that of every atom inside it */
    const linear *left, *right;
    int64_t low, high, multiple;
    double mean;
    uint32_t loop; /* of an index that is imported or exported: the block of its loop */
} linear_atom;

typedef struct linear_part {
    int64_t factor;
    const linear_atom *atom;
} linear_part;

struct linear {
    int64_t constant;
    int64_t low, high;
    int64_t multiple; /* divides every value; 0 only for the constant 0 */
    double mean;      /* over the iterations, roughly */
    int count;
    linear_part parts[];
};

#define LINEAR_FOREACH(part, x) \
    for (const linear_part *part = (x)->parts; (part) < (x)->parts + (x)->count; (part)++)

static inline bool linear_is(const linear *x, int64_t value) {
    return x->count == 0 && x->constant == value;
}

static inline bool linear_is_atom(const linear *x) {
    return x->count == 1 && x->constant == 0 && x->parts[0].factor == 1;
}

extern const linear linear_zero, linear_one;

/* Whether they are written alike, but for the order of their parts. */
bool linear_equal(const linear *x, const linear *y);
int64_t linear_factor(const linear *x, const linear_atom *atom);

/* Whether `factor` times it is so far from overflow that a few such values can be added. */
bool linear_is_modest(const linear *x, int64_t factor);

const linear *linear_constant(scratch_arena *memory, int64_t value);
const linear *linear_term(scratch_arena *memory, int64_t factor, const linear_atom *atom);

/* x + factor * y */
const linear *linear_add(scratch_arena *memory, const linear *x, const linear *y, int64_t factor);
const linear *linear_plus(scratch_arena *memory, const linear *x, int64_t constant);
const linear *linear_times(scratch_arena *memory, const linear *x, int64_t factor);
const linear *linear_min(scratch_arena *memory, const linear *x, const linear *y);
const linear *linear_max(scratch_arena *memory, const linear *x, const linear *y);

/* The divisor is positive. */
const linear *linear_floor_div(scratch_arena *memory, const linear *x, int64_t divisor);
const linear *linear_ceil_div(scratch_arena *memory, const linear *x, int64_t divisor);
const linear *linear_mod(scratch_arena *memory, const linear *x, int64_t divisor);

/* Any operator of bir/expr.h. What is not linear stays as it is written. */
const linear *linear_apply(scratch_arena *memory, bir_expr_op op, const linear *x, const linear *y);

/* A value of which nothing is known, not even that it equals another such. */
const linear *linear_unknown(scratch_arena *memory);

/* A new index that runs from 0 to trips - 1, and one that runs from `least` to `most`. */
const linear *linear_index(scratch_arena *memory, const linear *trips, linear_atom **index);
linear_atom *linear_new_index(scratch_arena *memory, const linear *least, const linear *most);

/* The size of the piece at `offset`, when `total` is cut into `trips` pieces of `unit`. */
const linear *linear_piece(scratch_arena *memory, const linear *total, const linear *offset,
                           int64_t unit, const linear *trips);

/* A number that divides every remainder which `x` can leave by `modulus`; 0 if it leaves none. */
int64_t linear_remainder_grain(const linear *x, int64_t modulus);

#endif
