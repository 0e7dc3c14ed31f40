/* With its atoms taken as independent, x = 0 is a linear equation in bounded integers. If that has
 * a solution and the atoms are not independent, each half of the iterations is tried. */
#include "loop/solve.h"

#include "loop/halve.h"

enum { MOST_TRIES = 1 << 14 };

/* step * n, for n from 0 to `most`. Both are positive. */
typedef struct unknown {
    int64_t step, most;
    int64_t reach, grain; /* the greatest sum of it and those before it, and what divides each */
} unknown;

typedef struct solver {
    scratch_arena *memory;
    int halvings_left, tries_left;
} solver;

static int compare_steps(const void *left, const void *right) {
    const unknown *a = left, *b = right;
    return (a->step > b->step) - (a->step < b->step);
}

/* The rows and columns of a dense array are one unknown: together they leave no gap. */
static int merge_dense(unknown *sorted, int count) {
    int kept = 0;
    for (int i = 0; i < count; i++) {
        unknown *last = kept > 0 ? &sorted[kept - 1] : NULL;
        if (last && sorted[i].step % last->step == 0 &&
            sorted[i].step / last->step <= last->most + 1)
            last->most += sorted[i].step / last->step * sorted[i].most;
        else
            sorted[kept++] = sorted[i];
    }
    return kept;
}

/* Whether the first `count` can add up to `sum`. The longest step leaves the fewest choices. */
static bool can_reach(solver *s, const unknown *sorted, int count, int64_t sum) {
    if (count == 0)
        return sum == 0;
    const unknown *top = &sorted[count - 1];
    if (sum < 0 || sum > top->reach || sum % top->grain != 0)
        return false;
    int64_t others = top->reach - top->step * top->most;
    int64_t least = MAX(ceil_div(sum - others, top->step), 0);
    for (int64_t n = MIN(sum / top->step, top->most); n >= least; n--) {
        if (--s->tries_left < 0 || can_reach(s, sorted, count - 1, sum - n * top->step))
            return true;
    }
    return false;
}

static bool has_relaxed_solution(solver *s, const linear *x) {
    if (x->low > 0 || x->high < 0)
        return false;
    if (!linear_is_modest(x, 1))
        return true;
    unknown *all = SCRATCH_NEW(s->memory, unknown, x->count);
    int64_t least = x->constant;
    int count = 0;
    LINEAR_FOREACH (part, x) {
        int64_t multiple = MAX(part->atom->multiple, 1);
        int64_t low = ceil_div(part->atom->low, multiple);
        int64_t high = floor_div(part->atom->high, multiple);
        least += (part->factor > 0 ? low : high) * multiple * part->factor;
        if (low < high)
            all[count++] = (unknown){.step = llabs(part->factor * multiple), .most = high - low};
    }
    qsort(all, (size_t)count, sizeof *all, compare_steps);
    count = merge_dense(all, count);
    for (int i = 0; i < count; i++) {
        all[i].reach = (i > 0 ? all[i - 1].reach : 0) + all[i].step * all[i].most;
        all[i].grain = common_divisor(i > 0 ? all[i - 1].grain : 0, all[i].step);
    }
    return can_reach(s, all, count, -least);
}

static bool has_solution(solver *s, const linear *x) {
    if (!x || !has_relaxed_solution(s, x))
        return false;
    const linear *halves[2];
    return --s->halvings_left < 0 || !linear_halve(s->memory, x, halves) ||
           has_solution(s, halves[0]) || has_solution(s, halves[1]);
}

bool linear_may_be_zero(scratch_arena *memory, const linear *x) {
    return has_solution(&(solver){memory, LINEAR_MOST_HALVINGS, MOST_TRIES}, x);
}
