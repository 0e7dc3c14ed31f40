/* The steps that can be made next on a program, ranked by their estimates. */
#ifndef TRNTUNE_REWRITE_MOVES_H
#define TRNTUNE_REWRITE_MOVES_H

#include "base/parallel.h"
#include "rewrite/estimate.h"
#include "rewrite/plan.h"

typedef struct rewrite_move {
    rewrite_step step;
    rewrite_estimate estimate; /* of the program after it */
} rewrite_move;

typedef VEC(rewrite_move) rewrite_moves;

typedef struct rewrite_ranker {
    const cost_oracle *oracle;
    parallel_pool *pool;
    bool must_be_exact;
    int products; /* how many bfloat16 products may stand for a float32 one: 1, 3, or 0 for none */
    /* May be NULL. Once it says so, the moves that are left get no estimate. */
    bool (*must_stop)(void *context);
    void *context;
} rewrite_ranker;

/* Fills the empty `moves`, the best first. Those that would make SBUF or PSUM overflow more are
 * left out, and so are all but one of those that lead to the same program. */
bool rewrite_rank_moves(const rewrite_ranker *ranker, const bir_program *normal,
                        rewrite_moves *moves, trn_error *error);

bool rewrite_estimate_program(const cost_oracle *oracle, const bir_program *normal,
                              rewrite_estimate *estimate, trn_error *error);

#endif
