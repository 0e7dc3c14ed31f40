/* Arithmetic on integers that depend on loop indices. */
#include "loop/linear.h"

#include "base/numeric.h"

#include <assert.h>
#include <math.h>

const linear linear_zero = {0};
const linear linear_one = {.constant = 1, .low = 1, .high = 1, .multiple = 1, .mean = 1};

static bool same_atom(const linear_atom *a, const linear_atom *b) {
    return a == b || (a->op == b->op && a->op > BIR_EXPR_RUNTIME && a->height == b->height &&
                      linear_equal(a->left, b->left) && linear_equal(a->right, b->right));
}

int64_t linear_factor(const linear *x, const linear_atom *atom) {
    LINEAR_FOREACH (part, x) {
        if (same_atom(part->atom, atom))
            return part->factor;
    }
    return 0;
}

bool linear_equal(const linear *x, const linear *y) {
    bool equal = x->constant == y->constant && x->count == y->count;
    for (int i = 0; equal && x != y && i < x->count; i++)
        equal = linear_factor(y, x->parts[i].atom) == x->parts[i].factor;
    return equal;
}

bool linear_is_modest(const linear *x, int64_t factor) {
    double size = fabs((double)x->constant);
    LINEAR_FOREACH (part, x) {
        double reach = fabs((double)part->atom->low) + fabs((double)part->atom->high) + 1;
        size += fabs((double)part->factor) * reach;
    }
    return size * fabs((double)factor) < 0x1p60;
}

/* base + factor * value */
static int64_t wrapped(int64_t base, int64_t factor, int64_t value) {
    return (int64_t)((uint64_t)base + (uint64_t)factor * (uint64_t)value);
}

/* *sum += factor * value, unless that overflows. */
static bool accumulate(int64_t *sum, int64_t factor, int64_t value) {
    return !__builtin_mul_overflow(factor, value, &value) &&
           !__builtin_add_overflow(*sum, value, sum);
}

static linear *start(scratch_arena *memory, int64_t constant, int room) {
    linear *x = scratch_take(memory, sizeof *x + (size_t)room * sizeof x->parts[0]);
    x->count = 0;
    x->constant = x->low = x->high = constant;
    x->multiple = common_divisor(constant, 0);
    x->mean = (double)constant;
    return x;
}

static void append(linear *x, int64_t factor, const linear_atom *added) {
    if (!factor)
        return;
    x->parts[x->count++] = (linear_part){factor, added};
    x->mean += (double)factor * added->mean;
    int64_t multiple = 0;
    if (accumulate(&x->low, factor, factor > 0 ? added->low : added->high) &&
        accumulate(&x->high, factor, factor > 0 ? added->high : added->low) &&
        accumulate(&multiple, factor, added->multiple)) {
        x->multiple = x->multiple == 1 ? 1 : common_divisor(x->multiple, multiple);
    } else {
        x->low = INT64_MIN;
        x->high = INT64_MAX;
        x->multiple = 1;
    }
}

const linear *linear_term(scratch_arena *memory, int64_t factor, const linear_atom *atom) {
    linear *x = start(memory, 0, 1);
    append(x, factor, atom);
    return x;
}

const linear *linear_constant(scratch_arena *memory, int64_t value) {
    return value == 0 ? &linear_zero : value == 1 ? &linear_one : start(memory, value, 0);
}

const linear *linear_add(scratch_arena *memory, const linear *x, const linear *y, int64_t factor) {
    if (factor == 0 || linear_is(y, 0))
        return x;
    if (factor == 1 && linear_is(x, 0))
        return y;
    linear *sum = start(memory, wrapped(x->constant, factor, y->constant), x->count + y->count);
    LINEAR_FOREACH (part, x)
        append(sum, wrapped(part->factor, factor, linear_factor(y, part->atom)), part->atom);
    LINEAR_FOREACH (part, y) {
        if (!linear_factor(x, part->atom))
            append(sum, wrapped(0, factor, part->factor), part->atom);
    }
    return sum;
}

