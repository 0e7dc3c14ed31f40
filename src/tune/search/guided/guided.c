/* The guided search. It studies the designs scored so far (study.h), and proposes the one of
 * highest expected improvement (acquisition.h); in a tree, single changes to the best design come
 * first (sweep.h). A failure counts as the worst of scores, so it steers away from what fails. When
 * it finds nothing new nearby, the frontier reaches whatever is left. */
#include "base/numeric.h"
#include "tune/search/frontier.h"
#include "tune/search/guided/acquisition.h"
#include "tune/search/guided/sweep.h"

#define PATIENCE 200

const tune_guided_settings tune_guided_defaults = {.opening_designs = 4,
                                                   .rank_share = 0.5F,
                                                   .exploration = 2,
                                                   .noise = 0.02F,
                                                   .irregular_cost = 0.04F,
                                                   .differs = 0.05F};

typedef struct guided {
    tune_study study;
    tune_acquisition acquisition;
    tune_sweep sweep;
    tune_frontier frontier;
    VEC(tune_evaluation) out; /* the proposals that are not answered yet, oldest first */
    int64_t found;            /* designs, counting those that are out */
    size_t swept_until;       /* the count of designs after the last that the sweep proposed */
    tune_id_list pins, pinned_levels; /* scratch */
} guided;

/* A tag holds this bit, and above it the plan that the sweep changed plus one. */
#define LOOSE 1U

/* A compiler's own picks fit what was chosen before them. So a change to the baseline is first
 * tried with the points after it left free. Returns those pins, unless they could give a repeat. */
static uint32_t loose_pins(guided *search, tune_context *context, const tune_candidate *changed) {
    tune_space *space = context->space;
    tune_ids baseline = tune_scores_design(context->scores, 0);
    tune_id_list *pins = &search->pins, *levels = &search->pinned_levels;
    tune_space_copy_ids(space, pins, tune_space_shape(space, changed->shape));
    tune_space_copy_ids(space, levels, TUNE_IDS(&changed->levels));
    bool after_change = false;
    for (size_t depth = 0; !space->failed && depth < MIN(pins->count, baseline.count); depth++) {
        if (changed->ids.items[depth] != baseline.items[depth]) {
            after_change = true;
        } else if (after_change) {
            levels->items[search->study.features.points.items[pins->items[depth]].axis] = 0;
            pins->items[depth] = TUNE_NO_POINT;
        }
    }
    return space->failed || tune_may_repeat(&search->study, context, levels->items)
               ? changed->shape
               : tune_space_add_shape(space, TUNE_IDS(pins));
}

static bool propose(guided *search, tune_context *context, tune_proposal *proposal) {
    const tune_guided_settings *settings = context->settings;
    bool is_tree = !context->space->flat;
    bool opening = search->study.studied + search->out.count < settings->opening_designs;
    uint32_t plan, tag = 0;
    const tune_candidate *best =
        is_tree ? tune_sweep_next(&search->sweep, &search->study, context, &plan) : NULL;
    if (best) {
        tag = (plan + 1) << 1;
        search->swept_until = search->study.studied + search->out.count;
    } else {
        best = tune_acquire(&search->acquisition, &search->study, context, opening);
    }
    if (!best) /* in a tree, what is out may yet show new points */
        return !(is_tree && search->out.count > 0) &&
               tune_frontier_next(&search->frontier, context, proposal);
    uint32_t pins = is_tree && best->origin == 0 ? loose_pins(search, context, best) : best->shape;
    *proposal = (tune_proposal){TUNE_PROPOSE_NEAR, TUNE_IDS(&best->ids), best->shape, pins,
                                .tag = pins == best->shape ? tag : tag | LOOSE};
    return true;
}

/* Given no count and no budget, it ends PATIENCE designs after the best and after the sweep. */
static bool is_spent(const guided *search, const tune_context *context) {
    const tune_scores *scores = context->scores;
    if (context->iterations > 0)
        return 1 + search->found >= context->iterations;
    return scores->evaluations.count + search->out.count >
           MAX(scores->best, search->swept_until) + PATIENCE;
}

static bool ask(void *state, tune_context *context, tune_proposal *proposal) {
    guided *search = state;
    tune_space *space = context->space;
    if (is_spent(search, context))
        return false;
    tune_study_update(&search->study, context, search->out.items, search->out.count);
    if (space->failed || !propose(search, context, proposal))
        return false;
    tune_evaluation sent = {tune_space_add_design(space, proposal->ids), proposal->shape, 0};
    space->failed |= !VEC_PUSH(&search->out, sent) ||
                     !VEC_RESIZE(&search->study.is_taken, intern_count(&space->designs));
    if (!space->failed)
        search->study.is_taken.items[sent.design] = true;
    search->found++;
    return true;
}

static void tell(void *state, tune_context *context, tune_answer answer) {
    guided *search = state;
    if (answer.tag > LOOSE)
        tune_sweep_tell(&search->sweep, context->scores, (answer.tag >> 1) - 1, answer.evaluation);
    /* A loose proposal may have come to another design, and can then be made again as it is. */
    if (answer.tag & LOOSE && answer.is_new)
        search->study.is_taken.items[search->out.items[0].design] = false;
    search->out.count--;
    memmove(search->out.items, search->out.items + 1, search->out.count * sizeof(tune_evaluation));
    search->found -= !answer.is_new;
}

static void free_state(void *state) {
    guided *search = state;
    tune_study_free(&search->study);
    tune_acquisition_free(&search->acquisition);
    tune_sweep_free(&search->sweep);
    tune_frontier_free(&search->frontier);
    VEC_FREE(&search->out);
    VEC_FREE(&search->pins);
    VEC_FREE(&search->pinned_levels);
}

const tune_strategy tune_guided = {.name = "GuidedSearch",
                                   .short_name = "guided",
                                   .settings = &tune_guided_defaults,
                                   .state_size = sizeof(guided),
                                   .ask = ask,
                                   .tell = tell,
                                   .free = free_state};
