/* Tries the forms of an index expression from the plainest on. Each is solved from a few samples,
 * and then tested on all. */
#include "kernel/roll/fit.h"

enum { QUOTIENTS_PER_LOOP = 2, MOST_TERMS = ROLL_MOST_DEPTH * (1 + QUOTIENTS_PER_LOOP) };

/* Keeps every sum below far from overflow. */
#define MOST_FACTOR (INT64_C(1) << 36)

/* factor * ((index + phase) // divisor) */
typedef struct term {
    int level;
    int64_t phase, divisor, factor;
    bool is_solved;
} term;

typedef struct formula {
    term terms[MOST_TERMS];
    int count;
    int64_t constant;
    int64_t modulus;        /* 0: none */
    int64_t least, most;    /* it is clamped to these */
    int64_t scale, shifted; /* the value is scale * that + shifted */
} formula;

static formula affine_form(const roll_fit *fit) {
    formula f = {.count = fit->depth, .least = INT64_MIN, .most = INT64_MAX, .scale = 1};
    for (int level = 0; level < fit->depth; level++)
        f.terms[level] = (term){.level = level, .divisor = 1};
    return f;
}

static int64_t variable_of(const term *t, const roll_sample *sample) {
    int64_t index = sample->indices[t->level];
    return t->divisor == 1 ? index : (index + t->phase) / t->divisor;
}

static int64_t sum_at(const formula *f, const roll_sample *sample) {
    uint64_t sum = (uint64_t)f->constant;
    for (const term *t = f->terms; t < f->terms + f->count; t++)
        sum += (uint64_t)t->factor * (uint64_t)variable_of(t, sample);
    return (int64_t)sum;
}

static bool holds(const roll_fit *fit, const formula *f) {
    for (const roll_sample *sample = fit->samples; sample < fit->samples + fit->count; sample++) {
        int64_t sum = sum_at(f, sample);
        sum = f->modulus ? floor_mod(sum, f->modulus) : MAX(MIN(sum, f->most), f->least);
        if ((uint64_t)sum * (uint64_t)f->scale + (uint64_t)f->shifted != (uint64_t)sample->value)
            return false;
    }
    return true;
}

/* What the sum must be at a sample that is not clamped. */
static int64_t wanted_sum(const formula *f, const roll_sample *sample) {
    return (sample->value - f->shifted) / f->scale;
}

static bool is_clamped(const formula *f, const roll_sample *sample) {
    return sample->value == f->least || sample->value == f->most;
}

/* How many unsolved terms change between two samples. If one does, that solves it. */
static int solve_between(formula *f, const roll_sample *from, const roll_sample *to, term **first) {
    int changed = 0;
    for (term *t = f->terms + f->count; t-- > f->terms;) {
        if (!t->is_solved && variable_of(t, from) != variable_of(t, to)) {
            *first = t;
            changed++;
        }
    }
    if (changed != 1)
        return changed;
    term *t = *first;
    int64_t rest = wanted_sum(f, to) - wanted_sum(f, from) - (sum_at(f, to) - sum_at(f, from));
    t->factor = rest / (variable_of(t, to) - variable_of(t, from));
    t->factor = f->modulus ? floor_mod(t->factor, f->modulus) : t->factor;
    t->factor = MAX(MIN(t->factor, MOST_FACTOR), -MOST_FACTOR);
    t->is_solved = true;
    return 1;
}

/* Solves the terms that change among the samples which are not clamped, and gives the first of
 * those samples. Of terms that only ever change together, the outer one is left at 0. */
static const roll_sample *solve(const roll_fit *fit, formula *f) {
    const roll_sample *anchor = NULL;
    for (int unsolved = f->count;;) {
        const roll_sample *previous = NULL;
        term *tangled = NULL;
        int before = unsolved;
        for (size_t i = 0; i < fit->count && (unsolved || !anchor); i++) {
            const roll_sample *sample = &fit->samples[i];
            if (is_clamped(f, sample))
                continue;
            term *changing = NULL;
            int changed = previous ? solve_between(f, previous, sample, &changing) : 0;
            unsolved -= changed == 1;
            tangled = changed > 1 && !tangled ? changing : tangled;
            anchor = anchor ? anchor : sample;
            previous = sample;
        }
        if (!tangled || !unsolved)
            break;
        if (unsolved == before) {
            tangled->is_solved = true;
            unsolved--;
        }
    }
    if (anchor)
        f->constant += wanted_sum(f, anchor) - sum_at(f, anchor);
    return anchor;
}

