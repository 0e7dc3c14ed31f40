/* Interval arithmetic over the restrictions. It rules a partial design out as soon as no values of
 * the open parameters could meet them, so that a walk does not fill dead ends. It is exact once
 * every parameter has a value. */
#ifndef TRNTUNE_TUNE_SPACE_BOUNDS_H
#define TRNTUNE_TUNE_SPACE_BOUNDS_H

#include "tune/space/restriction.h"

/* A zeroed one is empty. */
typedef struct tune_bounds {
    const tune_restrictions *set;
    VEC(struct tune_interval) terms;
    VEC(struct tune_bounded_parameter) parameters;
} tune_bounds;

/* `points` holds one for each parameter. False for lack of memory. */
bool tune_bounds_init(tune_bounds *bounds, const tune_restrictions *set, const tune_space *space,
                      tune_ids points);
void tune_bounds_free(tune_bounds *bounds);

/* Both return whether the restrictions may still hold. The first opens every parameter past
 * `prefix`. The second changes one, and opens it if `symbol` is TUNE_NONE. */
bool tune_bounds_start(tune_bounds *bounds, const tune_space *space, tune_ids prefix);
bool tune_bounds_assign(tune_bounds *bounds, const tune_space *space, size_t depth,
                        uint32_t symbol);

#endif
