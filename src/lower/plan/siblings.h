/* Multi-output fusion: parts that need the same values become one nest with several results. Both
 * functions take the parts as planner_partition leaves them, and give those that are tiled. */
#ifndef TRNTUNE_LOWER_SIBLINGS_H
#define TRNTUNE_LOWER_SIBLINGS_H

#include "lower/plan/planner.h"

bool siblings_choose(planner *p);
void siblings_merge_by_estimate(planner *p); /* as the baseline would, with no offers */

#endif
