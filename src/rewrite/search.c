#include "rewrite/search.h"

#include "base/numeric.h"

#include <math.h>

enum { BEAM = 2, MOST_OPENINGS = 3, MOST_FINALISTS = 8, MOST_NEIGHBOURS = 5, MOST_POLISHINGS = 6 };
enum { MOST_JOININGS = 8, MOST_DROPPED = 3 };

/* Of a simulation while searching. */
#define SAMPLE_INSTRUCTIONS 10000

/* A step must lower the estimate, and then the simulated time, by these shares. */
#define LEAST_ESTIMATED_GAIN 0.003
#define LEAST_SIMULATED_GAIN 0.007

/* The estimate is so rough that a program with this much more may be the faster. */
#define ESTIMATE_MARGIN 1.15
#define NEIGHBOUR_MARGIN 1.03
#define BOLD_MARGIN 1.4

/* A lifted program is strange to the author, so it must be faster by this much. */
#define LIFT_HANDICAP 1.02

typedef struct state {
    rewrite_plan plan;
    bir_program *program;
    rewrite_estimate estimate;
    rewrite_moves moves;
    bool is_ranked, is_lowest; /* no step lowers its estimate */
    double ns;                 /* 0 until it is simulated; infinite if that failed */
} state;

typedef struct explorer {
    const rewrite_search *search;
    VEC(state *) states;
    trn_error *refusal, *error;
    bool failed;
} explorer;

static bool must_stop(const explorer *x) {
    const rewrite_ranker *ranker = &x->search->ranker;
    return x->failed || (ranker->must_stop && ranker->must_stop(ranker->context));
}

/* Takes the program over. */
static state *add_state(explorer *x, const rewrite_plan *plan, bir_program *program,
                        rewrite_estimate estimate) {
    state *added = program ? malloc(sizeof *added) : NULL;
    if (added && VEC_PUSH(&x->states, added)) {
        *added = (state){.plan = *plan, .program = program, .estimate = estimate};
        return added;
    }
    free(added);
    bir_program_free(program);
    x->failed = !error_no_memory(x->error);
    return NULL;
}

/* The program that the move leads to, if another plan has led there. */
static state *known_state(const explorer *x, const rewrite_move *move) {
    VEC_FOREACH (known, &x->states) {
        if ((*known)->estimate.ns == move->estimate.ns && !move->step.rewrite->is_subtle &&
            (*known)->estimate.instructions == move->estimate.instructions)
            return *known;
    }
    return NULL;
}

/* NULL if the program is known already, or the step cannot be made. */
static state *make_move(explorer *x, const state *from, const rewrite_move *move) {
    if (known_state(x, move))
        return NULL;
    rewrite_plan plan = from->plan;
    bir_program *program = plan.count < REWRITE_MOST_STEPS
                               ? rewrite_advance(from->program, &move->step, NULL, NULL)
                               : NULL;
    if (!program)
        return NULL;
    plan.steps[plan.count++] = move->step;
    return add_state(x, &plan, program, move->estimate);
}

static bool gains(const state *from, const rewrite_move *move) {
    return move->estimate.ns < from->estimate.ns * (1 - LEAST_ESTIMATED_GAIN);
}

static const rewrite_moves *moves_of(explorer *x, state *from) {
    if (!from->is_ranked && !must_stop(x))
        x->failed = !rewrite_rank_moves(&x->search->ranker, from->program, &from->moves, x->error);
    from->is_ranked = true;
    from->is_lowest = from->moves.count == 0 || !gains(from, from->moves.items);
    return &from->moves;
}

/* The best gaining moves of all in the beam make the next. Two of one rewrite at one place differ
 * only in a size, and would mostly end alike. */
static size_t advance_beam(explorer *x, state **beam, size_t count, size_t width) {
    state *next[BEAM];
    size_t taken[BEAM] = {0}, made = 0;
    while (made < width && !x->failed) {
        size_t best = count;
        for (size_t i = 0; i < count; i++) {
            const rewrite_moves *moves = moves_of(x, beam[i]);
            if (taken[i] < moves->count && gains(beam[i], &moves->items[taken[i]]) &&
                (best == count || moves->items[taken[i]].estimate.ns <
                                      beam[best]->moves.items[taken[best]].estimate.ns))
                best = i;
        }
        if (best == count)
            break;
        next[made] = make_move(x, beam[best], &beam[best]->moves.items[taken[best]++]);
        made += next[made] != NULL;
    }
    memcpy(beam, next, made * sizeof(state *));
    return made;
}

static void descend(explorer *x, state *start, size_t width) {
    state *beam[BEAM] = {start};
    for (size_t count = start != NULL; count > 0;)
        count = advance_beam(x, beam, count, width);
}

static state *lowest_estimate(const explorer *x) {
    state *lowest = NULL;
    VEC_FOREACH (known, &x->states)
        lowest = !lowest || (*known)->estimate.ns < lowest->estimate.ns ? *known : lowest;
    return lowest;
}

