/* Holds a compiled graph to what the graph means. */
#ifndef TRNTUNE_DRIVER_MEANING_H
#define TRNTUNE_DRIVER_MEANING_H

#include "check/values.h"
#include "driver/callees.h"

/* `request` has no reference. On generated inputs, a program of more than its `work` is checked a
 * distinct loop nest at a time, so the cost follows the kinds of layer and not their number. */
bool meaning_check(const graph *g, const callees *kernels, const check_request *request,
                   check_problems *problems, check_outcome *outcome, trn_error *error);

#endif
