/* Arithmetic on integers that depend on loop indices. */
#include "loop/linear.h"

#include "base/numeric.h"

#include <math.h>
#include <stdlib.h>

const linear linear_zero = {0};
const linear linear_one = {.constant = 1, .low = 1, .high = 1, .multiple = 1, .mean = 1};

static int64_t gcd(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return llabs(a);
}

static linear *start(scratch_arena *memory, int64_t constant, int room) {
    linear *x = scratch_take(memory, sizeof *x + (size_t)room * sizeof x->parts[0]);
    x->count = 0;
    x->constant = x->low = x->high = constant;
    x->multiple = llabs(constant);
    x->mean = (double)constant;
    return x;
}

static void append(linear *x, int64_t factor, const linear_atom *added) {
    if (!factor)
        return;
    x->parts[x->count++] = (linear_part){factor, added};
    x->low += factor * (factor > 0 ? added->low : added->high);
    x->high += factor * (factor > 0 ? added->high : added->low);
    x->multiple = x->multiple == 1 ? 1 : gcd(x->multiple, factor * added->multiple);
    x->mean += (double)factor * added->mean;
}

static linear *of_atom(scratch_arena *memory, const linear_atom *only) {
    linear *x = start(memory, 0, 1);
    append(x, 1, only);
    return x;
}

const linear *linear_constant(scratch_arena *memory, int64_t value) {
    return value == 0 ? &linear_zero : value == 1 ? &linear_one : start(memory, value, 0);
}

static int64_t factor_of(const linear *x, const linear_atom *wanted) {
    for (int i = 0; i < x->count; i++)
        if (x->parts[i].atom == wanted)
            return x->parts[i].factor;
    return 0;
}

const linear *linear_add(scratch_arena *memory, const linear *x, const linear *y, int64_t factor) {
    if (factor == 0 || linear_is(y, 0))
        return x;
    if (factor == 1 && linear_is(x, 0))
        return y;
    linear *sum = start(memory, x->constant + factor * y->constant, x->count + y->count);
    for (const linear_part *part = x->parts; part < x->parts + x->count; part++)
        append(sum, part->factor + factor * factor_of(y, part->atom), part->atom);
    for (const linear_part *part = y->parts; part < y->parts + y->count; part++)
        if (!factor_of(x, part->atom))
            append(sum, factor * part->factor, part->atom);
    return sum;
}

const linear *linear_plus(scratch_arena *memory, const linear *x, int64_t constant) {
    return linear_add(memory, x, &linear_one, constant);
}

const linear *linear_times(scratch_arena *memory, const linear *x, int64_t factor) {
    return linear_add(memory, &linear_zero, x, factor);
}

static linear_atom *new_extreme(scratch_arena *memory, bir_expr_op op, const linear *x,
                                const linear *y) {
    bool least = op == BIR_EXPR_MIN;
    linear_atom *made = SCRATCH_NEW(memory, linear_atom, 1);
    *made = (linear_atom){.op = op,
                          .left = x,
                          .right = y,
                          .low = least ? MIN(x->low, y->low) : MAX(x->low, y->low),
                          .high = least ? MIN(x->high, y->high) : MAX(x->high, y->high),
                          .multiple = gcd(x->multiple, y->multiple),
                          .mean = least ? fmin(x->mean, y->mean) : fmax(x->mean, y->mean)};
    return made;
}

static const linear *extreme(scratch_arena *memory, bir_expr_op op, const linear *x,
                             const linear *y) {
    const linear *excess = linear_add(memory, x, y, -1);
    if (excess->high <= 0)
        return op == BIR_EXPR_MIN ? x : y;
    if (excess->low >= 0)
        return op == BIR_EXPR_MIN ? y : x;
    return of_atom(memory, new_extreme(memory, op, x, y));
}

const linear *linear_min(scratch_arena *memory, const linear *x, const linear *y) {
    return extreme(memory, BIR_EXPR_MIN, x, y);
}

const linear *linear_max(scratch_arena *memory, const linear *x, const linear *y) {
    return extreme(memory, BIR_EXPR_MAX, x, y);
}

