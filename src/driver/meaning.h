/* Holds a compiled graph to what the graph means. */
#ifndef TRNTUNE_DRIVER_MEANING_H
#define TRNTUNE_DRIVER_MEANING_H

#include "check/settings.h"
#include "check/values.h"
#include "driver/callees.h"
#include "lower/isolated.h"

/* `request` has no reference. */
bool meaning_check(const graph *g, const callees *kernels, const check_request *request,
                   check_problems *problems, check_outcome *outcome, trn_error *error);

/* Compiles each alone, and runs a sample of it on generated inputs. */
bool meaning_check_nests(const isolated_nodes *all, const check_settings *settings,
                         check_problems *problems, check_outcome *outcome, trn_error *error);

#endif
