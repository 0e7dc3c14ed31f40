/* ExhaustiveSequentialSearch and DownsampledSequentialSearch: depth by depth, score the next plans
 * (all of them, or a random few) and fix the best. */
#include "tune/search/strategy.h"
#include "tune/space/flat.h"

typedef struct sequential {
    uint32_t position; /* an evaluation whose first `fixed` ids are settled */
    size_t fixed;
    bool in_round;
    uint32_t best; /* of this round */
    size_t asked, told;
    tune_id_list plans, scratch;
} sequential;

static void keep_sample(tune_context *context, sequential *search, size_t most) {
    if (search->plans.count <= most)
        return;
    tune_space_copy_ids(context->space, &search->scratch, TUNE_IDS(&search->plans));
    for (size_t i = 0; i < most && search->scratch.count > 0; i++)
        search->plans.items[i] = tune_draw(context, &search->scratch);
    search->plans.count = most;
}

static bool ask_among(sequential *search, tune_context *context, tune_proposal *proposal,
                      size_t most) {
    if (search->in_round && search->told == search->plans.count) {
        search->position = search->best;
        search->fixed++;
        search->in_round = false;
    }
    if (!search->in_round) {
        tune_space_next_plans(context->space, tune_scores_design(context->scores, search->position),
                              context->scores->evaluations.items[search->position].shape,
                              search->fixed, &search->plans);
        keep_sample(context, search, most);
        search->asked = search->told = 0;
        search->in_round = search->plans.count > 0;
    }
    if (search->asked == search->plans.count)
        return false;
    *proposal = tune_propose_step(context, search->position, search->fixed,
                                  search->plans.items[search->asked++], &search->scratch);
    return true;
}

static bool ask_all(void *state, tune_context *context, tune_proposal *proposal) {
    return ask_among(state, context, proposal, SIZE_MAX);
}

static bool ask_sample(void *state, tune_context *context, tune_proposal *proposal) {
    return ask_among(state, context, proposal, (size_t)context->config->max_branch_factor);
}

static void tell(void *state, tune_context *context, tune_answer answer) {
    sequential *search = state;
    if (search->told++ == 0 || tune_scores_value(context->scores, answer.evaluation) <
                                   tune_scores_value(context->scores, search->best))
        search->best = answer.evaluation;
}

static void free_state(void *state) {
    sequential *search = state;
    VEC_FREE(&search->plans);
    VEC_FREE(&search->scratch);
}

const tune_strategy tune_sequential = {.name = "ExhaustiveSequentialSearch",
                                       .short_name = "sequential",
                                       .state_size = sizeof(sequential),
                                       .ask = ask_all,
                                       .tell = tell,
                                       .free = free_state};

const tune_strategy tune_downsampled = {.name = "DownsampledSequentialSearch",
                                        .short_name = "downsampled",
                                        .state_size = sizeof(sequential),
                                        .ask = ask_sample,
                                        .tell = tell,
                                        .free = free_state};
