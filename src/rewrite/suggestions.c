#include "rewrite/suggestions.h"

#include "loop/rewrites.h"
#include "rewrite/changes.h"
#include "rewrite/moves.h"

#include <math.h>
#include <stdio.h>

/* Ranking takes time by the square of the statements. */
enum { MOST_STATEMENTS = 400, MOST_TRIALS = 4 };

#define SAMPLE_INSTRUCTIONS 4000

/* Less than this share of the time is too little to tell from what a shortened run leaves out. */
#define LEAST_SAVING 0.03

typedef struct adviser {
    const char *name;
    const rewrite_timer *timer;
    double latency_ns;
    double start_ns; /* of the program that the steps are made on, or the latency if that is less */
    rewrite_suggestions *found;
} adviser;

static double time_of(const adviser *self, const bir_program *program, trn_error *error) {
    double ns;
    return rewrite_time(self->timer, program, SAMPLE_INSTRUCTIONS, &ns, error) ? ns : INFINITY;
}

/* It takes the message over. False when memory runs out. */
static bool offer(const adviser *self, const bir_program *program, rewrite_account *account,
                  double ns) {
    uint32_t caller = bir_source_at(program, account->source)->caller;
    rewrite_suggestion made = {bir_source_place(program, account->source), account->advice,
                               self->start_ns - ns, bir_source_place(program, caller)};
    if (!made.where.text[0])
        snprintf(made.where.text, sizeof made.where.text, "%s", self->name);
    bool gains = made.saving_ns >= self->latency_ns * LEAST_SAVING;
    if (gains && !made.message.failed && VEC_PUSH(self->found, made))
        return true;
    buffer_free(&made.message);
    return !gains;
}

static bool try_step(const adviser *self, const bir_program *program, const rewrite_step *step) {
    rewrite_account account = {0};
    bir_program *after = rewrite_advance(program, step, &account, NULL);
    bool ok = offer(self, after ? after : program, &account,
                    after ? time_of(self, after, NULL) : INFINITY);
    bir_program_free(after);
    return ok;
}

/* The most promising move of each rewrite. */
static bool try_moves(const adviser *self, const bir_program *program, trn_error *error) {
    rewrite_ranker ranker = {self->timer->oracle, .pool = parallel_open(1)};
    rewrite_moves moves = {0};
    rewrite_estimate before;
    const loop_rewrite *tried[MOST_TRIALS];
    size_t count = 0;
    bool ok = (ranker.pool || error_no_memory(error)) &&
              rewrite_estimate_program(ranker.oracle, program, &before, error) &&
              rewrite_rank_moves(&ranker, program, &moves, error);
    VEC_FOREACH (move, &moves) {
        if (!ok || count == MOST_TRIALS || move->estimate.ns > before.ns * (1 - LEAST_SAVING))
            break;
        size_t earlier = 0;
        while (earlier < count && tried[earlier] != move->step.rewrite)
            earlier++;
        if (earlier < count)
            continue;
        tried[count++] = move->step.rewrite;
        ok = try_step(self, program, &move->step) || error_no_memory(error);
    }
    VEC_FREE(&moves);
    parallel_close(ranker.pool);
    return ok;
}

/* The steps of a legacy kernel start from what its compiler has done for it already. */
static bool advise(adviser *self, const bir_program *normal, bool is_legacy, trn_error *error) {
    rewrite_account account = {0};
    bir_program *hoisted = rewrite_advance(normal, &rewrite_hoisting, &account, NULL);
    const bir_program *start = hoisted ? hoisted : normal;
    if (!hoisted) {
        buffer_clear(&account.advice);
        buffer_add(&account.advice, REWRITE_PORT_ADVICE);
    }
    double ns = time_of(self, start, error);
    bool ok =
        isfinite(ns) && (is_legacy || offer(self, start, &account, ns) || error_no_memory(error));
    if (is_legacy || !isfinite(ns))
        buffer_free(&account.advice);
    self->start_ns = fmin(ns, self->latency_ns);
    ok = ok && try_moves(self, start, error);
    bir_program_free(hoisted);
    return ok;
}

bool rewrite_suggest(const bir_program *loops, const char *name, const rewrite_timer *timer,
                     double latency_ns, rewrite_suggestions *found, trn_error *error) {
    if (loops->instrs.count > MOST_STATEMENTS)
        return error_set(error, "the kernel has more than %d statements", MOST_STATEMENTS);
    bir_program *normal = rewrite_enter(loops, error);
    adviser self = {name, timer, latency_ns, latency_ns, found};
    bool ok = normal && advise(&self, normal, loops->is_legacy_kernel, error);
    bir_program_free(normal);
    return ok;
}

void rewrite_suggestions_free(rewrite_suggestions *found) {
    VEC_FOREACH (suggestion, found)
        buffer_free(&suggestion->message);
    VEC_FREE(found);
}
