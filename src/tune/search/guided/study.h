/* What the guided search has learned: a ranking of the scored designs, and a model fitted to them.
 * In a long search it holds only the best and the newest, so that a proposal's cost is bounded. */
#ifndef TRNTUNE_TUNE_SEARCH_GUIDED_STUDY_H
#define TRNTUNE_TUNE_SEARCH_GUIDED_STUDY_H

#include "tune/search/guided/surrogate.h"
#include "tune/search/strategy.h"

/* A zeroed study knows nothing. */
typedef struct tune_study {
    tune_features features;
    tune_surrogate *model;
    tune_id_list rows;    /* evaluations, in the model's order */
    tune_id_list by_rank; /* positions in `rows`, best first */
    float targets[TUNE_MODEL_ROWS];
    size_t rows_in_model;
    uint32_t studied, next_fit; /* counts of evaluations */
    VEC(bool) is_taken;         /* by design: it is not to be proposed again */
    tune_id_list levels;        /* scratch */
} tune_study;

/* Takes in the new scores. `out` holds the proposals that are being scored, oldest first; their
 * values are not read. */
void tune_study_update(tune_study *study, tune_context *context, const tune_evaluation *out,
                       size_t out_count);
void tune_study_free(tune_study *study);

static inline uint32_t tune_study_ranked(const tune_study *study, size_t rank) {
    return study->rows.items[study->by_rank.items[rank]];
}

#endif
