/* How far a result lies from the expected one. */
#ifndef TRNTUNE_CHECK_DISTANCE_H
#define TRNTUNE_CHECK_DISTANCE_H

#include "bir/interpret.h"

/* Equal infinities, and two NaNs, count as no error. Any other pair with one is infinitely far. */
typedef struct check_distance {
    size_t count; /* of the numbers compared */
    double relative_l2, max_error;

    /* The L2 error misses a few wrong elements among many. An outlier is much further off than the
     * tolerance allows, beside its own size and that of the elements around it. Of integers, any
     * that differs is one. */
    size_t outliers;
    size_t worst; /* the element that is most off by that measure */
    double got, expected;
} check_distance;

/* The two have as many numbers. Only those that `got` marks as computed count. */
check_distance check_distance_of(const bir_result *got, const bir_result *expected,
                                 double tolerance);

size_t check_number_count(const bir_result *result);

/* Whether it holds a NaN, or mostly infinities: a comparison with it would show little. */
bool check_is_degenerate(const bir_result *result, const bool *computed);

#endif