/* The best of each rewrite that opens the way. */
static void try_openings(explorer *x, state *from, size_t width) {
    const loop_rewrite *tried[MOST_OPENINGS];
    size_t count = 0;
    VEC_FOREACH (move, moves_of(x, from)) {
        size_t earlier = 0;
        while (earlier < count && tried[earlier] != move->step.rewrite)
            earlier++;
        if (!move->step.rewrite->opens_the_way || earlier < count || count == MOST_OPENINGS)
            continue;
        tried[count++] = move->step.rewrite;
        descend(x, make_move(x, from, move), width);
    }
}

/* The best opening tends to be the one that changes least. This one cuts the most work up. */
static state *boldest_opening(explorer *x, state *from) {
    const rewrite_move *boldest = NULL;
    const rewrite_moves *moves = moves_of(x, from);
    VEC_FOREACH (move, moves) {
        if (move->step.rewrite->opens_the_way &&
            move->estimate.ns < from->estimate.ns * BOLD_MARGIN &&
            (!boldest || move->estimate.instructions > boldest->estimate.instructions))
            boldest = move;
    }
    return boldest ? make_move(x, from, boldest) : NULL;
}

/* While something else sets the pace, joining instructions gains nothing yet; and once their loops
 * are widened, they may no longer fit together. NULL if nothing can be joined. */
static state *joined(explorer *x, state *start) {
    state *last = start;
    for (int step = 0; step < MOST_JOININGS; step++) {
        const rewrite_move *best = NULL;
        const rewrite_moves *moves = moves_of(x, last);
        VEC_FOREACH (move, moves) {
            const rewrite_estimate *after = &move->estimate;
            if (move->step.rewrite->joins && after->ns < last->estimate.ns * ESTIMATE_MARGIN &&
                after->instructions <= last->estimate.instructions &&
                (!best || after->instructions < best->estimate.instructions))
                best = move;
        }
        state *next = !best                  ? NULL
                      : known_state(x, best) ? known_state(x, best)
                                             : make_move(x, last, best);
        if (!next)
            break;
        last = next;
    }
    return last == start ? NULL : last;
}

static state *add_start(explorer *x, const bir_program *program, bool is_lifted) {
    rewrite_estimate estimate;
    if (!rewrite_estimate_program(x->search->ranker.oracle, program, &estimate, x->error)) {
        x->failed = true;
        return NULL;
    }
    return add_state(x, &(rewrite_plan){.is_lifted = is_lifted}, bir_program_clone(program),
                     estimate);
}

/* What is hoisted should not count as the gain of the first step. */
static state *hoisted(explorer *x, state *start) {
    rewrite_move move = {.step = rewrite_hoisting};
    bir_program *program = rewrite_advance(start->program, &move.step, NULL, NULL);
    bool ok = program &&
              rewrite_estimate_program(x->search->ranker.oracle, program, &move.estimate, NULL);
    bir_program_free(program);
    state *made = ok ? make_move(x, start, &move) : NULL;
    return made ? made : start;
}

typedef struct batch {
    const explorer *explorer;
    state *items[MOST_FINALISTS + MOST_NEIGHBOURS];
    size_t count;
} batch;

static void simulate_one(void *context, size_t index, void *scratch) {
    (void)scratch;
    const batch *all = context;
    const explorer *x = all->explorer;
    state *s = all->items[index];
    trn_error why;
    bool is_start = s == x->states.items[0];
    if (!rewrite_time(&x->search->timer, s->program, SAMPLE_INSTRUCTIONS, &s->ns,
                      is_start ? x->refusal : &why))
        s->ns = INFINITY;
    s->ns *= s->plan.is_lifted ? LIFT_HANDICAP : 1;
    if (isinf(s->ns) && !is_start)
        log_message(x->search->log, TRN_LOG_DETAIL, "A plan is unfit: %s", why.message);
}

static void simulate(explorer *x, batch *all) {
    if (!parallel_for(x->search->ranker.pool, all->count, 0, simulate_one, all))
        x->failed = !error_no_memory(x->error);
    buffer text = {0};
    for (size_t i = 0; i < all->count; i++) {
        buffer_clear(&text);
        rewrite_plan_write(&all->items[i]->plan, &text);
        log_message(x->search->log, TRN_LOG_DETAIL, "Simulated %.0f ns, estimated %.0f: %s",
                    all->items[i]->ns, all->items[i]->estimate.ns, buffer_text(&text));
    }
    buffer_free(&text);
}

static state *fastest(const explorer *x) {
    state *best = NULL;
    VEC_FOREACH (known, &x->states) {
        if ((*known)->ns > 0 && isfinite((*known)->ns) && (!best || (*known)->ns < best->ns))
            best = *known;
    }
    return best;
}

