/* Writes the planned parts into the loop program, for each core in turn. */
#ifndef TRNTUNE_LOWER_PLAN_EXPORT_H
#define TRNTUNE_LOWER_PLAN_EXPORT_H

#include "lower/plan/planner.h"

/* `to` has the parameters and the results, and no function yet. */
bool planner_export(planner *p, const nest_exporter *to);

#endif