const linear *linear_plus(scratch_arena *memory, const linear *x, int64_t constant) {
    return linear_add(memory, x, &linear_one, constant);
}

const linear *linear_times(scratch_arena *memory, const linear *x, int64_t factor) {
    return linear_add(memory, &linear_zero, x, factor);
}

static int height_of(const linear *x) {
    int height = 0;
    LINEAR_FOREACH (part, x)
        height = MAX(height, part->atom->height);
    return height;
}

/* With no bounds yet. */
static linear_atom *new_atom(scratch_arena *memory, bir_expr_op op, const linear *x,
                             const linear *y) {
    int left = height_of(x), right = height_of(y);
    linear_atom *made = SCRATCH_NEW(memory, linear_atom, 1);
    *made = (linear_atom){.op = op,
                          .height = MAX(left, right) + 1,
                          .left = x,
                          .right = y,
                          .low = INT64_MIN,
                          .high = INT64_MAX,
                          .multiple = 1};
    return made;
}

const linear *linear_unknown(scratch_arena *memory) {
    return linear_term(memory, 1, new_atom(memory, BIR_EXPR_RUNTIME, &linear_zero, &linear_zero));
}

static linear_atom *new_extreme(scratch_arena *memory, bir_expr_op op, const linear *x,
                                const linear *y) {
    linear_atom *made = new_atom(memory, op, x, y);
    made->low = bir_expr_apply(op, x->low, y->low);
    made->high = bir_expr_apply(op, x->high, y->high);
    made->multiple = common_divisor(x->multiple, y->multiple);
    made->mean = op == BIR_EXPR_MIN ? fmin(x->mean, y->mean) : fmax(x->mean, y->mean);
    return made;
}

static const linear *extreme(scratch_arena *memory, bir_expr_op op, const linear *x,
                             const linear *y) {
    if (linear_is_modest(x, 1) && linear_is_modest(y, 1)) {
        const linear *excess = linear_add(memory, x, y, -1);
        if (excess->high <= 0)
            return op == BIR_EXPR_MIN ? x : y;
        if (excess->low >= 0)
            return op == BIR_EXPR_MIN ? y : x;
    }
    return linear_term(memory, 1, new_extreme(memory, op, x, y));
}

const linear *linear_min(scratch_arena *memory, const linear *x, const linear *y) {
    return extreme(memory, BIR_EXPR_MIN, x, y);
}

const linear *linear_max(scratch_arena *memory, const linear *x, const linear *y) {
    return extreme(memory, BIR_EXPR_MAX, x, y);
}

/* x = divisor * whole + rest, where `whole` has the parts that the divisor goes into. */
typedef struct division {
    const linear *whole, *rest;
    int64_t low, high; /* of rest // divisor */
} division;

static division divide(scratch_arena *memory, const linear *x, int64_t divisor) {
    if (divisor > INT32_MAX || !linear_is_modest(x, 1))
        return (division){&linear_zero, x, floor_div(x->low, divisor), floor_div(x->high, divisor)};
    linear *whole = start(memory, floor_div(x->constant, divisor), x->count);
    linear *rest = start(memory, floor_mod(x->constant, divisor), x->count);
    LINEAR_FOREACH (part, x) {
        bool divides = part->factor % divisor == 0;
        append(divides ? whole : rest, divides ? part->factor / divisor : part->factor, part->atom);
    }
    return (division){whole, rest, floor_div(rest->low, divisor), floor_div(rest->high, divisor)};
}

static const linear *quotient(scratch_arena *memory, const linear *x, int64_t divisor) {
    int64_t grain = common_divisor(x->multiple, divisor);
    linear_atom *made = new_atom(memory, BIR_EXPR_DIV, x, linear_constant(memory, divisor));
    made->low = floor_div(x->low, divisor);
    made->high = floor_div(x->high, divisor);
    made->mean = (x->mean - (double)(divisor - grain) / 2) / (double)divisor;
    return linear_term(memory, 1, made);
}

