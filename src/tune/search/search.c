/* The window of proposals between a strategy and whatever runs them. */
#include "tune/search/search.h"

#include "base/numeric.h"
#include "base/suggest.h"
#include "tune/space/flat.h"

#include <math.h>
#include <string.h>
#include <strings.h>

/* The first is the default. */
static const tune_strategy *const strategies[] = {
    &tune_guided,     &tune_mcts,       &tune_greedy,     &tune_random,
    &tune_exhaustive, &tune_sequential, &tune_downsampled};

typedef enum slot_state { SLOT_OUT, SLOT_TOLD, SLOT_REPEAT } slot_state;

typedef struct slot {
    tune_ticket ticket;
    uint32_t tag;
    uint32_t guess; /* of a ticket that is not exact */
    slot_state state;
    tune_evaluation result;
    char *cause;
} slot;

struct tune_search {
    const tune_strategy *strategy;
    void *state;
    tune_context context;
    tune_scores *scores;

    slot *slots; /* proposal n is at n % window */
    size_t window;
    uint64_t proposed, delivered;
    size_t tickets_pending; /* undelivered slots that may add an evaluation */
    bool strategy_waits;
    VEC(bool) asked; /* by design or prefix */

    /* Proposals that only a child can turn into a design, and the design that each came to. */
    intern_table guesses;
    tune_id_list design_of_guess;
};

const tune_strategy *tune_strategy_find(const char *name, trn_error *error) {
    suggestion nearest = {.typed = name};
    for (size_t i = 0; i < COUNT_OF(strategies); i++) {
        if (!name || strcasecmp(name, strategies[i]->name) == 0 ||
            strcasecmp(name, strategies[i]->short_name) == 0)
            return strategies[i];
        suggest_consider(&nearest, strategies[i]->name);
        suggest_consider(&nearest, strategies[i]->short_name);
    }
    buffer known = {0};
    for (size_t i = 0; i < COUNT_OF(strategies); i++)
        buffer_format(&known, "%s%s", i ? ", " : "", strategies[i]->short_name);
    error_usage(error, "unknown search algorithm '%s' (there are %s)%s", name, buffer_text(&known),
                suggest_hint(&nearest, ""));
    buffer_free(&known);
    return NULL;
}

size_t tune_search_window(const tune_strategy *strategy, int64_t jobs) {
    if (jobs == 1)
        return 1;
    return (size_t)jobs * (strategy->blind ? 64 : 3);
}

tune_search *tune_search_new(const tune_strategy *strategy, tune_scores *scores,
                             const tune_config *config, size_t window, trn_error *error) {
    tune_search *search = calloc(1, sizeof *search);
    if (search) {
        int64_t own = config->iterations ? config->iterations : strategy->default_iterations;
        *search = (tune_search){.strategy = strategy,
                                .state = calloc(1, strategy->state_size),
                                .context = {scores->space,
                                            scores,
                                            config,
                                            strategy->settings,
                                            config->budget_given ? INT64_MAX : own,
                                            {hash_mix(1, (uint64_t)config->seed)}},
                                .scores = scores,
                                .slots = calloc(window, sizeof(slot)),
                                .window = window};
    }
    if (search && search->state && search->slots)
        return search;
    tune_search_free(search);
    error_no_memory(error);
    return NULL;
}

void tune_search_free(tune_search *search) {
    if (!search)
        return;
    if (search->state && search->strategy->free)
        search->strategy->free(search->state);
    for (size_t i = 0; search->slots && i < search->window; i++)
        free(search->slots[i].cause);
    VEC_FREE(&search->asked);
    intern_free(&search->guesses);
    VEC_FREE(&search->design_of_guess);
    free(search->slots);
    free(search->state);
    free(search);
}

static slot *slot_of(const tune_search *search, uint64_t number) {
    return &search->slots[number % search->window];
}

static bool is_exact(tune_proposal_kind kind) {
    return kind == TUNE_PROPOSE_DESIGN || kind == TUNE_PROPOSE_PREFIX;
}

static uint32_t record(tune_search *search, slot *told) {
    uint32_t evaluation = tune_scores_add(search->scores, told->result, told->cause);
    if (is_exact(told->ticket.kind))
        tune_scores_alias(search->scores, told->ticket.design, evaluation);
    else
        search->design_of_guess.items[told->guess] = told->result.design;
    free(told->cause);
    told->cause = NULL;
    search->tickets_pending--;
    return evaluation;
}

static void deliver_oldest(tune_search *search) {
    slot *oldest = slot_of(search, search->delivered++);
    size_t known = search->scores->evaluations.count;
    uint32_t design = oldest->guess == TUNE_NONE ? oldest->ticket.design
                                                 : search->design_of_guess.items[oldest->guess];
    uint32_t evaluation = oldest->state == SLOT_TOLD ? record(search, oldest)
                                                     : tune_scores_find(search->scores, design);
    search->strategy_waits = false;
    if (search->strategy->tell && !search->context.space->failed)
        search->strategy->tell(search->state, &search->context,
                               (tune_answer){oldest->tag, evaluation, evaluation >= known});
}

