#include "lower/plan/cores.h"

#include "base/hash.h"
#include "base/numeric.h"
#include "lower/plan/search.h"

#include <math.h>

enum {
    SHORTEST_AXIS = 4,   /* each half must still be an axis */
    LEAST_GAIN_NS = 1000 /* below this, the barrier after a part takes what its split gave */
};

/* Whether run-time indices, whatever they are, leave the halves in different columns. */
static bool lies_within_rows(const formula *f, const formula_store *store, int axis) {
    int64_t last = floor_mod(store->index.constant, store->unit);
    FOR_AXES (each, affine_axes(&store->index)) {
        int64_t step = store->index.step[each];
        if (step < 0)
            return false;
        last += step % store->unit ? step * (f->extent[each] - 1) : 0;
    }
    return last < store->unit && store->index.step[axis] % store->unit != 0 &&
           !axis_in(axis, store->offset->axes);
}

/* Whether the halves of the result can be computed apart, and lie apart in HBM. */
static bool can_split(const formula *f, int axis) {
    if (axis_in(axis, f->fixed | f->serial) || f->extent[axis] < SHORTEST_AXIS)
        return false;
    for (int i = 0; i < f->term_count; i++) {
        const term *t = f->terms[i];
        if (axis_in(axis, t->bound) || (t->kind >= TERM_JOIN && t->axis == axis))
            return false;
    }
    for (const formula_store *store = f->stores; store < f->stores + f->store_count; store++)
        if (!store->index.step[axis] ||
            (store->offset && store->offset->axes && !lies_within_rows(f, store, axis)))
            return false;
    return true;
}

/* Of an odd length, the first core takes whole tiles. */
static const formula *half_of(planner *p, const formula *f, int axis, uint32_t core) {
    int64_t extent = f->extent[axis], first = (extent + 1) / 2;
    if (extent % 2 && extent > 4 * TARGET_PARTITIONS)
        first = round_up(first, TARGET_PARTITIONS);
    return formula_slice(f, axis, core ? first : 0, core ? extent - first : first, &p->lasting);
}

typedef struct choice {
    planner *planner;
    const formula *formula;
    int axes[MAX_AXES + 1]; /* the first is NO_AXIS */
} choice;

/* A mask may hide more of one half than of the other. */
static double time_with(const choice *c, int axis) {
    if (axis == NO_AXIS)
        return search_rough_ns(c->planner, c->formula) - LEAST_GAIN_NS;
    double time_ns = 0;
    for (uint32_t core = 0; core < (c->formula->mask_count ? 2 : 1); core++)
        time_ns =
            fmax(time_ns, search_rough_ns(c->planner, half_of(c->planner, c->formula, axis, core)));
    return time_ns;
}

double cores_rough_ns(planner *p, const formula *f) {
    if (p->settings->cores < 2)
        return search_rough_ns(p, f);
    void **slot = planner_memo(p, hash_mix(hash_mix(f->shape_hash, MEMO_HALVED), p->thorough));
    if (!*slot) {
        choice c = {.planner = p, .formula = f};
        double least_ns = time_with(&c, NO_AXIS);
        FOR_AXES (axis, f->outputs)
            least_ns = can_split(f, axis) ? fmin(least_ns, time_with(&c, axis)) : least_ns;
        *slot = scratch_copy(&p->lasting, &least_ns, sizeof least_ns);
    }
    return *(const double *)*slot + LEAST_GAIN_NS;
}

static size_t pick_fastest(void *context, const trn_plan *plans, size_t count) {
    (void)plans;
    const choice *c = context;
    size_t best = 0;
    double least_ns = INFINITY;
    for (size_t i = 0; i < count; i++) {
        double time_ns = time_with(c, c->axes[i]);
        best = time_ns < least_ns ? i : best;
        least_ns = fmin(least_ns, time_ns);
    }
    return best;
}

static bool choose_axis(planner *p, const part *whole, int *axis) {
    choice c = {p, whole->formula, {NO_AXIS}};
    trn_plan plans[MAX_AXES + 1] = {{.id = "one"}};
    char names[MAX_AXES][AXIS_NAME_SIZE], knob[NEST_NAME_SIZE];
    size_t count = 1, chosen;
    FOR_AXES (each, c.formula->outputs) {
        if (!can_split(c.formula, each))
            continue;
        formula_axis_name(c.formula, each, names[each]);
        c.axes[count] = each;
        plans[count++] = (trn_plan){.id = names[each]};
    }
    planner_knob_name(whole, "cores", knob);
    if (!planner_offer(p, whole->work.node, knob, plans, count,
                       (trn_baseline){.pick = pick_fastest, .context = &c}, &chosen))
        return false;
    *axis = c.axes[chosen];
    return true;
}

bool cores_share(planner *p, const part *whole, uint32_t core, const part **share) {
    *share = whole;
    const formula *f = whole->formula;
    if (p->settings->cores < 2 || !f)
        return true;
    void **slot = planner_memo(p, hash_mix(f->shape_hash, MEMO_CORES));
    if (!*slot && !choose_axis(p, whole, *slot = SCRATCH_NEW(&p->lasting, int, 1)))
        return false;
    int axis = *(const int *)*slot;
    if (axis == NO_AXIS) {
        *share = core == 0 ? whole : NULL;
        return true;
    }
    part *half = scratch_copy(&p->lasting, whole, sizeof *whole);
    half->formula = half_of(p, f, axis, core);
    if (f->extent[axis] % 2)
        half->is_second_half = core == 1;
    else /* a causal mask leaves the second the more to do, and to hold */
        half->tiled_as = core == 1 ? half->formula : half_of(p, f, axis, 1);
    *share = half;
    return true;
}
