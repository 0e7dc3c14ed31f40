/* A Gaussian process over rows of levels, with covariance.h as its kernel. It is small enough to
 * refit as a search goes. */
#ifndef TRNTUNE_TUNE_SEARCH_GUIDED_SURROGATE_H
#define TRNTUNE_TUNE_SEARCH_GUIDED_SURROGATE_H

#include "tune/search/guided/covariance.h"

#define TUNE_MOST_QUERIES 64

typedef struct tune_surrogate tune_surrogate;

/* Both are borrowed. NULL when memory runs out. */
tune_surrogate *tune_surrogate_new(const tune_features *features,
                                   const tune_guided_settings *settings);
void tune_surrogate_free(tune_surrogate *model);

/* Drops every row, and takes in new axes and levels. False for lack of memory. */
bool tune_surrogate_reset(tune_surrogate *model);

/* It holds up to TUNE_MODEL_ROWS. */
void tune_surrogate_add(tune_surrogate *model, const uint32_t *levels);
void tune_surrogate_truncate(tune_surrogate *model, size_t rows);

/* Gives the first `count` rows their targets, of which higher is better. The other rows are still
 * being scored: they only lower the posterior variance near them. */
void tune_surrogate_condition(tune_surrogate *model, const float *targets, size_t count);

/* Moves the kernel a step towards one that explains the targets, which all rows must have. */
void tune_surrogate_learn(tune_surrogate *model, const float *targets);

/* Ranks up to TUNE_MOST_QUERIES designs by their expected improvement on
 * the best target. `centre` is NULL, or a design that they differ little from, which must last. */
void tune_surrogate_start_ranking(tune_surrogate *model, const uint32_t *centre);
void tune_surrogate_enter(tune_surrogate *model, const uint32_t *levels, uint32_t tag);

/* Removes the highest ranked query and gives its tag, unless none is above `to_beat`. */
bool tune_surrogate_take_best(tune_surrogate *model, float to_beat, uint32_t *tag,
                              float *improvement);

#endif
