/* Says what a plan does, for whoever reads a design or a report. */
#ifndef TRNTUNE_LOWER_WORDING_H
#define TRNTUNE_LOWER_WORDING_H

#include "graph/graph.h"
#include "trntune/tuner.h"

/* The plan's own dump, with "operator", "file", "line" and "choice", which is a phrase such as
 * "4096 of K on chip at once". Release it with free(); NULL when memory runs out. */
char *wording_dump(const graph_origin *origin, const char *knob, const trn_plan *plan);

#endif
