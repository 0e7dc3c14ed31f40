/* Writes the planned parts into the loop program, for each core in turn. */
#ifndef TRNTUNE_LOWER_PLAN_EXPORT_H
#define TRNTUNE_LOWER_PLAN_EXPORT_H

#include "lower/plan/planner.h"

bool planner_export(planner *p, bir_program *program);

#endif
