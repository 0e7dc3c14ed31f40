/* Each proposal is the highest ranked of a sample of the changes that are left. */
#include "tune/search/guided/sweep.h"

#include "base/numeric.h"

static void list_untried(tune_sweep *sweep, const tune_study *study, tune_space *space,
                         bool again) {
    const tune_candidate *best = &sweep->changed;
    tune_ids points = tune_space_shape(space, best->shape);
    sweep->untried.count = 0;
    for (uint32_t depth = 0; depth < MIN(points.count, best->ids.count); depth++) {
        tune_ids offered = tune_space_point(space, points.items[depth]).plans;
        uint32_t first = study->features.points.items[points.items[depth]].first;
        for (uint32_t i = 0; i < offered.count; i++) {
            uint32_t last = sweep->tried_on.items[first + i];
            tune_change change = {depth, offered.items[i], first + i};
            if (change.symbol != best->ids.items[depth] &&
                (again ? last != best->origin + 1 : last == 0))
                space->failed |= !VEC_PUSH(&sweep->untried, change);
        }
    }
}

/* Returns the change that undoes it. */
static tune_change apply(tune_candidate *to, const tune_study *study, const tune_space *space,
                         tune_change change) {
    uint32_t point = tune_space_shape(space, to->shape).items[change.depth];
    tune_point_levels levels = study->features.points.items[point];
    uint32_t before = to->ids.items[change.depth];
    uint32_t place = tune_ids_find(tune_space_point(space, point).plans, before);
    to->ids.items[change.depth] = change.symbol;
    to->levels.items[levels.axis] =
        change.plan == TUNE_NONE ? 0 : study->features.plan_levels.items[change.plan];
    return (tune_change){change.depth, before, place == TUNE_NONE ? place : levels.first + place};
}

/* Moves a random sample of the list into the ranking. */
static void enter_sample(tune_sweep *sweep, tune_study *study, tune_context *context,
                         tune_change queries[TUNE_MOST_QUERIES]) {
    tune_candidate *changed = &sweep->changed;
    tune_space_copy_ids(context->space, &sweep->centre, TUNE_IDS(&changed->levels));
    if (context->space->failed)
        return;
    tune_surrogate_start_ranking(study->model, sweep->centre.items);
    for (uint32_t i = 0; i < TUNE_MOST_QUERIES && sweep->untried.count > 0; i++) {
        tune_change *drawn =
            &sweep->untried.items[rng_below(&context->random, sweep->untried.count)];
        queries[i] = *drawn;
        *drawn = sweep->untried.items[--sweep->untried.count];
        tune_change undo = apply(changed, study, context->space, queries[i]);
        tune_surrogate_enter(study->model, changed->levels.items, i);
        apply(changed, study, context->space, undo);
    }
}

static bool take_highest_ranked(tune_sweep *sweep, tune_study *study, tune_context *context,
                                uint32_t *plan) {
    tune_candidate *changed = &sweep->changed;
    tune_change queries[TUNE_MOST_QUERIES];
    while (sweep->untried.count > 0 && !context->space->failed) {
        enter_sample(sweep, study, context, queries);
        for (uint32_t winner;
             !context->space->failed && tune_surrogate_take_best(study->model, TUNE_NO_IMPROVEMENT,
                                                                 &winner, &changed->improvement);) {
            tune_change undo = apply(changed, study, context->space, queries[winner]);
            *plan = queries[winner].plan;
            sweep->tried_on.items[*plan] = changed->origin + 1;
            if (tune_is_fresh(study, context, TUNE_IDS(&changed->ids)) &&
                !tune_may_repeat(study, context, changed->levels.items))
                return true;
            apply(changed, study, context->space, undo);
        }
    }
    return false;
}

const tune_candidate *tune_sweep_next(tune_sweep *sweep, tune_study *study, tune_context *context,
                                      uint32_t *plan) {
    tune_space *space = context->space;
    tune_candidate_start(&sweep->changed, study, context, 0);
    space->failed |= !VEC_RESIZE(&sweep->tried_on, study->features.plan_levels.count);
    for (int again = 0; again < 2 && !space->failed; again++) {
        list_untried(sweep, study, space, again);
        if (take_highest_ranked(sweep, study, context, plan))
            return &sweep->changed;
    }
    return NULL;
}

void tune_sweep_tell(tune_sweep *sweep, const tune_scores *scores, uint32_t plan,
                     uint32_t evaluation) {
    uint32_t *last = &sweep->tried_on.items[plan];
    if (*last && tune_scores_value(scores, evaluation) < tune_scores_value(scores, *last - 1))
        *last = 0;
}

void tune_sweep_free(tune_sweep *sweep) {
    VEC_FREE(&sweep->tried_on);
    VEC_FREE(&sweep->untried);
    VEC_FREE(&sweep->centre);
    tune_candidate_free(&sweep->changed);
}
