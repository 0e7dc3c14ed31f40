/* The covariance of a design with each of a model's rows: exp(-distance).
 *
 * The distance is a sum over the axes (features.h). Each axis has learned weights for three
 * things: that two levels differ at all, how far apart they lie on its scale, and that only one of
 * them is irregular. */
#ifndef TRNTUNE_TUNE_SEARCH_GUIDED_COVARIANCE_H
#define TRNTUNE_TUNE_SEARCH_GUIDED_COVARIANCE_H

#include "tune/search/guided/cholesky.h"
#include "tune/search/guided/features.h"
#include "tune/search/guided/settings.h"

/* Zero everything but the first two, which are borrowed, and reset it. */
typedef struct tune_covariance {
    const tune_features *features;
    const tune_guided_settings *settings;
    VEC(struct tune_axis_covariance) axes;
    size_t rows;
} tune_covariance;

/* Drops every row, and takes in new axes and levels. The weights stay. False for lack of memory. */
bool tune_covariance_reset(tune_covariance *covariance);
void tune_covariance_free(tune_covariance *covariance);

void tune_covariance_add(tune_covariance *covariance, const uint32_t *levels);
void tune_covariance_truncate(tune_covariance *covariance, size_t rows);

/* Both fill one value for each row. */
void tune_covariance_of(tune_covariance *covariance, const uint32_t *levels, tune_vector out);
void tune_covariance_of_row(tune_covariance *covariance, size_t row, tune_vector out);

/* Turns the values of the design `from` into those of `to`; quick if few levels differ. */
void tune_covariance_move(tune_covariance *covariance, const uint32_t *from, const uint32_t *to,
                          tune_vector values);

/* Takes a step with the weights. Below its diagonal, `gradients` holds what the log likelihood
 * gains as the distance between two rows shrinks. */
void tune_covariance_learn(tune_covariance *covariance, tune_vector *gradients);

#endif
