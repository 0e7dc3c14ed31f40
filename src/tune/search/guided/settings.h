/* What can be set about the guided search. Users get the defaults, which bench/tuner/settings.c
 * chooses. A target is the model's name for how good a design is, from 0 to 1. */
#ifndef TRNTUNE_TUNE_SEARCH_GUIDED_SETTINGS_H
#define TRNTUNE_TUNE_SEARCH_GUIDED_SETTINGS_H

#include <stddef.h>

typedef struct tune_guided_settings {
    size_t opening_designs; /* scored before the model is trusted */
    float rank_share;       /* of a target; the rest is the design's speed */
    float exploration;      /* multiplies the posterior standard deviation */
    float noise;            /* the share of the targets' variance that no covariance explains */
    float irregular_cost;   /* of target that a size which is no power of two is expected to lose */
    float differs;          /* the first guess of the distance between any two levels of an axis */
} tune_guided_settings;

extern const tune_guided_settings tune_guided_defaults;

#endif
