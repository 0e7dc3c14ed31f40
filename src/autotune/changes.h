/* What a run that rewrote a kernel adds to its result. */
#ifndef TRNTUNE_AUTOTUNE_CHANGES_H
#define TRNTUNE_AUTOTUNE_CHANGES_H

#include "autotune/rewriter.h"

/* Puts "changes", "left" and "checked" in `summary`. `winner` is NULL if no plan was kept. */
bool autotune_say_changes(const rewriter *run, const rewriter_candidate *winner, json_t **summary,
                          trn_error *error);

#endif
