#include "rewrite/moves.h"

#include "loop/edit.h"
#include "loop/normal/normal.h"
#include "loop/rewrites.h"

#include <math.h>

typedef struct listing {
    const rewrite_ranker *ranker;
    rewrite_moves *moves;
} listing;

static bool is_listed(const rewrite_moves *moves, const rewrite_step *step) {
    VEC_FOREACH (move, moves) {
        if (rewrite_same_step(&move->step, step))
            return true;
    }
    return false;
}

static void list_moves_at(loop_tree *tree, const listing *job, loop_node *node, uint32_t place) {
    bool is_further_core = loop_statement_in(&tree->root, node)->previous;
    for (const loop_rewrite *const *rewrite = loop_rewrites; *rewrite; rewrite++) {
        if (!(*rewrite)->describe || (*rewrite == &loop_narrow && !job->ranker->products))
            continue;
        loop_choices choices = loop_choices_at(tree, *rewrite, node);
        for (const loop_request *at = choices.items; at < choices.items + choices.count; at++) {
            rewrite_move move = {.step = {*rewrite, place, at->variant, at->factor}};
            if ((*rewrite == &loop_narrow && at->factor != job->ranker->products) ||
                (is_further_core && is_listed(job->moves, &move.step)))
                continue;
            if (!VEC_PUSH(job->moves, move))
                guard_no_memory(tree->memory.guard);
        }
    }
}

static void list_moves(loop_tree *tree, void *context) {
    for (loop_node *function = tree->root.first; function; function = function->next) {
        uint32_t place = 0;
        LOOP_FOREACH (node, function)
            list_moves_at(tree, context, node, place++);
    }
}

typedef struct trial {
    const cost_oracle *oracle;
    const rewrite_step *step; /* may be NULL */
    bool must_be_exact;
    rewrite_estimate estimate;
} trial;

static void estimate_after(loop_tree *tree, void *context) {
    trial *job = context;
    if ((job->step && !rewrite_make(tree, job->step, NULL)) ||
        (job->must_be_exact && tree->accuracy != LOOP_EXACT))
        return;
    loop_leave(tree);
    job->estimate = rewrite_estimate_of(tree, job->oracle);
}

bool rewrite_estimate_program(const cost_oracle *oracle, const bir_program *normal,
                              rewrite_estimate *estimate, trn_error *error) {
    trial job = {.oracle = oracle};
    bool ok = loop_inspect(normal, estimate_after, &job, error);
    *estimate = job.estimate;
    return ok;
}

typedef struct ranking {
    const rewrite_ranker *ranker;
    const bir_program *program;
    rewrite_move *moves;
} ranking;

/* A step that breaks a limit of programs is one that is not taken. */
static void estimate_move(void *context, size_t index, void *scratch) {
    (void)scratch;
    const ranking *all = context;
    const rewrite_ranker *ranker = all->ranker;
    trial job = {ranker->oracle, &all->moves[index].step, ranker->must_be_exact, {.ns = INFINITY}};
    if ((ranker->must_stop && ranker->must_stop(ranker->context)) ||
        !loop_inspect(all->program, estimate_after, &job, NULL))
        job.estimate.ns = INFINITY;
    all->moves[index].estimate = job.estimate;
}

static size_t table_row(const loop_rewrite *rewrite) {
    size_t row = 0;
    while (loop_rewrites[row] != rewrite)
        row++;
    return row;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_moves(const void *left, const void *right) {
    const rewrite_move *a = left, *b = right;
    int keys[] = {COMPARE(a->estimate.ns, b->estimate.ns),
                  COMPARE(a->estimate.instructions, b->estimate.instructions),
                  COMPARE(table_row(a->step.rewrite), table_row(b->step.rewrite)),
                  COMPARE(a->step.place, b->step.place),
                  COMPARE(a->step.factor, b->step.factor),
                  COMPARE(b->step.variant, a->step.variant)};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (keys[i])
            return keys[i];
    }
    return 0;
}

static bool are_alike(const rewrite_estimate *a, const rewrite_estimate *b) {
    return a->ns == b->ns && a->instructions == b->instructions;
}

static void drop_useless(rewrite_moves *moves, const rewrite_estimate *before) {
    size_t kept = 0;
    VEC_FOREACH (move, moves) {
        bool is_new =
            move->step.rewrite->is_subtle ||
            (!are_alike(&move->estimate, before) &&
             (kept == 0 || !are_alike(&move->estimate, &moves->items[kept - 1].estimate)));
        if (is_new && isfinite(move->estimate.ns) && move->estimate.overflow <= before->overflow)
            moves->items[kept++] = *move;
    }
    moves->count = kept;
}

bool rewrite_rank_moves(const rewrite_ranker *ranker, const bir_program *normal,
                        rewrite_moves *moves, trn_error *error) {
    rewrite_estimate before;
    if (!rewrite_estimate_program(ranker->oracle, normal, &before, error) ||
        !loop_inspect(normal, list_moves, &(listing){ranker, moves}, error))
        return false;
    if (moves->count == 0)
        return true;
    if (!parallel_for(ranker->pool, moves->count, 0, estimate_move,
                      &(ranking){ranker, normal, moves->items}))
        return error_no_memory(error);
    qsort(moves->items, moves->count, sizeof *moves->items, compare_moves);
    drop_useless(moves, &before);
    return true;
}
