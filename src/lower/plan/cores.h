/* Two cores: each part is cut in two along an axis of its result, or left to the first core. */
#ifndef TRNTUNE_LOWER_CORES_H
#define TRNTUNE_LOWER_CORES_H

#include "lower/plan/planner.h"

/* What `core` does of the part. `*share` is NULL if that is nothing. Both cores get all of a part
 * that has no formula. */
bool cores_share(planner *p, const part *whole, uint32_t core, const part **share);

/* As search_rough_ns, with the best split if there are two cores. */
double cores_rough_ns(planner *p, const formula *f);

#endif
