/* What strategies share. */
#include "tune/search/strategy.h"

#include "base/numeric.h"

tune_proposal tune_propose_step(tune_context *context, uint32_t evaluation, size_t depth,
                                uint32_t plan, tune_id_list *scratch) {
    tune_ids design = tune_scores_design(context->scores, evaluation);
    if (depth < design.count && design.items[depth] == plan)
        return (tune_proposal){TUNE_PROPOSE_KNOWN, .evaluation = evaluation};
    tune_space_copy_ids(context->space, scratch,
                        (tune_ids){design.items, MIN(depth, design.count)});
    context->space->failed |= !VEC_PUSH(scratch, plan);
    return (tune_proposal){TUNE_PROPOSE_PREFIX, .ids = TUNE_IDS(scratch)};
}
