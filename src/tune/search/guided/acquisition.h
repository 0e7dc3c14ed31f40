/* Looks for the unscored design of highest expected improvement, by short climbs from the best
 * designs and from the best of some random draws. */
#ifndef TRNTUNE_TUNE_SEARCH_GUIDED_ACQUISITION_H
#define TRNTUNE_TUNE_SEARCH_GUIDED_ACQUISITION_H

#include "tune/search/guided/candidate.h"

/* A zeroed acquisition is ready. */
typedef struct tune_acquisition {
    tune_candidate here, trial, best;
    tune_id_list drawn; /* the ids of the random draws, one after another */
} tune_acquisition;

/* NULL if it finds none. The candidate lasts until the next call. While the search is `opening`, a
 * flat space gets a random design, and a tree a change of one plan. */
const tune_candidate *tune_acquire(tune_acquisition *acquisition, tune_study *study,
                                   tune_context *context, bool opening);
void tune_acquisition_free(tune_acquisition *acquisition);

#endif
