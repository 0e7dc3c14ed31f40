/* The static search for a formula's schedule: what is used when tuning is off, and what finishes a
 * partial design. */
#ifndef TRNTUNE_LOWER_SEARCH_H
#define TRNTUNE_LOWER_SEARCH_H

#include "lower/plan/planner.h"
#include "lower/plan/space.h"

typedef struct candidate {
    settings settings;
    nest_estimate estimate;
    double time_ns; /* infinite if it does not fit */
} candidate;

/* Builds and measures one schedule. `pricer` may be NULL, as for nest_measure. */
candidate search_try(planner *p, const space *all, const settings *s, nest_pricer *pricer);

/* The start that agrees with the pinned knobs, with other blocks made smaller until it fits. */
candidate search_first_fit(planner *p, const space *all, settings s, nest_pricer *pricer);

/* The best that agrees with the pinned knobs. */
candidate search_from(planner *p, const space *all, const settings *pinned);

/* The same with nothing pinned; it is remembered. */
const candidate *search_best(planner *p, const formula *f);

/* The least of each among the starts that fit; infinite if none does. It is remembered. */
typedef struct search_outline {
    double time_ns, instructions;
} search_outline;

const search_outline *search_start(planner *p, const formula *f);

/* Between two parts: one waits for its first load to start, and for the other's last store. */
double search_gap_ns(const planner *p);

/* The time of about the best, for comparing ways to cut the graph. */
double search_rough_ns(planner *p, const formula *f);

#endif
