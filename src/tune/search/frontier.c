/* A cursor over the evaluations, their depths and the plans there. */
#include "tune/search/frontier.h"

#include "tune/space/flat.h"

/* Returns whether the prefix with that hash was new. */
static bool take(tune_frontier *frontier, tune_space *space, uint64_t hash) {
    size_t before = intern_count(&frontier->taken);
    space->failed |= intern_add(&frontier->taken, &hash, sizeof hash) == INTERN_NONE;
    return intern_count(&frontier->taken) > before;
}

static void mark_new_evaluations(tune_frontier *frontier, tune_context *context) {
    for (; frontier->marked < context->scores->evaluations.count; frontier->marked++) {
        tune_ids design = tune_scores_design(context->scores, frontier->marked);
        uint64_t hash = 0;
        for (size_t depth = 0; depth < design.count; depth++)
            take(frontier, context->space, hash = hash_mix(hash, design.items[depth]));
    }
}

static bool next_branch(tune_frontier *frontier, tune_context *context, tune_proposal *proposal) {
    tune_ids design = tune_scores_design(context->scores, frontier->evaluation);
    uint32_t shape = context->scores->evaluations.items[frontier->evaluation].shape;
    for (;;) {
        uint64_t hash = 0;
        for (size_t depth = 0; depth + 1 < frontier->next_depth; depth++)
            hash = hash_mix(hash, design.items[depth]);
        while (frontier->plans.count > 0) {
            uint32_t plan = frontier->plans.items[--frontier->plans.count];
            if (take(frontier, context->space, hash_mix(hash, plan))) {
                *proposal = tune_propose_step(context, frontier->evaluation,
                                              frontier->next_depth - 1, plan, &frontier->scratch);
                return true;
            }
        }
        if (frontier->next_depth == design.count)
            return false;
        tune_space_next_plans(context->space, design, shape, frontier->next_depth++,
                              &frontier->plans);
    }
}

bool tune_frontier_next(tune_frontier *frontier, tune_context *context, tune_proposal *proposal) {
    mark_new_evaluations(frontier, context);
    for (; frontier->evaluation < frontier->marked; frontier->evaluation++) {
        if (next_branch(frontier, context, proposal))
            return true;
        frontier->next_depth = 0;
    }
    return false;
}

void tune_frontier_free(tune_frontier *frontier) {
    intern_free(&frontier->taken);
    VEC_FREE(&frontier->plans);
    VEC_FREE(&frontier->scratch);
}
