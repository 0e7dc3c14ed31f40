/* Loops that are linear recurrences. */
#ifndef TRNTUNE_GRAPH_HLO_RECURRENCE_H
#define TRNTUNE_GRAPH_HLO_RECURRENCE_H

#include "graph/hlo/step.h"

/* The results of a `while`, if graph/build/loop.h can do without it. Else it adds only dead nodes.
 */
bool hlo_loop_as_recurrences(hlo_step *step, hlo_value *result);

#endif
