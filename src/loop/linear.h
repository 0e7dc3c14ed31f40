/* Integers that depend on loop indices: offsets, the sizes of edge tiles, and trip counts.
 *
 * Each is a constant plus multiples of atoms, so that sums cancel, and carries its bounds, so that
 * a `min` which cannot bite is never made. They are immutable. */
#ifndef TRNTUNE_LOOP_LINEAR_H
#define TRNTUNE_LOOP_LINEAR_H

#include "base/scratch.h"
#include "bir/expr.h"

typedef struct linear linear;

typedef struct linear_atom {
    bir_expr_op op; /* INDEX, MIN, MAX or DIV */
    const linear *left, *right;
    int64_t low, high, multiple;
    double mean;
    bir_expr exported; /* of an index, while its loop is being exported */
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

static inline bool linear_is(const linear *x, int64_t value) {
    return x->count == 0 && x->constant == value;
}

extern const linear linear_zero, linear_one;

const linear *linear_constant(scratch_arena *memory, int64_t value);

/* x + factor * y */
const linear *linear_add(scratch_arena *memory, const linear *x, const linear *y, int64_t factor);
const linear *linear_plus(scratch_arena *memory, const linear *x, int64_t constant);
const linear *linear_times(scratch_arena *memory, const linear *x, int64_t factor);
const linear *linear_min(scratch_arena *memory, const linear *x, const linear *y);
const linear *linear_max(scratch_arena *memory, const linear *x, const linear *y);
const linear *linear_floor_div(scratch_arena *memory, const linear *x, int64_t divisor);
const linear *linear_ceil_div(scratch_arena *memory, const linear *x, int64_t divisor);

/* A new index that runs from 0 to trips - 1. */
const linear *linear_index(scratch_arena *memory, const linear *trips, linear_atom **index);

/* The size of the piece at `offset`, when `total` is cut into `trips` pieces of `unit`. */
const linear *linear_piece(scratch_arena *memory, const linear *total, const linear *offset,
                           int64_t unit, const linear *trips);

/* A number that divides every remainder which `x` can leave by `modulus`; 0 if it leaves none. */
int64_t linear_remainder_grain(const linear *x, int64_t modulus);

bir_expr linear_export(bir_program *program, const linear *x, bool with_constant);

#endif