static bool agrees_outside(const formula *f, int level, const roll_sample *a,
                           const roll_sample *b) {
    for (int outer = 0; outer < level; outer++)
        if (!f->terms[outer].is_solved && a->indices[outer] != b->indices[outer])
            return false;
    return true;
}

/* One edge tile does not show the slope of its size. This takes the least multiple of the full size
 * that carries every other tile past the clamp, and at least `inside`, which is what the loops
 * within cover. Returns what this one covers. */
static int64_t steepen(const roll_fit *fit, formula *f, const roll_sample *anchor, int level,
                       int64_t inside) {
    int64_t slope = 0, trips = 1;
    for (const roll_sample *sample = fit->samples; sample < fit->samples + fit->count; sample++) {
        int64_t distance = sample->indices[level] - anchor->indices[level];
        trips = MAX(trips, sample->indices[level] + 1);
        if (!distance || !is_clamped(f, sample) || !agrees_outside(f, level, anchor, sample))
            continue;
        int64_t sign = sample->value == f->most ? 1 : -1;
        int64_t lacking = sign * (sample->value - sum_at(f, sample));
        int64_t needed = ceil_div(lacking, llabs(distance));
        if (needed > llabs(slope))
            slope = (distance > 0 ? sign : -sign) * MIN(needed, MOST_FACTOR);
    }
    if (slope && f->most > 0 && f->most < MOST_FACTOR)
        slope = (slope < 0 ? -1 : 1) * round_up(MAX(llabs(slope), inside), f->most);
    f->terms[level].factor = slope;
    f->constant += anchor->value - sum_at(f, anchor);
    return slope ? MIN(llabs(slope), MOST_FACTOR / trips) * trips : inside;
}

static bool fit_clamped(const roll_fit *fit, int64_t least, int64_t most, formula *f) {
    *f = affine_form(fit);
    f->least = least;
    f->most = most;
    const roll_sample *anchor = solve(fit, f);
    int64_t covered = 0;
    for (int level = fit->depth; anchor && level-- > 0;)
        if (!f->terms[level].is_solved && (least != INT64_MIN || most != INT64_MAX))
            covered = steepen(fit, f, anchor, level, covered);
    return anchor && holds(fit, f);
}

typedef struct spread {
    int64_t least, most;
    int64_t grain; /* divides the difference of any two values */
} spread;

static spread spread_of(const roll_fit *fit) {
    int64_t first = fit->samples->value;
    spread s = {first, first, 0};
    for (const roll_sample *sample = fit->samples; sample < fit->samples + fit->count; sample++) {
        s.least = MIN(s.least, sample->value);
        s.most = MAX(s.most, sample->value);
        if (s.grain != 1 && sample->value != first)
            s.grain = common_divisor(s.grain, sample->value - first);
    }
    return s;
}

/* Buffers that take turns. */
static bool fit_cyclic(const roll_fit *fit, spread s, formula *f) {
    *f = affine_form(fit);
    f->shifted = s.least;
    f->scale = s.grain;
    f->modulus = (s.most - s.least) / s.grain + 1;
    if ((uint64_t)f->modulus >= fit->count)
        return false;
    solve(fit, f);
    f->constant = floor_mod(f->constant, f->modulus);
    return holds(fit, f);
}

/* Where a value changes from one iteration of a loop to the next, and by how much. */
typedef struct rise {
    int64_t index, amount;
} rise;

/* Along one loop, with the other indices as at `through`. */
static size_t rises_along(const roll_fit *fit, int level, const roll_sample *through, rise *rises) {
    const roll_sample *previous = NULL;
    size_t count = 0;
    for (const roll_sample *sample = fit->samples; sample < fit->samples + fit->count; sample++) {
        bool is_on_line = true;
        for (int other = 0; is_on_line && other < fit->depth; other++)
            is_on_line = other == level || sample->indices[other] == through->indices[other];
        if (is_on_line && previous)
            rises[count++] = (rise){sample->indices[level], sample->value - previous->value};
        previous = is_on_line ? sample : previous;
    }
    return count;
}

