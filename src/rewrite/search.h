/* Finds plans that make a loop program faster.
 *
 *   1. From each start, a narrow beam follows the estimate downhill, also after joining what
 *      instructions it can.
 *   2. From the lowest point, so it does after each of a few steps that only open the way.
 *   3. The lowest points are simulated, and the fastest tries its nearest neighbours in turn. */
#ifndef TRNTUNE_REWRITE_SEARCH_H
#define TRNTUNE_REWRITE_SEARCH_H

#include "base/options.h"
#include "rewrite/moves.h"
#include "rewrite/timing.h"

typedef struct rewrite_search {
    rewrite_ranker ranker;
    rewrite_timer timer;
    const bir_program *normal;
    const bir_program *lifted; /* in normal form too; may be NULL */
    const trn_options *log;
} rewrite_search;

typedef struct rewrite_finalist {
    rewrite_plan plan;
    double ns;
} rewrite_finalist;

typedef VEC(rewrite_finalist) rewrite_finalists;

/* Fills the empty `finalists` with every plan that it simulated, the fastest first. It is empty if
 * none was fit for the chip; `refusal` then says why the kernel as it stands is not. */
bool rewrite_find_plans(const rewrite_search *search, rewrite_finalists *finalists,
                        trn_error *refusal, trn_error *error);

#endif