const linear *linear_floor_div(scratch_arena *memory, const linear *x, int64_t divisor) {
    if (divisor == 1)
        return x;
    /* The parts that the divisor goes into are divided one by one, and the rest together. */
    linear *whole = start(memory, floor_div(x->constant, divisor), x->count + 1);
    linear *rest = start(memory, floor_mod(x->constant, divisor), x->count);
    for (const linear_part *part = x->parts; part < x->parts + x->count; part++) {
        bool divides = part->factor % divisor == 0;
        append(divides ? whole : rest, divides ? part->factor / divisor : part->factor, part->atom);
    }
    int64_t low = floor_div(rest->low, divisor), high = floor_div(rest->high, divisor);
    if (low == high)
        return linear_plus(memory, whole, low);
    int64_t grain = MIN(gcd(rest->multiple, divisor), divisor);
    linear_atom *quotient = SCRATCH_NEW(memory, linear_atom, 1);
    *quotient =
        (linear_atom){.op = BIR_EXPR_DIV,
                      .left = rest,
                      .right = linear_constant(memory, divisor),
                      .low = low,
                      .high = high,
                      .multiple = 1,
                      .mean = (rest->mean - (double)(divisor - grain) / 2) / (double)divisor};
    append(whole, 1, quotient);
    return whole;
}

const linear *linear_ceil_div(scratch_arena *memory, const linear *x, int64_t divisor) {
    if (!x->count)
        return linear_constant(memory, ceil_div(x->constant, divisor));
    int64_t grain = gcd(x->multiple, divisor);
    return linear_floor_div(memory, linear_plus(memory, x, divisor - grain), divisor);
}

const linear *linear_index(scratch_arena *memory, const linear *trips, linear_atom **index) {
    *index = SCRATCH_NEW(memory, linear_atom, 1);
    **index = (linear_atom){.op = BIR_EXPR_INDEX,
                            .high = MAX(trips->high - 1, 0),
                            .multiple = 1,
                            .mean = fmax(trips->mean - 1, 0) / 2};
    return of_atom(memory, *index);
}

const linear *linear_piece(scratch_arena *memory, const linear *total, const linear *offset,
                           int64_t unit, const linear *trips) {
    const linear *full = linear_constant(memory, unit);
    if (total->multiple % unit == 0)
        return full;
    linear_atom *size =
        new_extreme(memory, BIR_EXPR_MIN, full, linear_add(memory, total, offset, -1));
    size->low = size->multiple;
    size->mean = total->mean / fmax(trips->mean, 1);
    return of_atom(memory, size);
}

int64_t linear_remainder_grain(const linear *x, int64_t modulus) {
    const linear_part *uneven = NULL;
    int count = 0;
    for (const linear_part *part = x->parts; part < x->parts + x->count; part++) {
        if (part->factor * part->atom->multiple % modulus) {
            uneven = part;
            count++;
        }
    }
    if (!uneven)
        return floor_mod(x->constant, modulus);
    const linear_atom *only = uneven->atom;
    bool is_either = only->op == BIR_EXPR_MIN || only->op == BIR_EXPR_MAX;
    if (count > 1 || uneven->factor != 1 || x->constant % modulus || !is_either)
        return gcd(x->multiple, modulus);
    return gcd(linear_remainder_grain(only->left, modulus),
               linear_remainder_grain(only->right, modulus));
}

static bir_expr export_atom(bir_program *program, const linear_atom *x) {
    if (x->op == BIR_EXPR_INDEX)
        return x->exported;
    bir_expr left = linear_export(program, x->left, true);
    return bir_expr_binary(program, x->op, left, linear_export(program, x->right, true));
}

bir_expr linear_export(bir_program *program, const linear *x, bool with_constant) {
    bir_expr sum = 0;
    for (const linear_part *part = x->parts; part < x->parts + x->count; part++) {
        bir_expr product =
            bir_expr_with(program, BIR_EXPR_MUL, export_atom(program, part->atom), part->factor);
        sum = bir_expr_binary(program, BIR_EXPR_ADD, sum, product);
    }
    return with_constant ? bir_expr_with(program, BIR_EXPR_ADD, sum, x->constant) : sum;
}