/* A flat space needs no child to find out what a proposal comes to. */
static uint32_t resolve_flat(tune_space *space, const tune_proposal *proposal) {
    rng random = {proposal->seed};
    size_t fixed = is_exact(proposal->kind) ? proposal->ids.count : 0;
    uint32_t design = tune_flat_complete(space, proposal->ids, fixed,
                                         proposal->kind == TUNE_PROPOSE_RANDOM ? &random : NULL);
    return design == TUNE_NONE ? space->flat->baseline : design;
}

static void admit_guess(tune_search *search, slot *next) {
    tune_space *space = search->context.space;
    tune_ids points = tune_space_shape(space, next->ticket.pins);
    uint64_t key = hash_mix(next->ticket.seed, next->ticket.design);
    for (size_t depth = 0; depth < points.count; depth++)
        key = hash_mix(key, tune_space_point(space, points.items[depth]).name);
    next->guess = intern_add(&search->guesses, &key, sizeof key);
    if (next->guess < search->design_of_guess.count)
        next->state = SLOT_REPEAT;
    else
        space->failed |= next->guess == INTERN_NONE || !VEC_PUSH(&search->design_of_guess, 0);
}

static slot admit(tune_search *search, const tune_proposal *proposal) {
    tune_space *space = search->context.space;
    slot next = {.ticket = {search->proposed, proposal->kind, 0, proposal->shape, proposal->pins,
                            proposal->seed},
                 .tag = proposal->tag,
                 .guess = TUNE_NONE};
    tune_ticket *ticket = &next.ticket;
    if (proposal->kind == TUNE_PROPOSE_KNOWN) {
        ticket->design = search->scores->evaluations.items[proposal->evaluation].design;
        next.state = SLOT_REPEAT;
        return next;
    }
    if (space->flat) {
        ticket->design = resolve_flat(space, proposal);
        ticket->kind = TUNE_PROPOSE_DESIGN;
        ticket->shape = space->flat->shape;
    } else {
        ticket->design = tune_space_add_design(space, proposal->ids);
    }
    if (!is_exact(ticket->kind)) {
        admit_guess(search, &next);
        return next;
    }
    if (ticket->design >= search->asked.count && !VEC_RESIZE(&search->asked, ticket->design + 1)) {
        space->failed = true;
        return next;
    }
    if (search->asked.items[ticket->design] ||
        tune_scores_find(search->scores, ticket->design) != TUNE_NONE)
        next.state = SLOT_REPEAT;
    search->asked.items[ticket->design] = true;
    return next;
}

static bool must_deliver(const tune_search *search) {
    uint64_t most = (uint64_t)search->context.config->max_evals;
    return search->strategy_waits || search->proposed - search->delivered == search->window ||
           (most > 0 && search->scores->evaluations.count + search->tickets_pending >= most);
}

tune_step tune_search_ask(tune_search *search, tune_ticket *ticket) {
    while (!search->context.space->failed) {
        if (must_deliver(search)) {
            if (search->delivered == search->proposed)
                break;
            if (slot_of(search, search->delivered)->state == SLOT_OUT)
                return TUNE_STEP_WAIT;
            deliver_oldest(search);
            continue;
        }
        tune_proposal proposal = {0};
        search->strategy_waits = !search->strategy->ask(search->state, &search->context, &proposal);
        if (search->strategy_waits || search->context.space->failed)
            continue;
        slot *next = slot_of(search, search->proposed);
        *next = admit(search, &proposal);
        search->proposed++;
        if (next->state == SLOT_OUT && !search->context.space->failed) {
            search->tickets_pending++;
            *ticket = next->ticket;
            return TUNE_STEP_RUN;
        }
    }
    return TUNE_STEP_DONE;
}

const tune_ticket *tune_search_ticket(const tune_search *search, uint64_t number) {
    const slot *found = slot_of(search, number);
    bool is_out =
        number >= search->delivered && number < search->proposed && found->state == SLOT_OUT;
    return is_out ? &found->ticket : NULL;
}

void tune_search_tell(tune_search *search, uint64_t number, tune_evaluation result,
                      const char *cause) {
    slot *told = slot_of(search, number);
    told->state = SLOT_TOLD;
    told->result = result;
    told->cause = cause ? strdup(cause) : NULL;
}

tune_tally tune_search_tally(const tune_search *search) {
    const tune_scores *scores = search->scores;
    tune_tally tally = {scores->evaluations.count, scores->failed,
                        tune_scores_value(scores, scores->best)};
    for (uint64_t number = search->delivered; number < search->proposed; number++) {
        const slot *waiting = slot_of(search, number);
        if (waiting->state != SLOT_TOLD)
            continue;
        tally.evaluations++;
        tally.failed += isinf(waiting->result.value) != 0;
        tally.best = fmin(tally.best, waiting->result.value);
    }
    return tally;
}

void tune_search_stop(tune_search *search) {
    while (search->delivered < search->proposed &&
           slot_of(search, search->delivered)->state != SLOT_OUT)
        deliver_oldest(search);
    /* Past the first gap the strategy is not told: it relies on the order. */
    for (; search->delivered < search->proposed; search->delivered++)
        if (slot_of(search, search->delivered)->state == SLOT_TOLD)
            record(search, slot_of(search, search->delivered));
    search->strategy_waits = true;
}

void tune_search_draw(const tune_search *search, buffer *graphviz) {
    if (search->strategy->draw)
        search->strategy->draw(search->state, &search->context, graphviz);
}
