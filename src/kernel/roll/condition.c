/* A condition is a few bounds that all hold, or the opposite of that. Each bound is the tightest
 * that the wanted samples allow, and the one that shuts out most of the others is taken first. */
#include "kernel/roll/condition.h"

enum { MOST_BOUNDS = 4, MOST_MODULUS = 8 };

/* factors[0] * one index + factors[1] * another, and then modulo, if there is a modulus */
typedef struct quantity {
    int levels[2];
    int64_t factors[2], modulus;
} quantity;

/* sign * (quantity - limit) >= 0 */
typedef struct bound {
    quantity of;
    int64_t sign, limit;
    size_t shut_out;
} bound;

typedef struct search {
    const roll_fit *fit;
    bool wanted;  /* the samples that must be let in are those where it ran, or the others */
    bool *is_out; /* by sample */
    size_t left;  /* unwanted samples that no bound shuts out yet */
    int64_t extents[ROLL_MOST_DEPTH];
    bound best;
} search;

static int64_t value_at(const quantity *q, const roll_sample *sample) {
    int64_t sum = q->factors[0] * sample->indices[q->levels[0]] +
                  q->factors[1] * sample->indices[q->levels[1]];
    return q->modulus ? sum % q->modulus : sum;
}

static bool is_wanted(const search *s, size_t sample) {
    return (s->fit->samples[sample].value != 0) == s->wanted;
}

static void consider(search *s, quantity q) {
    if (s->best.shut_out == s->left)
        return;
    bound lower = {q, 1, INT64_MAX, 0}, upper = {q, -1, INT64_MIN, 0};
    for (size_t i = 0; i < s->fit->count; i++) {
        if (is_wanted(s, i)) {
            int64_t value = value_at(&q, &s->fit->samples[i]);
            lower.limit = MIN(lower.limit, value);
            upper.limit = MAX(upper.limit, value);
        }
    }
    for (size_t i = 0; i < s->fit->count; i++) {
        if (!is_wanted(s, i) && !s->is_out[i]) {
            int64_t value = value_at(&q, &s->fit->samples[i]);
            lower.shut_out += value < lower.limit;
            upper.shut_out += value > upper.limit;
        }
    }
    s->best = lower.shut_out > s->best.shut_out ? lower : s->best;
    s->best = upper.shut_out > s->best.shut_out ? upper : s->best;
}

/* Diagonals, as of a causal mask; the place in a nest; and every n-th iteration. */
static void consider_compounds(search *s) {
    for (int inner = 0; inner < s->fit->depth; inner++) {
        for (int outer = 0; outer < inner; outer++) {
            const int64_t ratios[] = {1, s->extents[inner], 2, 4, 8, 16, 3};
            for (size_t i = 0; i < COUNT_OF(ratios); i++) {
                consider(s, (quantity){{outer, inner}, {ratios[i], -1}, 0});
                consider(s, (quantity){{outer, inner}, {1, -ratios[i]}, 0});
                consider(s, (quantity){{outer, inner}, {ratios[i], 1}, 0});
            }
            consider(s, (quantity){{outer, inner}, {1, 1}, 2});
        }
        for (int64_t modulus = 2; modulus <= MOST_MODULUS && modulus < s->extents[inner]; modulus++)
            consider(s, (quantity){{inner, inner}, {1, 0}, modulus});
    }
}

/* It is not negative where the bound holds; with `opposite`, where it does not. */
static bir_expr expression_of(const roll_fit *fit, const bound *b, bool opposite) {
    bir_program *program = fit->program;
    bir_expr sum = 0;
    for (int i = 0; i < 2; i++)
        sum = bir_expr_binary(
            program, BIR_EXPR_ADD, sum,
            bir_expr_with(program, BIR_EXPR_MUL, fit->indices[b->of.levels[i]], b->of.factors[i]));
    if (b->of.modulus)
        sum = bir_expr_with(program, BIR_EXPR_MOD, sum, b->of.modulus);
    int64_t sign = opposite ? -b->sign : b->sign;
    return bir_expr_with(program, BIR_EXPR_ADD, bir_expr_with(program, BIR_EXPR_MUL, sum, sign),
                         -sign * b->limit - opposite);
}

static bool enclose(const roll_fit *fit, bool wanted, bool with_compounds, bir_expr *found) {
    search s = {.fit = fit, .wanted = wanted, .is_out = SCRATCH_NEW(fit->memory, bool, fit->count)};
    for (size_t i = 0; i < fit->count; i++) {
        s.left += !is_wanted(&s, i);
        for (int level = 0; level < fit->depth; level++)
            s.extents[level] = MAX(s.extents[level], fit->samples[i].indices[level] + 1);
    }
    if (s.left == 0 || s.left == fit->count) {
        *found = bir_expr_const(fit->program, fit->samples->value ? 0 : -1);
        return true;
    }
    for (int taken = 0; taken < MOST_BOUNDS && s.left > 0; taken++) {
        s.best = (bound){0};
        for (int level = 0; level < fit->depth; level++)
            consider(&s, (quantity){{level, level}, {1, 0}, 0});
        if (with_compounds)
            consider_compounds(&s);
        if (s.best.shut_out == 0)
            return false;
        for (size_t i = 0; i < fit->count; i++)
            s.is_out[i] |=
                s.best.sign * (value_at(&s.best.of, &fit->samples[i]) - s.best.limit) < 0;
        s.left -= s.best.shut_out;
        bir_expr next = expression_of(fit, &s.best, !wanted);
        bir_expr_op joining = wanted ? BIR_EXPR_MIN : BIR_EXPR_MAX;
        *found = taken ? bir_expr_binary(fit->program, joining, *found, next) : next;
    }
    return s.left == 0;
}

bool roll_fit_condition(const roll_fit *fit, bir_expr *found) {
    return enclose(fit, true, false, found) || enclose(fit, false, false, found) ||
           enclose(fit, true, true, found) || enclose(fit, false, true, found);
}
