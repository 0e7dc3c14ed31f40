/* Eliminates atoms one by one, outermost first. Each is replaced by something that it cannot
 * exceed, written in the atoms inside it, so that those can cancel with the rest of the sum:
 *
 *     i * 128 + min(128, 300 - i * 128)  <=  i * 128 + (300 - i * 128)  =  300 */
#include "loop/eliminate.h"

/* Each min, max and quotient doubles the work. Past this many steps, intervals do for the rest. */
enum { MOST_STEPS = 512 };

typedef struct bounder {
    scratch_arena *memory;
    int steps_left;
} bounder;

static int64_t greatest(bounder *b, const linear *x);

/* Of rest + factor * x. */
static int64_t greatest_with(bounder *b, const linear *rest, int64_t factor, const linear *x) {
    return linear_is_modest(x, factor) ? greatest(b, linear_add(b->memory, rest, x, factor))
                                       : INT64_MAX;
}

/* What divides the difference of any two of its values. */
static int64_t spacing(const linear *x) {
    int64_t spacing = 0;
    LINEAR_FOREACH (part, x)
        spacing = common_divisor(spacing, part->factor * part->atom->multiple);
    return spacing;
}

/* Of rest + factor * (x // d). Either x // d is (x - x % d) / d, where x cancels with the rest; or
 * it is taken at its own extreme, which loses nothing to rounding. */
static int64_t greatest_with_quotient(bounder *b, const linear *rest, int64_t factor,
                                      const linear *x, int64_t d) {
    if (!linear_is_modest(rest, d) || !linear_is_modest(x, factor) ||
        !linear_is_modest(linear_constant(b->memory, d), factor))
        return INT64_MAX;
    int64_t sign = factor > 0 ? 1 : -1;
    int64_t extreme = floor_div(sign * greatest_with(b, &linear_zero, sign, x), d);
    int64_t apart = greatest(b, rest) + factor * extreme;

    int64_t grain = common_divisor(spacing(x), d);
    grain = MAX(grain, 1);
    int64_t remainder = floor_mod(x->constant, grain) + (factor > 0 ? 0 : d - grain);
    const linear *scaled = linear_times(b->memory, rest, d);
    int64_t together = greatest_with(b, scaled, factor, linear_plus(b->memory, x, -remainder));
    return MIN(apart, floor_div(together, d));
}

/* Of rest + factor * atom. */
static int64_t eliminate(bounder *b, const linear *rest, int64_t factor, const linear_atom *atom) {
    if (atom->op == BIR_EXPR_INDEX)
        return greatest_with(b, rest, factor, factor > 0 ? atom->right : atom->left);
    if (atom->op == BIR_EXPR_MIN || atom->op == BIR_EXPR_MAX) {
        int64_t left = greatest_with(b, rest, factor, atom->left);
        int64_t right = greatest_with(b, rest, factor, atom->right);
        return (atom->op == BIR_EXPR_MIN) == (factor > 0) ? MIN(left, right) : MAX(left, right);
    }
    if (atom->op == BIR_EXPR_DIV && atom->right->count == 0 && atom->right->constant > 0)
        return greatest_with_quotient(b, rest, factor, atom->left, atom->right->constant);
    return greatest(b, rest) + factor * (factor > 0 ? atom->high : atom->low);
}

static int64_t greatest(bounder *b, const linear *x) {
    const linear_part *top = NULL;
    LINEAR_FOREACH (part, x) {
        if (!top || part->atom->height > top->atom->height)
            top = part;
    }
    /* Indices of fixed ranges are independent, so the interval of their sum is exact. */
    if (!top || top->atom->height == 1 || --b->steps_left < 0 || !linear_is_modest(x, 1))
        return x->high;
    const linear *rest =
        linear_add(b->memory, x, linear_term(b->memory, 1, top->atom), -top->factor);
    int64_t bound = eliminate(b, rest, top->factor, top->atom), step = spacing(x);
    bound = MAX(MIN(bound, x->high), x->low);
    return step > 1 ? bound - floor_mod(bound - x->constant, step) : bound;
}

int64_t linear_upper_bound(scratch_arena *memory, const linear *x) {
    return greatest(&(bounder){memory, MOST_STEPS}, x);
}
