/* Tunes an NKI kernel by rewriting it, after its parameters if they have lists of values. */
#ifndef TRNTUNE_AUTOTUNE_REWRITE_H
#define TRNTUNE_AUTOTUNE_REWRITE_H

#include "autotune/judge.h"

/* It opens the judge, and goes on until the winner's files are written. */
bool tune_rewrites(tune_setup *setup, autotune_judge *judge, tune_result *result, trn_error *error);

#endif