static const linear *residue(scratch_arena *memory, const linear *x, int64_t divisor) {
    linear_atom *made = new_atom(memory, BIR_EXPR_MOD, x, linear_constant(memory, divisor));
    made->multiple = common_divisor(x->multiple, divisor);
    made->low = 0;
    made->high = divisor - made->multiple;
    made->mean = (double)made->high / 2;
    return linear_term(memory, 1, made);
}

const linear *linear_floor_div(scratch_arena *memory, const linear *x, int64_t divisor) {
    if (divisor == 1)
        return x;
    division d = divide(memory, x, divisor);
    return d.low == d.high ? linear_plus(memory, d.whole, d.low)
                           : linear_add(memory, d.whole, quotient(memory, d.rest, divisor), 1);
}

const linear *linear_ceil_div(scratch_arena *memory, const linear *x, int64_t divisor) {
    if (!x->count)
        return linear_constant(memory, ceil_div(x->constant, divisor));
    int64_t grain = common_divisor(x->multiple, divisor);
    return linear_floor_div(memory, linear_plus(memory, x, divisor - grain), divisor);
}

const linear *linear_mod(scratch_arena *memory, const linear *x, int64_t divisor) {
    assert(divisor > 0);
    division d = divide(memory, x, divisor);
    return d.low == d.high ? linear_plus(memory, d.rest, wrapped(0, -divisor, d.low))
                           : residue(memory, d.rest, divisor);
}

static const linear *product(scratch_arena *memory, const linear *x, const linear *y) {
    if (!x->count || !y->count)
        return x->count ? linear_times(memory, x, y->constant)
                        : linear_times(memory, y, x->constant);
    linear_atom *made = new_atom(memory, BIR_EXPR_MUL, x, y);
    if (linear_is_modest(x, y->low) && linear_is_modest(x, y->high)) {
        int64_t a = x->low * y->low, b = x->low * y->high;
        int64_t c = x->high * y->low, d = x->high * y->high;
        made->low = MIN(MIN(a, b), MIN(c, d));
        made->high = MAX(MAX(a, b), MAX(c, d));
    }
    made->mean = x->mean * y->mean;
    return linear_term(memory, 1, made);
}

const linear *linear_apply(scratch_arena *memory, bir_expr_op op, const linear *x,
                           const linear *y) {
    if (!x->count && !y->count)
        return linear_constant(memory, bir_expr_apply(op, x->constant, y->constant));
    if (op == BIR_EXPR_ADD)
        return linear_add(memory, x, y, 1);
    if (op == BIR_EXPR_MUL)
        return product(memory, x, y);
    if (op == BIR_EXPR_MIN || op == BIR_EXPR_MAX)
        return linear_term(memory, 1, new_extreme(memory, op, x, y));
    if (y->count)
        return linear_term(memory, 1, new_atom(memory, op, x, y));
    if (y->constant <= 0)
        return &linear_zero;
    return (op == BIR_EXPR_DIV ? quotient : residue)(memory, x, y->constant);
}

linear_atom *linear_new_index(scratch_arena *memory, const linear *least, const linear *most) {
    linear_atom *index = new_atom(memory, BIR_EXPR_INDEX, least, most);
    index->low = least->low;
    index->high = MAX(most->high, least->low);
    index->mean = (least->mean + fmax(most->mean, least->mean)) / 2;
    return index;
}

const linear *linear_index(scratch_arena *memory, const linear *trips, linear_atom **index) {
    *index = linear_new_index(memory, &linear_zero, linear_plus(memory, trips, -1));
    (*index)->mean = fmax(trips->mean - 1, 0) / 2;
    return linear_term(memory, 1, *index);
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
    return linear_term(memory, 1, size);
}

int64_t linear_remainder_grain(const linear *x, int64_t modulus) {
    const linear_part *uneven = NULL;
    int count = 0;
    LINEAR_FOREACH (part, x) {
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
        return common_divisor(x->multiple, modulus);
    return common_divisor(linear_remainder_grain(only->left, modulus),
                          linear_remainder_grain(only->right, modulus));
}
