/* Tries each change of one plan on the best design of a tree, by expected improvement.
 *
 * A compiler's baseline is good, so most changes lose much and a few gain a little. Made two at a
 * time, as the model would, a loss hides a gain and the good plan takes the blame. */
#ifndef TRNTUNE_TUNE_SEARCH_GUIDED_SWEEP_H
#define TRNTUNE_TUNE_SEARCH_GUIDED_SWEEP_H

#include "tune/search/guided/candidate.h"

typedef struct tune_change {
    uint32_t depth, symbol;
    uint32_t plan; /* its place in the features' `plan_levels` */
} tune_change;

/* A zeroed sweep has tried nothing. */
typedef struct tune_sweep {
    tune_id_list tried_on; /* by plan: the evaluation that it last changed plus one, or 0 */
    tune_candidate changed;
    VEC(tune_change) untried; /* scratch */
    tune_id_list centre;      /* the levels before a change */
} tune_sweep;

/* Changes that were never tried come first, then those tried on an earlier best. NULL if none is
 * left. The candidate lasts until the next call. */
const tune_candidate *tune_sweep_next(tune_sweep *sweep, tune_study *study, tune_context *context,
                                      uint32_t *plan);

/* A change that gained counts as never tried, as another may have gained more in the meantime. */
void tune_sweep_tell(tune_sweep *sweep, const tune_scores *scores, uint32_t plan,
                     uint32_t evaluation);
void tune_sweep_free(tune_sweep *sweep);

#endif
