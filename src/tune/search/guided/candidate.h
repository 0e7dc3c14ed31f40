/* A design that the guided search is thinking of proposing. */
#ifndef TRNTUNE_TUNE_SEARCH_GUIDED_CANDIDATE_H
#define TRNTUNE_TUNE_SEARCH_GUIDED_CANDIDATE_H

#include "tune/search/guided/study.h"

#define TUNE_NO_IMPROVEMENT (-1.0F) /* below that of any design */

/* In a tree it is a guess: a changed plan may lead to other points than those of `shape`. */
typedef struct tune_candidate {
    tune_id_list ids, levels;
    uint32_t shape;
    uint32_t origin; /* in a tree, the evaluation that it was made from */
    float improvement;
} tune_candidate;

void tune_candidate_set(tune_candidate *candidate, const tune_study *study, tune_space *space,
                        tune_ids ids, uint32_t shape);

/* Becomes the study's design of that rank. */
void tune_candidate_start(tune_candidate *candidate, const tune_study *study, tune_context *context,
                          size_t rank);
void tune_candidate_copy(tune_candidate *to, const tune_candidate *from, tune_space *space);
void tune_candidate_free(tune_candidate *candidate);

/* Whether the design is allowed, and neither scored nor taken. */
bool tune_is_fresh(const tune_study *study, const tune_context *context, tune_ids ids);

/* Whether a child that prefers these levels, and is free where they are 0, could come to a design
 * that the study holds. */
bool tune_may_repeat(const tune_study *study, const tune_context *context, const uint32_t *levels);

#endif
