/* Making candidates, and telling whether one would be new. */
#include "tune/search/guided/candidate.h"

#include "tune/space/flat.h"

void tune_candidate_set(tune_candidate *candidate, const tune_study *study, tune_space *space,
                        tune_ids ids, uint32_t shape) {
    tune_space_copy_ids(space, &candidate->ids, ids);
    candidate->shape = shape;
    space->failed |= !VEC_RESIZE(&candidate->levels, study->features.axes.count + 1);
    if (!space->failed)
        tune_features_encode(&study->features, space, ids, shape, candidate->levels.items);
}

void tune_candidate_start(tune_candidate *candidate, const tune_study *study, tune_context *context,
                          size_t rank) {
    uint32_t origin = tune_study_ranked(study, rank);
    tune_candidate_set(candidate, study, context->space,
                       tune_scores_design(context->scores, origin),
                       context->scores->evaluations.items[origin].shape);
    candidate->origin = origin;
    candidate->improvement = TUNE_NO_IMPROVEMENT;
}

void tune_candidate_copy(tune_candidate *to, const tune_candidate *from, tune_space *space) {
    tune_space_copy_ids(space, &to->ids, TUNE_IDS(&from->ids));
    tune_space_copy_ids(space, &to->levels, TUNE_IDS(&from->levels));
    to->shape = from->shape;
    to->origin = from->origin;
    to->improvement = from->improvement;
}

void tune_candidate_free(tune_candidate *candidate) {
    VEC_FREE(&candidate->ids);
    VEC_FREE(&candidate->levels);
}

bool tune_is_fresh(const tune_study *study, const tune_context *context, tune_ids ids) {
    const tune_space *space = context->space;
    uint32_t design = tune_space_find_design(space, ids);
    if (tune_scores_find(context->scores, design) != TUNE_NONE ||
        (design < study->is_taken.count && study->is_taken.items[design]))
        return false;
    if (!space->flat)
        return true;
    /* A table interns nothing but its rows, which saves a search among them. */
    return space->is_listed ? design != TUNE_NONE : tune_flat_allows(space, ids);
}

static bool may_lead_to(const tune_study *study, const tune_space *space, const uint32_t *levels,
                        const tune_evaluation *scored) {
    tune_ids ids = tune_space_design(space, scored->design);
    tune_ids points = tune_space_shape(space, scored->shape);
    for (size_t depth = 0; depth < points.count && depth < ids.count; depth++) {
        uint32_t axis = study->features.points.items[points.items[depth]].axis;
        uint32_t wanted = study->features.axes.items[axis].levels.items[levels[axis]].symbol;
        if (levels[axis] != 0 && wanted != ids.items[depth] &&
            tune_ids_find(tune_space_point(space, points.items[depth]).plans, wanted) != TUNE_NONE)
            return false;
    }
    return ids.count > 0 && points.count >= ids.count;
}

bool tune_may_repeat(const tune_study *study, const tune_context *context, const uint32_t *levels) {
    VEC_FOREACH (row, &study->rows)
        if (may_lead_to(study, context->space, levels, &context->scores->evaluations.items[*row]))
            return true;
    return false;
}