/* A quotient shows as rises that differ from the usual one, at even distances. */
static void add_quotients(formula *f, int level, rise *rises, size_t count) {
    int64_t trips = count ? rises[count - 1].index + 1 : 0;
    for (int added = 0; added < QUOTIENTS_PER_LOOP && count > 1; added++) {
        int64_t usual = rises[count > 2 && rises[1].amount == rises[2].amount].amount;
        size_t kept = 0;
        for (size_t i = 0; i < count; i++)
            if (rises[i].amount != usual)
                rises[kept++] = rises[i];
        count = kept;
        if (count == 0)
            return;
        int64_t first = rises[0].index;
        int64_t divisor = count > 1 ? rises[1].index - first : MAX(first, trips - first);
        if (divisor < 2 || divisor + 1 >= trips) /* one odd iteration is no pattern */
            return;
        f->terms[f->count++] =
            (term){.level = level, .phase = floor_mod(-first, divisor), .divisor = divisor};
    }
}

static bool fit_with_quotients(const roll_fit *fit, formula *f) {
    *f = affine_form(fit);
    rise *early = SCRATCH_NEW(fit->memory, rise, fit->count);
    rise *late = SCRATCH_NEW(fit->memory, rise, fit->count);
    for (int level = 0; level < fit->depth; level++) {
        size_t early_count = rises_along(fit, level, fit->samples, early);
        size_t late_count = rises_along(fit, level, &fit->samples[fit->count - 1], late);
        add_quotients(f, level, early_count >= late_count ? early : late,
                      MAX(early_count, late_count));
    }
    return f->count > fit->depth && solve(fit, f) && holds(fit, f);
}

/* `x - x // d * d` reads better as `x % d`, and has a tighter range. */
static bir_expr sum_expression(const roll_fit *fit, formula f) {
    bir_program *program = fit->program;
    bir_expr parts[2 * MOST_TERMS] = {0};
    for (int i = f.count; i-- > 0;) {
        term *t = &f.terms[i], *whole = &f.terms[t->level];
        bir_expr index = bir_expr_with(program, BIR_EXPR_ADD, fit->indices[t->level], t->phase);
        if (t != whole && whole->factor != 0 && t->phase == 0) {
            bir_expr remainder = bir_expr_with(program, BIR_EXPR_MOD, index, t->divisor);
            parts[2 * i + 1] = bir_expr_with(program, BIR_EXPR_MUL, remainder, whole->factor);
            t->factor += whole->factor * t->divisor;
            whole->factor = 0;
        }
        bir_expr quotient = bir_expr_with(program, BIR_EXPR_DIV, index, t->divisor);
        parts[2 * i] = bir_expr_with(program, BIR_EXPR_MUL, quotient, t->factor);
    }
    bir_expr sum = 0;
    for (int i = 0; i < 2 * f.count; i++)
        sum = bir_expr_binary(program, BIR_EXPR_ADD, sum, parts[i]);
    return bir_expr_with(program, BIR_EXPR_ADD, sum, f.constant);
}

static bir_expr expression_of(const roll_fit *fit, const formula *f) {
    bir_program *program = fit->program;
    bir_expr value = sum_expression(fit, *f);
    if (f->modulus)
        value = bir_expr_with(program, BIR_EXPR_MOD, value, f->modulus);
    if (f->most != INT64_MAX)
        value = bir_expr_with(program, BIR_EXPR_MIN, value, f->most);
    if (f->least != INT64_MIN)
        value = bir_expr_with(program, BIR_EXPR_MAX, value, f->least);
    value = bir_expr_with(program, BIR_EXPR_MUL, value, f->scale);
    return bir_expr_with(program, BIR_EXPR_ADD, value, f->shifted);
}

static bool fit_any(const roll_fit *fit, bool is_size, bir_expr *found) {
    spread s = spread_of(fit);
    if (s.grain == 0) {
        *found = bir_expr_const(fit->program, s.least);
        return true;
    }
    bool has_edge = is_size && s.most - s.least == s.grain && fit->samples->value == s.most;
    formula f;
    if (!((has_edge && fit_clamped(fit, INT64_MIN, s.most, &f)) ||
          fit_clamped(fit, INT64_MIN, INT64_MAX, &f) || fit_cyclic(fit, s, &f) ||
          fit_clamped(fit, INT64_MIN, s.most, &f) || fit_clamped(fit, s.least, INT64_MAX, &f) ||
          fit_with_quotients(fit, &f) || fit_clamped(fit, s.least, s.most, &f)))
        return false;
    *found = expression_of(fit, &f);
    return true;
}

bool roll_fit_value(const roll_fit *fit, bir_expr *found) {
    return fit_any(fit, false, found);
}

bool roll_fit_size(const roll_fit *fit, bir_expr *found) {
    return fit_any(fit, true, found);
}
