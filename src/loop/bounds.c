/* Branch and bound: the iterations are halved wherever elimination cannot rule out a greater value.
 */
#include "loop/bounds.h"

#include "loop/eliminate.h"
#include "loop/halve.h"

typedef struct search {
    scratch_arena *memory;
    int halvings_left;
    int64_t best;   /* no part of the iterations that is done with has a greater value */
    int64_t enough; /* a value above this ends the search */
} search;

/* `bound` holds for `x`. */
static void explore(search *s, const linear *x, int64_t bound) {
    if (!x || bound <= s->best || s->best > s->enough)
        return;
    const linear *halves[2];
    if (--s->halvings_left < 0 || !linear_halve(s->memory, x, halves)) {
        s->best = bound;
        return;
    }
    int64_t bounds[2];
    for (int i = 0; i < 2; i++) {
        bounds[i] = halves[i] ? linear_upper_bound(s->memory, halves[i]) : INT64_MIN;
        bounds[i] = MIN(bounds[i], bound);
    }
    int greater = bounds[1] > bounds[0];
    explore(s, halves[greater], bounds[greater]);
    explore(s, halves[!greater], bounds[!greater]);
}

static int64_t greatest_from(scratch_arena *memory, const linear *x, int64_t known,
                             int64_t enough) {
    search s = {memory, LINEAR_MOST_HALVINGS, known, enough};
    explore(&s, x, linear_upper_bound(memory, x));
    return s.best;
}

int64_t linear_greatest(scratch_arena *memory, const linear *x) {
    return greatest_from(memory, x, -INT64_MAX, INT64_MAX);
}

int64_t linear_least(scratch_arena *memory, const linear *x) {
    return linear_is_modest(x, 1) ? -linear_greatest(memory, linear_times(memory, x, -1)) : x->low;
}

bool linear_is_at_most(scratch_arena *memory, const linear *x, int64_t limit) {
    return x->high <= limit || greatest_from(memory, x, limit, limit) <= limit;
}

bool linear_is_at_least(scratch_arena *memory, const linear *x, int64_t limit) {
    return x->low >= limit || (linear_is_modest(x, 1) &&
                               linear_is_at_most(memory, linear_times(memory, x, -1), -limit));
}