/* The lowest estimate among those not simulated: of the ends of descents, or of all. */
static state *next_finalist(const explorer *x, bool must_be_lowest) {
    state *next = NULL;
    VEC_FOREACH (known, &x->states) {
        if ((*known)->ns == 0 && ((*known)->is_lowest || !must_be_lowest) &&
            (!next || (*known)->estimate.ns < next->estimate.ns))
            next = *known;
    }
    return next;
}

/* It goes on while nothing is fit, or the estimate has promised much more than the best gives. */
static void simulate_finalists(explorer *x) {
    double lowest_ns = lowest_estimate(x)->estimate.ns;
    for (bool is_first = true; !x->failed; is_first = false) {
        const state *best = fastest(x);
        double bar_ns =
            is_first ? lowest_ns * ESTIMATE_MARGIN
            : best   ? (best->ns - x->search->timer.oracle->rules.launch_ns) / ESTIMATE_MARGIN
                     : INFINITY;
        batch all = {.explorer = x};
        for (state *next; all.count < MOST_FINALISTS && (next = next_finalist(x, is_first)) &&
                          next->estimate.ns <= bar_ns;) {
            next->ns = INFINITY;
            all.items[all.count++] = next;
        }
        if (!is_first && (all.count == 0 || (best && must_stop(x))))
            return;
        simulate(x, &all);
        if (!is_first && best && fastest(x) == best)
            return;
    }
}

static void polish(explorer *x) {
    state *best = fastest(x);
    for (int round = 0; best && round < MOST_POLISHINGS && !must_stop(x); round++) {
        batch all = {.explorer = x};
        VEC_FOREACH (move, moves_of(x, best)) {
            if (all.count == MOST_NEIGHBOURS ||
                move->estimate.ns > best->estimate.ns * NEIGHBOUR_MARGIN)
                break;
            all.items[all.count] = make_move(x, best, move);
            all.count += all.items[all.count] != NULL;
        }
        simulate(x, &all);
        if (fastest(x)->ns > best->ns * (1 - LEAST_SIMULATED_GAIN))
            return;
        best = fastest(x);
    }
}

static bool leads_to(const rewrite_plan *first, const rewrite_plan *whole) {
    bool same = first->is_lifted == whole->is_lifted && first->count < whole->count;
    for (int i = 0; same && i < first->count; i++)
        same = rewrite_same_step(&first->steps[i], &whole->steps[i]);
    return same;
}

/* The last steps of a descent may gain in the estimate alone. */
static void simulate_shorter(explorer *x) {
    const state *best = fastest(x);
    batch all = {.explorer = x};
    VEC_FOREACH (known, &x->states) {
        state *s = *known;
        if (best && s->ns == 0 && s->plan.count + MOST_DROPPED >= best->plan.count &&
            s->estimate.ns < best->estimate.ns * ESTIMATE_MARGIN &&
            leads_to(&s->plan, &best->plan) && all.count < MOST_DROPPED)
            all.items[all.count++] = s;
    }
    simulate(x, &all);
}

static void explore(explorer *x) {
    const rewrite_search *search = x->search;
    state *start = add_start(x, search->normal, false);
    if (!start)
        return;
    start = hoisted(x, start);
    descend(x, start, BEAM);
    try_openings(x, start, BEAM);
    descend(x, joined(x, start), BEAM);
    descend(x, boldest_opening(x, start), 1);
    state *lowest = lowest_estimate(x);
    if (search->lifted)
        descend(x, add_start(x, search->lifted, true), 1);
    if (lowest != lowest_estimate(x) &&
        lowest->estimate.ns < lowest_estimate(x)->estimate.ns * ESTIMATE_MARGIN)
        try_openings(x, lowest, 1);
    try_openings(x, lowest_estimate(x), 1);
    simulate_finalists(x);
    polish(x);
    simulate_shorter(x);
}

/* A step more must earn its place. */
static double weighed_ns(const rewrite_finalist *finalist) {
    return finalist->ns * (1 + LEAST_ESTIMATED_GAIN * finalist->plan.count);
}

static int compare_finalists(const void *left, const void *right) {
    double a = weighed_ns(left), b = weighed_ns(right);
    return (a > b) - (a < b);
}

bool rewrite_find_plans(const rewrite_search *search, rewrite_finalists *finalists,
                        trn_error *refusal, trn_error *error) {
    explorer x = {.search = search, .refusal = refusal, .error = error};
    explore(&x);
    log_message(search->log, TRN_LOG_DETAIL, "The search went through %zu programs",
                x.states.count);
    VEC_FOREACH (known, &x.states) {
        state *s = *known;
        if (s->ns > 0 && isfinite(s->ns) &&
            !VEC_PUSH(finalists, (rewrite_finalist){s->plan, s->ns}))
            x.failed = !error_no_memory(error);
        bir_program_free(s->program);
        VEC_FREE(&s->moves);
        free(s);
    }
    VEC_FREE(&x.states);
    if (finalists->count)
        qsort(finalists->items, finalists->count, sizeof *finalists->items, compare_finalists);
    return !x.failed;
}
