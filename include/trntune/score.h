/* Scoring many candidate kernels against one reference. */
#ifndef TRNTUNE_SCORE_H
#define TRNTUNE_SCORE_H

#include "trntune/options.h"

/* The `score` command. A Python process does the work, and writes a line of JSON for each candidate
 * to the caller's standard output. The candidate "-" stands for those that the lines of standard
 * input name. A candidate's failure is part of its line, and no failure of this call. */
TRN_API bool trn_score(const char *const *candidates, size_t count, const trn_options *options,
                       trn_error *error);

#endif
