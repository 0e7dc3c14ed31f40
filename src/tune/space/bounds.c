/* Each term has an interval, and a change of one parameter updates only the terms that use it. */
#include "tune/space/bounds.h"

#include "base/numeric.h"
#include "tune/space/term.h"

#include <math.h>

/* One that is not finite may be anything, a NaN or a string too. */
typedef struct tune_interval {
    double least, most;
    uint32_t string;
    bool is_exact; /* then `least` and `string` are the value */
} interval;

typedef struct tune_bounded_parameter {
    interval open, now;
    tune_id_list terms; /* that depend on it, in order */
    tune_id_list roots; /* those of them that are a whole restriction */
} parameter;

static const interval anything = {-INFINITY, INFINITY, TUNE_NONE, false};

static interval exactly(double number, uint32_t string) {
    return (interval){number, number, string, true};
}

static interval between(double least, double most) {
    return (interval){least, most, TUNE_NONE, false};
}

static tune_value value_of(interval exact) {
    return (tune_value){exact.least, exact.string};
}

static bool is_finite(interval of) {
    return isfinite(of.least) && isfinite(of.most);
}

static bool surely_true(interval of) {
    return of.is_exact ? tune_value_is_true(value_of(of))
                       : is_finite(of) && (of.least > 0 || of.most < 0);
}

static bool surely_false(interval of) {
    return of.is_exact ? !tune_value_is_true(value_of(of)) : of.least == 0 && of.most == 0;
}

static interval truth(bool surely, bool surely_not) {
    return surely || surely_not ? exactly(surely, TUNE_NONE) : between(0, 1);
}

/* For an operation that is monotonic in each operand. */
static interval from_corners(tune_operation kind, interval a, interval b) {
    interval result = between(INFINITY, -INFINITY);
    for (int corner = 0; corner < 4; corner++) {
        double number = tune_apply(kind, (tune_value){corner & 1 ? a.most : a.least, TUNE_NONE},
                                   (tune_value){corner & 2 ? b.most : b.least, TUNE_NONE});
        result = between(MIN(result.least, number), MAX(result.most, number));
    }
    return result;
}

static interval apply_to_finite(tune_operation kind, interval a, interval b) {
    bool apart = a.most < b.least || a.least > b.most;
    /* clang-format off */
    switch (kind) {
    case EQUAL:            return truth(false, apart);
    case UNEQUAL:          return truth(apart, false);
    case LESS:             return truth(a.most < b.least, a.least >= b.most);
    case LESS_OR_EQUAL:    return truth(a.most <= b.least, a.least > b.most);
    case GREATER:          return truth(a.least > b.most, a.most <= b.least);
    case GREATER_OR_EQUAL: return truth(a.least >= b.most, a.most < b.least);
    case DIVIDE:
    case FLOOR_DIVIDE:     return surely_true(b) ? from_corners(kind, a, b) : anything;
    case POWER:            return a.least > 0 ? from_corners(kind, a, b) : anything;
    case MODULO:           return anything;
    case ABSOLUTE:         return between(MAX(0, MAX(a.least, -a.most)), MAX(a.most, -a.least));
    default:               return from_corners(kind, a, b);
    }
    /* clang-format on */
}

static interval apply(tune_operation kind, interval a, interval b) {
    if (kind == ADD) /* the commonest, and a sum that is not finite stays so */
        return (interval){a.least + b.least, a.most + b.most, TUNE_NONE, a.is_exact && b.is_exact};
    if (a.is_exact && b.is_exact)
        return exactly(tune_apply(kind, value_of(a), value_of(b)), TUNE_NONE);
    if (kind == OR)
        return truth(surely_true(a) || surely_true(b), surely_false(a) && surely_false(b));
    if (kind == AND)
        return truth(surely_true(a) && surely_true(b), surely_false(a) || surely_false(b));
    if (kind == NOT)
        return truth(surely_false(a), surely_true(a));
    return is_finite(a) && is_finite(b) ? apply_to_finite(kind, a, b) : anything;
}

static void update(tune_bounds *bounds, uint32_t index) {
    const tune_term *term = &bounds->set->terms.items[index];
    interval *terms = bounds->terms.items;
    if (term->kind == CONSTANT)
        terms[index] = exactly(term->constant.number, term->constant.string);
    else if (term->kind == PARAMETER)
        terms[index] = bounds->parameters.items[term->left].now;
    else
        terms[index] = apply(term->kind, terms[term->left], terms[term->right]);
}

static void set_parameter(parameter *at, const tune_space *space, uint32_t symbol) {
    at->now = symbol == TUNE_NONE ? at->open : exactly(space->numbers.items[symbol], symbol);
}

bool tune_bounds_start(tune_bounds *bounds, const tune_space *space, tune_ids prefix) {
    for (size_t depth = 0; depth < bounds->parameters.count; depth++)
        set_parameter(&bounds->parameters.items[depth], space,
                      depth < prefix.count ? prefix.items[depth] : TUNE_NONE);
    for (uint32_t index = 0; index < bounds->terms.count; index++)
        update(bounds, index);
    VEC_FOREACH (rule, &bounds->set->all)
        if (surely_false(bounds->terms.items[rule->end_term - 1]))
            return false;
    return true;
}

bool tune_bounds_assign(tune_bounds *bounds, const tune_space *space, size_t depth,
                        uint32_t symbol) {
    parameter *changed = &bounds->parameters.items[depth];
    set_parameter(changed, space, symbol);
    VEC_FOREACH (index, &changed->terms)
        update(bounds, *index);
    VEC_FOREACH (root, &changed->roots)
        if (surely_false(bounds->terms.items[*root]))
            return false;
    return true;
}

static interval span_of(const tune_space *space, tune_ids values) {
    interval span = between(INFINITY, -INFINITY);
    for (size_t i = 0; i < values.count; i++) {
        double number = space->numbers.items[values.items[i]];
        if (!isfinite(number))
            return anything;
        span = between(MIN(span.least, number), MAX(span.most, number));
    }
    return span;
}

static bool find_users(const tune_restrictions *set, size_t depth, parameter *used) {
    bool ok = true, uses[TUNE_MOST_TERMS];
    VEC_FOREACH (rule, &set->all) {
        uint32_t first = rule->first_term;
        for (uint32_t index = first; ok && index < rule->end_term; index++) {
            const tune_term *term = &set->terms.items[index];
            uses[index - first] = term->kind == PARAMETER
                                      ? term->left == depth
                                      : term->kind != CONSTANT &&
                                            (uses[term->left - first] || uses[term->right - first]);
            ok = !uses[index - first] ||
                 (VEC_PUSH(&used->terms, index) &&
                  (index + 1 < rule->end_term || VEC_PUSH(&used->roots, index)));
        }
    }
    return ok;
}

bool tune_bounds_init(tune_bounds *bounds, const tune_restrictions *set, const tune_space *space,
                      tune_ids points) {
    bounds->set = set;
    bool ok = VEC_RESIZE(&bounds->terms, set->terms.count) &&
              VEC_RESIZE(&bounds->parameters, points.count);
    for (size_t depth = 0; ok && depth < points.count; depth++) {
        parameter *at = &bounds->parameters.items[depth];
        at->open = span_of(space, tune_space_point(space, points.items[depth]).plans);
        ok = find_users(set, depth, at);
    }
    return ok;
}

void tune_bounds_free(tune_bounds *bounds) {
    VEC_FOREACH (at, &bounds->parameters) {
        VEC_FREE(&at->terms);
        VEC_FREE(&at->roots);
    }
    VEC_FREE(&bounds->parameters);
    VEC_FREE(&bounds->terms);
}
